"""The look of the docs' charts. Needs matplotlib."""

from contextlib import contextmanager

import matplotlib.pyplot as plt
from common import ROOT

OURS, OTHERS = "#1d5fbf", "#777777"
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "", "axes.spines.top": False, "axes.spines.right": False}


@contextmanager
def chart_of_seconds(name, ticks, **labels):
    """Axes with seconds across, on a log scale. They are saved in docs/ when the block ends."""
    with plt.rc_context(_STYLE):
        figure, axes = plt.subplots(figsize=(7, 3), layout="constrained")
        yield axes
        axes.set(xscale="log", **labels)
        axes.set_xticks(ticks, list(map(str, ticks)))
        axes.minorticks_off()
        axes.margins(0.1, 0.15)
        figure.savefig(ROOT / "docs" / name, metadata={"Date": None, "Creator": None})

"""Draws docs/speed.svg, from the times of attribution.py and the agreement of estimators.py. Needs matplotlib."""

import attribution
import estimators
import numpy as np
from plotting import OTHERS, OURS, chart_of_seconds

NAMES = {
    "masked": "masked",
    "loo": "loo",
    "exact": "exact",
    "vllm-cached": "vLLM, cached",
    "vllm-plain": "vLLM, plain",
    "icx360": "ICX360",
}


def main():
    options = attribution.arguments().parse_args()
    options.scorers = [name for name in NAMES if name in options.scorers]
    studied = estimators.studied(estimators.arguments().parse_args([f"--data={options.data}", f"--out={options.out}"]))
    labels = {"xlabel": "Seconds a question, on two cores", "ylabel": "Pearson with exact C-LIME"}
    with chart_of_seconds("speed.svg", [5, 10, 20, 50, 100, 200, 400], **labels) as axes:
        for number, (_, name, seconds, *_, pearson) in enumerate(attribution.compare("standard", options)):
            if pearson:
                cheap = name in estimators.METHODS
                point = float(seconds), np.mean(estimators.correlations(name, studied)) if cheap else float(pearson)
                axes.plot(*point, "o", color=OURS if cheap or name == "exact" else OTHERS)
                offset = 0, 8 if number % 2 == 0 else -15
                axes.annotate(NAMES[name], point, offset, textcoords="offset points", ha="center")


if __name__ == "__main__":
    main()

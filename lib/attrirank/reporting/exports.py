"""The table of every model, metric and arm, as CSV, Markdown and LaTeX."""

import csv
import io
import re
from collections.abc import Sequence

from attrirank.reporting.findings import COLUMNS, Result

_HEADER = ["Model", "Arm", *COLUMNS[:2], "Mean", *COLUMNS[3:]]
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": "$<$", ">": "$>$"}


def as_csv(results: list[Result]) -> str:
    """At full precision. A name that a spreadsheet would take for a formula gets an apostrophe."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["model", "arm", "metric", "mean", "change", "low", "high", "p_value", "questions"])
    for row in results:
        names = [re.sub(r"^(?=\s*[=+\-@])", "'", name) for name in (row.model, row.arm, row.metric)]
        ends: Sequence[object] = row.interval or ["", ""]
        writer.writerow([*names, row.mean, row.change, *ends, row.p_value, row.questions])
    return text.getvalue()


def as_markdown(results: list[Result]) -> str:
    """A pipe table."""
    lines = [" | ".join(re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", cell) for cell in row) for row in _rows(results)]
    lines.insert(1, " | ".join(["---"] * 3 + ["---:"] * (len(_HEADER) - 3)))
    return "".join(f"| {line} |\n" for line in lines)


def as_latex(results: list[Result]) -> str:
    """A `tabular` that needs no package."""

    def escaped(cell: str) -> str:
        return re.sub(r"[\\~^<>&%$#_{}]", lambda found: _LATEX.get(found[0], "\\" + found[0]), cell)

    header, *rows = ("{}" + " & ".join(map(escaped, row)) + r" \\" for row in _rows(results))
    start = r"\begin{tabular}{lll" + "r" * (len(_HEADER) - 3) + "}"
    return "\n".join([start, header, r"\hline", *rows, r"\end{tabular}", ""])


def _rows(results: list[Result]) -> list[list[str]]:
    rows = [[row.model, row.arm, *row.cells()] for row in results]
    return [_HEADER, *([*row[:5], "", "", "", row[-1]] if not row[5] else row for row in rows)]

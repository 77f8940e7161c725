"""Results for a terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from attrirank.evaluation.selection_reasons import verdict
from attrirank.evaluation.summary import Summary
from attrirank.ranking.rankers import SIMILARITY
from attrirank.reporting.findings import COLUMNS, NO_CITATIONS, cites_nothing, columns_for, results
from attrirank.reporting.orders import Order, advised_models, orders, serve_command
from attrirank.runs.directory import RunFolder
from attrirank.terminal.text import printable


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]], title: str = "") -> None:
    """A table on standard output, whose cells are never taken for markup and never cut."""
    figures = (Column(name, justify="right", no_wrap=True) for name in columns[1:])
    table = Table(
        Column(columns[0], overflow="fold"), *figures, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False
    )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    if title:
        print(printable(title))
    console = Console()
    console.width = max(console.width, 100) if console.is_terminal else 400
    console.print(table)


def print_results(summary: Summary, run: RunFolder | None = None) -> None:
    """Each model's trained order in every metric, and last, so that it stays in view, what to do with the `run`."""
    printed = []
    for model, found in summary["verdicts"].items():
        rows = [row.cells() for row in results(summary, model, found["arm"]) if row.kind != "added"]
        if rows and rows not in printed:
            print_table(columns_for(found["arm"]), rows, model)
            printed.append(rows)
        if cites_nothing(summary, model):
            print(printable(f"{model}: {NO_CITATIONS}\n"))
    if summary["judge"]:
        print(printable(f"Judge: {summary['judge']}\n"))
    for model in (advised := advised_models(summary)):
        if advised[1:]:
            print(printable(model))
        if compared := orders(summary, model):
            columns = "Order", compared[0].result.label, f"Change from {SIMILARITY.name}", COLUMNS[4]
            print_table(columns, map(_order_cells, compared))
        print(printable(verdict(summary, model)))
        if run:
            print(printable(f"Serve it: {serve_command(run, summary, model)}"))
        print()


def _order_cells(order: Order) -> list[str]:
    name = order.result.arm + (f" ({', '.join(order.roles)})" if order.roles else "")
    return [name, *order.cells()]

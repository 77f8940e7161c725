"""Checks a judge on planted faults, and measures the metrics' agreement with a legal expert."""

from functools import cache, partial

import numpy as np
from common import machine, parser, print_table, remembered, timed
from expert_ranks import ORDERS, agreement, read_items
from planted import KINDS, planted_claims

from attrirank.config.settings import MetricSettings
from attrirank.evaluation.scorer import Scorer
from attrirank.models.hub import Model

AUTHORS = dict(zip(ORDERS, [0.09, 0.23, 0.09, 0.26, 0.32, 0.10, 0.38], strict=True))


def load(options, metrics):
    settings = MetricSettings(judge=options.judge, metrics=metrics)
    return Scorer(settings, {name: Model.find(name) for name in settings.metric_models()}, options.dtype)


def agreements(options):
    items, scorer = list(read_items(options.data)), cache(partial(load, options, options.metrics))
    scores = [
        remembered(options, [options.judge, options.metrics, number], lambda item=item: scorer().score(item[0]))
        for number, item in enumerate(items)
    ]
    samples = np.random.default_rng(0).integers(len(items), size=(2000, len(items)))
    for metric in options.metrics:
        values = np.array([[found[metric] for found in row] for row in scores])
        orders = np.array([expert[ORDERS[metric]] for _, expert in items])
        low, high = np.percentile([agreement(values[sample], orders[sample]) for sample in samples], [2.5, 97.5])
        yield [f"`{metric}`", f"{agreement(values, orders):.2f}", f"{low:.2f} to {high:.2f}", f"{AUTHORS[metric]:.2f}"]


def planted(options):
    """The share of each kind of claim that is accepted: as the product judges, and against whole paragraphs."""
    judge, claims = (
        load(options, ["faithfulness_recall"]).judge,
        planted_claims(options.data, options.claims, options.part),
    )
    for name, parts in (("Nearest sentences", judge.parts), ("Whole paragraph", judge.windows)):
        judge.parts = parts
        seconds, verdicts = timed(lambda: [judge.entails(pairs) for pairs in claims.values()])
        yield [name, *(f"{np.mean(row):.2f}" for row in verdicts), f"{len(KINDS) * options.claims / seconds:.0f}"]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("checks", nargs="*", default=["planted", "expert"], help="planted, expert")
    arguments.add_argument("--judge", default=MetricSettings().judge)
    arguments.add_argument("--metrics", nargs="+", choices=ORDERS, default=list(ORDERS))
    arguments.add_argument("--claims", type=int, default=100, help="of each planted kind")
    arguments.add_argument("--part", choices=["choose", "report"], default="report")
    options = arguments.parse_args()
    print(f"{machine()}, {options.dtype}, {options.judge}")
    if "planted" in options.checks:
        print_table(["Premise", *KINDS, "Claims a second"], planted(options))
    if "expert" in options.checks:
        print_table(["Metric", "Spearman", "95% interval", "The authors'"], agreements(options))


if __name__ == "__main__":
    main()

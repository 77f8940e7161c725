"""Compares every order's nDCG@10 with the best untrained one's, on three sets. Hours on a CPU; a rerun resumes.

On the half of each set that the defaults were chosen on, `choose` cross-validates the blend, `leads` tries other ideas,
and `teachers` compares sources of labels. `report` learns from that half and ranks the other. `answers` has a model
answer from two orders.
"""

import numpy as np
from common import machine, parser, print_table
from study_figures import BASELINES, change, in_words, ndcg, print_gains
from study_leads import LEADS, leads
from study_models import MODELS, attributed, citation_f1, overlap_and_attribution
from study_sets import ECHR, SETS, halves
from study_steps import fitted, folds_of, labels, order, scored, spread, weights
from study_teachers import teachers

from attrirank.evaluation.metrics import closest_to
from attrirank.models import hardware
from attrirank.ranking.fusion import CAUTIOUS, with_reranker

LEFT_OUT = {
    "nothing": (),
    "the cross-encoder": ("untrained",),
    "the wording": ("wording",),
    "the remainder": ("remainder",),
    "the length": ("length",),
    "neighbours and document": ("before", "after", "near", "far", "document"),
    "citations": ("cited", "cited_by"),
}
SOURCES = "overlap", "gold", "both", "retrieved", "own"
COMPARED = [
    ("What attribution adds to the blend", "blended, from both", "blended, from overlap"),
    *((f"What a fit to {source} adds", f"reranked, from {source}", "untrained") for source in SOURCES),
]
FOLDS = 5
ANSWERED_QUESTIONS = 100


def choose(options):
    found, asked = {}, {}
    for name in options.sets:
        questions = scored(options, halves(options, name)[0], "untrained")
        folds = folds_of(questions, FOLDS)
        rows = [labels("overlap", fold) for fold in folds]
        asked[name] = [own for fold in folds for own in fold]
        found[name] = {arm: ndcg(asked[name], arm) for arm in (*BASELINES, "similarity")}
        for part, without in LEFT_OUT.items():
            values = []
            for held_out, fold in enumerate(folds):
                seen = ([own for n in range(FOLDS) if n != held_out for own in parts[n]] for parts in (folds, rows))
                values.append(ndcg(fold, weights(*seen, without)))
            found[name][f"The blend, without {part}"] = np.concatenate(values)
    print_gains(found, asked)


def trained_orders(options, training, questions, source):
    """The questions with their scores, and what orders them, for each order that `source` teaches."""
    if source == "own":
        rows = attributed(options, source, training)
    else:
        rows = overlap_and_attribution(options, training) if source == "both" else labels(source, training)
    learnt = None if source in ("own", "retrieved") else weights(training, rows)
    orders = {f"The blend with no fit, from {source}": (questions, learnt)} if learnt else {}
    if source in options.fits:
        ranked = scored(options, questions, "reranked", fitted(options, rows))
        orders[f"reranked, from {source}"] = ranked, "reranked"
        blended = CAUTIOUS if source == "own" else with_reranker(learnt or weights([], []))
        orders[f"blended, from {source}"] = ranked, blended
    return orders


def report(options):
    found, asked, checks = {}, {}, []
    for name in options.sets:
        training, asked[name] = (scored(options, half, "untrained") for half in halves(options, name))
        if options.few:
            training, asked[name] = spread(training, options.few), spread(asked[name], options.few)
        orders = {arm: (asked[name], arm) for arm in (*BASELINES, "similarity")}
        orders["The blend, with no labels"] = asked[name], weights([], [])
        for source in options.labels:
            orders |= trained_orders(options, training, asked[name], source)
        found[name] = {label: ndcg(*ranking) for label, ranking in orders.items()}
        checks += stand_in_rows(name, orders, found[name])
    print_gains(found, asked)
    for title, first, second in COMPARED:
        if {first, second} <= orders.keys():
            compared, baseline = ({name: own[label] for name, own in found.items()} for label in (first, second))
            print_gains({name: {title: own} for name, own in compared.items()}, asked, baseline)
    print_table(["Set", "Order, against similarity", "Gold nDCG@10", "Reference nDCG@10"], checks)


def answers(options):
    """Each half is ranked by a blend that learnt from the other's gold, with no fit."""
    both = [scored(options, half, "untrained") for half in halves(options, ECHR)]
    learnt = [weights(half, labels("gold", half)) for half in reversed(both)]
    blends = [(asked, own) for half, own in zip(both, learnt, strict=True) for asked in half]
    ranked, blends = zip(*spread(blends, ANSWERED_QUESTIONS), strict=True)
    orders = {"untrained": ["untrained"] * len(ranked), "blended": blends}
    found = {
        name: citation_f1(options, ranked, list(map(order, ranked, by, strict=True))) for name, by in orders.items()
    }
    gains = {name: change(own - found["untrained"], ranked) for name, own in found.items()}
    rows = [[name, len(own), f"{own.mean():.1f}", in_words(gains[name])] for name, own in found.items()]
    print_table(["Order", "Answers", "Citation F1", "Change"], rows)


def stand_in_rows(name, orders, by_gold):
    """What a run with no gold passages would see, beside the truth."""
    questions = orders["similarity"][0]
    closest = {own.question.id: closest_to(own.question.answer, own.question.passages) for own in questions}
    seen = {label: ndcg(*ranking, lambda own: closest[own.question.id]) for label, ranking in orders.items()}
    return [
        [
            name,
            label,
            *(in_words(change(values[label] - values["similarity"], questions)) for values in (by_gold, seen)),
        ]
        for label in orders
        if label != "similarity"
    ]


def main():
    parts = {part.__name__: part for part in (choose, leads, teachers, report, answers)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    arguments.add_argument("--sets", nargs="+", default=SETS)
    arguments.add_argument("--labels", nargs="*", default=SOURCES, help="both is overlap and attribution together")
    arguments.add_argument("--fits", nargs="*", default=SOURCES, help="the labels to fit a re-ranker to")
    arguments.add_argument("--models", nargs="*", default=MODELS, help="the language models of teachers")
    arguments.add_argument("--targets", nargs="*", default=["reference", "own"], help="the answers that they attribute")
    arguments.add_argument("--leads", nargs="*", choices=LEADS)
    arguments.add_argument("--few", type=int, help="report learns from so many questions of a set, and ranks as many")
    arguments.add_argument("--pool", type=int, default=30)
    arguments.add_argument("--int8", action="store_true", help="embed and re-rank in int8, which is faster on a CPU")
    options = arguments.parse_args()
    options.encoder_dtype = "int8" if options.int8 else options.dtype
    hardware.reuse_freed_memory()
    options.out.mkdir(parents=True, exist_ok=True)
    print(f"{machine()}, {options.dtype}, with the encoders in {options.encoder_dtype}")
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()

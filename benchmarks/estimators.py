"""Measures how well `loo` and `masked` agree with exact C-LIME, and how faithful exact C-LIME is.

The questions come in turn from the AQuAECHR sample and the UK prudential set. Each has its ten best hits by BM25,
shuffled, and the model's own answer.
"""

import random
from functools import cache, partial

import numpy as np
from common import SMALL_MODEL, aquaechr, machine, parser, passages_in, print_table, questions_in, remembered
from scipy.stats import bootstrap

from attrirank import LanguageModel, Passage, Question
from attrirank.attribution.estimators import ESTIMATORS
from attrirank.attribution.solver import fit
from attrirank.engines.prefix_tree import Work
from attrirank.retrieval.bm25 import Bm25

METHODS, REMOVED = ("clime", "loo", "masked"), (1, 2, 3)
DRAWN = 33  # from each set. `masked` was designed on those after the first 25


def nearest(options):
    """Each question with the texts of its ten best hits by BM25, the best first."""
    pools, rules = [], passages_in(options.data / "uk-prudential")
    for passages, questions in [aquaechr(options.data), (rules, questions_in(options.data / "uk-prudential", rules))]:
        index = Bm25.of(row["text"] for row in passages)
        texts = [row["question"] for row in random.Random(0).sample(questions, DRAWN)]
        pools.append([(text, [passages[hit]["text"] for hit, _ in index.search(text, 10)]) for text in texts])
    return [pool for pair in zip(*pools, strict=True) for pool in pair][: options.questions]


def estimate(model, method, answer):
    estimator = ESTIMATORS[method]
    return estimator.subsets(10), estimator.score(model.engine, [(answer.prompt, answer.tokens)])[0]


def study(model, question, texts):
    shuffler = random.Random(question)
    ranks = shuffler.sample(range(10), 10)
    [answer] = model.answer([Question("", question, tuple(Passage("", texts[rank]) for rank in ranks))])
    subsets, logprobs = estimate(model, "clime", answer)
    fits = (subsets, logprobs), (subsets[:11], logprobs[:11])  # `loo` scores the first 11 of the same prompts
    fits += (estimate(model, "masked", answer),)
    scores = {method: fit(*found, 10).mean(axis=1) for method, found in zip(METHODS, fits, strict=True)}
    orders = {"Exact C-LIME": np.argsort(-scores["clime"]), "BM25": np.argsort(ranks)}
    orders["Random"] = np.array(shuffler.sample(range(10), 10))
    removed = {name: [tuple(sorted(order[:count].tolist())) for count in REMOVED] for name, order in orders.items()}
    more = sorted({subset for row in removed.values() for subset in row} - set(subsets))
    rows = np.vstack([logprobs, model.engine.score([answer.prompt.tokens(subset) for subset in more], answer.tokens)])
    drop = dict(zip(subsets + more, (rows[0].mean() - rows.mean(axis=1)).tolist(), strict=True))
    return {
        "scores": {method: row.tolist() for method, row in scores.items()},
        "tokens": {m: Work.of(ESTIMATORS[m].branches(answer.prompt, answer.tokens)).tokens for m in METHODS},
        "drops": {name: [drop[subset] for subset in row] for name, row in removed.items()},
    }


def with_interval(values):
    low, high = bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval
    return f"{np.mean(values):.3f} ({low:.3f} to {high:.3f})"


def correlations(method, results):
    return [np.corrcoef(result["scores"]["clime"], result["scores"][method])[0, 1] for result in results]


def agreement(method, results):
    exact, found = (np.array([result["scores"][name] for result in results]) for name in ("clime", method))
    tokens = [sum(result["tokens"][name] for result in results) for name in (method, "clime")]
    within = with_interval(correlations(method, results))
    pooled, same = np.corrcoef(exact.ravel(), found.ravel())[0, 1], (exact.argmax(1) == found.argmax(1)).sum()
    return [method, f"{tokens[0] / tokens[1]:.0%}", within, f"{pooled:.3f}", f"{same} of {len(results)}"]


def arguments():
    made = parser(__doc__)
    made.add_argument("--questions", type=int, default=50)
    made.add_argument("--passage-tokens", type=int, default=48)
    made.add_argument("--answer-tokens", type=int, default=40)
    return made


def studied(options):
    settings = {"passage_tokens": options.passage_tokens, "answer_tokens": options.answer_tokens}
    model = cache(partial(LanguageModel, SMALL_MODEL, engine="torch", dtype=options.dtype, **settings))
    return [
        remembered(options, [pool, settings, ESTIMATORS["masked"].version], lambda pool=pool: study(model(), *pool))
        for pool in nearest(options)
    ]


def main():
    results = studied(options := arguments().parse_args())
    print(f"{machine()}, {options.dtype}")
    columns = ["Estimator", "Tokens, of exact C-LIME's", "Pearson within a question", "Pooled", "Same top passage"]
    print_table(columns, [agreement(method, results) for method in METHODS[1:]])
    drops = {name: np.array([result["drops"][name] for result in results]) for name in results[0]["drops"]}
    rows = [[name, *map(with_interval, values.T)] for name, values in drops.items()]
    print_table(["Order", *(f"Drop without the first {count}" for count in REMOVED)], rows)


if __name__ == "__main__":
    main()

"""Measures how far bfloat16 moves the torch engine's scores from those in float32, and the CPU time of each.

The questions come in turn from three sets. Each has its ten best BM25 hits, and the model's own answer.
"""

import random
import time
from functools import partial

import numpy as np
import torch
from common import SMALL_MODEL, aquaechr, machine, parser, passages_in, print_table, questions_in, remembered
from transformers import AutoModelForCausalLM

from attrirank import LanguageModel, Passage, Question
from attrirank.attribution.estimators import ESTIMATORS
from attrirank.attribution.solver import fit
from attrirank.models.hub import Model
from attrirank.retrieval.bm25 import Bm25

PLAIN = "transformers in bfloat16, a pass a subset"


def questions(options):
    sets = [aquaechr(options.data)]
    for name in ("uk-prudential", "qmsum-committee"):
        sets.append((passages := passages_in(options.data / name), questions_in(options.data / name, passages)))
    drawn = []
    for passages, rows in sets:
        index, texts = Bm25.of(row["text"] for row in passages), [row["question"] for row in rows]
        random.Random(0).shuffle(texts)
        pools = ((text, [passages[hit]["text"] for hit, _ in index.search(text, 10)]) for text in texts[:30])
        drawn.append([Question("", text, tuple(Passage("", hit) for hit in hits)) for text, hits in pools])
    return [question for turn in zip(*drawn, strict=True) for question in turn][: options.questions]


@torch.inference_mode()
def plain(network, prompts, answer):
    passes = (
        network(torch.tensor([ids + answer[:-1]]), use_cache=False, logits_to_keep=len(answer)) for ids in prompts
    )
    return np.array([one.logits[0].float().log_softmax(-1)[range(len(answer)), answer].numpy() for one in passes])


def measure(score, answer, method):
    subsets, started = ESTIMATORS[method].subsets(10), time.process_time()
    logprobs = score([answer.prompt.tokens(subset) for subset in subsets], answer.tokens)
    return {"scores": fit(subsets, logprobs, 10).mean(axis=1).tolist(), "seconds": time.process_time() - started}


def main():
    made = parser(__doc__)
    made.add_argument("--questions", type=int, default=14, help="at most 90")
    made.add_argument("--plain", type=int, default=3, help="how many of them transformers also scores")
    made.add_argument("--method", choices=["loo", "clime"], default="loo")
    made.add_argument("--passage-tokens", type=int, default=48)
    made.add_argument("--answer-tokens", type=int, default=40)
    options = made.parse_args()
    shape = {"engine": "torch", "passage_tokens": options.passage_tokens, "answer_tokens": options.answer_tokens}
    models = {dtype: LanguageModel(SMALL_MODEL, dtype=dtype, **shape) for dtype in ("float32", "bfloat16")}
    scorers = {dtype: model.engine.score for dtype, model in models.items()}
    scorers[PLAIN] = partial(
        plain, AutoModelForCausalLM.from_pretrained(Model.find(SMALL_MODEL).folder(), dtype="bfloat16")
    )
    found = {name: [] for name in scorers}
    for place, answer in enumerate(models["bfloat16"].answer(questions(options))):
        for name in list(scorers)[: 3 if place < options.plain else 2]:  # in turn, so that all meet the same load
            key = "precision", name, options.method, answer.prompt.tokens(), answer.tokens
            found[name].append(remembered(options, key, partial(measure, scorers[name], answer, options.method)))
    rows = []
    for name, results in filter(lambda pair: pair[1], found.items()):
        (scores, seconds), (truth, _), (_, ours) = (
            [np.array([result[key] for result in other[: len(results)]]) for key in ("scores", "seconds")]
            for other in (results, found["float32"], found["bfloat16"])
        )
        pearson, errors = [np.corrcoef(pair)[0, 1] for pair in zip(scores, truth, strict=True)], np.abs(scores - truth)
        agreement = (f"{value:.4f}" for value in (np.mean(pearson), min(pearson), errors.mean(), errors.max()))
        rows.append([name, len(results), f"{seconds.mean():.1f}", f"{seconds.sum() / ours.sum():.2f}", *agreement])
    print(machine())
    times = ["Scorer", "Questions", "CPU seconds a question", "Times as long"]
    print_table([*times, "Mean Pearson", "Lowest", "Mean error", "Largest"], rows)


if __name__ == "__main__":
    main()

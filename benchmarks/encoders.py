"""Times embedding and re-ranking against stock sentence-transformers, and measures what int8 does to nDCG@10.

The texts are the study's UK and QMSum sets together. Stock runs as it comes, and also at its fastest batch size and
number format here, which a short trial chooses. The ways take turns, so that all meet the same load.
"""

from functools import partial
from itertools import product

import numpy as np
import torch
from common import machine, parser, print_table, remembered, timed
from sentence_transformers import CrossEncoder, SentenceTransformer
from study_figures import in_words, points
from study_sets import QMSUM, UK, read_set
from study_steps import spread

from attrirank import Reranker
from attrirank.config.settings import Config
from attrirank.evaluation.statistics import estimate
from attrirank.models import hardware
from attrirank.models.bi_encoder import Encoder
from attrirank.models.hub import Model
from attrirank.retrieval.bm25 import Bm25
from attrirank.text.passages import labelled

ON_GPU = hardware.device() == "cuda"
STOCK = "float32", 32
BATCH_SIZES = (32, 128, 512) if ON_GPU else (2, 8, 32)
TURNS = 1 if ON_GPU else 5
TIMED_POOL, JUDGED_POOL = 50, 20


def our_dtypes(options):
    return [options.dtype] if ON_GPU else [options.dtype, "int8"]


def raced(stock, ours, inputs, options):
    """Each way's seconds and results. `stock` and `ours` load a model, and give a function of some inputs."""
    trial = spread(inputs, len(inputs) // (2 if ON_GPU else 50) + 1)

    def warm(work):
        work(trial if ON_GPU else trial[:1])
        return work

    tuned = min(
        product({"float32", options.dtype}, BATCH_SIZES), key=lambda way: timed(partial(warm(stock(*way)), trial))[0]
    )
    ways = {"Stock": warm(stock(*STOCK)), "Stock, in {} and batches of {}".format(*tuned): warm(stock(*tuned))}
    ways |= {f"attrirank, in {dtype}": warm(ours(dtype)) for dtype in our_dtypes(options)}
    parts = [[inputs[place] for place in part] for part in np.array_split(range(len(inputs)), TURNS) if len(part)]
    turns = [{name: timed(partial(work, part)) for name, work in ways.items()} for part in parts]
    seconds = {name: sum(turn[name][0] for turn in turns) for name in ways}
    return seconds, {name: np.concatenate([turn[name][1] for turn in turns]) for name in ways}


def time_rows(seconds):
    as_it_comes, tuned = list(seconds.values())[:2]
    fastest = min(as_it_comes, tuned)  # a short trial can mislead
    return [[name, f"{own:.2f}", f"{as_it_comes / own:.2f}×", f"{fastest / own:.2f}×"] for name, own in seconds.items()]


def quality_rows(orders, questions):
    """`orders` has each way's ids for each question. The first way is the baseline."""
    groups = np.unique([min(row["gold"]) for row in questions], return_inverse=True)[1]
    rows, first = [], None
    for name, own in orders.items():
        ranked = zip(own, questions, strict=True)
        values = np.array([points(ids, row["gold"]) for ids, row in ranked])
        first = values if first is None else first
        rows.append([name, len(values), f"{values.mean():.2f}", in_words(estimate(values - first, groups))])
    return rows


def embedding(passages, questions, options):
    folder, ids = Model.find(options.encoder).folder(), np.array([row["passage_id"] for row in passages])

    def stock(dtype, batch_size):
        model = SentenceTransformer(folder, model_kwargs={"dtype": dtype})
        return lambda rows: model.encode_document(list(map(labelled, rows)), batch_size=batch_size)

    seconds, vectors = raced(stock, lambda dtype: Encoder(folder, dtype).passages, passages, options)
    orders, texts = {}, [row["question"] for row in questions]
    for name, dtype in ({"Stock": "float32"} | {f"attrirank, in {own}": own for own in our_dtypes(options)}).items():
        orders[name] = ids[np.argsort(-Encoder(folder, dtype).questions(texts) @ vectors[name].T)[:, :10]].tolist()
    return time_rows(seconds), quality_rows(orders, questions)


def reranking(passages, questions, options):
    """BM25's pools, one at a time, as a user's program would call either. Texts that stock would cut are left out."""
    folder = Model.find(options.reranker).folder()
    tokenizer = CrossEncoder(folder).tokenizer
    passages = [row for row in passages if len(tokenizer.tokenize(row["text"])) < 400]
    index = Bm25.of(map(labelled, passages))

    def pool(question, size):
        return [passages[number] for number, _ in index.search(question["question"], size)]

    def pairs(question, size):
        return [(question["question"], row["text"]) for row in pool(question, size)]

    def stock(dtype, batch_size):
        model = CrossEncoder(folder, model_kwargs={"dtype": dtype})
        return lambda pools: np.concatenate([model.predict(own, batch_size=batch_size) for own in pools])

    def ours(dtype):
        model = Reranker(folder, dtype)
        return lambda pools: np.concatenate(list(map(model.score, pools)))

    seconds, _ = raced(stock, ours, [pairs(row, TIMED_POOL) for row in spread(questions, options.pools)], options)
    judged, orders = spread(questions, options.judged), {}
    for dtype in dict.fromkeys(["float32", *our_dtypes(options)]):
        score = ours(dtype)
        ranked = ((pool(row, JUDGED_POOL), np.argsort(-score([pairs(row, JUDGED_POOL)]))) for row in judged)
        orders[f"attrirank, in {dtype}"] = [[rows[place]["passage_id"] for place in order] for rows, order in ranked]
    return time_rows(seconds), quality_rows(orders, judged)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["embedding", "reranking"])
    arguments.add_argument("--encoder", default=Config().encoder)
    arguments.add_argument("--reranker", default=Config().reranker)
    arguments.add_argument("--pools", type=int, default=10, help="how many are timed")
    arguments.add_argument("--judged", type=int, default=200, help="how many questions measure a re-ranker's nDCG@10")
    options = arguments.parse_args()
    (rules, asked), (turns, queries) = read_set(options, UK), read_set(options, QMSUM)
    passages, questions = rules + turns, spread(asked, len(queries)) + queries
    torch.backends.cuda.enable_cudnn_sdp(False)  # it compiles for each length, which would slow stock in bfloat16
    print(machine())
    names = {embedding: f"Embedding {len(passages):,} passages", reranking: f"Re-ranking {options.pools} pools of 50"}
    for work, name in names.items():
        if options.only in (None, work.__name__):
            key = name, options.encoder, options.reranker, options.judged
            times, quality = remembered(options, key, partial(work, passages, questions, options))
            print_table([name, "Seconds", "Against stock", "Against its fastest"], times)
            print_table(["Way", "Questions", "nDCG@10", "Change"], quality)


if __name__ == "__main__":
    main()

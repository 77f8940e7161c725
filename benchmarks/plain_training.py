"""What a user of sentence-transformers alone would write in place of `attrirank train`. training.py runs it.

It embeds and searches, makes the fits with the stock trainer, and compares each fold's with the untrained model on
the held-out pools. It neither runs BM25, nor labels, nor blends, nor writes a report.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from datasets import Dataset
from sentence_transformers import CrossEncoder, SentenceTransformer, util
from sentence_transformers.cross_encoder import CrossEncoderTrainer, CrossEncoderTrainingArguments
from sentence_transformers.cross_encoder.losses import ListNetLoss

BATCH_SIZE = 8  # on a CPU this is faster than the default


def read(file):
    return {row["id"]: row for row in map(json.loads, file.read_text().splitlines())}


def fit(job, questions, folder):
    rows = [{"query": q["question"], "docs": q["texts"], "labels": [2 * n for n in q["labels"]]} for q in questions]
    model = CrossEncoder(job["reranker"])
    recipe = {"num_train_epochs": 1, "per_device_train_batch_size": 1, "learning_rate": 2e-5, "warmup_steps": 0.1}
    recipe |= {"save_strategy": "no", "disable_tqdm": True, "bf16": job["dtype"] == "bfloat16"}
    lists = Dataset(pa.Table.from_pylist(rows), fingerprint="lists")  # hashing a table fails with some pyarrows
    arguments = CrossEncoderTrainingArguments(str(folder), use_cpu=model.device.type == "cpu", **recipe)
    CrossEncoderTrainer(model, arguments, lists, loss=ListNetLoss(model)).train()
    model.save_pretrained(str(folder), create_model_card=False)
    return model


def ndcg(model, question, corpus):
    pairs = [(question["question"], corpus[name]["text"]) for name in question["pool"]]
    best = np.argsort(-model.predict(pairs, batch_size=BATCH_SIZE))[:10]
    discounts = 1 / np.log2(np.arange(2, 12))
    gains = np.array([question["pool"][place] in question["gold"] for place in best])
    return gains @ discounts[: len(gains)] / discounts[: len(question["gold"])].sum()


def main(file):
    job = json.loads(file.read_bytes())
    corpus, asked = (read(Path(job["folder"], f"{name}.jsonl")) for name in ("corpus", "questions"))
    questions = [asked[name] | given for name, given in job["questions"].items()]
    encoder = SentenceTransformer(job["encoder"])
    vectors = encoder.encode_document([row["text"] for row in corpus.values()], batch_size=BATCH_SIZE)
    util.semantic_search(encoder.encode_query([q["question"] for q in questions]), vectors, top_k=50)

    started, models = time.perf_counter(), {}
    for fold in {None, *(q["fold"] for q in questions)}:
        models[fold] = fit(job, [q for q in questions if q["fold"] != fold and q["texts"]], file.parent / str(fold))
    fitting = time.perf_counter() - started

    untrained = CrossEncoder(job["reranker"])
    trained = {q["id"]: ndcg(models[q["fold"]], q, corpus) for q in questions}
    print("Gain:", np.mean([trained[q["id"]] - ndcg(untrained, q, corpus) for q in questions]))
    file.write_text(json.dumps({"fitting": fitting, "ndcg": trained}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

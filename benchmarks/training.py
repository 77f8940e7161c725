"""Times `attrirank train` on QMSum's meetings, from files to verdict, against plain_training.py.

The plain script is given the run's pools, pairs, labels and folds. It needs `datasets` and `accelerate`.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import attrirank, machine, parser, print_table, remembered, timed, written
from study_figures import in_words
from study_sets import QMSUM, read_set

from attrirank.config.settings import Config
from attrirank.evaluation.statistics import estimate
from attrirank.models.hub import Model
from attrirank.runs.directory import RunFolder
from attrirank.storage.shards import read_all
from attrirank.training.examples import Examples


def write_inputs(options, folder):
    passages, questions = read_set(options, QMSUM)
    meetings = tuple(f"m{number}#" for number in range(options.meetings))
    files = {
        "corpus": [
            {"id": r["passage_id"], "text": r["text"]} for r in passages if r["passage_id"].startswith(meetings)
        ],
        "questions": [
            {"id": row["question_id"], "question": row["question"], "answer": row["answer"], "gold": row["gold"]}
            for row in questions
            if row["gold"][0].startswith(meetings)
        ],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in files.items():
        written(folder / f"{name}.jsonl", rows)
    return [len(rows) for rows in files.values()]


def megabytes(folder):
    return sum(file.stat().st_size for file in folder.rglob("*.safetensors")) / 1e6


def ours(options, folder):
    inputs = "--corpus", folder / "corpus.jsonl", "--questions", folder / "questions.jsonl", "--out", folder / "run"
    settings = {"folds": options.folds, "pool": options.pool, "dtype": options.dtype, "models": Config().models[0]}
    seconds, _ = timed(partial(attrirank, "train", *inputs, *(f"--set={k}={v}" for k, v in settings.items())))
    run = RunFolder(folder / "run")
    rows = read_all(run.shards("evaluation")).to_pylist()
    ndcg = {r["question_id"]: r["value"] for r in rows if (r["arm"], r["metric"]) == ("reranked", "gold_ndcg")}
    fitting = run.manifest["stages"]["train"]["seconds"]
    return {"seconds": seconds, "fitting": fitting, "megabytes": megabytes(folder / "run"), "ndcg": ndcg}


def job_for_plain(run, folder):
    config, labels, questions = run.config(), read_all(run.shards("labels")), {}
    for row in read_all(run.shards("folds")).to_pylist():
        questions[row["question_id"]] = {"fold": row["fold"], "pool": [], "texts": [], "labels": []}
    for row in read_all(run.shards("retrieval")).to_pylist():
        questions[row["question_id"]]["pool"].append(row["passage_id"])
    for name, question in questions.items():
        examples = Examples.of([labels.filter(np.array(labels["question_id"]) == name)], config)
        question["texts"] = [text for _, text in examples.pairs(range(len(examples)))]
        question["labels"] = examples.labels.tolist()
    models = {name: Model.find(getattr(config, name)).folder() for name in ("encoder", "reranker")}
    return models | {"folder": str(folder), "questions": questions, "dtype": config.dtype}


def plain(folder):
    with tempfile.TemporaryDirectory() as scratch:
        (job := Path(scratch, "job.json")).write_text(json.dumps(job_for_plain(RunFolder(folder / "run"), folder)))
        command = [sys.executable, Path(__file__).with_name("plain_training.py"), job]
        seconds, _ = timed(partial(subprocess.run, command, check=True, stdout=sys.stderr))
        return json.loads(job.read_bytes()) | {"seconds": seconds, "megabytes": megabytes(Path(scratch))}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--meetings", type=int, default=36, help="the first so many")
    arguments.add_argument("--folds", type=int, default=Config().folds)
    arguments.add_argument("--pool", type=int, default=Config().pool)
    options = arguments.parse_args()
    folder = options.out / f"training-{options.meetings}-{options.folds}-{options.pool}"
    passages, questions = write_inputs(options, folder)
    found = {"attrirank": remembered(options, [folder.name, "ours"], partial(ours, options, folder))}
    found["Plain"] = remembered(options, [folder.name, "plain"], partial(plain, folder))
    groups = {
        row["question_id"]: row["group"] for row in read_all(RunFolder(folder / "run").shards("folds")).to_pylist()
    }
    ndcg = {name: np.array([100 * own["ndcg"][question] for question in groups]) for name, own in found.items()}
    print(f"{machine()}, {options.dtype}; {passages} passages, {questions} questions and {options.folds + 1} fits")
    rows = [
        [name, *(f"{own[key]:.0f}" for key in ("seconds", "fitting", "megabytes")), f"{ndcg[name].mean():.1f}"]
        for name, own in found.items()
    ]
    print_table(["Way", "Seconds in all", "Seconds of fits", "Megabytes of fits", "Held-out nDCG@10"], rows)
    print("Change in nDCG@10:", in_words(estimate(ndcg["attrirank"] - ndcg["Plain"], np.array(list(groups.values())))))


if __name__ == "__main__":
    main()

"""Times whole runs as the corpus and the questions grow tenfold, and watches the driver's memory.

The models are tiny and random, so what is timed is the pipeline. The vectors have the default encoder's width.
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from common import ROOT, machine, parser, print_table, remembered
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense
from transformers import AutoTokenizer

sys.path.append(str(ROOT / "tests"))
import tiny
from servers import Store, counted_requests

SIZES = {"questions": (2000, 20_000), "passages": (200_000, 2_000_000)}
SETTINGS = {"corpus": "corpus.jsonl", "questions": "questions.jsonl", "models": "first,second", "encoder": "encoder"}
SETTINGS |= {"reranker": "reranker", "pool": 3, "top_k": 2, "answer_tokens": 2, "reference_tokens": 4, "epochs": 1}
SETTINGS |= {"batch_size": 256, "metrics": "citation_em_f1,rouge_l", "citations": "model", "dtype": "float32"}
SETTINGS |= {"template": "{passages}{question}"}


def make_models(folder):
    encoder = SentenceTransformer(str(tiny.save_bert(folder / "bert")))
    encoder.append(Dense(16, 384))
    encoder.max_seq_length = 16
    encoder.save(str(folder / "encoder"), create_model_card=False)
    for seed, name in enumerate(["first", "second"]):
        AutoTokenizer.from_pretrained(folder / "bert").save_pretrained(folder / name)
        tiny.network(seed=seed, vocab_size=77, num_hidden_layers=1).save_pretrained(folder / name)
    tiny.save_bert(folder / "reranker", ["score"])


def write_inputs(folder, passages, questions):
    draw = random.Random(0)

    def text():
        return " ".join(draw.randbytes(2).hex() for _ in range(3)) + "."

    with (folder / "corpus.jsonl").open("w") as file:
        file.writelines(json.dumps({"id": n, "text": text()}) + "\n" for n in range(passages))
    with (folder / "questions.jsonl").open("w") as file:
        rows = ({"question": text(), "answer": text(), "gold": [draw.randrange(passages)]} for _ in range(questions))
        file.writelines(json.dumps(row) + "\n" for row in rows)


def run_watched(folder, arguments, environment=None):
    """Seconds, and the driver's peak memory."""
    command = [sys.executable, ROOT / "cli.py", "run", *arguments]
    started, driver, peak = (
        time.perf_counter(),
        subprocess.Popen(command, cwd=folder, stdout=sys.stderr, env=environment),
        0,
    )
    while driver.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, psutil.Process(driver.pid).memory_info().rss)
        time.sleep(0.1)
    if driver.returncode:
        sys.exit("The run failed")
    return time.perf_counter() - started, peak


def measure(passages, questions, last):
    """A run with the default shard size and arms, and then the same command again."""
    with tempfile.TemporaryDirectory() as scratch:
        make_models(folder := Path(scratch))
        write_inputs(folder, passages, questions)
        arguments = ["--out=run", f"--until={last}", *(f"--set={name}={value}" for name, value in SETTINGS.items())]
        seconds, peak = run_watched(folder, arguments)
        found = {"seconds": seconds, "peak": peak, "files": sum(map(Path.is_file, folder.glob("run/**/*")))}
        return found | {"resume": run_watched(folder, arguments[:2])[0]}


def requests_to_a_store(shards):
    """The HTTP requests of a whole run of so many shards in S3, and those of the same command again."""
    with tempfile.TemporaryDirectory() as scratch, Store(shutil.which("weed"), Path(scratch)).running() as store:
        make_models(folder := Path(scratch))
        write_inputs(folder, 1000, 8 * shards)
        arguments = [f"--out={store.folder()}", *(f"--set={name}={value}" for name, value in SETTINGS.items())]
        totals = []
        for _ in range(2):
            with counted_requests(store) as (counts, environment):
                run_watched(folder, [*arguments, "--set=shard_size=8"], environment)
            totals.append(counts.total())
        return totals


def main():
    arguments = parser(__doc__)
    arguments.add_argument("grow", nargs="*", default=[*SIZES, "store"], help="questions, passages, store")
    options, rows = arguments.parse_args(), []
    for grown in (name for name in options.grow if name in SIZES):
        for size in SIZES[grown]:
            case = (size, 1000, "retrieve") if grown == "passages" else (10_000, size, "report")
            found = remembered(options, ["scale", SETTINGS, case], partial(measure, *case))
            figures = (
                f"{found['seconds']:.0f}",
                f"{found['peak'] / 1e9:.2f}",
                f"{found['files']:,}",
                f"{found['resume']:.1f}",
            )
            rows.append([f"{case[0]:,}", f"{case[1]:,}", case[2], *figures])
    print(machine())
    print_table(["Passages", "Questions", "Until", "Seconds", "Driver's peak GB", "Files", "Seconds to resume"], rows)
    if "store" in options.grow:
        counted = [[n, *remembered(options, ["store", SETTINGS, n], partial(requests_to_a_store, n))] for n in (2, 12)]
        print_table(["Shards of questions", "Requests of the run", "Requests of a resume"], counted)


if __name__ == "__main__":
    main()

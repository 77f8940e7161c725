"""What the benchmarks share: options, real texts, resumable results, and the machine's matrix rate."""

import argparse
import json
import platform
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch

from attrirank.config.settings import Config
from attrirank.hashing import fingerprint
from attrirank.ingest.corpus import CorpusReader
from attrirank.ingest.questions import read_questions
from attrirank.models import hardware
from attrirank.storage.atomic import write_text

ROOT = Path(__file__).parents[1]
SMALL_MODEL, LARGER_MODEL = Config().models


def parser(description):
    made = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    made.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data", help="the public data sets")
    made.add_argument("--out", type=Path, default=ROOT / "runs" / "benchmarks", help="results; a rerun resumes them")
    made.add_argument("--dtype", choices=["float32", "bfloat16"], default=hardware.resolve_dtype("auto"))
    return made


def passages_in(path):
    return [row for table in CorpusReader([path]).tables(4096) for row in table.to_pylist()]


def aquaechr(data):
    """The sample's passages and questions."""
    passages = passages_in(data / "aquaechr-sample" / "echr_case_paragraphs.csv")
    return passages, questions_in(data / "aquaechr-sample" / "echr_qa_dataset.csv", passages)


def questions_in(path, passages):
    return list(read_questions(Config(questions=str(path)), {row["passage_id"] for row in passages}))


def command(*arguments):
    return [sys.executable, ROOT / "cli.py", *arguments]


def attrirank(*arguments):
    subprocess.run(command(*arguments), check=True)


def written(file, rows):
    """The file, once it has a line of JSON for each row."""
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def remembered(options, key, make):
    """What `make` gives on this hardware."""
    return kept(options, [machine(), key], make)


def kept(options, key, make):
    """What `make` gives, kept as JSON for this key."""
    file = options.out / f"{fingerprint(options.dtype, key)}.json"
    if not file.exists():
        write_text(file, json.dumps(make()))
    return json.loads(file.read_bytes())


def machine():
    cpu = f"{platform.machine()}, {torch.get_num_threads()} threads"
    return f"{torch.cuda.get_device_name() if torch.cuda.is_available() else cpu}, torch {torch.__version__}"


def timed(work):
    """Seconds, and the result."""
    started, result = time.perf_counter(), work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started, result


def matrix_rate(dtype):
    """Operations a second in a large square product of random numbers."""
    side, repeats = (8192, 10) if torch.cuda.is_available() else (2048, 1)
    matrix = torch.randn(side, side, dtype=getattr(torch, dtype), device=hardware.device())
    times = [timed(lambda: [matrix @ matrix for _ in range(repeats)])[0] for _ in range(6)]
    return 2 * side**3 * repeats / statistics.median(times[1:])


def print_table(columns, rows):
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)

"""Times `attrirank ingest` on a large table of passages, in each format that is streamed.

--before names the lib folder of another checkout, which is timed on the same files.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

ROOT = Path(__file__).parents[1]
INGEST = """
import pathlib, sys, time
from attrirank.commands.ingest import write_corpus
started = time.process_time()
write_corpus([pathlib.Path(sys.argv[1])], pathlib.Path(sys.argv[2]))
status = pathlib.Path("/proc/self/status").read_text()
peak = int(status.partition("VmHWM:")[2].split()[0])
print(f"{time.process_time() - started:.1f} s, {peak / 2**20:.2f} GB")
"""


def write_tables(folder, passages):
    """Passages of 30 words, in documents of 100."""
    draw = random.Random(0)
    words = [f"word{number}" for number in range(5000)]
    texts = [" ".join(draw.choices(words, k=29)) for _ in range(10_007)]
    rows = pa.table(
        {
            "id": [f"p{n}" for n in range(passages)],
            "title": [f"Case {n // 100}" for n in range(passages)],
            "text": [f"{texts[n % len(texts)]} {n}" for n in range(passages)],
        }
    )
    pyarrow.parquet.write_table(rows, folder / "corpus.parquet", row_group_size=65_536)
    pyarrow.csv.write_csv(rows, folder / "corpus.csv")
    with (folder / "corpus.jsonl").open("w") as file:
        for batch in rows.to_batches(65_536):
            file.writelines(json.dumps(row) + "\n" for row in batch.to_pylist())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--passages", type=int, default=2_000_000)
    parser.add_argument("--before", type=Path, help="another checkout's lib folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_tables(Path(scratch), options.passages)
        for file in sorted(Path(scratch).iterdir()):
            for lib in filter(None, [options.before, ROOT / "lib"]):
                command = [sys.executable, "-c", INGEST, file, out := Path(scratch, "out.parquet")]
                cost = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(lib)}, text=True)
                print(f"{file.name}, {'before' if lib == options.before else 'now'}: {cost.strip()}", flush=True)
                out.unlink()


if __name__ == "__main__":
    main()

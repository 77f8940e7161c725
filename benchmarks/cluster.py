"""Runs the paper's recipe on the AQuAECHR sample as a job on three hosts, with vLLM inside the actors.

A worker is killed during attribution. A second job then attributes that model's answers again with no fault, and both
must give the same rows.
Start it as: tests/vllm_suite/run benchmarks/cluster.py. The default models must be cached.
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import ROOT, machine, parser, print_table, timed

sys.path.append(str(ROOT / "tests"))
from hosts import running_hosts
from runs import assert_same_rows, column, manifest, rows, torch_attributions
from servers import wait_for

from attrirank.runs.status import read_last_status
from attrirank.storage.location import Location
from attrirank.terminal.text import in_words

SETTINGS = {"engine": "vllm", "dtype": "float32", "pool": 5, "top_k": 3, "passage_tokens": 24, "answer_tokens": 8}
SETTINGS |= {"metrics": "rouge_l,citation_em_f1", "arms": "untrained"}


def collect_job(hosts, job, output_directory):
    wait_for(lambda: re.search("^(Report|Error): ", hosts.log(job), re.MULTILINE), 7200)
    hosts("collect", job, "--out", output_directory, "--wait")


def run_job_and_kill_worker(hosts, run, sample, output_directory):
    inputs = ["--corpus", sample / "echr_case_paragraphs.csv", "--questions", sample / "echr_qa_dataset.csv"]
    settings = [f"--set={name}={value}" for name, value in SETTINGS.items()]
    job = hosts("submit", "--preset=paper-small", "--out", run, *inputs, *settings)
    wait_for(lambda: (run / "attributions").files(), 1800)
    hosts.kill_busy_worker()
    collect_job(hosts, job, output_directory)


def repeat_attribution(hosts, run, output_directory):
    for name in (run / "attributions").files():
        if "135M" in name:
            (run / "attributions" / name).remove()
    collect_job(hosts, hosts("submit", "--out", run), output_directory)


def print_stages(run):
    table = [
        [name, stage["seconds"], stage["startup_seconds"], stage.get("rows_per_second", ""), in_words(stage["counts"])]
        for name, stage in manifest(run)["stages"].items()
    ]
    print_table(["Stage", "Seconds", "Start-up", "Rows a second", "Counts"], table)


def main():
    sample = parser(__doc__).parse_args().data / "aquaechr-sample"
    with tempfile.TemporaryDirectory() as scratch:
        clean = Path(scratch, "clean")
        killed = Path(scratch, "killed")
        with running_hosts(Path(scratch)) as hosts:
            run = hosts.store.folder()
            seconds, _ = timed(lambda: run_job_and_kill_worker(hosts, run, sample, killed))
            print(f"{machine()}. From submit to the end of collect: {seconds:.0f} s")
            print_stages(killed)
            for failure in read_last_status(Location.of(killed)).failures:
                print(f"The end of {failure.log_file}:\n{(killed / 'logs' / failure.log_file).read_text()[-1200:]}")
            repeat_attribution(hosts, run, clean)
        assert_same_rows(killed, clean)
        print("Both jobs gave the same rows.")
        difference = np.abs(np.array(column(rows(clean, "attributions"), "score")) - torch_attributions(clean)).max()
        print(f"The largest difference from the torch engine's attributions: {difference:.1e}")


if __name__ == "__main__":
    main()

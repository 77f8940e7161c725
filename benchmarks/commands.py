"""Times the commands that use a run or read documents, each in a new process, on a small input and on a large one."""

import subprocess
import tempfile
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path

import requests
from audit_cases import real_answers
from common import command, machine, parser, print_table, timed, written

from attrirank.runs.directory import RunFolder
from attrirank.storage.shards import read_all


def seconds(*arguments):
    return timed(partial(subprocess.run, command(*arguments), check=True, capture_output=True))[0]


def pools_of(run):
    pools = {}
    for row in read_all(RunFolder(run).shards("retrieval")).to_pylist():
        pool = pools.setdefault(row["question_id"], {"question": row["question"], "passages": []})
        pool["passages"].append({"id": row["passage_id"], "text": row["text"]})
    return list(pools.values())


def served(run, pools, order):
    """From the start of the server to its last reply."""
    with subprocess.Popen(command("serve", run, "--port=0", order), stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            for pool in pools:
                body = {"query": pool["question"], "documents": pool["passages"]}
                requests.post(f"{address}/v1/rerank", json=body).raise_for_status()
        finally:
            server.terminate()


def times(options, count, folder):
    """Each command's seconds for so many questions, answers or documents."""
    pools, order = pools_of(options.run)[:count], "--order=blended"
    questions = written(folder / "questions.jsonl", [{"question": pool["question"]} for pool in pools])
    answers = [
        {"question": question.text, "answer": question.answer, "passages": list(map(asdict, question.passages))}
        for _, question in islice(real_answers(options.data, "report"), count)
    ]
    (documents := folder / "documents").mkdir()
    for file in sorted((options.data / "echr-judgments" / "txt").iterdir())[: 1 if count == 1 else None]:
        (documents / file.name).write_bytes(file.read_bytes())
    out = "--out", folder / "out.jsonl"
    return {
        "`ingest`, judgments": seconds("ingest", documents, "--out", folder / "corpus.parquet"),
        "`search`, questions": seconds("search", options.run, "--questions", questions, *out, order),
        "`rerank`, pools": seconds(
            "rerank", options.run, written(folder / "pools.jsonl", pools), "--out", folder / "ranked.jsonl", order
        ),
        "`serve`, pools": timed(partial(served, options.run, pools, order))[0],
        "`audit`, answers": seconds(
            "audit", written(folder / "answers.jsonl", answers), "--out", folder / "audit.jsonl"
        ),
    }


def main():
    arguments = parser(__doc__)
    arguments.add_argument("run", help="a run that has finished `attrirank train`")
    arguments.add_argument("--many", type=int, default=20, help="the questions or answers of the large input")
    options, found = arguments.parse_args(), []
    for count in (1, options.many):
        with tempfile.TemporaryDirectory() as folder:
            found.append(times(options, count, Path(folder)))
    print(machine())
    rows = [[name, *(f"{own[name]:.1f}" for own in found)] for name in found[0]]
    print_table(["Command", "Seconds for one", f"For {options.many}, or for all judgments"], rows)


if __name__ == "__main__":
    main()

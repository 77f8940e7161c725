"""Times attribution against its peers, on the same token ids, model, dtype and cores.

Each scorer has a process of its own, so that the peak memory is its own. vLLM and ICX360 need environments of their
own: tests/vllm_suite/run makes the first, and `pip install icx360==0.1.0` the second. No Ray is started.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import torch
from common import LARGER_MODEL, ROOT, SMALL_MODEL, aquaechr, machine, matrix_rate, parser, print_table, remembered
from scorers import SCORERS
from transformers import AutoConfig, AutoTokenizer, LlamaConfig

from attrirank import Passage, Question
from attrirank.attribution.estimators import ESTIMATORS
from attrirank.config.settings import TEMPLATE
from attrirank.engines.prefix_tree import Work
from attrirank.generation.prompt import Prompt, PromptBuilder
from attrirank.models.hub import Model

LLAMA_3_8B = {"vocab_size": 128_256, "hidden_size": 4096, "intermediate_size": 14_336, "num_hidden_layers": 32}
LLAMA_3_8B |= {"num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 8192}
STANDARD = {"model": SMALL_MODEL, "questions": 1, "passages": 10, "passage_tokens": 95, "answer_tokens": 80}
SHAPES = {
    "standard": STANDARD | {"questions": 3},
    "long": STANDARD | {"passage_tokens": 0, "answer_tokens": 300},
    "5-passages": STANDARD | {"passages": 5},
    "20-passages": STANDARD | {"passages": 20},
    "360m": STANDARD | {"model": LARGER_MODEL},
    "llama-3-8b": STANDARD | {"model": None, "questions": 3, "passage_tokens": 200, "answer_tokens": 300},
}


def real_cases(shape, folder, data):
    """Questions of the AQuAECHR sample, with the start of the expert's answer and their BM25 hits."""
    from attrirank.retrieval.bm25 import Bm25

    passages, questions = aquaechr(data)
    index = Bm25.of(row["text"] for row in passages)
    builder = PromptBuilder(AutoTokenizer.from_pretrained(folder), TEMPLATE, 8191, shape["passage_tokens"])
    questions = [row for row in questions if len(builder.answer(row["answer"])) >= shape["answer_tokens"]]
    for row in questions[: shape["questions"]]:
        pool = [Passage("", passages[hit]["text"]) for hit, _ in index.search(row["question"], shape["passages"])]
        prompt = builder.build(Question("", row["question"], tuple(pool)), shape["answer_tokens"])
        answer = builder.answer(row["answer"])[: shape["answer_tokens"]]
        yield {"head": prompt.head, "passages": prompt.passages, "tail": prompt.tail, "answer": answer}


def random_cases(shape):
    """For random weights. The head and tail are those of the default template, with a question of mean length."""
    draw = partial(random.Random(0).choices, range(100, 30_000))
    for _ in range(shape["questions"]):
        passages = [draw(k=shape["passage_tokens"]) for _ in range(shape["passages"])]
        yield {"head": draw(k=80), "passages": passages, "tail": draw(k=60), "answer": draw(k=shape["answer_tokens"])}


def operations(config, case, method):
    """Those of the weights' matrix products that the method needs. Attention is left out."""
    needed = Work.of(
        ESTIMATORS[method].branches(Prompt(case["head"], case["passages"], case["tail"], [], 0), case["answer"])
    )
    projections = 2 * config.head_dim * (config.num_attention_heads + config.num_key_value_heads)
    block = 3 * config.intermediate_size
    per_token = config.num_hidden_layers * (projections + block) - block
    return 2 * config.hidden_size * (needed.tokens * per_token + needed.logits * (block + config.vocab_size))


def measure(job, options):
    """What scorers.py found, or None if it ran out of memory."""
    name = job["scorer"]
    python = options.vllm_python if "vllm" in name else options.icx360_python if name == "icx360" else sys.executable
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "job.json")).write_text(json.dumps(job))
        paths = os.pathsep.join(filter(None, [str(ROOT / "lib"), os.environ.get("PYTHONPATH")]))
        command = [python, Path(__file__).with_name("scorers.py"), file]
        process = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": paths}, stdout=sys.stderr)
        while True:
            try:
                if process.wait(0.2):
                    sys.exit(f"{name} failed")
                return json.loads(file.read_bytes())
            except subprocess.TimeoutExpired:
                if psutil.virtual_memory().available < 2**30:
                    process.kill()
                    process.wait()
                    return None


def rate(options):
    return remembered(options, "rate", lambda: matrix_rate(options.dtype))


def compare(name, options):
    shape = SHAPES[name] | ({"questions": options.questions} if options.questions else {})
    folder = shape["model"] and Model.find(shape["model"]).folder()
    config = AutoConfig.from_pretrained(folder) if folder else LlamaConfig(**LLAMA_3_8B)
    cases = list(real_cases(shape, folder, options.data) if folder else random_cases(shape))

    def result(scorer, dtype=options.dtype):
        job = {"scorer": scorer, "folder": folder, "shape": LLAMA_3_8B, "dtype": dtype, "cases": cases}
        return remembered(options, job, lambda: measure(job, options))

    exact, truth = result("exact"), np.array(result("exact", "float32")["scores"])
    for scorer in options.scorers:
        if not (found := result(scorer)):
            yield [name, scorer, "out of memory", *[""] * 5]
            continue
        method, scores = scorer if scorer in ("loo", "masked") else "clime", np.array(found["scores"])
        needed = np.mean([operations(config, case, method) for case in cases])
        pearson = np.mean([np.corrcoef(pair)[0, 1] for pair in zip(scores, truth, strict=True)])
        times = f"{found['seconds']:.2f}", f"{found['seconds'] / exact['seconds']:.2f}×"
        use = f"{found['peak'] / 1e9:.1f}", f"{needed / found['seconds'] / rate(options):.0%}"
        yield [name, scorer, *times, *use, f"{np.abs(scores - truth).max():.0e}", f"{pearson:.3f}"]


def arguments():
    made = parser(__doc__)
    made.add_argument("shapes", nargs="*", default=["standard"], help=", ".join(SHAPES))
    made.add_argument("--scorers", nargs="+", choices=SCORERS, default=list(SCORERS))
    made.add_argument("--questions", type=int, help="by default, as many as the shape has")
    made.add_argument("--vllm-python", default=ROOT / ".venv-vllm" / "bin" / "python")
    made.add_argument("--icx360-python", default=ROOT / ".venv-icx360" / "bin" / "python")
    return made


def main():
    options = arguments().parse_args()
    print(f"{machine()}, {options.dtype}, {rate(options) / 1e9:,.0f} GFLOP/s")
    torch.cuda.empty_cache()
    columns = ["Shape", "Scorer", "Seconds a question", "Times as long", "Peak GB", "Share of the matrix rate"]
    rows = (row for name in options.shapes for row in compare(name, options))
    print_table([*columns, "Largest error", "Pearson"], rows)


if __name__ == "__main__":
    main()

"""Checks every stage's worker on a GPU: python tests/check_gpu.py

A study and an audit on the CPU are the reference. The same run is then made on the GPU with Ray and without, and with
vLLM where it is installed. The models are tiny and random, so nothing is downloaded. Each run is offline and has empty
caches, so that none profits from a kernel that another has fetched or compiled. It exits with 1 if any run differs.
"""

import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT / "lib"), str(ROOT)]
os.environ["PYTHONPATH"] = os.pathsep.join([*sys.path[:2], os.environ.get("PYTHONPATH", "")])  # for Ray's workers

COMPARED = {
    "retrieval": "score",
    "attributions": "score",
    "labels": "score",
    "reranked": "score",
    "evaluation": "value",
}
KEYS = ("arm", "question_id", "metric")
TOLERANCE = 0.01


def make_models(folder):
    import tiny
    from transformers import AutoTokenizer

    AutoTokenizer.from_pretrained(tiny.save_bert(folder / "encoder")).save_pretrained(folder / "model")
    shape = {"vocab_size": 77, "hidden_size": 128, "head_dim": 64, "num_attention_heads": 2, "num_key_value_heads": 1}
    tiny.network(initializer_range=0.08, **shape).save_pretrained(folder / "model")
    tiny.save_bert(folder / "reranker", ["score"])
    tiny.save_bert(folder / "judge", ["contradiction", "neutral", "entailment"])


def run(folder, name, way, engine, device):
    from attrirank.pipeline.executor import Executor
    from attrirank.pipeline.request import Request
    from attrirank.pipeline.runner import run_pipeline
    from rayjobs.execution.executor import RayExecutor

    example = ROOT / "lib/attrirank/example"
    settings = {name: str(example / f"{name}.jsonl") for name in ("corpus", "questions")}
    settings |= {name: f"{folder}/{name}" for name in ("encoder", "reranker", "judge")}
    settings |= {"models": [f"{folder}/model"], "bertscore_model": settings["encoder"], "bertscore_layer": 1}
    settings |= {"pool": 8, "top_k": 3, "answer_tokens": 6, "passage_tokens": 64, "folds": 2, "dtype": "float32"}
    settings |= {"template": "{passages}{question}", "engine": engine, "device": device}
    settings |= {"audit_judge": settings["judge"], "labels": "reference"}
    for goal in ("study", "attributions"):
        request = Request.of(f"{folder}/{name}", overrides=settings, goal=goal)
        run_pipeline(request, RayExecutor() if way == "ray" else Executor())


def make_empty_caches(directory):
    """The environment of an offline process that finds no cached model or kernel."""
    caches = ("HF_HOME", "HF_HUB_CACHE", "KERNELS_CACHE", "TRITON_CACHE_DIR", "VLLM_CACHE_ROOT", "XDG_CACHE_HOME")
    return os.environ | {name: str(directory / name) for name in caches} | {"HF_HUB_OFFLINE": "1"}


def in_one_order(folder, table):
    """A table's rows. How they are dealt into shards depends on the hardware."""
    from runs import rows

    return sorted(rows(folder, table), key=lambda row: [str(row.get(key)) for key in KEYS])


def figures(folder):
    """The numbers that the stages gave, with each verdict of the audit as a whole number."""
    from runs import column

    from attrirank.auditing.result import VERDICTS

    found = {table: column(in_one_order(folder, table), name) for table, name in COMPARED.items()}
    found["reliance"] = [score for row in in_one_order(folder, "reliance") for _, score in row["reliance"]]
    found["audits"] = [VERDICTS.index(verdict) for verdict in column(in_one_order(folder, "audits"), "verdict")]
    if empty := [table for table, numbers in found.items() if not numbers]:
        sys.exit(f"The run {folder.name} has nothing in: {', '.join(empty)}")
    return [number for numbers in found.values() for number in numbers]


def difference(folder, reference):
    return max(abs(found - expected) for found, expected in zip(figures(folder), figures(reference), strict=True))


def main():
    import torch

    device = "gpu" if torch.cuda.is_available() else "cpu"
    print(f"Checking on {torch.cuda.get_device_name() if device == 'gpu' else 'the CPU, because there is NO GPU'}")
    with tempfile.TemporaryDirectory() as scratch:
        make_models(folder := Path(scratch))
        start, failed = [sys.executable, __file__, scratch], False
        subprocess.run(
            [*start, "cpu", "alone", "torch", "cpu"], env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, check=True
        )
        for way, engine in (("ray", "torch"), ("ray", "vllm"), ("alone", "torch"), ("alone", "vllm")):
            name = f"{engine}-{way}"
            if missing := [module for module in {way, engine} - {"alone"} if not find_spec(module)]:
                print(f"{name}: not run, for lack of {' and '.join(missing)}")
            elif subprocess.run(
                [*start, name, way, engine, device], env=make_empty_caches(folder / f"{name}-caches")
            ).returncode:
                failed = True
                print(f"{name}: FAILED")
            else:
                failed |= (largest := difference(folder / name, folder / "cpu")) > TOLERANCE
                print(f"{name}: the largest difference from the CPU is {largest:.1e}")
    sys.exit(failed)


if __name__ == "__main__":
    run(*sys.argv[1:]) if sys.argv[1:] else main()

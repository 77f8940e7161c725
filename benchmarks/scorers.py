"""The scorers that attribution.py compares. It runs this file once for each, perhaps in a peer's environment.

A scorer takes a prompt and an answer as token ids, and gives a score a passage.
"""

import json
import os
import resource
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

from attrirank.attribution.estimators import ESTIMATORS
from attrirank.attribution.solver import fit
from attrirank.engines.vllm import engine as vllm_engine
from attrirank.generation.prompt import Prompt
from attrirank.models import hardware


def network(job):
    if job["folder"]:
        return AutoModelForCausalLM.from_pretrained(job["folder"], dtype=job["dtype"]).to(hardware.device())
    torch.manual_seed(0)
    with torch.device(hardware.device()):
        model = AutoModelForCausalLM.from_config(LlamaConfig(**job["shape"]), dtype=torch.bfloat16)
    return (model.float() if job["dtype"] == "float32" else model).eval()


def fitted(score, method="clime"):
    def scorer(prompt, answer):
        subsets = ESTIMATORS[method].subsets(len(prompt.passages))
        return fit(subsets, score([prompt.tokens(subset) for subset in subsets], answer), len(prompt.passages)).mean(1)

    return scorer


def torch_engine(job, method):
    from attrirank.engines.torch.engine import TorchEngine

    engine = TorchEngine(network(job))

    def scorer(prompt, answer):
        estimator, passages = ESTIMATORS[method], len(prompt.passages)
        return fit(estimator.subsets(passages), estimator.score(engine, [(prompt, answer)])[0], passages).mean(1)

    return scorer


def transformers_batches(job):
    """Prompts of one length go together, so there is no padding and no mask, and logits only at the answer."""
    model = network(job)
    most = 8 if torch.cuda.is_available() else 1

    @torch.inference_mode()
    def score(prompts, answer):
        rows = [None] * len(prompts)
        for length in set(map(len, prompts)):
            alike = [place for place, prompt in enumerate(prompts) if len(prompt) == length]
            for places in (alike[first : first + most] for first in range(0, len(alike), most)):
                ids = torch.tensor([prompts[place] + answer[:-1] for place in places], device=model.device)
                logits = model(ids, use_cache=False, logits_to_keep=len(answer)).logits
                for place, row in zip(places, logits, strict=True):
                    rows[place] = row.log_softmax(-1, dtype=torch.float32)[range(len(answer)), answer]
        return torch.stack(rows).cpu().numpy()

    return fitted(score)


def vllm_scorer(job, mode):
    """`plain` and `cached` send vLLM the requests that a user would; `attrirank` is the product's engine."""
    os.environ.update(vllm_engine.ENVIRONMENT, VLLM_CPU_KVCACHE_SPACE="6", VLLM_CPU_OMP_THREADS_BIND="nobind")
    import vllm

    llm = vllm.LLM(job["folder"], dtype=job["dtype"], max_model_len=8192, skip_tokenizer_init=True)

    def score(prompts, answer):
        llm.reset_prefix_cache()
        if mode == "attrirank":
            return vllm_engine.VllmEngine(llm).score(prompts, answer)
        plain = partial(vllm.SamplingParams, max_tokens=1, prompt_logprobs=0, detokenize=False)
        cached = partial(plain, skip_reading_prefix_cache=False)
        requests = [plain() if mode == "plain" else cached(prompt_logprob_start=len(p) - 1) for p in prompts]
        replies = llm.generate([{"prompt_token_ids": prompt + answer} for prompt in prompts], requests, use_tqdm=False)
        rows = [reply.prompt_logprobs[-len(answer) :] for reply in replies]
        return np.array([[row[token].logprob for row, token in zip(reply, answer, strict=True)] for reply in rows])

    return fitted(score)


def icx360(job):
    from icx360.algorithms.mexgen import CLIME
    from icx360.utils.model_wrappers import GeneratedOutput, HFModel

    tokenizer = AutoTokenizer.from_pretrained(job["folder"])
    model = HFModel(network(job), tokenizer)
    explainer = CLIME(model, segmenter="blank:en")

    def scorer(prompt, answer):
        units = [tokenizer.decode(piece) for piece in [prompt.head, *prompt.passages, prompt.tail]]
        assert model.convert_input([units])["input_ids"][0].tolist() == prompt.tokens()
        output = GeneratedOutput(output_ids=torch.tensor([answer], device=hardware.device()))
        kinds = ["n", *"p" * len(prompt.passages), "n"]
        return explainer.explain_instance(units, kinds, output, ind_segment=False)["attributions"]["prob"][1:-1]

    return scorer


SCORERS = {
    "exact": partial(torch_engine, method="clime"),
    "loo": partial(torch_engine, method="loo"),
    "masked": partial(torch_engine, method="masked"),
    "exact-vllm": partial(vllm_scorer, mode="attrirank"),
    "vllm-cached": partial(vllm_scorer, mode="cached"),
    "vllm-plain": partial(vllm_scorer, mode="plain"),
    "transformers": transformers_batches,
    "icx360": icx360,
}


def main(file):
    job = json.loads(file.read_bytes())
    scorer = SCORERS[job["scorer"]](job)
    cases = [(Prompt(case["head"], case["passages"], case["tail"], [], 0), case["answer"]) for case in job["cases"]]
    first, answer = cases[0]
    scorer(first if torch.cuda.is_available() else Prompt(first.head, first.passages[:1], first.tail, [], 0), answer)
    started = time.perf_counter()
    scores = [np.asarray(scorer(*case)).tolist() for case in cases]
    seconds = (time.perf_counter() - started) / len(cases)
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    peak = torch.cuda.max_memory_allocated() if torch.cuda.is_available() else resident
    file.write_text(json.dumps({"seconds": seconds, "peak": peak, "scores": scores}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

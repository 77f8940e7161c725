"""The engine for GPUs: vLLM, made to read its prefix cache while it scores."""

import logging
import os
from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np

from attrirank.engines.base import Engine, LogProbs, Scoring
from attrirank.engines.vllm.memory import GPU_MEMORY_UTILIZATION, compute_kv_cache_bytes
from attrirank.errors import RunError
from attrirank.models.hub import Model
from attrirank.types import Tokens

ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",  # without it, vLLM finds its address by dialling a public one
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",  # an engine in this process ends with it
    "VLLM_USE_FLASHINFER_SAMPLER": "0",  # it would compile at each start, and greedy decoding has no use for it
    # FlashInfer would download compiled kernels from NVIDIA. With no repository, vLLM selects installed ones.
    "FLASHINFER_NO_DOWNLOAD": "1",
    "FLASHINFER_CUBINS_REPOSITORY": "",
    "VLLM_LOGGING_LEVEL": "ERROR",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
}
_BLOCK_TOKENS = 16  # a branch of the prefix tree re-encodes up to a block
_REQUESTS_AT_ONCE = 1024  # enough to keep any GPU full, and few enough that the replies fit in memory
_TOLERANCE = {"float32": 0.01, "bfloat16": 0.2}  # nats a token; rows that are off by one differ by several


class VllmEngine(Engine):
    """Generates and scores with a `vllm.LLM`, and trusts no reply that it has not checked."""

    def __init__(self, llm: Any) -> None:
        super().__init__()
        self._llm = llm

    @classmethod
    def load(cls, model: Model, dtype: str, window: int, gpus: float = 1) -> Self:
        """Start vLLM on `model`, and stop if its cache changes the scores.

        `gpus` is this process's share: a fraction of one GPU's memory, or several GPUs to split the model over.
        If ATTRIRANK_STARTUP_LOG is set, vLLM logs at INFO until this returns, which is before it sees any user text.
        """
        os.environ.update(ENVIRONMENT | dict(os.environ))
        import torch
        import vllm

        is_shared = gpus < 1 and torch.cuda.is_available()
        cache = compute_kv_cache_bytes(model, dtype, window, gpus * torch.cuda.mem_get_info()[1]) if is_shared else None
        log_level = os.environ["VLLM_LOGGING_LEVEL"].upper()
        startup_log_level = "INFO" if os.environ.get("ATTRIRANK_STARTUP_LOG") and log_level != "DEBUG" else log_level
        logging.getLogger("vllm.renderers.base").addFilter(_is_relevant_record)
        engine = cls(
            vllm.LLM(
                model=model.folder(),
                dtype=dtype,
                max_model_len=window,
                tensor_parallel_size=max(1, int(gpus)),
                gpu_memory_utilization=GPU_MEMORY_UTILIZATION * min(1, gpus),
                kv_cache_memory_bytes=cache,
                distributed_executor_backend="mp" if gpus > 1 else None,  # inside Ray, it would ask Ray for more GPUs
                enable_prefix_caching=True,
                prefix_cache_retention_interval=None,  # the default, 0, evicts most states of a hybrid model's prefixes
                block_size=_BLOCK_TOKENS,
                skip_tokenizer_init=True,
                language_model_only=True,  # a multimodal checkpoint's image processor would need the tokenizer
                generation_config="vllm",
                log_level=startup_log_level,
            )
        )
        engine.check_cache(window, _TOLERANCE[dtype])
        if startup_log_level != log_level:
            engine._llm.collective_rpc(_set_log_level, args=(log_level,))  # in each tensor-parallel worker
            _set_log_level(None, log_level)
        return engine

    def generate(self, prompts: Sequence[Tokens], max_tokens: int, stop: Collection[int]) -> list[Tokens]:
        request = {"max_tokens": max_tokens, "stop_token_ids": sorted(stop)}
        replies = self._send(prompts, [request] * len(prompts))
        return [[token for token in reply.outputs[0].token_ids if token not in stop] for reply in replies]

    def score(self, prompts: Sequence[Tokens], answer: Tokens) -> LogProbs:
        return self._score([(prompts, answer)])[0]

    def score_many(self, scorings: Sequence[Scoring]) -> list[LogProbs]:
        together = max(1, _REQUESTS_AT_ONCE // max((len(prompts) for prompts, _ in scorings), default=1))
        batches = (scorings[first : first + together] for first in range(0, len(scorings), together))
        return [logprobs for batch in batches for logprobs in self._score(batch)]

    def _score(self, scorings: Sequence[Scoring], *, cached: bool = True) -> list[LogProbs]:
        pairs = [(prompt, answer) for prompts, answer in scorings for prompt in prompts]
        request = {"max_tokens": 1, "prompt_logprobs": 0, "skip_reading_prefix_cache": not cached}
        # Only rows before `prompt_logprob_start` may come from the cache, and without it vLLM wants every row.
        requests = [request | ({"prompt_logprob_start": len(prompt) - 1} if cached else {}) for prompt, _ in pairs]
        replies = iter(self._send([prompt + answer for prompt, answer in pairs], requests))
        found = []
        for prompts, answer in scorings:
            own = [next(replies) for _ in prompts]
            rows = [_answer_logprobs(reply, len(prompt), answer) for reply, prompt in zip(own, prompts, strict=True)]
            self._count(prompts, answer, sum(reply.num_cached_tokens or 0 for reply in own))
            found.append(np.array(rows, dtype=np.float32))
        return found

    def check_cache(self, window: int, tolerance: float) -> None:
        """Score one small case with the cache and without. This is what guards against a change in vLLM."""
        shared = [10 + 7 * place % 80 for place in range(min(128, window - 12))]
        prompts, answer = [[*shared, 11, 12], [*shared, 13]], [31, 97, 14, 58, 22, 76]
        difference = np.abs(self._score([(prompts, answer)], cached=False)[0] - self.score(prompts, answer)).mean()
        self.counts.clear()
        if difference > tolerance:
            raise RunError(
                f"This vLLM scores differently with its prefix cache than without, by {difference:.3f} nats a token. "
                "Install the version that attrirank's gpu extra names, or use the torch engine."
            )

    def _send(self, prompts: Sequence[Tokens], requests: list[dict[str, Any]]) -> list[Any]:
        import vllm

        if not prompts:
            return []
        parameters = [vllm.SamplingParams(temperature=0, detokenize=False, **request) for request in requests]
        return list(self._llm.generate([{"prompt_token_ids": ids} for ids in prompts], parameters, use_tqdm=False))


def _is_relevant_record(record: logging.LogRecord) -> bool:
    """Without a tokenizer, vLLM's chat warm-up always fails with a traceback. This engine sends only token ids."""
    return record.msg != "Chat template warmup failed"


def _set_log_level(_worker: object, log_level: str) -> None:
    from vllm.config.logging import LoggingConfig
    from vllm.logger import configure_logging

    configure_logging(LoggingConfig(log_level=log_level))


def _answer_logprobs(reply: Any, prompt_tokens: int, answer: Tokens) -> list[float]:
    rows = list(reply.prompt_logprobs or [])[-len(answer) :]
    values = [row[token].logprob for row, token in zip(rows, answer, strict=False) if row and token in row]
    if (reply.num_cached_tokens or 0) >= prompt_tokens:
        problem = "took part of the answer from its cache"
    elif len(values) < len(answer):
        problem = f"scored only {len(values)} of the answer's {len(answer)} tokens"
    elif not np.isfinite(values).all():
        problem = "gave log-probabilities that are not finite"
    else:
        return values
    raise RunError(f"vLLM {problem}, so its scores cannot be used. Try the torch engine.")

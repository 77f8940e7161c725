"""The engine for CPUs, and for GPUs without vLLM: transformers' own layers, with no padding and no repeated prefix."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from attrirank.engines.base import Engine, LogProbs
from attrirank.engines.prefix_tree import Branch, masked, pack, shared_ending, walk
from attrirank.engines.torch import attention
from attrirank.engines.torch.cache import PlainCache
from attrirank.engines.torch.cpu_layers import Stretches, use_cpu_layers
from attrirank.engines.torch.flash_cache import FlashCache
from attrirank.engines.torch.trimming import LastLayer, fuse_norms
from attrirank.types import Tokens

_LONGEST_MASKED = 256  # a branch is split at this length, because masked scores are computed too
_LEAD = range(32, 128)  # rounding the question, which stands just before an answer, also moves the answer's scores


class TorchEngine(Engine):
    """Generates and scores with a transformers model, which it takes over."""

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        model.set_attn_implementation(attention.NAME)
        fuse_norms(model)
        self._stretches = use_cpu_layers(model) if model.device.type == "cpu" else Stretches()
        self._model, self._last_layer = model.eval(), LastLayer(model)
        # The tokens of the prompts that are answered together, of a forward pass, and with logits at one time.
        # A CPU wants activations that fit its caches, and logits so few that the allocator reuses their memory.
        sizes = (32_768, 16_384, 1024) if model.device.type == "cuda" else (12_288, 1024, 128)
        self._cache_tokens, self._pass_tokens, self._logit_rows = sizes

    def score(self, prompts: Sequence[Tokens], answer: Tokens) -> LogProbs:
        order, branches = walk(prompts, answer)
        self._count(prompts, answer, sum(branch.start for branch in branches))
        return self._score(branches, answer, shared_ending(prompts))[np.argsort(order)]

    def score_masked(self, context: Tokens, tail: Tokens, answer: Tokens, hidden: Sequence[range]) -> LogProbs:
        return self._score(masked(context, tail, answer, hidden), answer, len(tail))

    @torch.inference_mode()
    def _score(self, branches: list[Branch], answer: Tokens, tail: int) -> LogProbs:
        precise = len(answer) + min(max(tail, _LEAD.start), _LEAD.stop)
        branches = [replace(branch, precise=precise) if branch.wanted else branch for branch in branches]
        cache = self._new_cache([max(branch.start + len(branch.tokens) for branch in branches)])
        targets = torch.tensor(answer, device=self._model.device).repeat(sum(bool(b.wanted) for b in branches))
        found = torch.empty(len(targets), device=self._model.device)
        row = 0
        for logits in self._logits(branches, cache):
            rows = slice(row, row + len(logits))
            row = rows.stop
            found[rows] = logits.log_softmax(-1, dtype=torch.float32).gather(1, targets[rows, None])[:, 0]
        return found.view(-1, len(answer)).cpu().numpy()

    @torch.inference_mode()
    def generate(self, prompts: Sequence[Tokens], max_tokens: int, stop: Collection[int]) -> list[Tokens]:
        together = max(1, self._cache_tokens // (max(map(len, prompts), default=0) + max_tokens))
        return [
            answer
            for first in range(0, len(prompts), together)
            for answer in self._generate_together(prompts[first : first + together], max_tokens, stop)
        ]

    def _generate_together(self, prompts: Sequence[Tokens], max_tokens: int, stop: Collection[int]) -> list[Tokens]:
        cache = self._new_cache([len(prompt) + max_tokens for prompt in prompts])
        answers: list[Tokens] = [[] for _ in prompts]
        branches = [Branch(sequence, 0, prompt, 1) for sequence, prompt in enumerate(prompts)]
        for _ in range(max_tokens):
            chosen = [token for logits in self._logits(branches, cache) for token in logits.argmax(-1).tolist()]
            branches = [
                Branch(branch.sequence, branch.start + len(branch.tokens), [token], 1)
                for branch, token in zip(branches, chosen, strict=True)
                if token not in stop
            ]
            for branch in branches:
                answers[branch.sequence] += branch.tokens
        return answers

    def _new_cache(self, lengths: list[int]) -> attention.Cache:
        window = getattr(self._model.config, "sliding_window", None) or max(lengths)
        frequencies = self._model.base_model.rotary_emb.inv_freq
        if self._model.device.type == "cuda" and self._model.dtype == torch.bfloat16 and window >= max(lengths):
            return FlashCache(lengths, frequencies)
        return PlainCache(lengths, _LONGEST_MASKED, frequencies)

    def _logits(self, branches: list[Branch], cache: attention.Cache) -> Iterator[Tensor]:
        """The logits of the branches' wanted tokens, in order, a few rows at a time."""
        longest = _LONGEST_MASKED if isinstance(cache, PlainCache) else self._pass_tokens
        for batch in pack(branches, self._pass_tokens, longest):
            tokens: Tokens = []
            positions: list[int] = []
            wanted: list[int] = []
            for branch in batch:
                tokens += branch.tokens
                positions += range(branch.start, branch.start + len(branch.tokens))
                wanted += range(len(tokens) - branch.wanted, len(tokens))
            cache.begin(batch)
            self._stretches.lengths = [
                n for branch in batch for n in (len(branch.tokens) - branch.precise, branch.precise)
            ]
            numbers = torch.from_numpy(np.array(tokens + positions + (wanted or [0]))).to(self._model.device)
            ids, self._last_layer.rows = numbers[: 2 * len(tokens)].view(2, 1, -1), numbers[2 * len(tokens) :]
            output = self._model.base_model(input_ids=ids[0], position_ids=ids[1], use_cache=False, branches=cache)
            if wanted:
                hidden = output.last_hidden_state[0, self._last_layer.rows]
                yield from map(self._model.lm_head, hidden.split(self._logit_rows))

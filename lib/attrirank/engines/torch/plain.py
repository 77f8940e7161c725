"""The engine for any causal model of transformers: a whole forward pass for each prompt, in the model's own code."""

from collections.abc import Collection, Sequence
from inspect import signature

import numpy as np
import torch
from transformers import GenerationConfig, PreTrainedModel

from attrirank.engines.base import Engine, LogProbs
from attrirank.engines.torch.cpu_layers import use_cpu_layers
from attrirank.types import Tokens


class PlainEngine(Engine):
    """Generates and scores with a transformers model, which it takes over."""

    shares_prefixes = False

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        if getattr(model.config.get_text_config(), "attn_logit_softcapping", None):
            model.set_attn_implementation("eager")  # the default attention leaves out Gemma 2's cap on its scores
        if model.device.type == "cpu":
            use_cpu_layers(model)
        model.generation_config = GenerationConfig()  # a model's own may sample, or penalise repetition
        self._model, self._keeps_logits = model.eval(), "logits_to_keep" in signature(model.forward).parameters

    @torch.inference_mode()
    def generate(self, prompts: Sequence[Tokens], max_tokens: int, stop: Collection[int]) -> list[Tokens]:
        greedy = GenerationConfig(do_sample=False, max_new_tokens=max_tokens, eos_token_id=sorted(stop) or None)
        answers = []
        for prompt in prompts:
            ids = torch.tensor([prompt], device=self._model.device)
            written = self._model.generate(ids, attention_mask=torch.ones_like(ids), generation_config=greedy)
            answers.append([token for token in written[0, len(prompt) :].tolist() if token not in stop])
        return answers

    @torch.inference_mode()
    def score(self, prompts: Sequence[Tokens], answer: Tokens) -> LogProbs:
        self._count(prompts, answer, 0)
        options = {"logits_to_keep": len(answer) + 1} if self._keeps_logits else {}
        rows = []
        for prompt in prompts:
            ids = torch.tensor([prompt + answer], device=self._model.device)
            logits = self._model(ids, use_cache=False, **options).logits[0, -len(answer) - 1 : -1]
            rows.append(logits.log_softmax(-1, dtype=torch.float32).gather(1, ids[0, len(prompt) :, None])[:, 0].cpu())
        return np.stack(rows)

"""A model that says whether a premise entails a hypothesis."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from tokenizers import Encoding
from torch import Tensor
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoModelForSequenceClassification, AutoTokenizer

from attrirank.errors import InputError
from attrirank.models import batching, hardware, networks
from attrirank.models.backends.deberta import Deberta, is_plain_deberta
from attrirank.models.hub import Model
from attrirank.models.loading import load_network
from attrirank.text.evidence import claims, evidence

Pair = tuple[str, str]
Window = tuple[Encoding, Encoding]

_TRUETEACHER_TOKENS = 2048  # the length that it was trained on


class Relation(NamedTuple):
    """The probabilities that a premise entails a hypothesis, and that it contradicts it."""

    entails: float
    contradicts: float


class Judge:
    """An NLI classifier, or a T5 that answers "premise: … hypothesis: …" with 1 or 0, as TrueTeacher does.

    Each part of the hypothesis must be entailed by some part of the premise, with a probability above 0.5. For a T5,
    the parts are half-overlapping windows. For a classifier, they are sentences and their `evidence`.
    """

    def __init__(self, model: Model, dtype: str) -> None:
        config = AutoConfig.from_pretrained(model.folder())
        self._tokenizer = AutoTokenizer.from_pretrained(model.folder())
        self._plain, self._dtype = batching.plain_tokenizer(self._tokenizer), hardware.resolve_dtype(dtype)
        self.name, self._writes = model.name, config.model_type == "t5"
        self._no: int | None = None
        if self._writes:
            self._network = load_network(AutoModelForSeq2SeqLM, model.folder(), self._dtype)
            self._labels = self._encode("premise:"), self._encode("hypothesis:")
            self._yes, self._room = self._encode("1").ids[0], _TRUETEACHER_TOKENS - 1 - sum(map(len, self._labels))
        else:
            labels = {name.lower(): number for number, name in config.id2label.items()}
            if "entailment" not in labels:
                raise InputError(f"{model.name} cannot judge: it is no T5, and has no label called entailment")
            self._network = load_network(AutoModelForSequenceClassification, model.folder(), "float32")
            longest = min(self._tokenizer.model_max_length, config.max_position_embeddings)
            self._yes, self._room = labels["entailment"], longest - self._plain.num_special_tokens_to_add(is_pair=True)
            self._no = labels.get("contradiction")
        self._network.to(hardware.device()).eval()
        self._deberta = Deberta(self._network) if is_plain_deberta(config) else None
        if not self._deberta:
            networks.finish_first_token_only(self._network)

    def entails(self, pairs: Sequence[Pair]) -> list[bool]:
        """The verdict on each pair. A pair is dropped as soon as its verdict is known, and the rest go on together."""
        waiting = {place: self.parts(*pair) for place, pair in enumerate(pairs)}
        verdicts = [False] * len(pairs)
        while True:
            for place, parts in list(waiting.items()):
                if not parts or not all(parts):  # every part is entailed, or one has nothing left to try
                    verdicts[place] = not waiting.pop(place)
            if not waiting:
                return verdicts
            found = self.probabilities([parts[0].pop(0) for parts in waiting.values()])
            for parts, probability in zip(waiting.values(), found, strict=True):
                if probability > 0.5:
                    parts.pop(0)

    @property
    def sees_contradictions(self) -> bool:
        """Whether it has a label for them. TrueTeacher tells only whether a premise entails."""
        return self._no is not None

    def relations(self, pairs: Sequence[Pair]) -> list[Relation]:
        """How each whole premise bears on its whole hypothesis. No sentences are chosen, and no rule is applied."""
        grids = [self.windows(*pair) for pair in pairs]
        judged = iter(self._relations([window for grid in grids for row in grid for window in row]))
        found = []
        for grid in grids:
            rows = [[next(judged) for _ in row] for row in grid]
            entails = min(max(relation.entails for relation in row) for row in rows)
            found.append(Relation(entails, max(relation.contradicts for row in rows for relation in row)))
        return found

    def parts(self, premise: str, hypothesis: str) -> list[list[Window]]:
        """For each part of the hypothesis that must be judged, what may entail it."""
        if self._writes:
            return self.windows(premise, hypothesis)
        parts: list[list[Window]] = [] if claims(hypothesis) else [[]]
        for claim in claims(hypothesis):
            if not (found := evidence(premise, claim)):
                return [[]]
            if claim == found[0]:
                continue
            nearest, *wider = (self.windows(text, claim) for text in found)
            if len(nearest) == 1:  # a claim that is itself cut into windows is held against the nearest alone
                nearest[0] += [window for rows in wider if len(rows) == 1 for window in rows[0]]
            parts += nearest
        return parts

    def windows(self, premise: str, hypothesis: str) -> list[list[Window]]:
        """Each window of the hypothesis, with each window of the premise that fits beside it."""
        parts = _cut(self._encode(hypothesis), max(self._room // 2, self._room - len(self._encode(premise))))
        stretches = {length: _cut(self._encode(premise), self._room - length) for length in set(map(len, parts))}
        return [[(stretch, part) for stretch in stretches[len(part)]] for part in parts]

    def probabilities(self, pairs: Sequence[Window]) -> list[float]:
        """The probability of entailment for each pair of windows."""
        return [relation.entails for relation in self._relations(pairs)]

    @torch.inference_mode()
    def _relations(self, pairs: Sequence[Window]) -> list[Relation]:
        windows = [self._join(*pair) for pair in pairs]
        found = torch.zeros(len(windows), 2, device=hardware.device())
        for places in batching.by_length(list(map(len, windows)), 8192 if found.is_cuda else 0):
            inputs = networks.padded([windows[place] for place in places], self._tokenizer)
            with networks.precision(self._dtype):
                labels = self._logits(inputs).float().softmax(1)
            found[places, 0] = labels[:, self._yes]
            if self._no is not None:
                found[places, 1] = labels[:, self._no]
        return [Relation(*row) for row in found.tolist()]

    def _logits(self, inputs: dict[str, Any]) -> Tensor:
        if self._deberta:
            return self._deberta(inputs)
        if self._writes:
            start = self._network.config.decoder_start_token_id
            inputs["decoder_input_ids"] = torch.full_like(inputs["input_ids"][:, :1], start)
            inputs["use_cache"] = False  # TrueTeacher's would take 13 GB, and nothing reads it
        logits: Tensor = self._network(**inputs).logits
        return logits.flatten(1)

    def _encode(self, text: str) -> Encoding:
        return self._plain.encode(text, add_special_tokens=False)

    def _join(self, premise: Encoding, hypothesis: Encoding) -> Encoding:
        if self._writes:
            return self._plain.post_process(Encoding.merge([self._labels[0], premise, self._labels[1], hypothesis]))
        return self._plain.post_process(premise, hypothesis)


def _cut(text: Encoding, longest: int) -> list[Encoding]:
    if len(text) <= longest:
        return [text]
    # The first window drags the others along into whatever it is joined with, so a window of padding goes before it.
    text.pad(len(text) + longest - longest // 2, direction="left")
    text.truncate(longest, stride=longest // 2)
    return list(text.overflowing)

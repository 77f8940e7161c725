"""Turns pairs into the input features of a `CrossEncoder`, for inference and fine-tuning alike."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Any, Protocol

from sentence_transformers import CrossEncoder
from sentence_transformers.util import batch_to_device
from tokenizers import Encoding

from attrirank.errors import InputError
from attrirank.models import batching, networks
from attrirank.models.cross_encoder.windows import Pair, encode_windows, split_passage, truncate_question
from attrirank.models.saved_model import is_causal_encoder

_BOUNDARY_TOKENS = 4  # a span that starts or ends inside a word can tokenize to more tokens than it had in context
_MIN_TOKEN_BUDGET = 8
_LENGTH_OPTION_GROUPS = ("chat_template", "text", "common")  # of `processing_kwargs`, in order of precedence


class InputFormat[Window: Sized](Protocol):
    """`supports_padding` is false if padding would change a score, so that each window must run alone."""

    supports_padding: bool

    def split_windows(self, pairs: Sequence[Pair]) -> list[list[Window]]:
        """Return the windows of each pair."""

    def collate(self, windows: Sequence[Window]) -> dict[str, Any]:
        """Return the features of one batch, on the model's device."""


class TokenPairFormat:
    """The tokenizer's own pair encoding. Each text is tokenized once, and a special token in it is ordinary text."""

    supports_padding = True

    def __init__(self, encoder: CrossEncoder) -> None:
        self._encoder = encoder
        self._tokenizer = batching.plain_tokenizer(encoder.tokenizer)

    def split_windows(self, pairs: Sequence[Pair]) -> list[list[Encoding]]:
        return encode_windows(self._tokenizer, self._encoder.max_seq_length, pairs)

    def collate(self, windows: Sequence[Encoding]) -> dict[str, Any]:
        return networks.padded(windows, self._encoder.tokenizer)


@dataclass(frozen=True)
class TextWindow:
    """A question and a span of a passage. `token_count` includes the prompt and the template."""

    pair: Pair
    token_count: int

    def __len__(self) -> int:
        return self.token_count


class PreprocessedFormat:
    """Passes each window through `CrossEncoder.preprocess`, which applies the default prompt and the chat template."""

    def __init__(self, encoder: CrossEncoder) -> None:
        self.supports_padding = _is_padding_invariant(encoder)
        self._encoder = encoder
        self._tokenizer = batching.plain_tokenizer(encoder.tokenizer)
        self._prompt = _get_default_prompt(encoder)
        options = encoder[0].processing_kwargs
        max_lengths = (options.get(group, {}).get("max_length") for group in _LENGTH_OPTION_GROUPS)
        self._max_length = next(filter(None, max_lengths), encoder.max_seq_length)
        self._untruncated_options = _disable_truncation(options)
        self._token_budget = self._max_length - self._count_tokens(("", "")) - _BOUNDARY_TOKENS
        if self._token_budget < _MIN_TOKEN_BUDGET:
            raise InputError(
                f"The prompt and chat template of {encoder.config.name_or_path} leave too few of its "
                f"{self._max_length} tokens (max_seq_length) for a question and a passage"
            )

    def split_windows(self, pairs: Sequence[Pair]) -> list[list[TextWindow]]:
        return [self._split_pair(question, passage) for question, passage in pairs]

    def collate(self, windows: Sequence[TextWindow]) -> dict[str, Any]:
        features = self._encoder.preprocess([window.pair for window in windows], prompt=self._prompt)
        return dict(batch_to_device(features, self._encoder.device))

    def _split_pair(self, question: str, passage: str) -> list[TextWindow]:
        if (token_count := self._count_tokens((question, passage))) <= self._max_length:
            return [TextWindow((question, passage), token_count)]
        encoding = self._encode(passage)
        question = truncate_question(question, self._encode(question), len(encoding), self._token_budget)
        spans = split_passage(encoding, self._token_budget - len(self._encode(question)))
        texts = [passage[span.offsets[0][0] : span.offsets[-1][1]] for span in spans] if spans[1:] else [passage]
        return [TextWindow((question, text), self._count_tokens((question, text))) for text in texts]

    def _encode(self, text: str) -> Encoding:
        return self._tokenizer.encode(text, add_special_tokens=False)

    def _count_tokens(self, pair: Pair) -> int:
        features = self._encoder.preprocess([pair], prompt=self._prompt, processing_kwargs=self._untruncated_options)
        return int(features["input_ids"].shape[1])


def select_input_format(encoder: CrossEncoder) -> InputFormat[Any]:
    """Return `TokenPairFormat` if it builds the features that `encoder.preprocess` does, else `PreprocessedFormat`."""
    is_token_pair = (
        encoder.modalities == ["text"]
        and not _get_default_prompt(encoder)
        and not encoder[0].processing_kwargs
        and encoder.tokenizer.padding_side == "right"
        and _is_padding_invariant(encoder)
    )
    return TokenPairFormat(encoder) if is_token_pair else PreprocessedFormat(encoder)


def _get_default_prompt(encoder: CrossEncoder) -> str | None:
    prompt: str | None = encoder.prompts.get(encoder.default_prompt_name)
    return prompt


def _disable_truncation(saved_options: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Return the `processing_kwargs` that override all saved truncation and padding."""
    disabled = {"truncation": False, "max_length": None, "padding": False}
    overrides = {
        group: {key: disabled[key] for key in saved_options.get(group, {}) if key in disabled}
        for group in _LENGTH_OPTION_GROUPS
    }
    return overrides | {"text": disabled | {"verbose": False}}


def _is_padding_invariant(encoder: CrossEncoder) -> bool:
    config = encoder.config.get_text_config()
    if is_causal_encoder(config.to_dict()):
        return False
    # A decoder's classification head, `score`, finds the last token by the pad_token_id of the config.
    if hasattr(encoder.model, "score") and config.pad_token_id != encoder.tokenizer.pad_token_id:
        return False
    # Left padding shifts the positions, and only rotary embeddings are invariant to that.
    return encoder.tokenizer.padding_side == "right" or bool(getattr(config, "rope_parameters", None))

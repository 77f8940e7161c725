"""Turns pieces of a prompt into tokens, such that users' text can never become a control token."""

import json
import re
from typing import Any

import tokenizers
from tokenizers.decoders import DecodeStream
from transformers import AutoTokenizer, PreTrainedTokenizerBase

from attrirank.models.chat_template import read_chat_template
from attrirank.models.hub import Model
from attrirank.types import Tokens


def load_tokenizer(model: Model) -> PreTrainedTokenizerBase:
    """With vLLM installed, Mistral's models would otherwise get a backend that has no vocabulary to read."""
    directory = model.tokenizer_folder()
    tokenizer = AutoTokenizer.from_pretrained(directory, mistral_format=False)
    tokenizer.chat_template = tokenizer.chat_template or read_chat_template(directory)
    return tokenizer


class PieceTokenizer:
    """A model's tokenizer, for text that is joined to other text as tokens."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self._whole = tokenizer
        self.end: int | None = tokenizer.eos_token_id
        self._controls: dict[str, int] = tokenizer.get_added_vocab()
        longest_first = sorted(self._controls, key=len, reverse=True)
        self._control = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
        spec = json.loads(tokenizer.backend_tokenizer.to_str())
        spec |= {"added_tokens": [], "post_processor": None, "padding": None, "truncation": None}
        spec |= {part: _without_leading_space(spec[part]) for part in ("normalizer", "pre_tokenizer")}
        self._plain = tokenizers.Tokenizer.from_str(json.dumps(spec))

    def text(self, text: str) -> Tokens:
        """The tokens of text in the middle of a prompt. A control token's name stays text."""
        return list(self._plain.encode(text).ids)

    def token_ends(self, text: str) -> list[int]:
        """Where in `text` each of its tokens ends."""
        return [end for _, end in self._plain.encode(text).offsets]

    def markup(self, markup: str, slot: str, filling: str, *, opens: bool) -> Tokens:
        """The tokens of trusted `markup`, with each `slot` replaced by the untrusted text `filling`.

        `opens` says that the markup is the very start of the prompt.
        """
        parts = ["", *self._control.split(markup)]
        tokens: Tokens = []
        for control, text in zip(parts[::2], parts[1::2], strict=True):
            if slot not in text and (control or opens):
                tokens += self._whole.encode(control + text, add_special_tokens=False)
            else:
                tokens += ([self._controls[control]] if control else []) + self.text(text.replace(slot, filling))
        return tokens

    def decode_with_special_tokens(self, tokens: Tokens) -> str:
        """Return the text of `tokens`, including the special tokens that `spell` omits."""
        return str(self._whole.backend_tokenizer.decode(tokens, skip_special_tokens=False))

    def strip_special_tokens(self, text: str) -> str:
        """Return `text` without the names of special tokens."""
        special = {token.content for token in self._whole.added_tokens_decoder.values() if token.special}
        return "".join(part for part in self._control.split(text) if part not in special)

    def get_leading_control_token(self, markup: str) -> int | None:
        """Return the control token that `markup` starts with after whitespace, or None."""
        match = self._control.match(markup.lstrip())
        return self._controls[match[0]] if match else None

    def spell(self, tokens: Tokens) -> list[str]:
        """The text of each token. A character that spans several tokens belongs to the last."""
        stream = DecodeStream(skip_special_tokens=True)
        return [stream.step(self._whole.backend_tokenizer, token) or "" for token in tokens]


def _without_leading_space(step: Any) -> Any:
    """SentencePiece-style tokenizers put a space before every text, which is wrong in the middle of a prompt."""
    if isinstance(step, list):
        return [_without_leading_space(inner) for inner in step]
    if not isinstance(step, dict):
        return step
    off = {"prepend_scheme": "never", "add_prefix_space": False, "prepend": ""}
    return {key: off[key] if key in off else _without_leading_space(value) for key, value in step.items()}

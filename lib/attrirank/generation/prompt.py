"""Builds a prompt from token pieces: a head, one piece a passage, and a tail."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, pairwise, starmap
from typing import Any, Self

from transformers import AutoConfig, PreTrainedTokenizerBase

from attrirank.config.settings import ModelSettings
from attrirank.errors import InputError
from attrirank.models.chat_template import ChatMarkup, render_chat_markup
from attrirank.models.hub import Model
from attrirank.models.tokenizer import PieceTokenizer, load_tokenizer
from attrirank.types import Passage, Question, Tokens

_LONGEST_SOURCE = 200  # characters


@dataclass(frozen=True)
class Prompt:
    """A tokenised prompt, from which any passages can be removed without changing the other tokens."""

    head: Tokens
    passages: list[Tokens]
    tail: Tokens
    shown: list[str]
    """Each passage's text as the model sees it: cut, if it had to be."""
    cut: int
    """How many passages were cut."""

    @classmethod
    def stored(cls, row: Mapping[str, Any]) -> Self:
        """The prompt of a row of a run's answers."""
        return cls(row["head"], row["pieces"], row["tail"], row["shown"], 0)

    def tokens(self, without: Collection[int] = ()) -> Tokens:
        """The whole prompt, less the passages at the positions `without`."""
        kept = (piece for position, piece in enumerate(self.passages) if position not in without)
        return [*self.head, *chain.from_iterable(kept), *self.tail]

    def none_and_each(self) -> list[Tokens]:
        """The prompt without any passage, and then with each one alone."""
        return [[*self.head, *piece, *self.tail] for piece in [[], *self.passages]]

    def spans(self) -> list[range]:
        """Where each passage stands in the whole prompt."""
        return list(starmap(range, pairwise(accumulate(map(len, self.passages), initial=len(self.head)))))


class PromptBuilder:
    """Renders a template through a model's chat template, and fits the passages into its window."""

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        template: str,
        window: int,
        passage_tokens: int = 0,
        *,
        show_sources: bool = True,
    ) -> None:
        self._show_sources = show_sources
        self.tokenizer = PieceTokenizer(tokenizer)
        self._window = window
        self._passage_tokens = passage_tokens or window
        markup = _render_template(tokenizer, template)
        self._before_answer = markup.answer_prefix
        self.answer_end_token = self.tokenizer.get_leading_control_token(markup.answer_suffix)
        """The token that closes the answer's section, if the prompt opens one."""
        self._head, _, tail = markup.prompt.partition("{passages}")
        self._tail = tail.removeprefix("\n") or "\n"  # each passage ends its own line

    @classmethod
    def of(cls, model: Model, settings: ModelSettings) -> Self:
        """A model's prompts, for which its weights are not needed."""
        # vLLM writes one token after the answer that it scores, and both engines must get the same prompts.
        limits = window_of(model, settings) - 1, settings.passage_tokens
        return cls(load_tokenizer(model), settings.template, *limits, show_sources=settings.show_sources)

    def answer(self, text: str) -> Tokens:
        """The tokens of an answer, as they would follow the prompt."""
        return self.tokenizer.text(text if text[:1].isspace() else self._before_answer + text)

    def build(self, question: Question, answer_tokens: int) -> Prompt:
        """The prompt for `question`, with room for an answer. The longest passages are cut first."""
        head = self.tokenizer.markup(self._head, "{question}", question.text, opens=True)
        tail = self.tokenizer.markup(self._tail, "{question}", question.text, opens=False)
        # No token is as long as this bound on the characters, so a huge passage costs no more than a window of it.
        texts = [passage.text[: self._window * 64] for passage in question.passages]
        labels = list(starmap(self._label, enumerate(question.passages)))
        pieces = list(map(self._piece, labels, texts, strict=True))
        bare = [len(self._piece(label, "")) for label in labels]
        lengths = [len(piece) - taken for piece, taken in zip(pieces, bare, strict=True)]
        room = self._window - len(head) - len(tail) - answer_tokens - sum(bare)
        limit = min(self._passage_tokens, _fair_share(lengths, room))
        if limit < 1:
            raise InputError(
                f"Question {question.id}: the question, {len(texts)} passages and an answer of {answer_tokens} tokens "
                f"do not fit a window of {self._window} tokens"
            )
        for position, length in enumerate(lengths):
            if length > limit:
                texts[position], pieces[position] = self._cut(labels[position], texts[position], limit)
        cut = sum(text != passage.text for text, passage in zip(texts, question.passages, strict=True))
        return Prompt(head, pieces, tail, texts, cut)

    def none_and_each(self, question: Question, answer_tokens: int) -> tuple[list[Tokens], list[str]]:
        """The prompt without any passage, and then with each as the only one; and the passages as they are shown."""
        alone = [self.build(replace(question, passages=(passage,)), answer_tokens) for passage in question.passages]
        return [alone[0].tokens([0]), *(prompt.tokens() for prompt in alone)], [prompt.shown[0] for prompt in alone]

    def _label(self, position: int, passage: Passage) -> str:
        """What stands before a passage's text. A source that is only the passage's id would tell the model nothing."""
        source = " ".join(passage.source.split()) if self._show_sources and passage.source != passage.id else ""
        if len(source) > _LONGEST_SOURCE:  # its end has the part and the paragraph
            source = f"{source[: _LONGEST_SOURCE // 2]}…{source[-_LONGEST_SOURCE // 2 :]}"
        return f"[Doc {position + 1}]: ({source})" if source else f"[Doc {position + 1}]:"

    def _piece(self, label: str, text: str) -> Tokens:
        return self.tokenizer.text(f"{label} {text}".rstrip() + "\n")

    def _cut(self, label: str, text: str, limit: int) -> tuple[str, Tokens]:
        """The longest start of `text` that adds at most `limit` tokens to its label. Characters stay whole."""
        bare = self._piece(label, "")
        for end in reversed(self.tokenizer.token_ends(text)[:limit]):
            piece = self._piece(label, text[:end])
            if len(piece) <= len(bare) + limit:
                return text[:end], piece
        return "", bare


def window_of(model: Model, settings: ModelSettings) -> int:
    """The most tokens of a prompt and its answer."""
    config = AutoConfig.from_pretrained(model.tokenizer_folder()).get_text_config()
    return int(min(settings.window, getattr(config, "max_position_embeddings", settings.window)))


def _fair_share(lengths: list[int], room: int) -> int:
    """The largest limit such that the lengths, each cut to it, add up to at most `room`."""
    for done, length in enumerate(sorted(lengths)):
        share = room // (len(lengths) - done)
        if length > share:
            return share
        room -= length
    return max([1, *lengths])


def _render_template(tokenizer: PreTrainedTokenizerBase, template: str) -> ChatMarkup:
    """Return `template` in the model's chat format, or as a plain completion prompt if the model has none."""
    if not tokenizer.chat_template:
        adds_bos = tokenizer.encode("")[:1] == [tokenizer.bos_token_id]
        return ChatMarkup(f"{tokenizer.bos_token if adds_bos else ''}{template}\n\nAnswer:", " ")
    render = partial(tokenizer.apply_chat_template, tokenize=False)
    return render_chat_markup(render, tokenizer.get_chat_template(), template)

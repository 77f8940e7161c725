"""An answer, with the prompt that it answers."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

from attrirank.generation.prompt import Prompt, PromptBuilder
from attrirank.text.sentences import sentence_spans
from attrirank.types import Question, Tokens


@dataclass(frozen=True)
class Answer:
    """The exact tokens that are attributed."""

    prompt: Prompt
    tokens: Tokens
    spelling: list[str]
    """The text of each token."""

    @classmethod
    def of(cls, prompts: PromptBuilder, prompt: Prompt, tokens: Tokens) -> Self:
        """The answer that `tokens` spell."""
        return cls(prompt, tokens, prompts.tokenizer.spell(tokens))

    @classmethod
    def given(cls, prompts: PromptBuilder, question: Question) -> Self:
        """The answer that a question brings. No model runs."""
        tokens = prompts.answer(question.answer or "")
        return cls.of(prompts, prompts.build(question, len(tokens)), tokens)

    @property
    def written(self) -> str:
        """The answer's text, with no citation added."""
        return "".join(self.spelling)

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to attribute."""
        return not self.written.strip()

    def sentences(self) -> list[tuple[slice, slice]]:
        """Each sentence, as a slice of `written` and as the slice of `tokens` that spells it."""
        ends = list(accumulate(map(len, self.spelling)))
        spans = []
        for start, end in sentence_spans(self.written):
            first = bisect_right(ends, start)
            while first and not self.spelling[first - 1]:  # the leading bytes of the sentence's first character
                first -= 1
            spans.append((slice(start, end), slice(first, bisect_left(ends, end) + 1)))
        return spans

"""A loaded language model, which answers questions and attributes answers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoConfig, GenerationConfig

from attrirank.attribution.estimators import ESTIMATORS
from attrirank.attribution.result import Attribution
from attrirank.config.settings import ModelSettings
from attrirank.engines import ENGINES
from attrirank.engines.base import LogProbs, NoAnswerError
from attrirank.engines.prefix_tree import Work
from attrirank.engines.selection import resolve
from attrirank.errors import RunError
from attrirank.generation.answer import Answer
from attrirank.generation.citing import CitedAnswer, as_written, with_citations
from attrirank.generation.prompt import Prompt, PromptBuilder, window_of
from attrirank.logs import logger
from attrirank.models.hub import Model
from attrirank.text.reasoning import has_reasoning, strip_reasoning
from attrirank.types import Passage, Question, Tokens, checked_question, checked_texts


class LanguageModel:
    """Loads a model once, by its folder, or its name on the Hugging Face Hub or on the `server`.

    `settings` are those of `attrirank init` that concern one model, such as `dtype="float32"` or `method="loo"`.
    """

    def __init__(self, model: str | Path | Model, **settings: Any) -> None:
        self.settings = resolve(ModelSettings.parse(settings))
        self.kind = ENGINES[self.settings.engine]
        model = model if isinstance(model, Model) else self.kind.find(str(model), self.settings)
        self.kind.check(model, self.settings)
        self.notes = self.kind.notes(model)
        """What a user should know of how it runs. Each is said once, on standard error."""
        for note in self.notes:
            logger.warning(note)
        model = model.downloaded()
        self.prompts, self._window = PromptBuilder.of(model, self.settings), window_of(model, self.settings)
        self._shape = AutoConfig.from_pretrained(model.folder())
        end_tokens = [self.prompts.tokenizer.end, self.prompts.answer_end_token, *self._read_eos_tokens(model)]
        self._stop = {token for token in end_tokens if token is not None}
        self.engine = self.kind.load(model, self.settings, self._window)

    def attribute(self, question: str, passages: Sequence[str], answer: str | None = None) -> Attribution:
        """How much `answer` relies on each passage. Without an answer, the model writes one first."""
        numbered = tuple(Passage(str(position), text) for position, text in enumerate(checked_texts(passages)))
        asked = Question(repr(checked_question(question)[:60]), question, numbered, answer)
        return self.attribute_answers(self.answer([asked]))[0]

    def answer(self, questions: Sequence[Question]) -> list[Answer]:
        """Each question's own answer, or else the model's final answer. The missing ones are generated in one batch.

        Raises:
            NoAnswerError: A server rejected or filtered a prompt, or the model's reasoning reached no answer.
        """
        answers = {place: Answer.given(self.prompts, q) for place, q in enumerate(questions) if q.answer is not None}
        prompts = {place: self.prompt_for(q) for place, q in enumerate(questions) if q.answer is None}
        written = self._write([(questions[place].text, prompt) for place, prompt in prompts.items()])
        for (place, prompt), tokens in zip(prompts.items(), written, strict=True):
            answers[place] = Answer.of(self.prompts, prompt, tokens)
        return [answers[place] for place in range(len(questions))]

    def answer_or_skip(self, questions: Sequence[Question]) -> list[Answer | NoAnswerError]:
        """As `answer`, but a question without an answer gets its `NoAnswerError`, and the others are still answered."""
        try:
            return list(self.answer(questions))
        except NoAnswerError as error:
            if len(questions) == 1:
                return [error]
        return [result for question in questions for result in self.answer_or_skip([question])]

    def _write(self, asked: Sequence[tuple[str, Prompt]]) -> list[Tokens]:
        """The answer to each question with its prompt."""
        longest = self.settings.answer_tokens
        if not self.engine.chats:
            outputs = self.engine.generate([prompt.tokens() for _, prompt in asked], longest, self._stop)
            self.engine.counts["outputs_at_limit"] += sum(len(tokens) == longest for tokens in outputs)
            return list(map(self._extract_final_answer, outputs))
        texts = self.engine.chat([self._as_text(*pair) for pair in asked], longest)
        # The server counts in other tokens, so where a prompt fills the window its answer may not fit.
        rooms = [self._window - 1 - len(prompt.tokens()) for _, prompt in asked]
        answers = [self.prompts.answer(text) if text else [] for text in texts]
        self.engine.counts["answers_cut"] += sum(len(one) > room for one, room in zip(answers, rooms, strict=True))
        return [answer[:room] for answer, room in zip(answers, rooms, strict=True)]

    def _extract_final_answer(self, tokens: Tokens) -> Tokens:
        """Return `tokens` without any reasoning, which a model can generate even if its prompt disables it."""
        text = self.prompts.tokenizer.decode_with_special_tokens(tokens)
        if not has_reasoning(text):
            return tokens
        answer = self.prompts.tokenizer.strip_special_tokens(strip_reasoning(text)).strip()
        if not answer:
            raise NoAnswerError.from_unfinished_reasoning(self.settings.answer_tokens)
        return self.prompts.answer(answer)[: self.settings.answer_tokens]

    def _read_eos_tokens(self, model: Model) -> list[int | None]:
        if Path(model.folder(), "generation_config.json").exists():
            configs = [GenerationConfig.from_pretrained(model.folder())]
        else:
            configs = [self._shape, self._shape.get_text_config()]
        values = [getattr(config, "eos_token_id", None) for config in configs]
        return [token for value in values for token in (value if isinstance(value, list) else [value])]

    def _as_text(self, question: str, prompt: Prompt) -> str:
        """The user's turn, with the passages just as they will be scored."""
        passages = "".join(text for piece in prompt.passages for text in self.prompts.tokenizer.spell(piece))
        parts = self.settings.template.split("{passages}")
        return passages.removesuffix("\n").join(part.replace("{question}", question) for part in parts)

    def prompt_for(self, question: Question) -> Prompt:
        """A question's prompt, or an `InputError` that names it. Runs no model."""
        if question.answer is None:
            return self.prompts.build(question, self.settings.answer_tokens)
        return Answer.given(self.prompts, question).prompt

    def cite(self, answers: Sequence[Answer]) -> list[CitedAnswer]:
        """The answers for a reader, with citations added if the settings allow and the model wrote none."""
        if self.settings.citations == "auto":
            return with_citations(answers, self.engine)
        return list(map(as_written, answers))

    def operations(self, work: Work) -> float:
        """Roughly how many arithmetic operations `work` takes this model."""
        shape = self._shape.get_text_config()
        width, layers = shape.hidden_size, shape.num_hidden_layers
        weights = layers * width * (3 * width + 3 * getattr(shape, "intermediate_size", 3 * width))
        return float(
            2 * (work.tokens * weights + 2 * work.attended * layers * width + work.logits * width * shape.vocab_size)
        )

    def attribute_answers(self, answers: Sequence[Answer]) -> list[Attribution]:
        """Score each answer's tokens under every subset of the estimator."""
        if any(answer.is_empty for answer in answers):
            raise RunError("The model's answer is empty, so there is nothing to attribute")
        estimator, seed = ESTIMATORS[self.settings.method], self.settings.seed
        found = estimator.score(self.engine, [(answer.prompt, answer.tokens) for answer in answers], seed)
        return [
            Attribution(answer, estimator.subsets(len(answer.prompt.passages), seed), _finite(logprobs))
            for answer, logprobs in zip(answers, found, strict=True)
        ]

    def attribute_alone(self, answers: Sequence[tuple[Question, Tokens]]) -> list[tuple[list[str], list[float]]]:
        """For each answer, its passages as shown, and what each alone adds to the mean log-probability with none."""
        built = [self.prompts.none_and_each(question, len(answer)) for question, answer in answers]
        distinct = [list(dict.fromkeys(map(tuple, prompts))) for prompts, _ in built]  # passages can have one text
        scorings = [(list(map(list, prompts)), answer) for prompts, (_, answer) in zip(distinct, answers, strict=True)]
        found = []
        for (prompts, shown), scored, logprobs in zip(built, distinct, self.engine.score_many(scorings), strict=True):
            means = dict(zip(scored, _finite(logprobs).mean(axis=1, dtype=float).tolist(), strict=True))
            found.append((shown, [means[tuple(prompt)] - means[scored[0]] for prompt in prompts[1:]]))
        return found


def _finite(logprobs: LogProbs) -> LogProbs:
    if not np.isfinite(logprobs).all():
        raise RunError("The model gave log-probabilities that are not finite. Try dtype float32.")
    return logprobs

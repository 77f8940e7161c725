"""What one question costs a language model on this machine, in tokens and seconds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from attrirank.attribution.estimators import ESTIMATORS
from attrirank.config.settings import Config
from attrirank.engines.prefix_tree import Branch, Work, walk
from attrirank.generation.citing import as_written
from attrirank.labeling.own import OwnAnswers
from attrirank.language_model import LanguageModel
from attrirank.pipeline.planning.cost import timed
from attrirank.text.sentences import sentences
from attrirank.types import Question, Tokens

TokensAndSeconds = NDArray[np.float64]

_ANSWERS = 4


class LanguageCosts:
    """Scoring is timed on one prompt, and writing on a few answers. Those also show how often the model cites."""

    def __init__(self, model: LanguageModel, asked: Sequence[Question], config: Config) -> None:
        self._model, self._config = model, config
        self.prompts = [model.prompt_for(question) for question in asked]
        model.engine.score([self.prompts[0].head], self.prompts[0].tail)  # warm-up
        self._writing, self._answers = timed(lambda: model.answer([replace(q, answer=None) for q in asked[:_ANSWERS]]))
        self._uncited = [config.citations == "auto" and as_written(a).cited_by == "none" for a in self._answers]
        self._answer = [10] * max(1, round(fmean(len(answer.tokens) for answer in self._answers)))
        self._given = [model.prompts.answer(q.answer) if q.answer else self._answer for q in asked]
        typical = sorted(self.prompts, key=lambda prompt: len(prompt.tokens()))[len(asked) // 2]
        trial = [typical.tokens(), typical.tokens([len(typical.passages) - 1])]
        seconds, _ = timed(lambda: model.engine.score(trial, self._answer))
        self._rate = seconds / model.operations(self._work(trial, self._answer))

    @property
    def answers(self) -> list[str]:
        """Those that were written, each with a citation if it would be given one."""
        return [
            f"{a.written} [Doc 1]" if added else a.written
            for a, added in zip(self._answers, self._uncited, strict=True)
        ]

    def answering(self) -> TokensAndSeconds:
        """Reading a prompt, writing an answer and citing."""
        reading = [self._work([prompt.tokens()], [0]) for prompt in self.prompts]
        decoding = self._writing / len(self._answers) - self._mean(reading[: len(self._answers)])[1]
        citing = self._mean([self._work(prompt.none_and_each(), self._answer) for prompt in self.prompts])
        writing = self._mean(reading) + np.array([len(self._answer), max(0, decoding)])
        return np.asarray(writing + citing * fmean(self._uncited))

    def attributing(self, method: str) -> TokensAndSeconds:
        """Attributing an answer."""
        pairs = zip(self.prompts, self._given, strict=True)
        return self._mean([self._encoded(ESTIMATORS[method].branches(*pair, self._config.seed)) for pair in pairs])

    def locating(self) -> TokensAndSeconds:
        """Removing each sentence of the passages that an answer relies on, which are taken to be two."""
        works = []
        for prompt, answer in zip(self.prompts, self._given, strict=True):
            whole, spans, prompts = prompt.tokens(), prompt.spans(), [prompt.tokens()]
            for position in {0, len(spans) // 2}:
                cuts = np.linspace(
                    spans[position].start, spans[position].stop, len(sentences(prompt.shown[position])) + 1
                )
                prompts += [whole[:start] + whole[end:] for start, end in pairwise(cuts.astype(int).tolist())]
            works.append(self._work(prompts, answer))
        return self._mean(works)

    def labelling(self, source: OwnAnswers, pools: Sequence[Question], *, uses_answers: bool) -> TokensAndSeconds:
        """Labelling a pool, whose `answer` is its reference. A label's prompt names no source."""
        works = []
        for pool in pools:
            answer = source.target(self._model, pool.answer or "", "", self._config)[1]
            if answer := answer or (self._answer if uses_answers else []):
                labelled = pool.passages[: self._config.labelled]
                asked = replace(pool, passages=tuple(replace(passage, source="") for passage in labelled))
                works.append(self._work(self._model.prompts.none_and_each(asked, len(answer))[0], answer))
            else:
                works.append(Work(0, 0, 0))
        return self._mean(works)

    def _mean(self, works: list[Work]) -> TokensAndSeconds:
        return np.array([fmean(done.tokens for done in works), self._rate * fmean(map(self._model.operations, works))])

    def _work(self, prompts: list[Tokens], answer: Tokens) -> Work:
        return self._encoded(walk(prompts, answer)[1])

    def _encoded(self, branches: list[Branch]) -> Work:
        if not self._model.engine.shares_prefixes:
            branches = [replace(branch, start=0, tokens=[0] * branch.start + branch.tokens) for branch in branches]
        return Work.of(branches)

"""Scores a batch of answers with the chosen metrics."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from attrirank.config.settings import JUDGED, MetricSettings
from attrirank.evaluation import entailment
from attrirank.evaluation.metrics import citation_em_f1, citing_share
from attrirank.evaluation.response import Response
from attrirank.models.hub import Model

if TYPE_CHECKING:
    from attrirank.models.nli import Pair


class Scorer:
    """Loads the `models` that the settings' metrics need. `judged` counts the pairs that the judge has seen."""

    def __init__(self, settings: MetricSettings, models: Mapping[str, Model], dtype: str) -> None:
        self._metrics, self.judged = settings.metrics, 0
        self._of_judge: list[str] = [name for name in settings.metrics if name in JUDGED]
        if self._of_judge:
            from attrirank.models.nli import Judge

            self.judge: Judge = Judge(models[settings.judge], dtype)
        if "bertscore" in settings.metrics:
            from attrirank.evaluation.bertscore import BertScore

            self._bertscore = BertScore(models[settings.bertscore_model], settings.bertscore_layer, dtype)

    def score(self, responses: Sequence[Response]) -> list[dict[str, float]]:
        """Each response's metrics, less those that lack their reference. No pair of texts is judged twice."""
        scores = self._entailment(responses)
        for found, response in zip(scores, responses, strict=True):
            found["citing_share"] = citing_share(response)
            if "citation_em_f1" in self._metrics:
                found["citation_em_f1"] = citation_em_f1(response)
            if "rouge_l" in self._metrics and response.reference.answer:
                from attrirank.evaluation.rouge import rouge_l  # its stemmer takes a second to import

                found["rouge_l"] = rouge_l(response.reference.answer, response.whole.text)
        if "bertscore" in self._metrics:
            texts = {p: (r.whole.text, r.reference.answer) for p, r in enumerate(responses) if r.reference.answer}
            for place, value in zip(texts, self._bertscore.f1(list(texts.values())), strict=True):
                scores[place]["bertscore"] = value
        return [{name: float(value) for name, value in found.items() if value is not None} for found in scores]

    def _entailment(self, responses: Sequence[Response]) -> list[dict[str, float | None]]:
        """Work the metrics out with a guess for each unjudged pair, judge those pairs together, and repeat."""
        verdicts: dict[Pair, bool] = {}
        asked: dict[Pair, None] = {}

        def entails(premise: str, hypothesis: str, *, guess: bool) -> bool:
            if premise and hypothesis and (premise, hypothesis) not in verdicts:
                asked[premise, hypothesis] = None
                return guess
            return verdicts.get((premise, hypothesis), False)

        # The guess is the verdict after which a metric asks least, so that no pair is judged in vain.
        guessing = {name: partial(entails, guess=name in entailment.SATISFIED_BY_ONE) for name in self._of_judge}
        while True:
            scores = [{name: getattr(entailment, name)(r, ask) for name, ask in guessing.items()} for r in responses]
            if not asked:
                return scores
            verdicts.update(zip(asked, self.judge.entails(list(asked)), strict=True))
            self.judged += len(asked)
            asked.clear()

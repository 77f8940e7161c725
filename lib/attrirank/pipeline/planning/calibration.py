"""Times each stage on a sample, and scales that to the whole run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from attrirank.attribution.estimators import ESTIMATORS
from attrirank.auditing.verdicts import audit_answers
from attrirank.config.settings import Config
from attrirank.config.stages import Goal
from attrirank.evaluation.response import Response
from attrirank.evaluation.scorer import Scorer
from attrirank.labeling import get_label_source
from attrirank.labeling.own import OwnAnswers
from attrirank.language_model import LanguageModel
from attrirank.models.bi_encoder import Encoder
from attrirank.models.hub import Model
from attrirank.models.nli import Judge
from attrirank.pipeline.planning.cost import Cost, timed
from attrirank.pipeline.planning.cross_encoder_costs import cross_encoder_costs
from attrirank.pipeline.planning.language_model_costs import LanguageCosts
from attrirank.pipeline.planning.sample import Sample
from attrirank.ranking.rankers import get_answered_rankers
from attrirank.retrieval import BM25, DENSE, Hits, best_hits
from attrirank.retrieval.bm25 import Bm25
from attrirank.retrieval.matches import Matches, search_depth
from attrirank.retrieval.prefixes import prefixes
from attrirank.text.passages import labelled
from attrirank.types import Question


class Calibration:
    """`costs` has the work of the goal's `stages`, and attribution once for each estimator."""

    def __init__(
        self, config: Config, goal: Goal, stages: Sequence[str], sample: Sample, models: Mapping[str, Model]
    ) -> None:
        self._config, self._goal, self._sample = config, goal, sample
        self.costs: list[Cost] = []
        pools = list(sample.pools(self._search(models.get(config.encoder)), config.pool))
        asked = [
            replace(
                pool, passages=pool.passages[: config.top_k], answer=pool.answer if config.answers == "given" else None
            )
            for pool in pools
        ]
        shown = [(question.text, passage.text) for question in asked for passage in question.passages]
        for name in (name for name in config.models if name in models):
            costs = LanguageCosts(LanguageModel(models[name], **config.model_settings()), asked, config)
            self._answer_and_label(name, costs, pools)
            if "locate" in stages:
                self._add("locate", name, *costs.locating())
            answers = costs.answers
            if get_label_source(config).runs_model:
                shown = [
                    (q.text, text) for q, prompt in zip(asked, costs.prompts, strict=True) for text in prompt.shown
                ]
            del costs  # and with it the model, before the next is loaded
        if "audit" in stages:
            self._audit(Judge(models[config.audit_judge], config.dtype), asked, answers)
        if "train" in stages:
            self.costs += cross_encoder_costs(models[config.reranker], config, sample.references, pools, shown)
        if "evaluate" in stages and goal.judges_answers and config.metric_models():
            self._judge(Scorer(config, models, config.dtype), asked, answers)

    def _add(self, stage: str, model: str, tokens: float, seconds: float, **details: Any) -> None:
        """Takes the cost of one question."""
        count = self._sample.references.questions
        self.costs.append(Cost(stage, model, tokens * count, seconds * count, **details))

    def _search(self, model: Model | None) -> list[list[int]]:
        """Each question's pool among the sampled passages, by the run's own retriever."""
        texts, depth = [row["question"] for row in self._sample.questions], search_depth(self._config.pool)
        are_given = texts and not self._goal.trains and all(row["pool"] for row in self._sample.questions)
        hits: dict[str, Sequence[Hits]] = {}
        if model and not are_given:
            hits[DENSE] = self._embed_and_search(model, texts or ["Warm up."], depth)
        if not hits or self._config.retriever != DENSE:
            index = Bm25.of(map(labelled, self._sample.passages))
            hits[BM25] = [index.search(text, depth) for text in texts]
        structure, pools = self._sample.structure(), []
        for place in range(len(texts)):
            matches = Matches({retriever: found[place] for retriever, found in hits.items()}, structure)
            pools.append(matches.pool(self._config.pool)["number"].tolist())
        return pools

    def _embed_and_search(self, model: Model, texts: list[str], depth: int) -> list[Hits]:
        passages = self._sample.passages
        encoder = Encoder(model.folder(), self._config.encoder_dtype, prefixes(self._config))
        queries, encoder.tokens = encoder.questions(texts), 0
        seconds, vectors = timed(lambda: encoder.passages(passages))
        scale = self._sample.passage_count / len(passages)
        self.costs.append(Cost("index", model.name, encoder.tokens * scale, seconds * scale, for_first_model=True))
        similarities = queries @ vectors.T / np.linalg.norm(vectors, axis=1)
        return [best_hits(np.arange(len(passages)), scores, depth) for scores in similarities]

    def _answer_and_label(self, name: str, costs: LanguageCosts, pools: list[Question]) -> None:
        config, source, references = self._config, get_label_source(self._config), self._sample.references
        is_first, answering = name == config.models[0], costs.answering()
        uses_answers = self._goal.trains and source.needs_answers(references)
        uses_attributions = self._goal.trains and source.table == "attributions"
        if self._goal.attributes or uses_answers:
            written = 1 - references.count / references.questions if config.answers == "given" else 1
            self._add("generate", name, *answering * written, for_first_model=is_first and uses_answers)
        if self._goal.trains and isinstance(source, OwnAnswers):
            labelling = costs.labelling(source, pools, uses_answers=uses_answers)
            self._add("attribute", name, *labelling, for_first_model=is_first, part="labels")
        for method in ESTIMATORS.names if self._goal.attributes or uses_attributions else ():
            self._add(
                "attribute",
                name,
                *costs.attributing(method),
                for_first_model=is_first and uses_attributions,
                method=method,
            )
        self._add("answer", name, *answering * (len(get_answered_rankers(config)) - 1))

    def _audit(self, judge: Judge, asked: list[Question], answers: list[str]) -> None:
        texts = ((question, question.answer or answer) for question, answer in zip(asked, answers, strict=False))
        answered = [replace(question, answer=text) for question, text in texts if text.strip()]
        seconds = timed(lambda: audit_answers(answered, judge))[0] / max(1, len(answered))
        self._add("audit", self._config.audit_judge, 0, seconds * len(self._config.models))

    def _judge(self, scorer: Scorer, asked: list[Question], answers: list[str]) -> None:
        cases = zip(answers, asked, self._sample.expert_references(), strict=False)
        responses = [Response.read(answer, question.passages, reference) for answer, question, reference in cases]
        seconds = timed(lambda: scorer.score(responses))[0] / len(responses)
        arms = len(self._config.models) * len(get_answered_rankers(self._config))
        self._add("evaluate", self._config.metric_models()[0], 0, seconds * arms)

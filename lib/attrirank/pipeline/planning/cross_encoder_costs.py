"""What a run's fits and its re-ranking cost on this machine."""

from collections.abc import Sequence

import pyarrow as pa

from attrirank.config.settings import Config
from attrirank.labeling import get_label_source
from attrirank.labeling.base import References
from attrirank.models.cross_encoder.checks import has_head
from attrirank.models.cross_encoder.reranker import Pair, Reranker
from attrirank.models.hub import Model
from attrirank.pipeline.planning.cost import Cost, timed
from attrirank.ranking.rankers import get_compared_rankers
from attrirank.training.activation_cache import KeptStates
from attrirank.training.examples import LIST_LENGTH, Examples
from attrirank.training.fit import fit
from attrirank.training.trainable import Fittable
from attrirank.types import Question

_TIMED_PAIRS = 36
_FEWEST_WORKERS = 2


def cross_encoder_costs(
    model: Model, config: Config, references: References, pools: Sequence[Question], shown: list[Pair]
) -> list[Cost]:
    """From a sample of `pools`. `shown` has their first passages, as a fit would read them."""
    fittable, source = Fittable(model, config.dtype), get_label_source(config)
    few = shown[:: len(shown) // _TIMED_PAIRS or 1]

    def tokens(pairs: list[Pair]) -> int:
        return sum(len(window) for pair in fittable.windows(pairs) for window in pair)

    timed_tokens = tokens(few)
    learnt = config.labelled if config.loss == "mse" else min(config.labelled, LIST_LENGTH)
    labelled = references.questions if source.needs_answers(references) else max(references.count, references.gold)
    distinct = tokens(shown) / len(pools) * learnt / config.top_k * (labelled or references.questions)
    passes = config.folds * config.epochs  # a pair is in every fold's fit but one, and in the final one
    fittable.freeze(config.frozen_share, states := KeptStates())
    frozen, trained = _time_a_fit(fittable, config, few)
    kept = min(1, states.room * timed_tokens / max(1, states.size * distinct))
    frozen_passes = kept * min(passes, config.workers or _FEWEST_WORKERS) + (1 - kept) * passes
    seconds = distinct * (frozen * frozen_passes + trained * passes) / timed_tokens
    names = config.models if source.runs_model else config.models[:1]
    costs = [Cost("train", name, distinct * passes, seconds, for_first_model=name == names[0]) for name in names]

    scorer = Reranker(model, config.encoder_dtype) if has_head(model) else fittable
    scorer.score(few[:2])
    rankers = len(names) + sum(bool(arm.cross_encoder(config)) for arm in get_compared_rankers(config))
    pairs = [(pool.text, passage.text) for pool in pools for passage in pool.passages]
    ranked = rankers * tokens(pairs) / len(pools) * references.questions
    scoring, _ = timed(lambda: scorer.score(few))
    return [*costs, Cost("rerank", config.reranker, ranked, ranked * scoring / timed_tokens)]


def _time_a_fit(reranker: Fittable, config: Config, pairs: list[Pair]) -> tuple[float, float]:
    """The seconds that the frozen layers take once, and those of an epoch after that."""
    rows = [
        {"question_id": str(n // LIST_LENGTH), "question": question, "text": text, "score": float(n)}
        for n, (question, text) in enumerate(pairs)
    ]
    examples, brief = Examples.of([pa.Table.from_pylist(rows)], config), {"epochs": 1, "fit_workers": 1}
    first, again = (timed(lambda: reranker.score(pairs))[0] for _ in range(2))
    fitting, _ = timed(lambda: fit(reranker, examples, config.model_copy(update=brief)))
    return max(0, first - again), max(fitting - again, again)  # a fit begins by scoring a few pairs

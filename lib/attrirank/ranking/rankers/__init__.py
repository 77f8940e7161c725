"""The arms, and the one way in which any of them orders a pool."""

from collections.abc import Sequence
from dataclasses import replace

from attrirank.config.settings import Config
from attrirank.ranking.rankers.base import Arm, Pool, Rankers
from attrirank.ranking.rankers.blended import Blended
from attrirank.ranking.rankers.plain import Plain
from attrirank.ranking.rankers.pretrained import Stock, Untrained
from attrirank.ranking.rankers.reranked import Reranked
from attrirank.ranking.rankers.shuffled import Shuffled
from attrirank.ranking.rankers.similarity import Similarity
from attrirank.ranking.rankers.transferred import Transferred
from attrirank.registry import Registry
from attrirank.retrieval import BM25, DENSE
from attrirank.retrieval.matches import HYBRID
from attrirank.types import best_first

SIMILARITY, RERANKED, UNTRAINED, BLENDED = Similarity(), Reranked(), Untrained(), Blended()
PLAIN_ARMS = (
    Plain(DENSE, "the order of the encoder's cosine alone", {DENSE: 1}),
    Plain(BM25, "the order of BM25, which matches words", {BM25: 1}),
    Plain("hybrid", "the sum of dense and bm25, with no context", HYBRID),
)
ARMS = Registry[Arm]("arm", SIMILARITY, RERANKED, *PLAIN_ARMS, Shuffled(), UNTRAINED, Transferred(), BLENDED)
ORDERS = Registry[Arm]("order", *(arm for arm in ARMS if arm.deployable))
"""The arms that `search`, `rerank` and `ask` can use."""


def arm_named(name: str) -> Arm:
    """One of `ARMS`, or else the cross-encoder of that name, which must then exist."""
    return ARMS[name] if name in ARMS else Stock(name)


def get_compared_rankers(config: Config) -> list[Arm]:
    """`similarity`, `reranked`, and those of the plain and the configured rankers that apply, with their parts."""
    names = [SIMILARITY.name, RERANKED.name, *(arm.name for arm in PLAIN_ARMS), *config.arms]
    names += [part for name in config.arms for part in arm_named(name).parts]
    return [arm for arm in map(arm_named, dict.fromkeys(names)) if arm.applies(config)]


def get_answered_rankers(config: Config) -> list[Arm]:
    """The rankers from whose rankings a study's language models answer."""
    return [arm for arm in get_compared_rankers(config) if arm.answers]


def order_pools(arm: Arm, pools: Sequence[Pool], rankers: Rankers) -> list[list[tuple[int, float]]]:
    """For pools of one fold, each passage's place in its pool and its score, best first. Ties keep their order."""
    return list(map(best_first, _scores(arm, pools, rankers))) if pools else []


def _scores(arm: Arm, pools: Sequence[Pool], rankers: Rankers) -> list[list[float]]:
    if arm.name in pools[0].known:
        return [list(pool.known[arm.name]) for pool in pools]
    parts = {name: _scores(ARMS[name], pools, rankers) for name in arm.parts if name in arm.needs(rankers)}
    known = ({name: scores[place] for name, scores in parts.items()} for place in range(len(pools)))
    return arm.score_all([replace(pool, known=own) for pool, own in zip(pools, known, strict=True)], rankers)

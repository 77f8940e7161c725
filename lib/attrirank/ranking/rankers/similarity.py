from attrirank.ranking.rankers.base import Arm


class Similarity(Arm):
    """Its scores come with the pool, from the retriever."""

    name = "similarity"
    description = "the retriever's order"
    rankings, gold_scores, answers = "retrieval", "gold", "generations"
    deployable = True

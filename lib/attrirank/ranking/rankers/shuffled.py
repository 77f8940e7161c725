from attrirank.hashing import fingerprint
from attrirank.ranking.rankers.base import Arm, Pool, Rankers

_DIGITS = 12


class Shuffled(Arm):
    name = "random"
    description = "a seeded shuffle"

    def score(self, pool: Pool, rankers: Rankers) -> list[float]:
        hashes = (fingerprint(rankers.seed, pool.question_id, passage_id) for passage_id in pool.passage_ids)
        return [int(digits[:_DIGITS], 16) / 16**_DIGITS for digits in hashes]

"""A re-ranker that can be fitted."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from attrirank.models.cross_encoder.checks import check_fittable, has_head
from attrirank.models.cross_encoder.reranker import Reranker
from attrirank.models.cross_encoder.windows import Pair
from attrirank.models.hub import Model
from attrirank.training.activation_cache import KeptStates
from attrirank.training.freezing import FreezableCrossEncoder


class Fittable(Reranker):
    """It may lack a trained head. A fit changes its `encoder`."""

    def _load(self, model: Model, dtype: str, trained: Path | None) -> FreezableCrossEncoder:
        check_fittable(model)
        self.encoder, self._has_head = FreezableCrossEncoder(model.folder(), dtype, trained), has_head(model)
        return self.encoder

    def freeze(self, share: float, kept: KeptStates | None = None) -> None:
        """Keep that share of the layers as they are, unless the model has never learnt to rank."""
        self.encoder.freeze(share if self._has_head else 0, kept or KeptStates())

    def trainable_scores(self, pairs: Sequence[Pair]) -> Tensor:
        """The scores, with gradients. A pair's score is its best window's, so no other window has any."""
        encoded = self.windows(pairs)
        best = (scores.index(max(scores)) for scores in self._score_windows([pair for pair in encoded if pair[1:]]))
        return self.encoder.compute_scores([pair[next(best) if pair[1:] else 0] for pair in encoded])

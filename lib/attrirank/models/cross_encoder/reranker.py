"""A cross-encoder that reads the whole of a long passage."""

from collections.abc import Sequence, Sized
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

from attrirank.config.run_layout import FINAL_FIT, TRAINED_WEIGHTS
from attrirank.errors import InputError
from attrirank.models.backends.bert_directory import BertFolder
from attrirank.models.cross_encoder.base import Backend
from attrirank.models.cross_encoder.bert_backend import BertBackend
from attrirank.models.cross_encoder.checks import check_trained
from attrirank.models.cross_encoder.windows import Pair as Pair
from attrirank.models.hub import Model
from attrirank.storage.location import Location
from attrirank.types import best_first, checked_question, checked_texts

Windows = list[Sized]
"""One pair of question and passage: a model input for each overlapping span of the passage."""

PAIRS_AT_ONCE = 1024  # tokenised pairs take far more memory than their text


class Reranker:
    """Loads a `CrossEncoder` by name or folder, and scores with its raw output.

    A passage that does not fit beside the question is read in overlapping windows, and takes the best one's score.
    `trained` is a file of weights that replace the model's own, such as a fold's `trained.safetensors`.
    """

    def __init__(self, model: str | Path | Model, dtype: str = "float32", *, trained: Path | None = None) -> None:
        self._backend = self._load(model if isinstance(model, Model) else Model.find(str(model)), dtype, trained)

    def _load(self, model: Model, dtype: str, trained: Path | None) -> Backend[Any]:
        check_trained(model)
        if bert := BertFolder.from_directory(model.folder(), "CrossEncoder"):
            return BertBackend(bert, dtype, trained)
        from attrirank.models.cross_encoder.general_backend import CrossEncoderBackend

        return CrossEncoderBackend(model.folder(), dtype, trained)

    @classmethod
    def stored(cls, folder: Location, dtype: str) -> Self:
        """A run's re-ranker. Its weights must be safetensors, so that no pickle is ever loaded from a run."""
        is_partial = (folder / TRAINED_WEIGHTS).exists()
        whole = folder.parent / FINAL_FIT if is_partial else folder
        if not any(name.endswith(".safetensors") and name.startswith("model") for name in whole.files()):
            raise InputError(f"{whole} is missing, or has no model.safetensors. Run the stage train again.")
        with whole.fetched() as path, (folder / TRAINED_WEIGHTS).fetched() if is_partial else nullcontext() as trained:
            return cls(path, dtype, trained=trained)

    def rank(self, question: str, passages: Sequence[str]) -> list[tuple[int, float]]:
        """Each passage's index and score, best first. Ties keep their order."""
        question = checked_question(question)
        return best_first(self.score([(question, passage) for passage in checked_texts(passages)]))

    def windows(self, pairs: Sequence[Pair]) -> list[Windows]:
        """Tokenise pairs of question and passage. A question keeps up to half of a window that cannot hold both."""
        return self._backend.split_windows(pairs)

    def score(self, pairs: Sequence[Pair]) -> list[float]:
        """The score of each pair of question and passage."""
        chunks = (pairs[first : first + PAIRS_AT_ONCE] for first in range(0, len(pairs), PAIRS_AT_ONCE))
        return [max(scores) for chunk in chunks for scores in self._score_windows(self.windows(chunk))]

    def _score_windows(self, pairs: Sequence[Windows]) -> list[list[float]]:
        """The score of each window of each pair."""
        windows = [window for pair in pairs for window in pair]
        scores = iter(self._backend.score(windows) if windows else ())
        return [[next(scores) for _ in pair] for pair in pairs]

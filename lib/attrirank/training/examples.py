"""The labelled pairs that a fit learns from, and how their labels are scaled."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from attrirank.ranking.targets import standardised

if TYPE_CHECKING:
    from attrirank.config.settings import Config, Recipe

LIST_LENGTH, _BEST_IN_A_LIST = 12, 4
_TEXTS = pa.schema({"question": pa.string(), "text": pa.string()})


@dataclass(frozen=True)
class Examples:
    """Pairs of question and passage, with their labels. The texts stay on disk, and are read a batch at a time."""

    _texts: list[pa.RecordBatch]
    _firsts: NDArray[np.int64]
    """The number of each batch's first pair."""
    labels: NDArray[np.float64]
    first_pairs: NDArray[np.int64]
    """The number of each question's first pair, and then the number of all."""

    @classmethod
    def of(cls, tables: Iterable[pa.Table], recipe: Recipe) -> Self:
        """From tables of labels, read one by one."""
        labels: list[NDArray[np.float64]] = []
        with tempfile.NamedTemporaryFile() as file:
            with pa.ipc.new_file(file.name, _TEXTS) as writer:
                for table in filter(len, tables):
                    scores, chosen = table["score"].to_numpy(), _chosen(table, recipe)
                    writer.write_table(table.select(_TEXTS.names).take(np.concatenate([np.zeros(0, int), *chosen])))
                    labels += [scores[places] for places in chosen]
            reader = pa.ipc.open_file(pa.memory_map(file.name))  # the map outlives the file's name
        if recipe.scaling == "question":
            labels = [standardised(own)[0] for own in labels]
        texts = [reader.get_batch(number) for number in range(reader.num_record_batches)]
        firsts, first_pairs = (np.cumsum([0, *map(len, parts)]) for parts in (texts, labels))
        return cls(texts, firsts, np.concatenate([np.zeros(0), *labels]), first_pairs)

    def __len__(self) -> int:
        return len(self.labels)

    def pairs(self, places: Iterable[int]) -> list[tuple[str, str]]:
        """The question and the passage of these examples."""
        pairs = []
        for place in places:
            number = int(self._firsts.searchsorted(place, "right")) - 1
            batch, row = self._texts[number], int(place - self._firsts[number])
            pairs.append((batch["question"][row].as_py(), batch["text"][row].as_py()))
        return pairs


def count_questions_per_step(recipe: Recipe) -> int:
    """The questions in one step of a listwise fit."""
    return max(1, recipe.batch_size // LIST_LENGTH)


def count_pairs_per_step(config: Config) -> int:
    """The most pairs of question and passage in one step of a fit."""
    if config.loss == "mse":
        return config.batch_size
    return count_questions_per_step(config) * min(LIST_LENGTH, config.labelled)


def _chosen(table: pa.Table, recipe: Recipe) -> list[NDArray[np.int64]]:
    """Each question's rows. A list has its best-labelled passages, and as their rivals those retrieved first."""
    ends = pc.run_end_encode(table["question_id"].combine_chunks()).run_ends.to_numpy()
    questions, scores = np.split(np.arange(len(table)), ends[:-1]), table["score"].to_numpy()
    if recipe.loss == "mse":
        return questions
    lists = []
    for places in (places for places in questions if np.ptp(scores[places])):
        best = places[np.argsort(-scores[places], kind="stable")[:_BEST_IN_A_LIST]]
        lists.append(np.concatenate([best, np.setdiff1d(places, best)])[:LIST_LENGTH])
    return lists

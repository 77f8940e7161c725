"""How a stage describes its work: tasks that each make one shard, with a worker that is loaded once."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

from attrirank.models.hub import Model
from attrirank.storage.shards import Output, Shard
from attrirank.storage.user_texts import read_user_texts


@dataclass(frozen=True)
class Worker:
    """A recipe for what a process holds, such as a model. Tasks with equal recipes share a pool of processes."""

    load: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    model: Model | None = None
    """The largest model that each process holds, which decides how many fit in memory. Without one, it gets no GPU."""
    is_light: bool = False
    """If there is little of its work, the driver does it and starts no pool."""
    uses_gpu: bool = False
    """It gets a share of a GPU where there are any, although it holds no model."""


def _hold_nothing() -> None:
    return None


PLAIN = Worker(_hold_nothing, is_light=True)
"""For work that needs nothing loaded."""


@dataclass(frozen=True)
class Task:
    """One shard to make, by calling `work` with what the worker holds and with `inputs`."""

    shard: Shard
    worker: Worker
    work: Callable[..., Output]
    inputs: tuple[Any, ...]
    size: int = 1
    """Its share of the progress bar."""
    burden: int = 0
    """The questions or passages that it holds, or that take as long as it does, if they are more than its `size`."""
    by_question: bool = False
    """The first input is a shard, and the work is for just its questions. So one that fails can be set aside.

    Every other input that is itself a shard also has a column question_id.
    """
    batch: int = 0
    """If it is not 0, the work is done and checkpointed in slices of this many questions or rows.

    Unless the task goes `by_question`, it has `size` rows, and `work` takes the slice of them as a last argument.
    """
    group: Hashable = None
    """Neighbouring tasks of one group are done in order by one process."""
    set_aside: Mapping[str, str] = field(default_factory=dict)
    """The questions that were left out of the first input, with the reason for each."""
    trial: bool = False
    """Only find out whether the work succeeds."""

    def questions(self) -> list[str]:
        """The ids of the questions of a task that goes by question."""
        return list(self.inputs[0].read("question_id")[0].unique().to_pylist())

    def only(self, questions: list[str]) -> Task:
        """The same task on its own, for some of its questions."""
        inputs = (value.only(questions) if isinstance(value, Shard) else value for value in self.inputs)
        return replace(self, inputs=tuple(inputs), group=None)

    def find_input_shards(self) -> Iterator[Shard]:
        """The shards among its inputs, including those within lists, mappings and dataclasses."""
        return _find_shards(self.inputs)

    def read_user_texts(self) -> Iterator[str]:
        """The texts of documents, questions and answers that its inputs hold."""
        return read_user_texts(self.find_input_shards())


def _find_shards(value: object) -> Iterator[Shard]:
    if isinstance(value, Shard):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _find_shards(item)
    elif isinstance(value, Mapping):
        yield from _find_shards(list(value.values()))
    elif is_dataclass(value):
        yield from _find_shards([getattr(value, member.name) for member in fields(value)])


@dataclass(frozen=True)
class Step:
    """All the tasks that fill some tables of the run."""

    tables: tuple[str, ...]
    tasks: list[Task]
    unit: str = "questions"
    are_fits: bool = False
    """They run on Ray Train."""
    replaces_late: bool = False
    """What the tables held stays in place until its successor exists."""
    made: tuple[Shard, ...] = ()
    """Further shards of the tables, which an earlier step or planning itself has made."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """What planning itself has counted."""

    @property
    def shards(self) -> list[Shard]:
        """All that the tables should hold."""
        return [*self.made, *(task.shard for task in self.tasks)]

"""Fits a re-ranker for every model and fold, and one a model on all questions."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Self

import pyarrow as pa

from attrirank.config.run_layout import RECORD, TRAINED_WEIGHTS
from attrirank.config.settings import Config
from attrirank.config.stages import Goal
from attrirank.errors import InputError, RunError
from attrirank.labeling import get_label_source
from attrirank.models.cross_encoder.checks import check_fittable
from attrirank.models.hub import Model
from attrirank.models.revisions import get_output_revision
from attrirank.pipeline.stages.base import Planner, Run
from attrirank.pipeline.tasks import PLAIN, Step, Task, Worker
from attrirank.runs.publishing import publish_unchecked
from attrirank.schemas import FOLDS, table
from attrirank.storage.location import Location
from attrirank.storage.shards import Output, Shard, column_by_question, read_all
from attrirank.training.activation_cache import KeptStates
from attrirank.training.copying import copy_fit
from attrirank.training.examples import Examples, count_pairs_per_step
from attrirank.training.folds import assign_folds, check_dealable

_SETTINGS = ("loss", "scaling", "epochs", "batch_size", "learning_rate", "seed", "dtype")
QUESTION_COLUMNS = ("question_id", "question", "gold")
LABEL_COLUMNS = ("question_id", "question", "text", "score")


class TrainPlanner(Planner):
    def models(self, config: Config, goal: Goal) -> list[str]:
        return [config.reranker]

    def check_models(self, config: Config, goal: Goal, models: dict[str, Model]) -> None:
        check_fittable(models[config.reranker])
        if config.fit_workers > 1 and not find_spec("deepspeed"):
            raise InputError("fit_workers above 1 needs DeepSpeed. Run `pip install deepspeed`, or set fit_workers=1.")
        if config.fit_workers > (pair_count := count_pairs_per_step(config)):
            raise InputError(
                f"fit_workers is {config.fit_workers}, but a training step has only {pair_count} pairs to share out. "
                "Raise batch_size, or lower fit_workers."
            )

    def check_inputs(self, run: Run) -> None:
        get_label_source(run.config).check(run.folder.references)
        check_dealable(text for shard in run.shards["questions"] for text in shard.read("question")[0].to_pylist())

    def steps(self, run: Run) -> Iterator[Step]:
        questions = run.shards["questions"]
        folds = run.shard("folds", 0, run.settings("folds", "seed"), [s.digest(*QUESTION_COLUMNS) for s in questions])
        yield Step(("folds",), [Task(folds, PLAIN, deal, (questions, run.config), run.folder.references.questions)])

        start, fits, copies = run.models[run.config.reranker], [], []
        worker, learnt = Worker(Start.of, (start,), start), dict[str, Shard]()
        settings = run.settings(*_SETTINGS) | (run.settings("frozen_share") if run.config.frozen_share else {})
        for name in run.language_models:
            labels = run.part(get_label_source(run.config).table, name)
            made_from = (
                get_output_revision(start, "CrossEncoder"),
                settings,
                [shard.digest(*LABEL_COLUMNS) for shard in labels],
            )
            for fold in [None, *range(folds.receipt.counts["folds"])]:
                held_out = None if fold is None else [fold, folds.digest("question_id", "fold")]
                recipe = run.fingerprint("rerankers", held_out, *made_from)
                path = run.folder.reranker(run.config.short_name(name), fold)
                shard = Shard(path, run.fingerprint("rerankers", name, recipe))
                if learnt.setdefault(recipe, shard) != shard:
                    copies.append(Task(shard, PLAIN, copy_fit, (learnt[recipe],)))
                else:
                    inputs = labels, folds, fold, run.config, run.folder.superseded.progress_of(shard)
                    fits.append(Task(shard, worker, train, inputs))
        fits.sort(key=lambda task: task.shard.path.name)  # the final ones first, which are the longest
        yield Step(("rerankers",), fits + copies, "fits", are_fits=True, replaces_late=True)

    def finish(self, run: Run) -> None:
        for name in run.language_models:
            if (final := fits_of(run, name)[None]).is_finished:
                publish_unchecked(run.folder, run.config, name, final.fingerprint)


def fits_of(run: Run, model: str) -> dict[int | None, Shard]:
    """A model's re-rankers, by the fold that each held out."""
    fits, name = {shard.path: shard for shard in run.shards["rerankers"]}, run.config.short_name(model)
    folds = [None, *range(run.shards["folds"][0].receipt.counts["folds"])]
    return {fold: fits[run.folder.reranker(name, fold)] for fold in folds}


def deal(_: None, shards: list[Shard], config: Config) -> Output:
    """A row a question."""
    questions = read_all(shards, *QUESTION_COLUMNS).to_pydict()
    dealt = assign_folds(questions["question"], questions["gold"], config.folds, config.seed)
    rows = zip(questions["question_id"], dealt.groups, dealt.folds, strict=True)
    count = len(set(dealt.folds))
    notes = [
        f"A group of {size} questions that share gold passages is too large for one fold, and was split"
        for size in dealt.split_groups
    ]
    if count < config.folds:
        notes.append(f"There are only {count} different questions, so there are {count} folds")
    return Output(table(FOLDS, (dict(zip(FOLDS.names, row, strict=True)) for row in rows)), {"folds": count}, notes)


@dataclass(frozen=True)
class Start:
    """What the fits of one process share: the model that they start from, and what its frozen layers have computed."""

    model: Model
    states: KeptStates

    @classmethod
    def of(cls, model: Model) -> Self:
        """This downloads the model."""
        return cls(model.downloaded(), KeptStates())


def train(start: Start, labels: list[Shard], folds: Shard, fold: int | None, config: Config, kept: Location) -> Output:
    """The re-ranker that holds out `fold`. Its checkpoints are `kept` there. With no other labels, it is unfitted."""
    import torch

    from attrirank.training.fit import fit, held_out_error
    from attrirank.training.trainable import Fittable

    fold_of = column_by_question(folds, "fold")

    def stream(*, held_out: bool) -> Iterator[pa.Table]:
        for rows in (shard.read(*LABEL_COLUMNS) for shard in labels):
            chosen = [(fold_of[name] == fold) == held_out for name in rows["question_id"].to_pylist()]
            yield rows.filter(pa.array(chosen, pa.bool_()))

    seen, unseen = (Examples.of(stream(held_out=side), config) for side in (False, True))
    if not seen and not unseen and not any(len(shard.read("score")) for shard in labels):
        raise RunError(
            "There is nothing to train on: the answers that label the passages are empty, or no question has passages"
        )
    torch.manual_seed(config.seed)  # a plain encoder is given a random head
    reranker = Fittable(start.model, config.dtype)
    reranker.freeze(config.frozen_share, start.states)
    losses = fit(reranker, seen, config, kept) if seen else []
    error = held_out_error(reranker, unseen) if unseen and config.loss == "mse" else None

    def save(folder: Path) -> None:
        if fold is not None and reranker.encoder.frozen_layers:
            reranker.encoder.save_trained(folder / TRAINED_WEIGHTS)
        else:
            reranker.encoder.save(folder)
        record = {"held_out_fold": fold, "pairs": len(seen), "held_out_mse": error, "losses": losses}
        (folder / RECORD).write_text(json.dumps(record | {"frozen_layers": reranker.encoder.frozen_layers}))

    return Output(save, {"fits": 1, "pairs": len(seen)})


PLANNER = TrainPlanner()

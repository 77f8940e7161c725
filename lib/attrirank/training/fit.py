"""Fits a re-ranker to labels."""

import random
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from math import ceil
from statistics import fmean, pstdev

import numpy as np
import torch
from torch import Tensor
from transformers import get_linear_schedule_with_warmup

from attrirank.config.settings import Config
from attrirank.models.cross_encoder.reranker import PAIRS_AT_ONCE
from attrirank.storage.location import Location
from attrirank.training.checkpoints import Checkpoints
from attrirank.training.examples import Examples
from attrirank.training.objectives import OBJECTIVES, Objective
from attrirank.training.strategies import Descent, ZeroDescent
from attrirank.training.trainable import Fittable

_SAMPLED_PAIRS = 48
_STEPS_A_LOSS = 10
_FASTER_IF_FROZEN = 5  # with fewer weights to change, each must go further


def fit(reranker: Fittable, examples: Examples, config: Config, folder: Location | None = None) -> list[float]:
    """Train all that is not frozen, and give the mean loss of each ten steps. With a `folder`, it resumes from there.

    AdamW warms up for a tenth of the steps and then decays to nothing. A cross-encoder's outputs are many times the
    size of attribution scores, and a short fit would do nothing but shrink them. So the outputs are standardised for
    the fit, and given the objective's scale after it. Dropout stays off: a regression that is trained with it predicts
    on another scale without it.
    """
    shuffler, network = random.Random(config.seed), reranker.encoder.network
    start = reranker.score(examples.pairs(shuffler.sample(range(len(examples)), min(len(examples), _SAMPLED_PAIRS))))
    mean, spread, objective = fmean(start), pstdev(start) or 1, OBJECTIVES[config.loss](examples, config)
    _rescale(reranker, -mean / spread, 1 / spread)

    def score_pairs(indices: Sequence[int]) -> Tensor:
        return reranker.trainable_scores(examples.pairs(indices))

    weights = list(reranker.encoder.trained_weights().values())
    rate = config.learning_rate * (_FASTER_IF_FROZEN if reranker.encoder.frozen_layers else 1)
    optimizer = torch.optim.AdamW(weights, rate, weight_decay=0, fused=True)
    steps = config.epochs * ceil(objective.units / objective.per_step)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    descent = (
        ZeroDescent(network, optimizer, config.zero_stage) if config.fit_workers > 1 else Descent(network, optimizer)
    )
    checkpoints = Checkpoints(folder, descent.rank, config.fit_workers) if folder else None
    with closing(descent):
        losses = _resume(checkpoints, descent, schedule) if checkpoints else []
        batches = islice(_batches(objective, config.epochs, shuffler), schedule.last_epoch, None)
        while group := list(islice(batches, _STEPS_A_LOSS)):
            found = []
            for batch in group:
                found.append(descent.step(objective.places(batch), score_pairs, partial(objective.losses, batch)))
                schedule.step()
            losses.append(float(torch.stack(found).mean()))
            if checkpoints:
                checkpoints.report(schedule.last_epoch / steps, losses[-1])
                if any(descent.gathered(checkpoints.is_due())):
                    checkpoints.save(descent.state() | {"schedule": schedule.state_dict(), "losses": losses})
    _rescale(reranker, *objective.final_scale(mean, spread))
    return losses


def held_out_error(reranker: Fittable, examples: Examples) -> float:
    """The mean squared error of a fitted re-ranker."""
    places = range(len(examples))
    chunks = (places[first : first + PAIRS_AT_ONCE] for first in places[::PAIRS_AT_ONCE])
    scores = np.concatenate([reranker.score(examples.pairs(chunk)) for chunk in chunks])
    return float(np.square(scores - examples.labels).mean())


def _batches(objective: Objective, epochs: int, shuffler: random.Random) -> Iterator[list[int]]:
    for _ in range(epochs):
        mixed = np.array(shuffler.sample(range(objective.units), objective.units))
        for first in range(0, objective.units, objective.per_step):
            yield mixed[first : first + objective.per_step].tolist()


def _resume(checkpoints: Checkpoints, descent: Descent, schedule: torch.optim.lr_scheduler.LRScheduler) -> list[float]:
    """The losses so far. Workers that were killed between their saves begin again."""
    state = checkpoints.load()
    reached = descent.gathered(state and state["schedule"]["last_epoch"])
    if not state or len(set(reached)) > 1:
        return []
    descent.restore(state)
    schedule.load_state_dict(state["schedule"])
    return list(state["losses"])


@torch.no_grad()
def _rescale(reranker: Fittable, shift: float, factor: float) -> None:
    reranker.encoder.head.weight.mul_(factor)
    if reranker.encoder.head.bias is not None:
        reranker.encoder.head.bias.mul_(factor).add_(shift)

"""One of two DeepSpeed workers. It prints the scores of an uninterrupted, a resumed and a listwise fit."""

import json
import os
import sys
from contextlib import suppress
from unittest.mock import patch

import tiny
from torch import distributed

from attrirank.config.settings import Config
from attrirank.storage.location import Location
from attrirank.training import checkpoints
from attrirank.training.fit import fit
from attrirank.training.trainable import Fittable

if __name__ == "__main__":
    start, folder, rank = sys.argv[1:]
    os.environ.update(RANK=rank, WORLD_SIZE="2", LOCAL_RANK="0", LOCAL_SIZE="1", DS_ACCELERATOR="cpu")
    distributed.init_process_group("gloo", f"file://{folder}/group", rank=int(rank), world_size=2)
    pairs = [("why", f"rule {number}") for number in range(12)]
    examples, config = (
        tiny.examples(pairs, range(12)),
        Config(loss="mse", epochs=8, batch_size=4, fit_workers=2, learning_rate=1e-3),
    )
    fit(whole := Fittable(start), examples, config)

    def save_and_die(self, state, save=checkpoints.Checkpoints.save):
        save(self, state)
        distributed.barrier()
        raise KeyboardInterrupt

    dying = patch.object(checkpoints.Checkpoints, "save", save_and_die)
    with patch.object(checkpoints, "SAVE_SECONDS", 0), dying, suppress(KeyboardInterrupt):
        fit(Fittable(start), examples, config, Location.of(folder))
    with patch.object(Fittable, "trainable_scores", autospec=True, side_effect=Fittable.trainable_scores) as steps:
        fit(resumed := Fittable(start), examples, config, Location.of(folder))
    step_count = steps.call_count

    listwise_examples = tiny.examples(pairs, range(12), "listwise")
    listwise = {"epochs": 4, "learning_rate": 1e-3}
    fit(alone := Fittable(start), listwise_examples, Config(**listwise))
    with patch.object(Fittable, "trainable_scores", autospec=True, side_effect=Fittable.trainable_scores) as steps:
        fit(shared := Fittable(start), listwise_examples, Config(**listwise, fit_workers=2))
    result = {"step_count": step_count, "whole": whole.score(pairs), "resumed": resumed.score(pairs)}
    result |= {"listwise_alone": alone.score(pairs), "listwise_shared": shared.score(pairs)}
    result["listwise_pair_counts"] = [len(call.args[1]) for call in steps.call_args_list]
    print(json.dumps(result))
    distributed.barrier()
    distributed.destroy_process_group()  # or gloo's threads may still run as Python ends, which aborts it

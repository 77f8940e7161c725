"""Loads and runs each kind of model as a GPU worker does, with a mocked device. Prints each outcome as JSON.

Usage: mock_gpu_worker.py MODELS_JSON, where MODELS_JSON maps model names to the driver's `Model` fields.
"""

import json
import sys
import traceback
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedModel

from attrirank.config.settings import Config
from attrirank.models import hardware
from attrirank.models.hub import Model
from attrirank.pipeline.stages.audit import load_judge
from attrirank.pipeline.stages.evaluate import load_scorer
from attrirank.pipeline.stages.generate import load_language_model
from attrirank.pipeline.stages.index import load_encoder
from attrirank.pipeline.stages.rerank import load_rankers
from attrirank.pipeline.stages.train import Start
from attrirank.training.trainable import Fittable

CONFIG = Config(dtype="float32", engine="torch", answer_tokens=2, metrics=("claim_recall", "bertscore"))
QUESTION = "When does a claim lapse?"
PASSAGE = "A claim lapses after two years."


def is_cuda(argument):
    return isinstance(argument, str | torch.device) and str(argument).partition(":")[0] == "cuda"


class CudaOnCpu(TorchFunctionMode):
    """Replaces every CUDA device argument of a torch function with the CPU."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is not torch.device:
            args = ["cpu" if is_cuda(argument) else argument for argument in args]
            kwargs = {name: "cpu" if is_cuda(value) else value for name, value in (kwargs or {}).items()}
        return function(*args, **kwargs or {})


@contextmanager
def mock_gpu():
    """Tensors stay on the CPU, and a network reports the device `cuda` after it has been moved there."""
    move_module = torch.nn.Module.to

    def record_move(module, *args, **kwargs):
        if any(map(is_cuda, [*args, *kwargs.values()])):
            for submodule in module.modules():
                submodule.mock_device = "cuda"
        return move_module(module, *args, **kwargs)

    def get_device(network):
        return torch.device(getattr(network, "mock_device", "cpu"))

    with (
        patch.object(hardware, "device", return_value="cuda"),
        patch.object(torch.nn.Module, "to", record_move),
        patch.object(PreTrainedModel, "device", property(get_device)),
        patch.object(torch.cuda, "device", nullcontext),
        patch.object(torch.cuda, "get_device_capability", return_value=(9, 0)),
        patch.object(torch.version, "cuda", "13.0"),
        CudaOnCpu(),
    ):
        yield


def run_encoder(models):
    load_encoder(models[CONFIG.encoder], "float32", (None, None)).questions([QUESTION])


def run_cross_encoder(models):
    load_rankers(CONFIG.folds, "float32").load(models[CONFIG.reranker]).score([(QUESTION, PASSAGE)])


def run_fine_tuning(models):
    start = Start.of(models[CONFIG.reranker])
    reranker = Fittable(start.model, "float32")
    reranker.freeze(CONFIG.frozen_share, start.states)
    reranker.encoder.network.train()
    reranker.trainable_scores([(QUESTION, PASSAGE)]).sum().backward()


def run_metric_models(models):
    scorer = load_scorer(CONFIG, models)
    scorer.judge.relations([(PASSAGE, QUESTION)])
    scorer._bertscore.f1([(PASSAGE, QUESTION)])


def run_audit_judge(models):
    load_judge(models[CONFIG.audit_judge], "float32").relations([(PASSAGE, QUESTION)])


def run_language_model(models):
    load_language_model(models[CONFIG.models[0]], CONFIG).attribute(QUESTION, [PASSAGE])


def run_non_bert_encoder(models):
    """Unlike the default encoder, this one runs on sentence-transformers."""
    load_encoder(models[CONFIG.bertscore_model], "float32", (None, None)).questions([QUESTION])


def main():
    models = {name: Model(**fields) for name, fields in json.loads(sys.argv[1]).items()}
    outcomes = {}
    for run_model in (
        run_encoder,
        run_non_bert_encoder,
        run_cross_encoder,
        run_fine_tuning,
        run_metric_models,
        run_audit_judge,
        run_language_model,
    ):
        try:
            with mock_gpu():
                run_model(models)
            outcomes[run_model.__name__] = "ok"
        except Exception as error:
            traceback.print_exc()
            outcomes[run_model.__name__] = repr(error)
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main()

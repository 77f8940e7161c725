"""Chooses the engine and the number format for this machine."""

from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from attrirank.addresses import is_loopback
from attrirank.config.settings import ModelSettings
from attrirank.engines import ENGINES
from attrirank.errors import InputError
from attrirank.models.hub import Model
from attrirank.models.machine import Machine


def find_language_model(name: str, settings: ModelSettings, revision: str | None = None) -> Model:
    """The model on the Hub, in a folder or on the server of `settings`, at the `revision` that a run has for it."""
    return ENGINES["torch" if settings.engine == "auto" else settings.engine].find(name, settings, revision)


def settings_here(stored: ModelSettings, given: Mapping[str, Any]) -> ModelSettings:
    """A run's settings for a command on this machine, with those that are `given` in their place.

    The run may have been made on other hardware, or by someone else. So it cannot send text or a key off this machine.
    """
    import torch

    if "server" not in given and stored.server and not is_loopback(urlsplit(stored.server).hostname or ""):
        raise InputError(
            f"The run's model is on a server. To send questions and passages there, add --set server={stored.server}"
        )
    settings = stored.model_dump(include=set(ModelSettings.model_fields)) | {"engine": "auto", "dtype": "auto"}
    if stored.gpus > torch.cuda.device_count():
        settings["gpus"] = 1
    return ModelSettings.parse(settings | dict(given))


def resolve[S: ModelSettings](settings: S, machine: Callable[[], Machine] = Machine.here) -> S:
    """`settings` with an `auto` engine and dtype replaced by the choice for the `machine`."""
    if settings.engine == "auto":
        suited = (kind for kind in ENGINES if machine().device in kind.best_on and settings.allows(kind.name))
        settings = settings.model_copy(update={"engine": next(kind.name for kind in suited if find_spec(kind.library))})
    if settings.dtype == "auto":
        settings = settings.model_copy(update={"dtype": machine().dtype})
    kind = ENGINES[settings.engine]
    if not find_spec(kind.library):
        raise InputError(f"The engine {kind.name} is not installed. Run `./install --gpu`, or set engine=torch.")
    if settings.gpus > 1 and not kind.splits_models:
        raise InputError(f"The engine {kind.name} cannot split a model over several GPUs. Set gpus=1.")
    return settings

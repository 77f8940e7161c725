"""Finds out whether a server can score a model, and which local model goes with it."""

from attrirank.config.settings import ModelSettings
from attrirank.engines.openai.client import PROBE_PROMPT, Client
from attrirank.engines.openai.completions import SCORING, echoed_logprobs
from attrirank.engines.openai.errors import REJECTION_STATUSES, RejectedRequestError, ServerError
from attrirank.errors import InputError
from attrirank.models.hub import Model
from attrirank.models.served import Companion, ServedModel

ATTRIBUTOR = "HuggingFaceTB/SmolLM2-360M-Instruct"
_ATTEMPTS = 4  # a mistyped address should not keep its user waiting
_NO_SUCH_ROUTE = (200, 404, 405, 500, 501, *REJECTION_STATUSES)


def find_served(name: str, settings: ModelSettings, revision: str | None) -> ServedModel:
    """The server is asked only if neither the settings nor a run's `revision` say who scores."""
    earlier = Companion.of(revision)

    def local(wanted: str) -> Model:
        return Model.find(wanted, earlier.revision if earlier and earlier.name == wanted else None)

    if settings.attributor != "auto":
        scores = settings.attributor == "server"
    else:
        scores = not earlier.attributes if earlier else _gives_prompt_logprobs(Client(name, settings))
    if not scores:
        usual = earlier.name if earlier and earlier.attributes else ATTRIBUTOR
        return ServedModel.of(
            name, local(usual if settings.attributor == "auto" else settings.attributor), scores=False
        )
    try:
        return ServedModel.of(name, local(settings.tokenizer or name), scores=True)
    except InputError as error:
        raise InputError(
            f"Scoring {name} on the server needs its tokenizer. Set tokenizer to the name or folder of the model that "
            f"is served, or attributor to a local model that is to score in its place. {error}"
        ) from None


def _gives_prompt_logprobs(client: Client) -> bool:
    try:
        reply = client.post("completions", SCORING | {"prompt": PROBE_PROMPT}, _ATTEMPTS)
    except RejectedRequestError:
        return False
    except ServerError as error:
        if error.status not in _NO_SUCH_ROUTE:
            raise
        # A wrong name, key or address looks the same, and must not be recorded as a chat-only model. It fails here.
        client.post("chat/completions", {"messages": [{"role": "user", "content": PROBE_PROMPT}]}, _ATTEMPTS)
        return False
    return len(echoed_logprobs(reply)) > 2  # a server that ignores `echo` gives only the one token that it wrote

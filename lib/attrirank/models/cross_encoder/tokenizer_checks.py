"""Checks that sentence-transformers can build a re-ranker's inputs. It loads the tokenizer, but no weights."""

from sentence_transformers.base.modality import InputFormatter
from transformers import AutoConfig, AutoTokenizer, PreTrainedTokenizerBase

from attrirank.errors import InputError
from attrirank.models.saved_model import SavedModel


def check_tokenizer(name: str, saved: SavedModel) -> None:
    """Raise `InputError` if the model `name` cannot be loaded, or cannot encode a batch of pairs."""
    try:
        config = AutoConfig.from_pretrained(saved.directory, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(saved.directory, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(f"transformers cannot load {name}: {str(error).strip().splitlines()[0]}") from None
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"{name} cannot be a re-ranker: its {type(tokenizer).__name__} gives no token offsets")
    if tokenizer.pad_token is None:
        raise InputError(f"{name} cannot be a re-ranker: its tokenizer has no pad_token, which CrossEncoder needs")
    if saved.uses_chat_template:
        _check_chat_template(name, saved, tokenizer, config.model_type)


def _check_chat_template(name: str, saved: SavedModel, tokenizer: PreTrainedTokenizerBase, model_type: str) -> None:
    settings = saved.transformer_settings
    message_format = settings.get("modality_config", {}).get("message", {}).get("format", "auto")
    formatter = InputFormatter(model_type=model_type, message_format=message_format, processor=tokenizer)
    if failure := formatter.pair_roles_failure(settings.get("processing_kwargs", {}).get("chat_template")):
        raise InputError(
            f"{name} cannot be a re-ranker: its chat template must render the roles query and document, but {failure}"
        )

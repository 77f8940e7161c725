"""Versions the outputs of encoders and re-rankers, so that a change to some models recomputes only their shards."""

from attrirank.models.backends.bert_compatibility import has_bert_tokenizer, is_standard_bert
from attrirank.models.hub import Model
from attrirank.models.saved_model import (
    BIDIRECTIONAL_MODEL_TYPES,
    ModelClass,
    SavedModel,
    is_causal_encoder,
    read_transformer_settings,
)

_VERSION_SUFFIX = "+2"


def get_output_revision(model: Model, model_class: ModelClass) -> str:
    """Return the value that stands for `model` in a fingerprint, if it is loaded as `model_class`.

    That is `model.revision`, with a suffix for the models whose outputs changed in version 2: non-standard BERTs,
    decoder classifiers, and re-rankers with a prompt, a chat template or other preprocessing.
    """
    saved = SavedModel.from_directory(model.tokenizer_folder(), model_class)
    has_changed = (
        is_causal_encoder(saved.config)
        or _is_nonstandard_bert(saved)
        or (model_class == "CrossEncoder" and _is_nonstandard_reranker(saved))
    )
    return model.revision + _VERSION_SUFFIX if has_changed else model.revision


def _is_nonstandard_bert(saved: SavedModel) -> bool:
    return has_bert_tokenizer(saved) and not is_standard_bert(saved)


def _is_nonstandard_reranker(saved: SavedModel) -> bool:
    is_classifier = saved.architecture.endswith("ForSequenceClassification")
    ignores_saved_length = not saved.modules and "max_seq_length" in read_transformer_settings(saved.directory)
    return (
        saved.config.get("model_type") not in BIDIRECTIONAL_MODEL_TYPES
        or saved.uses_chat_template
        or bool(saved.default_prompt or saved.transformer_settings.get("processing_kwargs"))
        or saved.tokenizer_config.get("padding_side") == "left"
        or len(saved.modules) > 1
        or (is_classifier and ignores_saved_length)
    )

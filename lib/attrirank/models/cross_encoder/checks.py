"""Validates a re-ranker or an encoder from its configuration files, before any weights are downloaded."""

from attrirank.errors import InputError
from attrirank.models.backends.bert_directory import BertFolder
from attrirank.models.hub import Model
from attrirank.models.saved_model import ModelClass, SavedModel

_GENERATIVE_SUFFIXES = ("ForCausalLM", "ForConditionalGeneration", "LMHeadModel")
_PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")


def check_fittable(model: Model) -> None:
    """Raise `InputError` unless `model` can be fine-tuned as a re-ranker. A plain encoder can, with a new head."""
    saved = _read_cross_encoder(model)
    _check_modules(model.name, saved)
    score_count = _count_scores(saved)
    if score_count is None and saved.modules:
        raise InputError(f"{model.name} is not a re-ranker: none of the modules in its modules.json outputs scores")
    if score_count is None and saved.architecture.endswith(_GENERATIVE_SUFFIXES):
        raise InputError(
            f"{model.name} is a model that writes text ({saved.architecture}), and was not saved as a re-ranker: its "
            "modules.json lists no LogitScore module. Name a cross-encoder, such as "
            "cross-encoder/ms-marco-MiniLM-L6-v2, or save this model with CrossEncoder.save_pretrained."
        )
    if score_count not in (None, 1):
        raise InputError(f"{model.name} is not a re-ranker: it gives {score_count} scores a pair")
    if not BertFolder.from_directory(str(saved.directory), "CrossEncoder"):
        from attrirank.models.cross_encoder.tokenizer_checks import check_tokenizer

        check_tokenizer(model.name, saved)


def check_trained(model: Model) -> None:
    """Raise `InputError` as `check_fittable` does, and also if `model` would score with a random head."""
    check_fittable(model)
    if not has_head(model):
        raise InputError(
            f"{model.name} is not a cross-encoder: it has no trained head, so its scores would be random. "
            "A fit can start from it only without the arms untrained and blended."
        )


def check_int8_support(model: Model) -> None:
    """Raise `InputError` unless the encoder or re-ranker `model` can run in int8. This does not import torch."""
    model_class: ModelClass = "CrossEncoder" if has_head(model) else "SentenceTransformer"
    if BertFolder.from_directory(model.tokenizer_folder(), model_class):
        return
    model_type = model.config().get("model_type")
    cause = f"has model_type {model_type}"
    if model_type == "bert":
        cause = "has a non-standard config, tokenizer, module or prompt"
    raise InputError(f"int8 needs a plain BERT, but {model.name} {cause}. Set int8=false, or choose another model.")


def has_head(model: Model) -> bool:
    """Return whether the saved weights of `model` include the layers that compute a score."""
    return _count_scores(_read_cross_encoder(model)) is not None


def _read_cross_encoder(model: Model) -> SavedModel:
    return SavedModel.from_directory(model.tokenizer_folder(), "CrossEncoder")


def _check_modules(name: str, saved: SavedModel) -> None:
    if custom := [module.name for module in saved.modules if module.is_custom]:
        raise InputError(f"{name} needs custom code for its module {custom[0]}, and a model's code is never run")
    if saved.modules and (saved.modules[0].name, saved.modules[0].directory) != ("Transformer", saved.directory):
        raise InputError(f"{name} cannot be a re-ranker: its first module is not a Transformer in its root directory")
    # A multimodal processor would download or open a passage that looks like the URL or path of an image.
    if processor_files := [file for file in _PROCESSOR_FILES if (saved.directory / file).exists()]:
        raise InputError(f"{name} is multimodal (it has {processor_files[0]}), and a re-ranker must be text-only")


def _count_scores(saved: SavedModel) -> int | None:
    """Return the number of outputs per pair, or None if the model was saved without a scoring head."""
    for module in reversed(saved.modules):
        if module.name == "LogitScore":
            return 1
        if module.name == "Dense" and module.config.get("module_output_name") == "scores":
            return int(module.config["out_features"])
    if saved.modules and saved.transformer_settings.get("transformer_task") != "sequence-classification":
        return None
    if not saved.architecture.endswith("ForSequenceClassification"):
        return None
    return len(saved.config["id2label"]) if "id2label" in saved.config else int(saved.config.get("num_labels", 2))

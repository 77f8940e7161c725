"""Allowlists for the BERT fast path. A key or value that is not listed here selects the general backend."""

from collections.abc import Mapping
from typing import Any

from attrirank.models.saved_model import SavedModel, read_json

_REQUIRED_CONFIG = {
    "model_type": "bert",
    "hidden_act": "gelu",
    "position_embedding_type": "absolute",
    "is_decoder": False,
    "is_causal": False,
    "is_encoder_decoder": False,
    "add_cross_attention": False,
    "pruned_heads": {},
}
_SUPPORTED_CONFIG_KEYS = {
    # Dimensions
    *("hidden_size", "intermediate_size", "layer_norm_eps", "max_position_embeddings", "num_attention_heads"),
    *("num_hidden_layers", "type_vocab_size", "vocab_size", "id2label", "label2id", "num_labels", "_num_labels"),
    # Training only
    *("attention_probs_dropout_prob", "classifier_dropout", "hidden_dropout_prob", "gradient_checkpointing"),
    *("initializer_range", "problem_type", "finetuning_task", "tie_word_embeddings"),
    # No effect on the raw output in float32
    *("_name_or_path", "architectures", "transformers_version", "transformers.js_config", "dtype", "torch_dtype"),
    *("pad_token_id", "bos_token_id", "eos_token_id", "eos_token_ids", "use_cache", "output_past", "return_dict"),
    *("output_attentions", "output_hidden_states", "_attn_implementation_autoset", "tokenizer_class"),
    *("sbert_ce_default_activation_function", "sentence_transformers", "directionality", "pooler_type"),
    *("pooler_fc_size", "pooler_num_attention_heads", "pooler_num_fc_layers", "pooler_size_per_head"),
    "embedding_size",
}

_TOKENIZER_CLASSES = ("BertTokenizer", "BertTokenizerFast")
_REQUIRED_TOKENIZER_CONFIG = {
    "cls_token": "[CLS]",
    "sep_token": "[SEP]",
    "unk_token": "[UNK]",
    "padding_side": "right",
    "truncation_side": "right",
    "model_input_names": ["input_ids", "token_type_ids", "attention_mask"],
}
_SUPPORTED_TOKENIZER_KEYS = {
    # Compared with tokenizer.json
    *("tokenizer_class", "do_lower_case", "strip_accents", "tokenize_chinese_chars", "added_tokens_decoder"),
    # No effect on the token IDs of ordinary text
    *("model_max_length", "max_len", "max_length", "stride", "truncation_strategy", "pad_to_multiple_of"),
    *("pad_token", "pad_token_type_id", "mask_token", "bos_token", "eos_token", "additional_special_tokens"),
    *("extra_special_tokens", "model_specific_special_tokens", "split_special_tokens", "do_basic_tokenize"),
    *("never_split", "clean_up_tokenization_spaces", "name_or_path", "special_tokens_map_file", "tokenizer_file"),
    *("full_tokenizer_file", "backend", "is_local", "local_files_only", "chat_template"),
}
_REQUIRED_WORDPIECE = {
    "type": "WordPiece",
    "unk_token": "[UNK]",
    "continuing_subword_prefix": "##",
    "max_input_chars_per_word": 100,
}


def has_bert_tokenizer(saved: SavedModel) -> bool:
    """Return whether transformers loads a `BertTokenizer` for a BERT, and tokenizer.json exists."""
    class_name = saved.tokenizer_config.get("tokenizer_class") or saved.config.get("tokenizer_class")
    return (
        saved.config.get("model_type") == "bert"
        and class_name in (None, *_TOKENIZER_CLASSES)
        and (saved.directory / "tokenizer.json").exists()
    )


def is_standard_bert(saved: SavedModel) -> bool:
    """Return whether the network is a bidirectional BERT, and tokenizer.json tokenizes as transformers does."""
    return (
        has_bert_tokenizer(saved)
        and matches_allowlist(saved.config, _REQUIRED_CONFIG, _SUPPORTED_CONFIG_KEYS)
        and not (saved.directory / "adapter_config.json").exists()
        and not saved.uses_chat_template
        and _is_standard_tokenizer(saved)
    )


def matches_allowlist(settings: Mapping[str, Any], required: Mapping[str, Any], supported_keys: set[str]) -> bool:
    """Return whether each setting has its `required` value, is one of `supported_keys`, or is unknown and null."""
    return all(
        value == required[key] if key in required else key in supported_keys or value is None
        for key, value in settings.items()
    )


def _is_standard_tokenizer(saved: SavedModel) -> bool:
    """transformers rebuilds the pipeline from tokenizer_config.json, whereas the fast path runs tokenizer.json."""
    pipeline = read_json(saved.directory / "tokenizer.json")
    vocabulary = pipeline["model"].get("vocab", {})
    special_tokens = read_json(saved.directory / "special_tokens_map.json")
    normalizer = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": saved.tokenizer_config.get("tokenize_chinese_chars", True),
        "strip_accents": saved.tokenizer_config.get("strip_accents"),
        "lowercase": saved.tokenizer_config.get("do_lower_case", True),
    }
    return (
        all(
            matches_allowlist(_unwrap_tokens(settings), _REQUIRED_TOKENIZER_CONFIG, _SUPPORTED_TOKENIZER_KEYS)
            for settings in (saved.tokenizer_config, special_tokens)
        )
        and matches_allowlist(pipeline["model"], _REQUIRED_WORDPIECE, {"vocab"})
        and pipeline.get("normalizer") == normalizer
        and pipeline.get("pre_tokenizer") == {"type": "BertPreTokenizer"}
        and pipeline.get("post_processor") in _build_post_processors(vocabulary.get("[CLS]"), vocabulary.get("[SEP]"))
        and all((pipeline.get(step) or {}).get("direction", "Right") == "Right" for step in ("truncation", "padding"))
        and _has_consistent_added_tokens(saved, pipeline.get("added_tokens", []))
    )


def _unwrap_tokens(settings: dict[str, Any]) -> dict[str, Any]:
    """A special token is saved either as a string or as an object with a `content` field."""
    return {key: value.get("content", value) if isinstance(value, dict) else value for key, value in settings.items()}


def _build_post_processors(cls_id: int | None, sep_id: int | None) -> list[dict[str, Any]]:
    """Return the two serializations of `[CLS] A [SEP] B [SEP]`."""
    single = [
        {"SpecialToken": {"id": "[CLS]", "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
        {"SpecialToken": {"id": "[SEP]", "type_id": 0}},
    ]
    pair = [*single, {"Sequence": {"id": "B", "type_id": 1}}, {"SpecialToken": {"id": "[SEP]", "type_id": 1}}]
    special_tokens = {
        "[CLS]": {"id": "[CLS]", "ids": [cls_id], "tokens": ["[CLS]"]},
        "[SEP]": {"id": "[SEP]", "ids": [sep_id], "tokens": ["[SEP]"]},
    }
    return [
        {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": special_tokens},
        {"type": "BertProcessing", "cls": ["[CLS]", cls_id], "sep": ["[SEP]", sep_id]},
    ]


def _has_consistent_added_tokens(saved: SavedModel, added_tokens: list[dict[str, Any]]) -> bool:
    """Added tokens are listed in up to three files, and transformers gives tokenizer.json the lowest priority."""
    if (configured := saved.tokenizer_config.get("added_tokens_decoder")) is not None:
        expected = [token | {"id": int(token_id)} for token_id, token in configured.items() if not token.get("special")]
        return expected == [token for token in added_tokens if not token.get("special")]
    token_ids = {token["content"]: token["id"] for token in added_tokens}
    return bool(read_json(saved.directory / "added_tokens.json").items() <= token_ids.items())

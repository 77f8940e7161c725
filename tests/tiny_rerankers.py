"""Tiny random re-rankers, one for each input format and head that sentence-transformers supports."""

import json
from functools import partial

import tiny
import torch
from sentence_transformers import CrossEncoder
from sentence_transformers.cross_encoder.modules import Dense, Transformer
from sentence_transformers.sentence_transformer.modules import LayerNorm, Pooling
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import nn
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSequenceClassification, TokenizersBackend

MAX_LENGTH = 128
CHAT_TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role[0] }}: {{ message.content }}<|end|>{% endfor %}<|start|>ok?"
)
PROMPT = {"prompts": {"rank": "judge: "}, "default_prompt_name": "rank"}


def update_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def resave(directory, **options):
    CrossEncoder(str(directory), **options).save_pretrained(str(directory), create_model_card=False)
    return directory


def save_decoder(directory, kind="qwen3", model_class=AutoModelForSequenceClassification, pad_token_id=0, **options):
    """Save a decoder with a byte-level tokenizer, to which `options` are passed."""
    tokens = ["<|pad|>", "<|start|>", "<|end|>", "yes", "no", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    backend = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.add_special_tokens(tokens[:3])
    defaults = {"pad_token": tokens[0], "eos_token": tokens[2], "chat_template": CHAT_TEMPLATE}
    tokenizer = TokenizersBackend(tokenizer_object=backend, model_max_length=MAX_LENGTH, **defaults | options)
    tokenizer.save_pretrained(directory)
    shape = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 3, "head_dim": 8, "num_labels": 1}
    shape |= {"num_attention_heads": 2, "num_key_value_heads": 2, "initializer_range": 0.3, "vocab_size": 270}
    shape |= {"pad_token_id": pad_token_id, "bos_token_id": 1, "eos_token_id": 2}
    torch.manual_seed(0)
    model_class.from_config(AutoConfig.for_model(kind, **shape)).save_pretrained(directory)
    return directory


def save_yes_no_model(directory, kind="qwen3"):
    return resave(save_decoder(directory, kind, AutoModelForCausalLM), **PROMPT)


def save_modular(directory, kind="modernbert", pooling="cls", activation=nn.Identity, score_count=1):
    """Save Ettin's stack of modules: pooling, dense, layer norm, dense."""
    body = tiny.save_cross_encoder(directory.with_name(f"{directory.name}-body"), kind, layers=3)
    modules = [
        Transformer(str(body), max_seq_length=MAX_LENGTH),
        Pooling(16, pooling),
        Dense(16, 16, bias=False, activation_function=nn.GELU()),
        LayerNorm(16),
        Dense(16, score_count, activation_function=activation(), module_output_name="scores"),
    ]
    CrossEncoder(modules=modules).save_pretrained(str(directory), create_model_card=False)
    return directory


def save_bert(directory, file_name="config.json", **changes):
    """Save a BERT classifier, with `changes` to one of its JSON files."""
    tiny.save_cross_encoder(directory, "bert", layers=3)
    update_json(directory / "tokenizer_config.json", model_max_length=MAX_LENGTH)
    update_json(directory / file_name, **changes)
    return directory


def save_bert_with_settings(directory, **settings):
    update_json(resave(save_bert(directory)) / "sentence_bert_config.json", **settings)
    return directory


RERANKERS = {
    "bert": save_bert,
    "bert-default-prompt": lambda directory: resave(save_bert(directory), **PROMPT),
    "bert-null-post-processor": partial(save_bert, file_name="tokenizer.json", post_processor=None),
    "bert-causal": partial(save_bert, is_causal=True),
    "bert-chat-template": partial(save_bert, file_name="tokenizer_config.json", chat_template=CHAT_TEMPLATE),
    "bert-processing-kwargs": partial(save_bert_with_settings, processing_kwargs={"text": {"max_length": 100}}),
    "decoder-chat-template": save_decoder,
    "decoder-left-padding": partial(save_decoder, padding_side="left"),
    "decoder-no-template": partial(save_decoder, kind="llama", chat_template=None),
    "decoder-no-pad-token-id": partial(save_decoder, pad_token_id=None),
    "decoder-absolute-positions": partial(save_decoder, kind="gpt2", padding_side="left"),
    "modular-ettin": save_modular,
    "modular-bert-mean-tanh": partial(save_modular, kind="bert", pooling="mean", activation=nn.Tanh),
    "yes-no": save_yes_no_model,
    "yes-no-tied-embeddings": partial(save_yes_no_model, kind="gemma"),
}

"""Small models for tests, and the plain computation that the engines must equal."""

import string

import numpy as np
import pyarrow as pa
import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    BertConfig,
    BertForSequenceClassification,
    BertModel,
    BertTokenizer,
)

from attrirank import Passage, Question
from attrirank.config.settings import Recipe
from attrirank.models.hub import Model
from attrirank.training.examples import Examples

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
CROSS_ENCODER_KINDS = ["bert", "xlm-roberta", "deberta-v2", "electra", "modernbert"]


def network(kind="llama", seed=0, **options):
    """A random model whose weights are large enough for every token of the context to matter."""
    shape = {"vocab_size": 200, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "head_dim": 8}
    shape |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.2, "pad_token_id": None}
    torch.manual_seed(seed)
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **shape | options)).eval()


def smol_tokenizer():
    return AutoTokenizer.from_pretrained(Model.find(SMOL).folder())


def save_language_model(folder, seed=0, **options):
    """A random Llama with SmolLM2's real tokenizer and chat template."""
    tokenizer = smol_tokenizer()
    network(seed=seed, vocab_size=len(tokenizer), max_position_embeddings=1024, **options).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_bert(folder, labels=None):
    """A random BERT of a few letters: an encoder, or with `labels` a classifier."""
    letters = [*string.ascii_lowercase, *string.digits]
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(words), initializer_range=0.3, id2label=dict(enumerate(labels or "x")), **shape)
    torch.manual_seed(0)
    (BertForSequenceClassification if labels else BertModel)(config).save_pretrained(folder)
    BertTokenizer({word: number for number, word in enumerate(words)}, model_max_length=512).save_pretrained(folder)
    return folder


def save_cross_encoder(folder, kind, layers):
    """A random one of that architecture, with the tokenizer of `save_bert`."""
    shape = {"vocab_size": 77, "hidden_size": 16, "embedding_size": 16, "intermediate_size": 24, "num_labels": 1}
    shape |= {"num_hidden_layers": layers, "num_attention_heads": 2, "initializer_range": 0.3, "type_vocab_size": 2}
    shape |= {"pad_token_id": 0, "max_position_embeddings": 514}
    torch.manual_seed(0)
    made = AutoModelForSequenceClassification.from_config(AutoConfig.for_model(kind, **shape))
    made.save_pretrained(save_bert(folder))
    return folder


@torch.no_grad()
def plain_scores(model, prompts, answer):
    """One whole forward pass a prompt, with transformers' own attention and no cache."""
    rows = []
    for prompt in prompts:
        logits = model(torch.tensor([prompt + answer]), use_cache=False, logits_to_keep=len(answer) + 1).logits[0, :-1]
        rows.append(logits.float().log_softmax(-1)[range(len(answer)), answer].numpy())
    return np.array(rows)


def question(texts, answer="It lapses after two years.", text="When does the claim lapse?"):
    return Question("q", text, tuple(Passage(f"p{place}", text) for place, text in enumerate(texts)), answer)


def examples(pairs, labels, loss="mse"):
    rows = [
        {"question_id": pair[0], "question": pair[0], "text": pair[1], "score": float(n)}
        for pair, n in zip(pairs, labels, strict=True)
    ]
    return Examples.of([pa.Table.from_pylist(rows)], Recipe(loss=loss, scaling="all"))

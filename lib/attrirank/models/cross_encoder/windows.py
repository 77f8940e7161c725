"""Splits a pair that exceeds a model's sequence length into overlapping windows of the passage."""

from collections.abc import Sequence

from tokenizers import Encoding, Tokenizer

Pair = tuple[str, str]

_OVERLAP_DIVISOR = 4
_MAX_TOKEN_BUDGET = 2**31  # a tokenizer without a maximum length reports 1e30


def encode_windows(tokenizer: Tokenizer, max_length: int, pairs: Sequence[Pair]) -> list[list[Encoding]]:
    """Return the windows of each pair, with the tokenizer's special tokens and at most `max_length` tokens."""
    token_budget = max_length - tokenizer.num_special_tokens_to_add(is_pair=True)
    questions = {text: tokenizer.encode(text, add_special_tokens=False) for text in {pair[0] for pair in pairs}}
    passages = tokenizer.encode_batch_fast([pair[1] for pair in pairs], add_special_tokens=False)
    windows = []
    for (text, _), passage in zip(pairs, passages, strict=True):
        question = questions[text]
        if (truncated := truncate_question(text, question, len(passage), token_budget)) != text:
            question = tokenizer.encode(truncated, add_special_tokens=False)
        spans = split_passage(passage, token_budget - len(question))
        windows.append([tokenizer.post_process(question, span) for span in spans])
    return windows


def truncate_question(text: str, encoding: Encoding, passage_length: int, token_budget: int) -> str:
    """Return the prefix of `text` that fits beside the passage, or in half of `token_budget` if that is longer."""
    max_length = max(token_budget // 2, token_budget - passage_length)
    return text if len(encoding) <= max_length else text[: encoding.offsets[max_length - 1][1]]


def split_passage(passage: Encoding, token_budget: int) -> list[Encoding]:
    """Return overlapping spans of at most `token_budget` tokens that cover `passage`, which is modified in place."""
    token_budget = min(token_budget, _MAX_TOKEN_BUDGET)
    passage.truncate(token_budget, stride=token_budget // _OVERLAP_DIVISOR)
    return [passage, *passage.overflowing]

"""Embeds passages and questions with a sentence-transformers model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Encoding

from attrirank.models import batching, hardware
from attrirank.models.backends.bert import Bert
from attrirank.models.backends.bert_directory import BertFolder
from attrirank.models.loading import NO_HUB_ATTENTION
from attrirank.models.saved_model import is_causal_encoder, read_json
from attrirank.models.vectors import Vectors
from attrirank.schemas import Row
from attrirank.text.passages import labelled

_QUESTION, _PASSAGE = 0, 1
_TEXTS_AT_ONCE = 2048  # tokenised texts take far more memory than the texts


class Encoder:
    """So far, it has read `tokens` tokens, and `cut` texts were longer than it reads."""

    def __init__(self, folder: str, dtype: str = "float32", prefixes: Sequence[str | None] = (None, None)) -> None:
        plain = BertFolder.from_directory(folder, "SentenceTransformer")
        self._model = Bert(plain, dtype) if plain else _AnyEncoder(folder, dtype)
        self._model.tokenizer.enable_truncation(self._model.limit)
        self._prefixes = prefixes
        self.tokens = self.cut = 0

    def passages(self, passages: Sequence[Row]) -> Vectors:
        """One vector a passage, made from its title, paragraph number and text."""
        return self._embed(list(map(labelled, passages)), _PASSAGE)

    def questions(self, questions: Sequence[str]) -> Vectors:
        """One vector a question."""
        return self._embed(questions, _QUESTION)

    def _embed(self, texts: Sequence[str], role: int) -> Vectors:
        chunks = (texts[first : first + _TEXTS_AT_ONCE] for first in range(0, len(texts), _TEXTS_AT_ONCE))
        return np.concatenate([self._embed_chunk(chunk, role) for chunk in chunks])

    def _embed_chunk(self, texts: Sequence[str], role: int) -> Vectors:
        prefix = self._prefixes[role]
        encodings = self._tokenised([(prefix or "") + text for text in texts])
        if isinstance(self._model, Bert):
            return self._model.embed(encodings)
        return self._model.embed(texts, list(map(len, encodings)), role, prefix)

    def _tokenised(self, texts: list[str]) -> list[Encoding]:
        encodings: list[Encoding] = self._model.tokenizer.encode_batch_fast(texts)
        self.cut += sum(bool(encoding.overflowing) for encoding in encodings)
        self.tokens += sum(map(len, encodings))
        return encodings


class _AnyEncoder:
    """Leaves all to sentence-transformers."""

    def __init__(self, folder: str, dtype: str) -> None:
        from sentence_transformers import SentenceTransformer

        self._dtype = hardware.resolve_dtype(dtype)
        # Left alone, a checkpoint in float16 would compute in float16 whatever the dtype.
        self._model = SentenceTransformer(
            folder, device=hardware.device(), model_kwargs={"dtype": "float32", **NO_HUB_ATTENTION}
        )
        self.tokenizer, self.limit = batching.plain_tokenizer(self._model.tokenizer), self._model.max_seq_length
        self._supports_padding = not is_causal_encoder(read_json(Path(folder, "config.json")))

    def embed(self, texts: Sequence[str], lengths: list[int], role: int, prefix: str | None) -> Vectors:
        """With no `prefix`, the model's saved prompt is read."""
        from attrirank.models.networks import in_order, precision

        encode = self._model.encode_query if role == _QUESTION else self._model.encode_document
        batches = list(batching.by_length(lengths)) if self._supports_padding else [[i] for i in range(len(texts))]
        with precision(self._dtype):
            parts = [
                encode([texts[place] for place in batch], prompt=prefix, batch_size=len(batch), convert_to_tensor=True)
                for batch in batches
            ]
        return in_order(batches, parts).float().cpu().numpy()

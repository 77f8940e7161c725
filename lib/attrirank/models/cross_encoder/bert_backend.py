"""The fast backend, for cross-encoders that are a plain BERT."""

from collections.abc import Sequence

from tokenizers import Encoding

from attrirank.models.backends.bert import Bert
from attrirank.models.cross_encoder.windows import Pair, encode_windows


class BertBackend(Bert):
    """A `Backend` that needs neither transformers nor, on a CPU, torch."""

    def split_windows(self, pairs: Sequence[Pair]) -> list[list[Encoding]]:
        """Return the windows of each pair."""
        return encode_windows(self.tokenizer, self.limit, pairs)

"""How a corpus's passages belong together: in documents, and by citing each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from attrirank.hashing import fingerprint
from attrirank.retrieval.paragraphs import Paragraphs, document_of
from attrirank.schemas import STRUCTURE, table
from attrirank.storage.shards import Output, Shard, read_all

Numbers = NDArray[np.int64]


def describe(paragraphs: Paragraphs, passages: Shard) -> Output:
    """A row a passage: a hash of its document, and what it cites in other documents. A citation's shares sum to 1."""
    rows, links = [], 0
    for passage in passages.read().to_pylist():
        document = document_of(passage)
        citations = [found for found in paragraphs.cited_in(passage["text"]) if found and found[0].document != document]
        cites = [{"number": cited.number, "share": 1 / len(found)} for found in citations for cited in found]
        rows.append({"document": int(fingerprint(document)[:15], 16), "cites": cites})
        links += len(citations)
    return Output(table(STRUCTURE, rows), {"citations_between_passages": links})


@dataclass(frozen=True)
class Structure:
    """Passages go by their numbers in the corpus."""

    documents: Numbers
    """Each passage's document, counted from 0."""
    has_company: NDArray[np.bool_]
    """By document: whether it has more than one passage."""
    first_links: Numbers
    """Where each passage's links begin in `cited` and `shares`, and then where the last one's end."""
    cited: Numbers
    shares: NDArray[np.float32]
    times_cited: NDArray[np.floating]

    @classmethod
    def of(cls, rows: pa.Table) -> Self:
        """From all rows of the table `structure`."""
        _, documents, sizes = np.unique(rows["document"].to_numpy(), return_inverse=True, return_counts=True)
        first_links = np.concatenate([[0], pc.list_value_length(rows["cites"]).to_numpy().cumsum()])
        links = pc.list_flatten(rows["cites"])
        cited, shares = (pc.struct_field(links, name).to_numpy() for name in ("number", "share"))
        return cls(
            documents, sizes > 1, first_links, cited, shares, np.bincount(cited, shares, len(rows)).astype(float)
        )

    @classmethod
    def stored(cls, shards: Sequence[Shard], passages: int) -> Self:
        """Without `shards`, each of so many passages stands alone."""
        return cls.of(read_all(shards)) if shards else cls.unlinked(np.arange(passages))

    @classmethod
    def unlinked(cls, documents: Numbers) -> Self:
        """Passages of these documents, none of which cites another."""
        no_links = pa.ListArray.from_arrays(
            np.zeros(len(documents) + 1, np.int32), pa.array([], STRUCTURE.field("cites").type.value_type)
        )
        return cls.of(pa.table([documents, no_links], schema=STRUCTURE))

    def neighbours(self, numbers: Numbers, offsets: Sequence[int]) -> Numbers:
        """A row a passage: the passages that stand so many places after it in its document, or -1."""
        places = numbers[:, None] + np.array(offsets)
        inside = places.clip(0, len(self.documents) - 1)
        return np.asarray(
            np.where((inside == places) & (self.documents[inside] == self.documents[numbers, None]), places, -1)
        )

    def links_from(self, numbers: Numbers) -> tuple[Numbers, Numbers, NDArray[np.float32]]:
        """For each link from these passages: its passage's place among them, what it cites, and its share."""
        firsts = self.first_links[numbers]
        counts = self.first_links[numbers + 1] - firsts
        places = np.repeat(np.arange(len(numbers)), counts)
        links = firsts[places] + np.arange(len(places)) - (counts.cumsum() - counts)[places]
        return places, self.cited[links], self.shares[links]

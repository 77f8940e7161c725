from itertools import islice, repeat

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attrirank.ingest import hashes
from attrirank.ingest.sharding import cut_tables, passages_in_shard, questions_in_shard
from attrirank.ingest.streams import in_tables, resized
from attrirank.schemas import table
from attrirank.storage.location import Location
from attrirank.storage.shards import Output, Shard, column_digests


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.text("ab", max_size=6), st.integers(-(2**63), 2**63 - 1)))
def test_a_hash_index_is_a_dict(expected):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hashes, "_RECENT", 3)
        index = hashes.HashIndex()
        for key, value in expected.items():
            index.add(key, value)
    assert {key: index.get(key) for key in expected} == expected
    assert (len(index), "c" in index) == (len(expected), False)
    assert not any(index.add_if_new(["c", key], [1, 2]) for key in ["c", *expected])
    assert ("c" in index, index.add_if_new(["c", "d"], [1, 2]), index.get("d")) == (False, True, 2)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(0, 9), min_size=1), st.integers(1, 7))
def test_a_shards_digest_does_not_depend_on_the_batches_that_it_was_read_in(lengths, size):
    rows = [{"id": "x" * number} for number in range(sum(lengths))]
    schema, remaining = pa.schema({"id": pa.string()}), iter(rows)
    tables = (table(schema, islice(remaining, length)) for length in lengths)
    found, expected = resized(tables, repeat(size)), in_tables(schema, rows, size)
    assert list(map(column_digests, found)) == list(map(column_digests, expected))


@pytest.mark.parametrize(
    ("questions", "workers", "on_gpu", "size"),
    [(39, 2, False, 4), (20_000, 2, False, 500), (1116, 1, True, 256), (1116, 16, True, 70), (10**6, 100, True, 1000)],
)
def test_shards_are_sized_by_the_work_and_the_hardware(questions, workers, on_gpu, size):
    assert questions_in_shard(questions, workers, on_gpu=on_gpu) == size


def test_ten_million_passages_take_under_a_thousand_shards():
    assert (passages_in_shard(0), sum(map(passages_in_shard, range(800))) > 10**7) == (512, True)


def test_only_the_shards_whose_rows_have_changed_are_made_again(tmp_path):
    made = []

    def make(number, rows):
        made.append((number, "".join(rows["id"].to_pylist())))
        shard = Shard(Location(str(tmp_path)) / f"part-{number}.parquet", "")
        shard.write(Output(rows))
        return shard

    def cut(ids, earlier):
        rows = [{"id": name} for name in ids]
        return cut_tables(lambda: in_tables(pa.schema({"id": pa.string()}), rows, 3), lambda _: 2, earlier, make)

    shards = cut("abcdef", [])
    assert cut("abcdef", shards) == shards
    cut("xabdefy", shards)
    assert made == [(0, "ab"), (1, "cd"), (2, "ef"), (1, "xd"), (3, "y")]

import pyarrow as pa
import pytest

from attrirank import InputError, RunError
from attrirank.runs.directory import RunFolder
from attrirank.storage import lock, tables
from attrirank.storage.location import Location
from attrirank.storage.shards import Output, Shard
from attrirank.storage.superseded import Superseded
from attrirank.storage.tables import Table

ROWS = pa.table({"a": [1, 2], "b": ["x", "y"]})
OUTPUTS = {
    "000.parquet": Output(ROWS),
    "model/fold-0": Output(lambda folder: (folder / "w.safetensors").write_text("123")),
}


@pytest.fixture(params=["disk", "s3", "gcs"])
def root(request, tmp_path):
    if request.param == "gcs":
        return request.getfixturevalue("gcs")()
    return Location.of(tmp_path) if request.param == "disk" else request.getfixturevalue("s3").folder()


@pytest.fixture(params=OUTPUTS)
def shard(request, root):
    shard = Shard(root / "table" / request.param, "first")
    shard.write(OUTPUTS[request.param])
    return shard


def test_a_shard_is_finished_only_for_its_own_fingerprint(shard):
    assert shard.is_finished
    assert not Shard(shard.path, "second").is_finished


def test_a_truncated_shard_is_not_finished(shard):
    file = shard.path if shard.path.is_file() else shard.path / "w.safetensors"
    with file.replacing() as cut:
        cut.write_bytes(file.read_bytes()[:-2])
    assert not shard.is_finished


def test_work_of_other_settings_is_put_aside_and_comes_back(shard, root):
    table, superseded = Table(root / "table", root / "index.json"), Superseded(root / "superseded")
    superseded.arrange(table, [Shard(shard.path, "second")], alone=True)
    assert not shard.path.exists()
    superseded.arrange(table, [shard], alone=True)
    assert Shard(shard.path, "first").is_finished
    assert superseded.path.files() == {}


def test_a_folder_is_removed_with_all_that_it_holds(root):
    for name in ("a/b/c", "a/d", "ab"):
        (root / name).write_text("So.")
    (root / "a").remove()
    assert (root.children(), (root / "a").exists()) == ({"ab"}, False)


def test_a_tables_index_spares_reading_its_shards_until_they_change(root, monkeypatch):
    table, read = Table(root / "table", root / "index.json"), []
    shards = [Shard(table.path / f"{number}.parquet", "first") for number in range(3)]
    for shard in shards:
        shard.write(Output(ROWS))
    table.remember(shards)
    Shard(shards[1].path, "second").write(Output(ROWS))
    monkeypatch.setattr(tables, "receipt_at", lambda path, real=tables.receipt_at: read.append(path) or real(path))
    assert [shard.fingerprint for shard in table.shards()] == ["first", "second", "first"]
    assert read == [shards[1].path]


def test_a_failed_write_leaves_the_old_output_and_nothing_else(shard):
    def fail(folder):
        (folder / "half").touch()
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="space"):
        Shard(shard.path, "second").write(Output(fail))
    assert shard.is_finished
    assert shard.path.parent.children() == {shard.path.name}


def test_a_digest_changes_only_with_its_columns(tmp_path):
    one, other = (Shard(Location.of(tmp_path / f"{name}.parquet"), name) for name in "12")
    one.write(Output(ROWS))
    other.write(Output(pa.table({"a": [1, 2], "b": ["xy", ""]})))
    assert one.digest("a") == other.digest("a")
    assert one.digest("b") != other.digest("b")


def test_a_table_that_another_process_has_replaced_is_not_read(root):
    ours = Shard(root / "0.parquet", "ours")
    ours.write(Output(ROWS))
    assert ours.read() == ROWS
    Shard(ours.path, "theirs").write(Output(ROWS))
    with pytest.raises(OSError, match="replaced"):
        ours.read()


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.3)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 3)


def test_a_run_has_one_writer_at_a_time(root, short_leases):
    with RunFolder(root).writing(), pytest.raises(InputError, match="Another process"):
        RunFolder(root).writing().__enter__()
    with RunFolder(root).writing():
        pass


def test_a_dead_writers_lease_runs_out_and_a_writer_that_lost_its_lease_stops(s3, short_leases):
    run = RunFolder(s3.folder())
    (run.path / lock.LOCK / "dead").write_text("held")
    with run.writing():
        [lease] = (run.path / lock.LOCK).files()
        assert lease != "dead"
        (run.path / lock.LOCK / lease).remove()
        with pytest.raises(RunError, match="took"):
            run.save()


@pytest.mark.parametrize(
    "address", ["s3://key:secret@bucket/run", "gs://bucket/run?key=secret", "ftp://secret", "s3://"]
)
def test_an_address_with_keys_is_refused_and_not_repeated(address):
    with pytest.raises(InputError) as refusal:
        Location.of(address)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("config.toml", "mine", "would overwrite"),
        ("manifest.json", "{}", "not the manifest"),
        ("manifest.json", '{"format_version": 99}', "later release"),
    ],
)
def test_a_folder_that_is_not_ours_is_left_alone(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        RunFolder(tmp_path)

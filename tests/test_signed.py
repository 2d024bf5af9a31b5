"""A pickle in a store is loaded only if this user's rlcompare wrote it, and for that very run."""

import os
import pickle
import shutil
import zipfile

import pytest

from harness import build
from rlcompare.runner.snapshots import SnapshotFile
from rlcompare.store import signed


class Marking:
    """Stands in for any code in a pickle: loading it leaves a mark."""

    def __init__(self, mark):
        self._mark = mark

    def __reduce__(self):
        return self._mark.touch, ()


@pytest.fixture(scope="module")
def training():
    return build("sb3", "ppo", "CartPole-v1")


def test_a_snapshot_that_is_not_signed_is_not_unpickled(training, tmp_path):
    with zipfile.ZipFile(tmp_path / "snapshot.zip", "w") as archive:
        for name in ("state.pickle", "content"):
            archive.writestr(name, pickle.dumps(Marking(tmp_path / "mark")))
    with pytest.raises(Exception, match=r".") as raised:
        SnapshotFile(tmp_path / "snapshot.zip", None).read(training)
    assert not (tmp_path / "mark").exists()
    assert "not signed" in str(raised.value)


def test_a_snapshot_serves_its_own_run_and_user_in_any_store(training, tmp_path, monkeypatch):
    (tmp_path / "run-a").mkdir()
    SnapshotFile(tmp_path / "run-a" / "snapshot.zip", None).write(training)
    moved, other = (shutil.copytree(tmp_path / "run-a", tmp_path / "moved" / name) for name in ("run-a", "run-b"))
    agent = training.agent
    SnapshotFile(moved / "snapshot.zip", None).read(training)
    assert training.agent is not agent
    with pytest.raises(ValueError, match="not signed with your key"):
        SnapshotFile(other / "snapshot.zip", None).read(training)
    monkeypatch.setenv("RLCOMPARE_KEY", "the key of somebody else")
    with pytest.raises(ValueError, match="not signed with your key"):
        SnapshotFile(moved / "snapshot.zip", None).read(training)


def test_a_file_that_changes_while_it_is_read_yields_no_changed_byte(tmp_path):
    content = os.urandom(10_000_000)
    with signed.writing(tmp_path / "file", "test") as file:
        file.write(content[:10])
        file.write(content[10:])
    with signed.reading(tmp_path / "file", "test") as file:
        assert file.read() == content
    with signed.reading(tmp_path / "file", "test") as file:
        assert file.read(100) == content[:100]
        with (tmp_path / "file").open("r+b") as other:
            other.seek(6_000_000)
            other.write(b"another's bytes")
        with pytest.raises(ValueError, match="damaged"):
            file.read(7_000_000)

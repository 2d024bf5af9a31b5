"""The user's key: where it lies, and that it stays the same and stays secret."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from rlcompare.errors import InputError
from rlcompare.keys import keyed_digest, user_key


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.delenv("RLCOMPARE_KEY")
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / "home"


def test_first_uses_at_once_agree_on_one_key_that_only_its_owner_reads(home):
    with ThreadPoolExecutor(8) as pool:
        (key,) = set(pool.map(lambda _: user_key(), range(8)))
    (file,) = (home / ".config" / "rlcompare").iterdir()
    assert (file.read_bytes(), file.stat().st_mode & 0o777, len(key)) == (key, 0o600, 64)


def test_a_digest_depends_on_the_user_the_purpose_and_the_data(monkeypatch):
    own = keyed_digest("machine", "a")
    assert own == keyed_digest("machine", "a")
    assert own not in (keyed_digest("machine", "b"), keyed_digest("snapshot", "a"))
    monkeypatch.setenv("RLCOMPARE_KEY", "the key of somebody else")
    assert own != keyed_digest("machine", "a")


def test_with_no_home_the_key_lies_in_a_temporary_folder_unless_others_can_reach_that(home, tmp_path):
    home.touch()  # Nothing can be made below it, even by root.
    folder = tmp_path / f"rlcompare-{os.getuid()}"
    assert user_key() == user_key() == (folder / "key").read_bytes()
    folder.chmod(0o777)
    with pytest.raises(InputError, match=r"not yours alone\. Set RLCOMPARE_KEY"):
        user_key()


def test_a_key_that_could_be_guessed_is_refused(monkeypatch):
    monkeypatch.setenv("RLCOMPARE_KEY", "secret")
    with pytest.raises(InputError, match="RLCOMPARE_KEY has fewer than 16"):
        user_key()

"""The user's secret key, which lies outside every store. It tells what this user's rlcompare wrote from all else."""

import hashlib
import hmac
import json
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path, user_config_path

from rlcompare.errors import InputError

KEY_VARIABLE = "RLCOMPARE_KEY"
_LEAST_LENGTH = 16


def user_key() -> bytes:
    """Return the key in RLCOMPARE_KEY, or else that in the user's file, which is made on first use."""
    if key := os.fsencode(os.environ.get(KEY_VARIABLE, "")):
        return _checked(key, KEY_VARIABLE)
    with suppress(OSError, RuntimeError):  # The home is read-only, missing or unknown.
        if (folder := user_config_path("rlcompare")).is_absolute():
            return _kept_in(folder)
    try:
        return _kept_in(_private_temporary_folder())
    except OSError as error:
        raise InputError(
            f"There is no place for rlcompare's key: {error}. Set {KEY_VARIABLE} to a secret of your own."
        ) from None


def keyed_digest(purpose: str, *parts: object) -> str:
    """Hash plain data so that nobody without the key can forge the digest, or guess the data from it."""
    return hmac.new(user_key(), json.dumps([purpose, *parts], sort_keys=True).encode(), hashlib.sha256).hexdigest()


def user_cache() -> Path:
    """Return the folder of what rlcompare can work out again."""
    return Path(os.environ.get("RLCOMPARE_CACHE") or user_cache_path("rlcompare")).absolute()


def _kept_in(folder: Path) -> bytes:
    file = folder / "key"
    if not file.exists():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, buffering=0) as new, suppress(FileExistsError):
            new.write(secrets.token_hex().encode())
            os.fsync(new.fileno())
            os.link(new.name, file)  # Of several processes that start at once, the first one's key stands.
    return _checked(file.read_bytes().strip(), str(file))


def _private_temporary_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"rlcompare-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if (status := folder.lstat()).st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"the home cannot be written, and {folder} is not yours alone")
    return folder


def _checked(key: bytes, where: str) -> bytes:
    if len(key) < _LEAST_LENGTH:
        raise InputError(f"The key in {where} has fewer than {_LEAST_LENGTH} characters. Lengthen it or remove it.")
    return key

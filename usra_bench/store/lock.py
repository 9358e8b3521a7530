"""Who may write to a folder."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from usra_bench.errors import InputError


class Busy(Exception):
    """Another process holds the lock."""


@contextmanager
def lock(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Hold `folder`'s lock. The kernel frees it when the holder dies, so it is never stale."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise Busy from None
        except OSError as error:
            raise InputError(
                f"the file system of {folder} cannot lock files ({error.strerror}). "
                "Mount it with flock support, or choose another folder with --out."
            ) from error
        yield


def is_locked(folder: Path) -> bool:
    if not (folder / "lock").exists():
        return False
    try:
        with lock(folder):
            return False
    except Busy:
        return True

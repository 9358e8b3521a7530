"""Importing large libraries quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def for_good() -> Iterator[None]:
    """Keep the garbage collector off what this block makes. Scanning torch's objects again and again
    slows its import by a fifth, and in a forked process copies every page that holds one."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()

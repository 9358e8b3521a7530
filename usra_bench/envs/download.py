"""Brings the benchmark's data into the assets folder. The only code of the project that uses the network."""

import time
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from usra_bench.envs.assets import AssetFile, catalogue
from usra_bench.errors import InputError
from usra_bench.store.atomic import atomic_write

ORIGIN = (
    "https://raw.githubusercontent.com/nicklashansen/dmcontrol-generalization-benchmark/"
    "ff9c0aa8d47685ed972414c67f1b7225e37ff85e/src/env/data"
)
MAX_BYTES = 100 * 2**20
"""GitHub's own limit on a file."""
PAUSES = (0, 1, 2, 5)
"""Seconds before each attempt."""


class FetchError(Exception):
    """One file could not be had. Whatever was in its place is untouched."""


def download(file: AssetFile, origin: str) -> None:
    for pause in PAUSES:
        time.sleep(pause)
        try:
            with urlopen(f"{origin.rstrip('/')}/{file.name}", timeout=30) as response:
                content = response.read(MAX_BYTES)
            return _keep(file, content)
        except (OSError, HTTPException, FetchError) as error:
            failure = error
            if isinstance(error, HTTPError) and error.code < 500 and error.code not in (408, 429):
                break
    raise FetchError(str(failure)) from failure


def data_folder(source: Path) -> Path:
    """`source`, or the data within it if it is a clone of the benchmark."""
    folder = source / "src/env/data" if (source / "src/env/data").is_dir() else source
    if not any((folder / file.name).is_file() for files in catalogue().values() for file in files):
        raise InputError(f"{source} holds none of the benchmark's files, such as video_easy/video0.mp4")
    return folder


def copy(file: AssetFile, folder: Path) -> None:
    try:
        with (folder / file.name).open("rb") as source:
            content = source.read(MAX_BYTES)
    except OSError as error:
        raise FetchError(error.strerror) from error
    _keep(file, content)


def _keep(file: AssetFile, content: bytes) -> None:
    if not file.matches(content):
        raise FetchError("its content is not the benchmark's")
    try:
        with atomic_write(file.path) as target:
            target.write(content)
    except OSError as error:
        raise InputError(f"cannot write {file.path}: {error.strerror}") from error

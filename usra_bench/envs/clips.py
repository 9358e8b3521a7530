"""Clips for backgrounds. Each is decoded once for a size, and shared through the user's cache."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from usra_bench.contracts.scene import Image
from usra_bench.envs import assets
from usra_bench.errors import InputError
from usra_bench.store.atomic import atomic_write

VIDEO_SUFFIXES = {
    ".avi",
    ".flv",
    ".gif",
    ".m4v",
    ".mkv",
    ".mov",
    ".mp4",
    ".mpeg",
    ".mpg",
    ".ogv",
    ".webm",
    ".wmv",
}
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
MAX_FILES = 200_000


class Clip(ABC):
    """A subclass is a frozen dataclass, so that equal clips share their images."""

    @abstractmethod
    def key(self) -> str:
        """Changes whenever the images would."""

    @abstractmethod
    def decode(self, size: int) -> Iterator[Image]:
        """The images in order, `size` pixels square. Need not end."""

    def images(self, size: int, limit: int) -> Image:
        """The first `limit` images, or all of a shorter clip: [count, size, size, 3], not to be written."""
        return _images(self, self.key(), size, limit)


def cache_folder() -> Path:
    return assets.cache_folder() / "clips"


@lru_cache(maxsize=128)
def _images(clip: Clip, key: str, size: int, limit: int) -> Image:
    path = cache_folder() / f"{assets.digest([key])}-{size}-{limit}.npy"
    with suppress(OSError, ValueError, EOFError):  # absent, or cut short
        return np.asarray(np.load(path, mmap_mode="r"))
    images = np.stack(list(islice(clip.decode(size), limit)))
    images.flags.writeable = False
    with suppress(OSError):  # a read-only or full cache costs only time
        with atomic_write(path) as file:
            np.save(file, images)
        return np.asarray(np.load(path, mmap_mode="r"))
    return images


def video_frames(path: Path) -> Iterator[Any]:
    """PyAV's frames of a video or an image: at least one."""
    import av

    frame = None
    try:
        # An open file and no protocols: FFmpeg reads no pattern in the name, and follows no playlist.
        with path.open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as container:
            for stream in container.streams.video[:1]:
                for frame in container.decode(stream):
                    yield frame
    except (OSError, av.FFmpegError) as error:
        raise InputError(f"cannot decode {path}: {error.strerror}") from error
    if frame is None:
        raise InputError(f"{path} holds no image")


@dataclass(frozen=True)
class FileClip(Clip):
    """A video, or images in order, squeezed to a square with antialiasing."""

    files: tuple[Path, ...]

    def key(self) -> str:
        return repr([(file, (status := file.stat()).st_size, status.st_mtime_ns) for file in self.files])

    def decode(self, size: int) -> Iterator[Image]:
        for file in self.files:
            for frame in video_frames(file):
                image = frame.to_ndarray(width=size, height=size, format="rgb24", interpolation="AREA")
                yield np.rot90(image, round(frame.rotation / 90))


def _natural(name: str) -> tuple[list[Any], str]:
    """Sorts 2.png before 10.png."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))], name


@cache
def folder_clips(folder: Path) -> list[FileClip]:
    """Each video at any depth, each subfolder's images in order, and each of the folder's own as a still."""
    if not folder.is_dir():
        raise InputError(f"{folder} must be a folder of videos or images")
    clips, seen, visited = [], 0, set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        if (place := Path(parent).resolve()) in visited:  # A link may lead back up.
            subfolders.clear()
            continue
        visited.add(place)
        if (seen := seen + len(names)) > MAX_FILES:
            raise InputError(f"{folder} holds more than {MAX_FILES:,} files. Choose a folder within it.")
        subfolders[:] = sorted((name for name in subfolders if not name.startswith(".")), key=_natural)
        files = [Path(parent, name) for name in sorted(names, key=_natural) if not name.startswith(".")]
        clips += [FileClip((file,)) for file in files if file.suffix.lower() in VIDEO_SUFFIXES]
        images = tuple(file for file in files if file.suffix.lower() in IMAGE_SUFFIXES)
        if Path(parent) == folder:
            clips += [FileClip((image,)) for image in images]
        elif images:
            clips.append(FileClip(images))
    if not clips:
        suffixes = " ".join(sorted(VIDEO_SUFFIXES | IMAGE_SUFFIXES))
        raise InputError(f"{folder} holds no video or image. Looked for: {suffixes}")
    return clips


def check_clips(clips: list[FileClip]) -> None:
    """Opens the first hundred, so that a bad file is usually named before training and not after."""
    for clip in clips[:100]:
        next(clip.decode(16))

"""A folder of photographs as an array."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from usra_bench.errors import InputError

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp")
MOST = 8192


@lru_cache(maxsize=2)
def read_photographs(folder: Path, side: int) -> np.ndarray:
    """uint8 [count, 3, side, side]: the central squares of up to MOST, spread over the sorted names."""
    names = sorted(
        path.relative_to(folder).parts for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES
    )
    # The run's id leaves hidden files out, so they must not affect the run.
    names = [name for name in names if not any(part.startswith(".") for part in name)]
    if not names:
        raise InputError(f"{folder} is not a folder with {', '.join(SUFFIXES)} files", ("photographs",))
    chosen = np.linspace(0, len(names), min(len(names), MOST), endpoint=False).astype(int)
    return np.array([_read(folder.joinpath(*names[index]), side) for index in chosen])


def _read(path: Path, side: int) -> np.ndarray:
    try:
        with Image.open(path) as image:
            image.draft("RGB", (side, side))
            square = ImageOps.fit(ImageOps.exif_transpose(image).convert("RGB"), (side, side))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the photograph {path}: {error}", ("photographs",)) from error
    return np.asarray(square).transpose(2, 0, 1)

"""Reading and writing one JSON record."""

import re
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from usra_bench.errors import InputError
from usra_bench.store.atomic import atomic_write

Record = TypeVar("Record")

_adapter: Any = cache(TypeAdapter)


class DamagedFile(InputError):
    """A file of the store that does not hold what its name promises."""

    def __init__(self, path: Path, reason: str = "") -> None:
        super().__init__(f"{path} is damaged" + (f" ({reason})" if reason else ""))
        self.path = path


def file_name(text: str) -> str:
    """`text` as one visible file name, whatever slashes or dots it holds."""
    return re.sub(r"^\.|[^\w.+ -]", lambda match: quote(match[0], safe="").replace(".", "%2E"), text)


def read(path: Path, kind: type[Record]) -> Record | None:
    """The record at `path`, or None if there is no such file."""
    try:
        return _adapter(kind).validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except OSError as error:
        raise DamagedFile(path, str(error.strerror)) from error
    except ValidationError as error:
        first = error.errors()[0]
        raise DamagedFile(path, ": ".join([*map(str, first["loc"]), first["msg"]])) from error


def write(path: Path, record: object) -> None:
    with atomic_write(path) as file:
        file.write(to_json(record) + b"\n")

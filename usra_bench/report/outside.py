"""Results from elsewhere, read from a CSV file as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from charset_normalizer import from_bytes

from usra_bench.errors import InputError
from usra_bench.report.results import HIGHEST_RETURN

PUBLISHED = Path(__file__).with_name("published.csv")
LARGEST_FILE = 2_000_000
REQUIRED = ("method", "task", "domain", "mean")
OPTIONAL = ("spread", "frames", "assets", "source")
SYNONYMS = {"std": "spread", "sd": "spread"}
BLANKS = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "nan", "null", "none"}
UNITS = {"": 1, "k": 1000, "m": 1_000_000}


class Outside(NamedTuple):
    method: str
    task: str
    domain: str
    mean: float
    spread: float | None
    frames: int | None
    assets: str
    source: str


def name_key(name: str) -> str:
    """The same for "Color (Hard)" and "color_hard"."""
    return re.sub(r"[^\w.]|_", "", normalize("NFKC", name).casefold())


def read_outside(path: Path) -> list[Outside]:
    found: dict[tuple[str, ...], tuple[int, Outside]] = {}
    for line, fields, delimiter in _records(path):
        try:
            result = _result(fields, delimiter, default_source=path.name)
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
        if result is None:
            continue
        key = (
            result.method,
            name_key(result.task),
            name_key(result.domain),
            result.source,
            str(result.frames),
        )
        earlier, same = found.setdefault(key, (line, result))
        if same != result:
            raise InputError(
                f"{path}, line {line}: line {earlier} already gives {result.method} on {result.task}, "
                f"{result.domain}. Give one mean for each, or tell them apart by source or frames."
            )
    if not found:
        raise InputError(f"{path} has no results under its header.")
    return [result for _, result in found.values()]


def _records(path: Path) -> Iterator[tuple[int, dict[str, str], str]]:
    """The delimiter is the one that reveals the header, which may have titles above it."""
    text = _text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        header: list[str] = []
        try:
            for row in reader:
                names = [SYNONYMS.get(name, name) for name in map(name_key, row)]
                cells = [" ".join(cell.split()) for cell in row]
                if set(REQUIRED) <= set(names):
                    header = names
                    if twice := [name for name in REQUIRED + OPTIONAL if header.count(name) > 1]:
                        raise csv.Error(f"two columns are named {twice[0]}")
                elif header and any(cell for i, cell in enumerate(cells) if i >= len(header)):
                    raise csv.Error(f"more values than columns. Quote any that holds {delimiter!r}")
                elif header and sum(map(bool, cells)) > 1:  # A line of one cell is a note.
                    yield reader.line_num, dict(zip(header, cells, strict=False)), delimiter
        except csv.Error as error:
            if header:
                raise InputError(f"{path}, line {reader.line_num}: {error}.") from error
        if header:
            return
    required, optional = ", ".join(REQUIRED), ", ".join(OPTIONAL)
    raise InputError(f"{path} needs a header line with the columns {required}. It may add {optional}.")


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    if len(data) > LARGEST_FILE:
        raise InputError(f"{path} is larger than the limit of {LARGEST_FILE // 10**6} MB.")
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise InputError(f"{path} is not a text file. Save it as CSV UTF-8.")
    return str(text)


def _result(fields: dict[str, str], delimiter: str, default_source: str) -> Outside | None:
    """None for a row whose mean is left blank."""
    given = {name: value for name, value in fields.items() if value.casefold() not in BLANKS}
    if "mean" not in given:
        return None
    if empty := [name for name in REQUIRED if not fields.get(name)]:
        raise InputError(f"the {empty[0]} is empty. Repeat it on every line.")
    mean, *beside = re.split(r"±|\+/?-", given["mean"], maxsplit=1)
    spread = beside[0] if beside else given.get("spread")
    return Outside(
        fields["method"],
        fields["task"],
        fields["domain"],
        _return("mean", mean, delimiter),
        None if spread is None else _return("spread", spread.removeprefix("±"), delimiter),
        parse_frames(given["frames"]) if "frames" in given else None,
        given.get("assets", ""),
        given.get("source", default_source),
    )


def _return(column: str, text: str, delimiter: str) -> float:
    """No return exceeds 1000, so a comma or a point marks decimals in every number but that one."""
    text = normalize("NFKC", text).strip()
    if text == "1,000" or (text == "1.000" and delimiter == ";"):
        raise InputError(f"the {column} {text!r} could be 1 or 1000. Write it without a separator.")
    plain = re.sub(r"^1[ ,.']000(?=[.,]|$)(?<!^1\.000$)", "1000", text).replace(",", ".")
    if not re.fullmatch(r"\+?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", plain, re.I) or float(plain) > HIGHEST_RETURN:
        raise InputError(f"the {column} {text!r} is not a return between 0 and {HIGHEST_RETURN}.")
    return float(plain)


def parse_frames(text: str) -> int:
    text = normalize("NFKC", text).strip().lower()
    if grouped := re.fullmatch(r"(\d{1,3}([ ,.'_]\d{2,3})*[ ,.'_]\d{3})([.,]00?)?", text):
        return int(re.sub(r"\D", "", grouped[1]))
    if scaled := re.fullmatch(r"(\d{1,12}(?:[.,]\d+)?(?:e\+?\d\d?)?) ?([km]?)", text):
        return round(float(scaled[1].replace(",", ".")) * UNITS[scaled[2]])
    raise InputError(f"the frames {text!r} are not a count such as 500000 or 500k.")

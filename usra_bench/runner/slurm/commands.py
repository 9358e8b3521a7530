"""Asking Slurm about its partitions and its queue."""

import re
import shutil
import subprocess
from dataclasses import dataclass

from usra_bench.errors import InputError, unknown


class SlurmError(InputError):
    """A Slurm command failed."""


def slurm(*command: str) -> str:
    if not shutil.which(command[0]):
        raise SlurmError(f"{command[0]} is not on PATH: --executor slurm works on a cluster's login node")
    # Its own session keeps a Ctrl-C from cutting the command short.
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", start_new_session=True)
    if result.returncode:
        raise SlurmError(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout


def minutes(limit: str) -> int | None:
    """A time limit in any of sbatch's forms, rounded up as Slurm does. None if it is not one."""
    match = re.fullmatch(r"(?:(\d{1,6})-)?(\d{1,9}(?::\d{1,9}){0,2})", limit.strip())
    if not match:
        return None
    days, fields = match[1], [int(field) for field in match[2].split(":")]
    scales = (3600, 60, 1) if days or len(fields) == 3 else (60, 1)
    seconds = 86400 * int(days or 0) + sum(
        field * scale for field, scale in zip(fields, scales, strict=False)
    )
    return -(-seconds // 60)


@dataclass(frozen=True)
class Partition:
    has_gpus: bool
    counts_memory: bool
    minutes: int | None
    """Its time limit, if it has one."""


def describe_partition(names: str | None) -> Partition:
    """Of the comma-separated `names` together, or of the default partition."""
    rows = [
        line.split("|") for line in slurm("sinfo", "--all", "--noheader", "--format=%P|%G|%m|%l").splitlines()
    ]
    known = {row[0].rstrip("*") for row in rows}
    wanted = names.split(",") if names else [row[0].rstrip("*") for row in rows if row[0].endswith("*")]
    for name in set(wanted) - known:
        raise unknown("partition", name, known)
    rows = [row for row in rows if row[0].rstrip("*") in (wanted or known)]
    return Partition(
        has_gpus=any("gpu" in row[1] for row in rows),
        # A node whose memory was never configured has 1 MB, and refuses any job that asks for more.
        counts_memory=any(row[2] != "1" for row in rows),
        minutes=min(filter(None, (minutes(row[3]) for row in rows)), default=None),
    )


@dataclass(frozen=True)
class Entry:
    """A job that is waiting or running."""

    name: str
    index: int
    """In its array."""
    id: str
    state: str
    place: str
    """Its node, or why it waits."""


def queue(prefix: str) -> list[Entry]:
    """The jobs whose names start with `prefix`, whoever submitted them."""
    lines = slurm("squeue", "--all", "--array", "--noheader", "--format=%j|%K|%i|%T|%R").splitlines()
    rows = [line.split("|", 4) for line in lines if line.startswith(prefix)]
    return [Entry(name, int(index) if index.isdigit() else 0, *rest) for name, index, *rest in rows]

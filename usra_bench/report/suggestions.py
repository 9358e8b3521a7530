"""What to look at once a suite has run."""

import shlex
from pathlib import Path

from usra_bench.report.model import one_line
from usra_bench.report.results import Results


def suggestions(results: Results, out: Path) -> list[str]:
    """Returns lines that give the best animation of the last domain, and the command for the full report."""
    domain, lines = results.domains[-1], []
    filmed = {
        run: path
        for run in results.all_runs
        if domain in run.means and (path := run.folder.media_path(f"{run.cell.final[domain]}.gif")).is_file()
    }
    if filmed:
        best = max(filmed, key=lambda run: run.means[domain])
        lines += [one_line(f"Watch {best.cell.method} in {domain}:"), f"  {filmed[best]}"]
    name, folder = results.manifest.name, [] if out == Path("runs") else ["--out", str(out)]
    command = ["usra-bench", "report", name, *folder, "--export", f"{name}-report"]
    return [*lines, "Next, for the curves, every animation and LaTeX:", f"  {shlex.join(command)}"]

"""`usra-bench run`."""

import signal
from typing import Any

import click

from usra_bench.cli import _options
from usra_bench.wording import counted

SLURM_OPTIONS = ("partition", "time", "gpus", "cpus", "memory", "sbatch", "detach")
MOST_FAILURES_LISTED = 20


@click.command()
@_options.planning
@click.option(
    "--checkpoint-seconds",
    type=click.FloatRange(min=0),
    default=300,
    show_default=True,
    help="The time between a run's checkpoints.",
)
@click.option(
    "--silence-seconds",
    type=click.FloatRange(min=1),
    default=1200,
    show_default=True,
    help="Fail a run that shows no sign of life for this long.",
)
@click.option("--executor", type=click.Choice(["local", "slurm"]), default="local", show_default=True)
@click.option("--partition", metavar="NAME", help="Slurm: the partition.  [default: the cluster's]")
@click.option("--time", metavar="LIMIT", help="Slurm: a job is requeued after this.  [default: 4:00:00]")
@click.option("--gpus", metavar="[TYPE:]N", help="Slurm: GPUs for each job.  [default: 1 if there are any]")
@click.option("--cpus", type=click.IntRange(min=1), help="Slurm: cores for each job.  [default: --threads]")
@click.option("--memory", metavar="SIZE", help="Slurm: each job's memory, such as 16G.  [default: estimated]")
@click.option("--sbatch", multiple=True, metavar="NAME=VALUE", help="Slurm: another option. May be repeated.")
@click.option("--detach", is_flag=True, help="Slurm: submit the jobs and return at once.")
def command(executor: str, **options: Any) -> None:
    """Train and evaluate a suite, and print its table.

    SUITE is a YAML file or the name of a bundled suite. Finished runs are skipped, interrupted ones resume
    and failed ones are tried again.
    """
    from rich.console import Console

    from usra_bench.runner.slurm.options import Slurm
    from usra_bench.runner.suites import run_suite

    pairs = [option.removeprefix("--").partition("=") for option in options["sbatch"]]
    options["sbatch"] = {name: value if equals else True for name, equals, value in pairs}
    slurm = {name: value for name in SLURM_OPTIONS if (value := options.pop(name))}
    if slurm and executor != "slurm":
        raise click.UsageError(f"--{next(iter(slurm))} needs --executor slurm")
    try:
        result = run_suite(**options, slurm=Slurm(**slurm) if executor == "slurm" else None)
    except KeyboardInterrupt:
        raise SystemExit(128 + signal.SIGINT) from None

    if options["evaluate"] and not (result.unfinished and executor == "slurm"):
        from usra_bench.report.formats.terminal import print_report
        from usra_bench.report.results import Results
        from usra_bench.report.suggestions import suggestions

        results = Results(result.store, result.manifest)
        print_report(results, Console())
        if not (result.failed or result.unfinished):
            click.echo("\n".join(["", *suggestions(results, options["out"])]), err=True)
    if result.failed:
        click.echo(f"\n{counted(len(result.failed), 'run')} failed. Run again to retry. Details:", err=True)
    for run, message in list(result.failed.items())[:MOST_FAILURES_LISTED]:
        path = result.store.run(run).failure_path
        click.echo(f"  {path if path.exists() else message}", err=True)
    if result.failed or (result.unfinished and executor != "slurm"):
        raise SystemExit(1)

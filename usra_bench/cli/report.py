"""`usra-bench report`."""

from pathlib import Path

import click

from usra_bench.cli import _options


@click.command()
@_options.suite
@_options.out
@click.option("--format", "format_", type=click.Choice(["terminal", "json"]), default="terminal")
def command(suite: str, out: Path, format_: str) -> None:
    """Print a suite's results."""
    from rich.console import Console

    from usra_bench.report import data, terminal
    from usra_bench.report.results import Results
    from usra_bench.store import Store

    store = Store(out)
    if suite not in store.suite_names():
        from usra_bench.suite.loading import load_suite

        suite = load_suite(suite).name
    manifest = store.manifest(suite)
    if format_ == "json":
        click.echo(data.to_json(Results(store, manifest)), nl=False)
    else:
        terminal.print_report(store, manifest, Console())

"""`usra-bench plugins`."""

from pathlib import Path

import click

from usra_bench.cli import _options


@click.command()
@click.argument("only", metavar="[KIND|NAME]...", nargs=-1)
@_options.plugins
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
def command(only: tuple[str, ...], plugins: tuple[Path, ...], as_json: bool) -> None:
    """List components and methods, with their options and providers.

    Give kinds, such as `loss`, or names, such as `svea`, to list only those.
    """
    import json
    from dataclasses import asdict

    from rich.console import Console

    from usra_bench.registry import Registry
    from usra_bench.registry.catalogue import catalogue, tables

    listings, problems = catalogue(Registry.discover(plugins), only)
    if as_json:
        click.echo(json.dumps([asdict(listing) for listing in listings], indent=2))
    else:
        Console().print(*tables(listings))
    for problem in problems:
        click.echo(f"Error: {problem}", err=True)

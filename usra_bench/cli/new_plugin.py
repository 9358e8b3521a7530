"""`usra-bench new-plugin`."""

from pathlib import Path

import click


@click.command()
@click.argument("name")
def command(name: str) -> None:
    """Start a plugin package of your own.

    It has a loss, a method, a suite and tests, and is written to a new folder NAME, such as my-idea. Its loss
    and its method are called NAME too.
    """
    from usra_bench.scaffold import write_plugin

    for file in write_plugin(name, Path()):
        click.echo(file)
    steps = [f"cd {name}", 'pip install -e ".[test]"', "pytest", "usra-bench run suite.yaml"]
    click.echo("\n  ".join(["\nNext, in the Python environment that has usra-bench:", *steps]))

"""The `import` commands."""

import typer

commands = typer.Typer()

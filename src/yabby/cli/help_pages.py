"""Tidies what Typer would show in a command's help."""

import re
from collections.abc import Iterator
from copy import copy
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup


class _PlainHelp:
    """Shows no Python types such as <bool>, and one long spelling of each option, so that none is cut off."""

    _is_showing_help = False

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self._is_showing_help = True
        try:
            super().format_help(ctx, formatter)  # type: ignore[misc]
        finally:
            self._is_showing_help = False

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Typer puts brackets around an argument's name, even if it has some."""
        pieces: list[str] = super().collect_usage_pieces(ctx)  # type: ignore[misc]
        return [re.sub(r"^\[(\[.*\](?:\.\.\.)?)\]|^\{(.*)\}", r"\1\2", each) for each in pieces]

    def get_params(self, ctx: Any) -> list[Any]:
        parameters: list[Any] = super().get_params(ctx)  # type: ignore[misc]
        return list(_as_shown(parameters)) if self._is_showing_help else parameters


class PlainHelpCommand(_PlainHelp, TyperCommand):
    pass


class PlainHelpGroup(_PlainHelp, TyperGroup):
    pass


def _as_shown(parameters: list[Any]) -> Iterator[Any]:
    for each in map(copy, parameters):
        choices = "|".join(str(getattr(x, "value", x)) for x in each.type_descriptor.choices or ())
        value = "" if isinstance(each, TyperArgument) else each.metavar or choices
        each.display_type_rich = lambda ctx, value=value: value
        each.min = each.max = None  # Typer would write them as [x>=1]
        if others := [name for name in each.opts if name.startswith("--")][1:]:
            each.opts = [name for name in each.opts if name not in others]
            each.help = f"{each.help} Also {', '.join(others)}."
        yield each

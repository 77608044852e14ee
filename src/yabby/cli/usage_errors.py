"""Shows Typer's complaints about a command line in the owner's language. In English, Typer shows them itself."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from yabby.cli.help_pages import PlainHelpGroup
from yabby.cli.runner import in_the_owners_language
from yabby.core.notices import Notice
from yabby.ui.terminal.output import warn

_COMPLAINTS = (
    Notice("No such command {name}."),
    Notice("No such command {name}. Did you mean {others}?"),
    Notice("No such option: {name} (Possible options: {others})"),
    Notice("No such option: {name}"),
    Notice("Missing argument {name}."),
    Notice("Missing option {name}."),
    Notice("Option {name} requires an argument."),
    Notice("Option {name} does not take a value."),
    Notice("Got unexpected extra argument(s) ({arguments})"),
    Notice("Invalid value for {name}: {why}"),
    Notice("Value error, {value} is not one of {choices}."),
    Notice("Input should be a valid integer, unable to parse string as an integer"),
    Notice("Input should be a valid number, unable to parse string as a number"),
    Notice("Input should be greater than or equal to {limit}"),
    Notice("Input should be less than or equal to {limit}"),
    Notice("Invalid value: put the options after the command: {example}"),
)
"""Typer's own words, which it gives only as finished text. The first that fits is used."""


class TranslatedGroup(PlainHelpGroup):
    """The group of all commands. Every mistake in a command line passes through one of these two methods."""

    def make_context(self, *arguments: Any, **options: Any) -> Any:
        with _translated_complaints():
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: Any) -> Any:
        with _translated_complaints():
            return super().invoke(ctx)


@contextmanager
def _translated_complaints() -> Iterator[None]:
    try:
        yield
    except typer.TyperException as error:
        complaint = _as_notice(error.format_message())
        if (text := in_the_owners_language(complaint)) == complaint:
            error.message = error.message.replace("unexpected extra argument(s)", "more than this command takes")
            raise
        command = getattr(getattr(error, "ctx", None), "command_path", "yabby")
        warn(text)
        warn(in_the_owners_language(Notice("`{command} -h` shows how it is used.", command=command)))
        raise typer.Exit(2) from None


def _as_notice(message: str) -> Notice:
    for template in _COMPLAINTS:
        if found := re.fullmatch(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.+?)", re.escape(template)), message):
            values = {name: _as_notice(each) if name == "why" else each for name, each in found.groupdict().items()}
            return Notice(template.template, **values)
    return Notice.of(message)

"""`yabby log`: prints the audit log."""

from itertools import groupby
from typing import Annotated

from yabby.config.source import ConfigSource
from yabby.core.text import one_line
from yabby.store.store import Store
from yabby.ui.terminal.command import Json, OnlyAgent, command, option
from yabby.ui.terminal.output import print_result, timestamp


@command("log")
def show_log(
    config: ConfigSource,
    store: Store,
    limit: Annotated[int, option("--limit", "N", "How many lines to show.", min=1)] = 50,
    agent: OnlyAgent = None,
    session: Annotated[str | None, option("--session", "KEY", "Only this session's.")] = None,
    as_json: Json = False,
) -> None:
    records, zone, lines = store.audit.latest(limit, agent and agent.lower(), session), config.current.timezone, []
    for _, (first, *rest) in groupby(records, lambda each: (each.agent, each.session, each.message)):
        asked = f", asked “{one_line(first.message, 100)}”" if first.message else ""
        by = f"{first.agent and f', by {first.agent}'}{first.session and f' in {first.session}'}"
        lines.append(f"For {first.sender or 'the owner'}{by}{asked}:")
        for each in (first, *rest):
            when = f"{each.at.astimezone(zone):%Y-%m-%d %H:%M:%S}"
            lines.append(f"  {when}  {each.outcome:<7}  {one_line(each.action, 200)}  ({each.reason})")
    fields = [{**vars(each), "at": timestamp(each.at, zone)} for each in records]
    print_result(as_json, fields, "\n".join(lines) or "Nothing has been done yet.")

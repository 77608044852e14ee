"""`yabby log`: prints the audit log."""

from itertools import groupby
from typing import Annotated

from yabby.config.source import ConfigSource
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.store.store import Store
from yabby.ui.terminal.command import Json, OnlyAgent, command, option
from yabby.ui.terminal.output import print_result, timestamp, translated


@command("log")
def show_log(
    config: ConfigSource,
    store: Store,
    limit: Annotated[int, option("--limit", "N", "How many lines to show.", min=1)] = 50,
    agent: OnlyAgent = None,
    session: Annotated[str | None, option("--session", "KEY", "Only this session's.")] = None,
    as_json: Json = False,
) -> None:
    records, zone, lines = (
        store.audit.latest(limit, agent and agent.lower(), session),
        config.current.timezone,
        list[str](),
    )
    for _, (first, *rest) in groupby(records, lambda each: (each.agent, each.session, each.message)):
        heading = Notice("For {sender}", sender=first.sender or Notice("the owner"))
        if first.agent:
            heading = Notice("{heading}, by {agent}", heading=heading, agent=first.agent)
        if first.session:
            heading = Notice("{heading} in {session}", heading=heading, session=first.session)
        lines.append(
            Notice("{heading}, asked “{message}”:", heading=heading, message=one_line(first.message, 100))
            if first.message
            else Notice("{heading}:", heading=heading)
        )
        for each in (first, *rest):
            when, outcome = f"{each.at.astimezone(zone):%Y-%m-%d %H:%M:%S}", Notice.in_context("state", each.outcome)
            action, reason = one_line(translated(each.action), 200), translated(each.reason)
            lines.append(f"  {when}  {translated(outcome):<7}  {action}  ({reason})")
    fields = [{**vars(each), "at": timestamp(each.at, zone)} for each in records]
    print_result(as_json, fields, Notice.lines(lines) or Notice("Nothing has been done yet."))

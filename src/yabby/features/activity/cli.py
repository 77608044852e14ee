"""Carries out `yabby log`, which prints the audit log."""

from itertools import groupby

from yabby.config.source import ConfigSource
from yabby.core.text import one_line
from yabby.store.store import Store
from yabby.ui.terminal.output import print_result, timestamp


def show_log(
    limit: int, agent: str | None, session: str | None, as_json: bool, config: ConfigSource, store: Store
) -> None:
    records, zone, lines = store.audit.latest(limit, agent, session), config.current.timezone, []
    for _, (first, *rest) in groupby(records, lambda each: (each.agent, each.session, each.message)):
        asked = f", asked “{one_line(first.message, 100)}”" if first.message else ""
        by = f"{first.agent and f', by {first.agent}'}{first.session and f' in {first.session}'}"
        lines.append(f"For {first.sender or 'the owner'}{by}{asked}:")
        for each in (first, *rest):
            when = f"{each.at.astimezone(zone):%Y-%m-%d %H:%M:%S}"
            lines.append(f"  {when}  {each.outcome:<7}  {one_line(each.action, 200)}  ({each.reason})")
    fields = [{**vars(each), "at": timestamp(each.at, zone)} for each in records]
    print_result(as_json, fields, "\n".join(lines) or "Nothing has been done yet.")

"""Prints how a turn has ended. This loads none of the runtime, so that `yabby agent` stays quick."""

from collections.abc import Mapping
from typing import Any

from yabby.core.notices import Notice
from yabby.ui.terminal.output import print_result, translated, warn

EXIT_STATUSES = {"done": 0, "waiting": 0, "failed": 1, "stopped": 1, "needs_approval": 3}


def show_result(result: Mapping[str, Any], as_json: bool) -> int:
    if as_json or result["reply"]:
        print_result(as_json, {**result, "notices": [*map(translated, result["notices"])]}, result["reply"])
    return EXIT_STATUSES[result["status"]]


def tell_how_to_answer(approval: str, is_grantable: bool, is_on_hold: bool = False) -> None:
    if is_on_hold:
        warn(Notice("To go on: yabby approvals approve {id}   To stop: yabby approvals deny {id}", id=approval))
        return
    wider = " [--task | --always]" if is_grantable else ""
    warn(
        Notice(
            "Answer with: yabby approvals approve {approval}{wider}   or: yabby approvals deny {approval}",
            approval=approval,
            wider=wider,
        )
    )

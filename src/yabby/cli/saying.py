"""`yabby agent`. With a gateway running it loads none of the runtime, which would take longer than the turn."""

import os
import signal
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from yabby.app import Home, orders
from yabby.app.endpoint import GONE, Endpoint, OlderGatewayError
from yabby.cli import piped
from yabby.cli.errors import plain_errors
from yabby.cli.output import out, print_json, warn
from yabby.cli.screen import screen_on
from yabby.core.errors import YabbyError

EXIT = {"done": 0, "waiting": 0, "failed": 1, "stopped": 1, "needs_approval": 3}


def run(message: str, session: str, agent: str, model: str | None, folders: list[str], as_json: bool) -> None:
    with plain_errors(as_json):
        text = text_of(message)
        is_sendable = "".join([session, agent, model or "", *folders]).isprintable()  # else the long way says why not
        if is_sendable and (gateway := Endpoint.find(Home.of(os.environ))):
            orders.check_length(text)
            say = {"text": text, "model": orders.model_from_anywhere(model)}
            errand = say | {"folders": list(map(orders.folder_from_anywhere, folders))}
            with suppress(OlderGatewayError):
                status = show_result(_relay(gateway, {"agent": agent, "session": session, "errand": errand}), as_json)
                sys.stdout.flush()
                sys.exit(status)
    from yabby.cli import runner, turn

    runner.run(lambda app: turn.take(app.session(session, agent), text, model, folders, as_json), as_json)


def text_of(message: str) -> str:
    data = sys.stdin.buffer.read(4 * orders.MAX_MESSAGE_CHARACTERS + 4) if message == "-" else os.fsencode(message)
    return piped.text(data).strip()


def show_result(result: Mapping[str, Any], as_json: bool) -> int:
    if as_json:
        print_json(result)
    elif result["reply"]:
        out(result["reply"])
    return EXIT[result["status"]]


def tell_how_to_answer(approval: str, is_grantable: bool) -> None:
    wider = " [--task | --always]" * is_grantable
    warn(f"Answer with: yabby approvals approve {approval}{wider}   or: yabby approvals deny {approval}")


def _relay(gateway: Endpoint, order: dict[str, object]) -> Mapping[str, Any]:
    """Ctrl-C stops the turn. A second one leaves without waiting for that."""

    def stop() -> None:
        with suppress(YabbyError), gateway.lines("say", order | {"errand": {"text": "/stop"}}) as lines:
            list(lines)

    def interrupted(*_: object) -> None:
        signal.signal(signal.SIGINT, before)
        threading.Thread(target=stop, daemon=True).start()

    screen, before = screen_on(stderr=True, replies=False), signal.signal(signal.SIGINT, interrupted)
    screen.start()
    try:
        with gateway.lines("say", order) as lines:
            for line in lines:
                if "cue" not in line:
                    break
                screen.show(line["cue"])
            else:
                raise YabbyError(GONE)
    finally:
        screen.stop()
        signal.signal(signal.SIGINT, before)
    for approval, is_grantable in line["approvals"]:
        tell_how_to_answer(approval, is_grantable)
    return dict(line["result"])

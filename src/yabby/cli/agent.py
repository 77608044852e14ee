"""`yabby agent`: runs one turn. If a gateway is running, this loads none of the runtime, which would take longer."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from yabby.config.gateway_endpoint import GONE, Endpoint, OlderGatewayError
from yabby.config.home import MAIN, Home
from yabby.core.errors import YabbyError
from yabby.core.gc_pause import paused_gc
from yabby.sessions.input_validation import MAX_MESSAGE_CHARACTERS, absolute_folder, absolute_model, check_message
from yabby.ui.terminal import piped_input
from yabby.ui.terminal.screens import open_screen
from yabby.ui.terminal.turn_result import show_result, tell_how_to_answer

_TAKE_A_VALUE = {"-m": "message", **{f"--{name}": name for name in ("message", "session", "agent", "model")}}


def plain_turn(arguments: Sequence[str]) -> dict[str, Any] | None:
    """Return the options of a usual `yabby agent`, or None if Typer has to parse them, which is slow to load."""
    rest, found = iter(arguments), dict[str, Any]()
    if next(rest, None) != "agent":
        return None
    for each in rest:
        if each == "--json":
            found["as_json"] = True
        elif each in _TAKE_A_VALUE and (value := next(rest, None)) is not None:
            found[_TAKE_A_VALUE[each]] = value
        else:
            return None
    return found if "message" in found else None


def one_turn(
    message: str,
    session: str = MAIN,
    agent: str = MAIN,
    model: str | None = None,
    folders: Sequence[str] = (),
    as_json: bool = False,
) -> int | Callable[..., object]:
    """Return the exit status or, if no gateway has run the turn, the function that runs it here."""
    data = sys.stdin.buffer.read(4 * MAX_MESSAGE_CHARACTERS + 4) if message == "-" else os.fsencode(message)
    text = piped_input.text(data).strip()
    is_sendable = "".join([session, agent, model or "", *folders]).isprintable()  # if not, the runtime says why
    if is_sendable and (gateway := Endpoint.find(Home.of(os.environ))):
        check_message(text)
        say = {"text": text, "model": absolute_model(model), "folders": [*map(absolute_folder, folders)]}
        with suppress(OlderGatewayError):
            return show_result(_relay(gateway, {"agent": agent, "session": session, "errand": say}), as_json)
    with paused_gc():
        from yabby.ui.terminal.turns import say_once

    return partial(say_once, text, session, agent, model, list(folders), as_json)


def _relay(gateway: Endpoint, body: dict[str, object]) -> Mapping[str, Any]:
    """Have the gateway run the turn, and show its progress. Ctrl-C stops the turn, and a second one exits at once."""

    def stop() -> None:
        with suppress(YabbyError), gateway.lines("say", body | {"errand": {"text": "/stop"}}) as lines:
            list(lines)

    def on_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, usual_handler)
        threading.Thread(target=stop, daemon=True).start()

    screen, usual_handler = open_screen(is_chat=False), signal.signal(signal.SIGINT, on_interrupt)
    screen.start()
    try:
        with gateway.lines("say", body) as lines:
            for line in lines:
                if "cue" not in line:
                    break
                screen.show(line["cue"])
            else:
                raise YabbyError(GONE)
    finally:
        screen.stop()
        signal.signal(signal.SIGINT, usual_handler)
    for facts in line["approvals"]:
        tell_how_to_answer(*facts)
    return dict(line["result"])

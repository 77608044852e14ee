"""The `yabby` command. Each command imports what it needs only when it runs, which keeps the start quick."""

import atexit
import gc
import io
import os
import sys
from functools import partial

_OBJECTS_PER_COLLECTION = 20_000  # at the usual 700, collections take a fifth of the time that imports do


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":  # with no locale, a file with a Chinese name could not be opened
        os.execv(sys.executable, [sys.executable, "-P", "-X", "utf8", "-m", "yabby", *sys.argv[1:]])
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    atexit.register(gc.freeze)  # otherwise Python walks every loaded class once more as it exits
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # httpx's own command loads rich and pygments
    if any(name.lower().endswith("_proxy") for name in os.environ):
        from yabby.net.proxy_variables import respell

        respell(os.environ)
    if sys.argv[1:2] == ["help"]:
        sys.argv[1:] = [*sys.argv[2:], "--help"]
    if sys.argv[1:] == ["version"]:
        sys.argv[1] = "--version"
    from yabby.cli.agent import one_turn, plain_turn
    from yabby.cli.runner import run_command

    if options := plain_turn(sys.argv[1:]):
        run_command(partial(one_turn, **options), options.get("as_json", False), opens_home=False)
    from yabby.cli.commands import build_cli

    build_cli(sys.argv[1:])(prog_name="yabby")

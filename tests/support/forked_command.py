"""Runs the `yabby` command in a fork of a process that has imported it already, which saves a second for each run.

The fork is a process of its own, with the test's environment and streams. Tests that are marked slow, and those whose
environment changes how Python starts, run the installed command instead.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from yabby.features import FEATURE_NAMES

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *(__name__, "yabby.app", "yabby.cli.commands", "yabby.cli.app_runner", "yabby.models.remote.openai_chat"),
        *(f"yabby.features.{name}.{module}" for name in FEATURE_NAMES for module in ("feature", "commands")),
    ]
)
_STREAMS = ("stdin", "stdout", "stderr")


def can_fork(environment):
    return not any(name.startswith(("PYTHON", "LC_", "LANG", "LD_")) for name in environment)


def run_forked(arguments, environment, stdin, timeout):
    """Return what `subprocess.run` would, with the output captured."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in _STREAMS]
        files[0].write_bytes(stdin)
        process = _FORKS.Process(target=_run, args=(arguments, environment, files))
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        return subprocess.CompletedProcess(arguments, process.exitcode, files[1].read_bytes(), files[2].read_bytes())


def _run(arguments, environment, files):
    from yabby.cli import main

    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    for number, (name, path) in enumerate(zip(_STREAMS, files, strict=True)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT if number else os.O_RDONLY), number)
        setattr(sys, name, open(number, "w" if number else "r", closefd=False))  # noqa: SIM115
    sys.argv = list(map(os.fsdecode, arguments))
    main()

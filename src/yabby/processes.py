"""Starts child processes, exchanges lines of JSON with them, and ends them.

Every asynchronous child gets a session of its own, so Ctrl-C in the terminal reaches yabby alone. The agent's own
commands do not run through this module: see `yabby.sandbox.process`.
"""

import asyncio
import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, CompletedProcess
from typing import IO, Any, Self

from yabby.core.notices import with_notices

_MAX_LINE_BYTES = 200_000_000  # a line may hold a whole file, in base64
_KEPT_OUTPUT_BYTES, _SECONDS_TO_END = 4_000, 0.5

Environment = Mapping[str, str] | None
Stream = IO[bytes] | int


def python_module(name: str, *arguments: str) -> list[str]:
    """Return the command that runs a module in yabby's own Python, with the current folder off the import path."""
    return [sys.executable, "-P", "-m", name, *arguments]


def run_blocking(
    command: Sequence[str],
    *,
    timeout: float | None = None,
    env: Environment = None,
    cwd: Path | None = None,
    stdin: Stream = DEVNULL,
    pass_fds: Sequence[int] = (),
) -> CompletedProcess[bytes]:
    """Run a command to its end, and capture its output. Raises `OSError`, which is `TimeoutError` if it was killed."""
    try:
        return subprocess.run(
            command, stdin=stdin, capture_output=True, timeout=timeout, env=env, cwd=cwd, pass_fds=pass_fds
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"{command[0]} did not finish within {timeout} s") from None


async def run(
    command: Sequence[str],
    data: bytes = b"",
    *,
    env: Environment = None,
    stderr: Stream = PIPE,
    stop_signal: int = signal.SIGKILL,
) -> CompletedProcess[bytes]:
    """Run a command to its end with `data` as its input. If the caller is cancelled, the command gets `stop_signal`."""
    process = await _spawn(command, env, None, stderr)
    try:
        output, errors = await process.communicate(data)
    finally:
        with suppress(ProcessLookupError):
            process.send_signal(stop_signal)
        status = await process.wait()
    return CompletedProcess(command, status, output, errors)


async def run_unattended(command: Sequence[str], env: Environment, timeout: float) -> tuple[int, str]:
    """Run a command that starts others, with no input. Return its exit status, and the end of all that it printed.

    It runs in the root folder, where no agent can have left settings or modules for it. If the time runs out or the
    caller is cancelled, all its processes are ended. Raises `OSError`, which is `TimeoutError` in the first case.
    """
    starting, output = asyncio.create_task(_spawn(command, env, Path("/"), subprocess.STDOUT)), b""
    try:
        process = await asyncio.shield(starting)  # cancelled halfway, asyncio would end only the first process
        assert process.stdin
        assert process.stdout
        process.stdin.close()
        async with asyncio.timeout(timeout):
            while chunk := await process.stdout.read(65_536):
                output = (output + chunk)[-_KEPT_OUTPUT_BYTES:]
            return await process.wait(), output.decode(errors="replace").strip()
    except (asyncio.CancelledError, TimeoutError):
        process = await starting
        for each in (signal.SIGTERM, signal.SIGKILL):  # an installer tidies up after the first
            with suppress(ProcessLookupError, PermissionError, TimeoutError):  # root's processes may refuse both
                os.killpg(process.pid, each)
                await asyncio.wait_for(process.communicate(), _SECONDS_TO_END)
        raise


async def _spawn(
    command: Sequence[str], env: Environment, cwd: Path | None, stderr: Stream
) -> asyncio.subprocess.Process:
    return await asyncio.create_subprocess_exec(
        *command,
        env=env,
        cwd=cwd,
        stdin=PIPE,
        stdout=PIPE,
        stderr=stderr,
        start_new_session=True,
        limit=_MAX_LINE_BYTES,
    )


class ChildProcess:
    """A long-lived child that speaks lines of JSON. The child uses `ParentPipe` for its end."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._input, self._output = process, process.stdin, process.stdout

    @classmethod
    async def start(
        cls, command: Sequence[str], variables: Mapping[str, str], cwd: Path | None = None, stderr: Stream = DEVNULL
    ) -> Self:
        """Start the child in yabby's environment, with `variables` added."""
        return cls(await _spawn(command, {**os.environ, **variables}, cwd, stderr))

    @property
    def is_running(self) -> bool:
        return self._process.returncode is None

    def send(self, message: object) -> None:
        self._input.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        """Return the child's next message, or None once its output has ended."""
        line = await self._output.readline()
        if not line.endswith(b"\n"):
            return None
        return {key: with_notices(x) if isinstance(x, dict) else x for key, x in json.loads(line).items()}

    def close_input(self) -> None:
        """Ask the child to end."""
        self._input.close()

    def kill(self) -> None:
        """End the child at once. What it has already sent can still be received."""
        with suppress(ProcessLookupError):
            self._process.kill()

    async def wait(self) -> int:
        return await self._process.wait()

    async def close(self) -> None:
        """Kill the child, discard its output, and wait until it is gone."""
        self.kill()
        await self._process.communicate()

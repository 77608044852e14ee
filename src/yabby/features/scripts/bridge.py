"""Passes a script's calls out of the sandbox, which has no sockets, through a folder.

`call_tool.sh` puts a request in a folder of its own there, and writes that folder's name to the pipe `bell`. The script
controls everything in the folder, so no link in it is followed.
"""

import asyncio
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from yabby.core.tool import ToolError
from yabby.runtime.tools.extensions import ScriptAborted, ScriptCalls
from yabby.sandbox.options import SandboxOptions
from yabby.workspace.disk import open_folder, read_file, replace_file

MAX_MEGABYTES = 10


class ScriptBridge:
    def __init__(self, options: SandboxOptions, calls: ScriptCalls) -> None:
        self._folder, self._calls, self._has_request = options.new_folder(is_writable=True), calls, asyncio.Event()
        for name, source in (("call_tool", "call_tool.sh"), ("yabby_tools.py", "yabby_tools.py")):
            replace_file(options.programs / name, (files(__package__) / source).read_bytes(), 0o755, durable=False)
        options.variables |= {"YABBY_CALLS": str(self._folder), "PYTHONPATH": str(options.programs)}
        os.mkfifo(self._folder / "bell")

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Open the pipe. Do this before the script starts."""
        self._pipe = os.open(self._folder / "bell", os.O_RDWR | os.O_NONBLOCK)
        try:
            yield
        finally:
            asyncio.get_running_loop().remove_reader(self._pipe)
            os.close(self._pipe)

    async def serve(self) -> None:
        """Answer one call at a time, until this is cancelled or `ScriptAborted` is raised."""
        loop, rest = asyncio.get_running_loop(), b""
        while True:
            loop.add_reader(self._pipe, self._has_request.set)
            await self._has_request.wait()
            loop.remove_reader(self._pipe)
            self._has_request.clear()
            with suppress(BlockingIOError):
                *names, rest = (rest[-100:] + os.read(self._pipe, 4096)).split(b"\n")
                for name in filter(re.compile(rb"\w{1,20}").fullmatch, names):
                    await self._answer(self._folder / name.decode())

    async def _answer(self, folder: Path) -> None:
        try:
            name, _, arguments = read_file(folder / "request", MAX_MEGABYTES).decode(errors="replace").partition("\n")
            status, text = 0, (await self._calls.call(name.strip(), arguments)).text
        except ScriptAborted:
            raise
        except (ToolError, OSError) as error:
            status, text = 1, getattr(error, "strerror", None) or str(error)
        with suppress(OSError), open_folder(folder) as opened:  # the script may have ended
            replace_file(folder / "reply", f"{text.rstrip(chr(10))}\n".encode(errors="replace"), durable=False)
            with open(os.open("done", os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=opened), "wb") as done:
                done.write(b"%d\n" % status if stat.S_ISFIFO(os.fstat(done.fileno()).st_mode) else b"")

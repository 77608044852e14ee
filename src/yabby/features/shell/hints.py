"""Tells the model when the sandbox is why a command has failed, and what to do about it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from yabby.sandbox import detection
from yabby.sandbox.launch import SandboxKind
from yabby.sandbox.mounts import TMP
from yabby.sandbox.shell import Shell

_REFUSED = r"read-only file system|permission denied|operation not permitted|\bE(?:ROFS|ACCES)\b"
_MISSING = r"no such file|cannot (?:find module|open)|can't open|does not exist|\bENOENT\b"
_ABSOLUTE_PATH = re.compile(r"(?<![\w.:/~$})-])/[\w.@+-]+(?:/[\w.@+-]+)+")
_SEEN_ANYWAY = (Path("/dev"), Path("/proc"), Path("/sys"))
_HINTS = {
    r"network is unreachable|could not resolve (?:host|proxy)|name resolution|name or service not known|"
    r"nodename nor servname|\bE(?:AI_AGAIN|NOTFOUND|NETUNREACH)\b|dns error": (
        "The sandbox has no network. If this needs one, use network=true, with a program that honours $https_proxy. "
        "Node's fetch does so only since Node 22."
    ),
    r"connection refused|couldn't connect to server|\bECONNREFUSED\b": (
        "In the sandbox, localhost has only the servers that you start. Keep one running with the process tool. "
        "The owner's own servers need host=true, or network=true once they are under [web] allow_private."
    ),
    r"could not read Username|\(publickey|Host key verification|\bssh: |gh auth login|\bENEEDAUTH\b|docker\.sock": (
        "The sandbox has none of the owner's logins, keys or services. To use them, run this with host=true."
    ),
    r"\bsudo: |are you root\?|must be (?:run as )?root|/var/lib/(?:dpkg|apt)|brew: .*not writable": (
        "System packages cannot be installed from the sandbox. Use pip, npm -g or cargo, or else host=true."
    ),
    r"SemLock|/dev/shm/": "This sandbox has no shared memory. Use threads, or the owner can install bubblewrap.",
    r"could not lock config file .*/gitconfig": "git's global settings are fixed. Leave out --global.",
    r"No usable sandbox|sandbox_apply|without --no-sandbox": (
        "Sandboxes do not nest. Turn the program's own off, as with --no-sandbox or --disable-sandbox."
    ),
    r"No module named '?pip\b|ensurepip is not": "This Python has no pip. Use plain `pip`, or `pip install uv` and uv.",
    r"command not found": (
        "The sandbox has the programs on the owner's PATH. You can install more with pip, npm -g or cargo."
    ),
}


@dataclass(frozen=True)
class Hints:
    shell: Shell
    agent: str
    visible: tuple[Path, ...]
    """The folders that the command has, besides those that all commands have."""
    writable: tuple[Path, ...]
    """Those of them that it can write."""
    skill: str = ""

    def about(self, command: str, output: str) -> list[str]:
        general = [hint for pattern, hint in _HINTS.items() if re.search(pattern, output, re.I)]
        return [*general, *self._about_packages(output), *([] if general else self._about_files(command, output))]

    def _about_packages(self, output: str) -> Iterator[str]:
        if self.skill and re.search(r"No module named|Cannot find (?:module|package)|command not found", output):
            yield f"This skill has a $HOME of its own. To install there, end the command with `# skill: {self.skill}`."

    def _about_files(self, command: str, output: str) -> Iterator[str]:
        """Whether a hidden path exists is not looked up, since the answer would tell of the owner's files."""
        lines = [each for each in output.splitlines() if re.search(f"{_REFUSED}|{_MISSING}", each, re.I)]
        paths = [Path(path) for each in lines for path in _ABSOLUTE_PATH.findall(each.removeprefix("/bin/bash:"))]
        is_refused, kind = any(re.search(_REFUSED, each, re.I) for each in lines), self.shell.kind
        outside = [each for each in paths if not self._is_visible(each)]
        if is_refused and not detection.can_mount(kind) and any(each.is_relative_to(TMP) for each in outside):
            yield 'This sandbox has no /tmp. Use "$TMPDIR" in its place: that is what the other tools mean by /tmp.'
        elif is_refused and kind is SandboxKind.SEATBELT and re.search(r"\b(?:bind|listen)\b", output):
            yield "In this sandbox only a background command can be a server. Use the process tool, with network=true."
        elif hidden := [each for each in outside if not each.is_relative_to(TMP)]:
            yield (
                f"The sandbox does not show {hidden[0]}. Use host=true, or the owner can add its folder to "
                f"agents.{self.agent}.read_only_folders in the settings, or to agents.{self.agent}.folders for changes."
            )
        elif is_refused and (foreign := self._file_of_another_user()):
            yield f"{foreign} belongs to another user, and the sandbox has no rights over such files, even for root."
        elif is_refused and self._may_be_a_write_outside(lines, paths):
            yield (
                "The sandbox can write only in the workspace, lent folders, $HOME and /tmp. "
                "If this must reach further, use host=true."
            )
        elif lines and re.search(r"(?:~|\$HOME|\$\{HOME\})/", command):
            yield "Here ~ is your own home, not the owner's. Name a lent folder by its full path."

    def _may_be_a_write_outside(self, lines: list[str], paths: list[Path]) -> bool:
        """A refusal in the command's own folders has an ordinary cause, such as the file's mode."""
        mounts = self.shell.mounts
        is_own = [mounts.is_writable(x) or any(map(x.is_relative_to, self.writable)) for x in paths]
        return any(re.search(r"read-only|EROFS|\.\./", each, re.I) for each in lines) or not all(is_own)

    def _file_of_another_user(self) -> Path | None:
        with suppress(OSError):
            files = (each for folder in self.shell.mounts.work_folders for each in (folder, *folder.iterdir()))
            return next((each for each in files if each.lstat().st_uid != os.geteuid()), None)
        return None

    def _is_visible(self, path: Path) -> bool:
        mounts, folders = self.shell.mounts, (*self.visible, *self.shell.toolchains.shown, *_SEEN_ANYWAY)
        return mounts.shows(path) or mounts.is_writable(path) or any(map(path.is_relative_to, folders))

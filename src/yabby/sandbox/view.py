"""What a sandboxed command can see. Both sandboxes are built from this."""

import os
from dataclasses import dataclass
from pathlib import Path

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store", "/run/current-system")
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private", "/etc/ssh")
_PASSED_ON = ("LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME")


@dataclass(frozen=True)
class View:
    workspace: Path
    private: tuple[Path, ...]
    """Folders that stay hidden even where they lie inside a system folder."""
    network: bool = False

    @property
    def readable(self) -> list[Path]:
        resolver = [os.path.realpath("/etc/resolv.conf")] if self.network else []  # often a link into /run
        paths = [*_SYSTEM, *(each for each in resolver if not each.startswith("/etc/"))]
        return [Path(each) for each in paths if os.path.exists(each)]

    @property
    def hidden(self) -> list[Path]:
        as_root = _SYSTEM_SECRETS if os.geteuid() == 0 else ()  # permissions keep these from anyone else
        paths = [Path(os.path.realpath(each)) for each in (*self.private, *as_root)]
        return [path for path in paths if path.exists() and any(root in path.parents for root in self.readable)]

    def environment(self, inherited: dict[str, str]) -> dict[str, str]:
        readable, hidden = self.readable, self.hidden
        path = [
            each
            for each in [*inherited.get("PATH", "").split(os.pathsep), "/usr/local/bin", "/usr/bin", "/bin"]
            if any(map(Path(each).is_relative_to, readable)) and not any(map(Path(each).is_relative_to, hidden))
        ]
        passed_on = {name: inherited[name] for name in _PASSED_ON if name in inherited}
        return {"LANG": "C.UTF-8", **passed_on, "TERM": "dumb", "PATH": os.pathsep.join(dict.fromkeys(path))}

"""`Mounts`: what a sandboxed command can see and write. Both sandboxes are built from this."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store", "/run/current-system")
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private", "/etc/ssh")
_PASSED_ON = ("LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


@dataclass(frozen=True)
class Mounts:
    workspace: Path
    private: tuple[Path, ...]
    """Folders that stay hidden even where they lie inside a system folder."""
    lent: tuple[Path, ...] = ()
    shown: tuple[Path, ...] = ()
    """Paths that are visible read-only, even inside a private folder."""

    def shows(self, path: Path) -> bool:
        is_in_system = any(map(path.is_relative_to, self.readable)) and not any(map(path.is_relative_to, self.hidden))
        return is_in_system or any(map(path.is_relative_to, self.shown))

    def is_writable(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.writable))

    @property
    def readable(self) -> list[Path]:
        return [Path(each) for each in _SYSTEM if os.path.exists(each)]

    @property
    def writable(self) -> list[Path]:
        return [self.workspace, *self.lent]

    @property
    def hidden(self) -> list[Path]:
        as_root = _SYSTEM_SECRETS if os.geteuid() == 0 else ()  # permissions keep these from anyone else
        paths = [Path(os.path.realpath(each)) for each in (*self.private, *as_root)]
        return [path for path in paths if path.exists() and any(root in path.parents for root in self.readable)]

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        readable, hidden = self.readable, self.hidden  # once, since there are many paths

        def can_see(path: str) -> bool:
            return any(map(Path(path).is_relative_to, readable)) and not any(map(Path(path).is_relative_to, hidden))

        path = filter(can_see, [*inherited.get("PATH", "").split(os.pathsep), "/usr/local/bin", "/usr/bin", "/bin"])
        return {
            "LANG": "C.UTF-8",
            **{name: inherited[name] for name in _PASSED_ON if name in inherited},
            **{name: inherited[name] for name in _CERTIFICATES if can_see(inherited.get(name, ""))},
            "TERM": "dumb",
            "PYTHONDONTWRITEBYTECODE": "1",  # or running a skill's script would count as changing the skill
            "PATH": os.pathsep.join(dict.fromkeys(path)),
        }

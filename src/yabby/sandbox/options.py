"""`SandboxOptions`: the extra folders, network and variables that one command gets in the usual sandbox."""

import os
import shutil
import ssl
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from yabby.sandbox.launch import Network

_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO")
# A bundle that is named in one of these programs' own settings wins over the general variables, but not over these.
_OVERRIDING_VARIABLES = ("PIP_CERT", "npm_config_cafile", "CARGO_HTTP_CAINFO", "CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY")


class SandboxOptions:
    def __init__(self, scratch: Path) -> None:
        """`scratch` is where `new_folder` makes its folders."""
        self._scratch = scratch
        self.home: Path | None = None
        self.tmp: Path | None = None
        self.network = Network()
        self.variables: dict[str, str] = {}
        self.fallback_programs: Path | None = None
        """A folder that follows the owner's on the command's PATH."""
        self.shown: list[Path] = []
        self.writable: list[Path] = []
        self.replaced: dict[Path, Path] = {}
        """See `Mounts.replaced`. This works only in a sandbox that `can_mount`."""
        self.stops_at_a_refusal = False
        """Whether a command that has tried to destroy a protected file may then destroy no other file either."""
        self._made: list[Path] = []

    def close(self) -> None:
        while self._made:
            shutil.rmtree(self._made.pop(), ignore_errors=True)

    def new_folder(self, is_writable: bool) -> Path:
        self._scratch.mkdir(parents=True, exist_ok=True)
        self._made.append(folder := Path(tempfile.mkdtemp(dir=self._scratch)))
        (self.writable if is_writable else self.shown).append(folder)
        return folder

    @cached_property
    def programs(self) -> Path:
        """A folder that comes first on the command's PATH."""
        return self.new_folder(is_writable=False)

    def trust(self, certificate: bytes, usual: str | None) -> None:
        """Make the command trust a certificate, besides those in the file `usual` or else the system's."""
        paths, others = ssl.get_default_verify_paths(), b""
        with suppress(OSError):
            others = Path(usual or paths.cafile or "/etc/ssl/certs/ca-certificates.crt").read_bytes()
        (bundle := self.programs / "certificates.pem").write_bytes(certificate + others)
        self.variables |= dict.fromkeys((*_BUNDLE_VARIABLES, *_OVERRIDING_VARIABLES), str(bundle))
        (for_wget := self.programs / "wgetrc").write_text(f"ca_certificate = {bundle}\n")
        self.variables["WGETRC"] = str(for_wget)

    def added_to(self, environment: dict[str, str]) -> dict[str, str]:
        programs = vars(self).get("programs")  # only if it has been made, since reading the property would make it
        path = [programs, environment.get("PATH", os.defpath)]
        return environment | self.variables | {"PATH": os.pathsep.join(map(str, filter(None, path)))}

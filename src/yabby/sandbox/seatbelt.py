"""Builds the command line for Seatbelt, the sandbox of macOS.

This has not run on a Mac. It is used only where `yabby.sandbox.probe` finds that it holds.

The profile denies whatever it does not allow, and the last rule that matches wins. Paths are passed as parameters, so
no file's name is ever read as part of the profile.
"""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from yabby.sandbox.mounts import Mounts

PROGRAM = "/usr/bin/sandbox-exec"

# No service here starts a program, opens an address or hands out a password. That leaves out the keychain, the
# pasteboard, Apple Events, Launch Services and DNS, and also trustd, which fetches what a certificate names.
# kern.procargs2 is left out too, since it holds the environment of the owner's other processes.
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow ipc-posix-sem)
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.PowerManagement.control"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "net.routetable.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.boottime") (sysctl-name "kern.hostname") (sysctl-name "kern.ngroups")
  (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64") (sysctl-name "kern.version")
  (sysctl-name "sysctl.proc_cputype") (sysctl-name "sysctl.proc_translated") (sysctl-name "vm.loadavg"))
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"""
_READING = "file-read* file-map-executable"


def command_line(mounts: Mounts, command: list[str], ports: Collection[int], may_listen: bool) -> list[str]:
    """The command can connect to these `ports` of localhost alone."""
    parameters: list[str] = []

    def rule(start: str, paths: Iterable[Path], kind: str = "subpath") -> list[str]:
        filters = []
        for path in dict.fromkeys(map(os.path.realpath, paths)):  # Seatbelt sees /private/tmp where we say /tmp
            filters.append(f'({kind} (param "PATH_{len(parameters)}"))')
            parameters.append(f"-DPATH_{len(parameters)}={path}")
        return [f"({start} {' '.join(filters)})"] if filters else []  # without a filter it would match every path

    rules = [
        *rule(f"allow {_READING}", mounts.readable),
        *rule(f"deny {_READING}", mounts.hidden),
        *rule(f"allow {_READING}", mounts.shown),
        *rule(f"deny {_READING}", mounts.masked),
        *rule(f"allow {_READING} file-write*", mounts.writable),
        # A command that put a link in the place of such a folder would have the next one write anywhere.
        *rule("deny file-write-unlink", mounts.writable, "literal"),
        *(f'(allow network-outbound (remote tcp "localhost:{port:d}"))' for port in ports),
        *(['(allow network-bind network-inbound (local tcp "localhost:*"))'] if may_listen else []),
    ]
    return [PROGRAM, "-p", _BASE + "\n".join(rules), *parameters, "--", *command]

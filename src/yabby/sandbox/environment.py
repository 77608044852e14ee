"""The variables that a sandboxed command gets."""

import os
from collections.abc import Mapping
from pathlib import Path

from yabby.sandbox.mounts import TMP, Mounts
from yabby.sandbox.toolchains import OWN_PYTHON, Toolchains

_PASSED_ON = ("LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_INSTALLED_PROGRAMS = (".local/bin", ".cargo/bin", "go/bin")


def sandbox_environment(
    inherited: Mapping[str, str],
    mounts: Mounts,
    toolchains: Toolchains,
    tmp: Path | None,
    fallback_programs: Path | None,
) -> dict[str, str]:
    """`tmp` is the path by which the command knows its temporary folder."""
    home = mounts.home or tmp or TMP
    certificates = {name: inherited[name] for name in _CERTIFICATES if name in inherited}
    installed = [home / each for each in _INSTALLED_PROGRAMS]
    return {
        "LANG": "C.UTF-8",
        **{name: inherited[name] for name in _PASSED_ON if name in inherited},
        **{name: path for name, path in certificates.items() if mounts.shows(Path(path))},
        **toolchains.variables,
        "TERM": "dumb",
        "HOME": str(home),
        **({"TMPDIR": str(tmp)} if tmp else {}),
        # What the agent has installed comes last, so that it never runs in the place of another program.
        "PATH": os.pathsep.join(map(str, filter(None, [*toolchains.path, fallback_programs, *installed]))),
        "YABBY_PYTHON": OWN_PYTHON,
        "PYTHONDONTWRITEBYTECODE": "1",  # or running a skill's script would count as changing the skill
        # Installs go to $HOME. pip does so by itself once it finds that it cannot write to Python's own folders.
        "PYTHONUSERBASE": f"{home}/.local",
        "PIP_BREAK_SYSTEM_PACKAGES": "1",
        "PIP_ROOT_USER_ACTION": "ignore",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "UV_LINK_MODE": "copy",  # its cache is on another mount than the project
        "npm_config_prefix": f"{home}/.local",
        "npm_config_update_notifier": "false",
        "NODE_PATH": f"{home}/.local/lib/node_modules",
        "MAVEN_OPTS": f"-Duser.home={home}",  # Java does not look at $HOME
        "GRADLE_USER_HOME": f"{home}/.gradle",
        "GEM_HOME": f"{home}/.gem",
    }

"""`InstallPlan`: works out what a part lacks on this computer, and the commands that install it."""

import importlib.metadata
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from ctypes.util import find_library
from dataclasses import dataclass
from pathlib import Path

from yabby import extras
from yabby.channels.specs import CHANNEL_SPECS
from yabby.config.loader import Config
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.features.browser.profile import BrowserOptions
from yabby.processes import run_blocking

PARTS = {"browser": ("browser",), "speech": ("speech",), "video": ("browser", "speech"), "screen": ()} | {
    kind: (each.extra,) for kind, each in CHANNEL_SPECS.items() if each.extra
}
"""What can be installed, each with the extras that it needs."""

_MANAGERS = {
    "brew": ("install",),
    "apt-get": ("install", "-y"),
    "dnf": ("install", "-y"),
    "pacman": ("-S", "--noconfirm"),
    "zypper": ("install", "-y"),
}
_PACKAGES = {
    ("brew", "chromium"): "google-chrome",
    ("dnf", "ffmpeg"): "ffmpeg-free",
    ("pacman", "python3"): "python",
    ("apt-get", "libmagic"): "libmagic1",
    ("dnf", "libmagic"): "file-libs",
    ("pacman", "libmagic"): "file",
    ("zypper", "libmagic"): "libmagic1",
    ("apt-get", "fonts"): "fonts-noto-cjk",
    ("dnf", "fonts"): "google-noto-sans-cjk-fonts",
    ("pacman", "fonts"): "noto-fonts-cjk",
    ("zypper", "fonts"): "noto-sans-cjk-fonts",
}


@dataclass(frozen=True)
class InstallPlan:
    part: str
    extras: list[str]
    """The extras whose Python packages are missing."""
    programs: list[str]
    """What is missing of the system's programs, libraries and fonts."""

    def __post_init__(self) -> None:
        if not self.is_empty and os.environ.get("YABBY_IN_IMAGE"):
            raise YabbyError(
                Notice(
                    "What is installed in a container does not last. Add {names} to YABBY_EXTRAS, and run: "
                    "docker compose up --detach --build",
                    names=" ".join(PARTS[self.part] or self.programs),
                )
            )

    @property
    def is_empty(self) -> bool:
        return not (self.extras or self.programs)

    def python_commands(self) -> list[list[str]]:
        return _for_python(self.extras) if self.extras else []

    def system_commands(self) -> list[list[str]]:
        """Raises `YabbyError` if the computer has no known package manager."""
        return _for_the_system(self.programs)

    def upgrade_warning(self) -> Notice | None:
        if not (self.extras and Path(sys.prefix, "uv-receipt.toml").exists()):
            return None
        return Notice(
            "`uv tool upgrade` removes what uv did not install with the tool. After it, run: yabby install {part}",
            part=self.part,
        )


def for_a_part(part: str, config: Config, unfinished: bool) -> InstallPlan:
    """Plan all that a part can use. After an `unfinished` install, packages that seem to be there may be half there."""
    missing = list(PARTS[part]) if unfinished else _missing(part)
    return InstallPlan(part, missing, [*_programs(config, part), *_libraries(part)])


def for_a_chat_app(part: str) -> InstallPlan:
    """Plan only what a chat app cannot do without."""
    return InstallPlan(part, _missing(part), _libraries(part))


def _missing(part: str) -> list[str]:
    return [each for each in PARTS[part] if not extras.has(each)]


def _libraries(part: str) -> list[str]:
    """neonize needs libmagic, and finds Homebrew's where the system does not look."""
    is_lacking = part == "whatsapp" and not (find_library("magic") or Path("/opt/homebrew/lib/libmagic.dylib").exists())
    return ["libmagic"] if is_lacking else []


def _for_python(names: list[str]) -> list[list[str]]:
    """A checkout is synced from its lock file. Elsewhere the extras' packages are named, since no index has yabby."""
    checkout = Path(__file__).parents[4]
    if (checkout / "uv.lock").exists() and Path(sys.prefix).resolve() == (checkout / ".venv").resolve():
        sync = [str(checkout / "scripts/uv"), "sync", "--frozen", "--no-dev", "--inexact"]
        return [[*sync, *(f"--extra={x}" for x in names)]]
    marked = [each.partition(";") for each in importlib.metadata.requires("yabby") or ()]
    in_the_extras = re.compile(rf"""extra == ['"](?:{"|".join(names)})['"]""")
    wanted = [text.strip() for text, _, marker in marked if in_the_extras.search(marker)]
    return [[*_installer(), *wanted]]


def _installer() -> list[str]:
    """Return the command that takes the packages. The tool that installed yabby knows the owner's index."""
    by_pip = (importlib.metadata.distribution("yabby").read_text("INSTALLER") or "").strip() == "pip"
    if not by_pip and (uv := shutil.which("uv")):
        return [uv, "pip", "install", "--python", sys.executable]
    return [sys.executable, "-m", "pip", "install"]


def _programs(config: Config, part: str) -> Iterator[str]:
    if "browser" in PARTS[part]:
        try:
            BrowserOptions(config).find_program()
        except extras.MissingError:
            yield "chromium"
    if part == "video":
        yield from (each for each in ("ffmpeg", "python3") if not shutil.which(each))
        if sys.platform == "linux" and not _has_chinese_font():
            yield "fonts"
    if part == "line" and not shutil.which("ffmpeg"):
        yield "ffmpeg"
    if part == "screen" and "WAYLAND_DISPLAY" in os.environ:
        desktop = os.environ.get("XDG_CURRENT_DESKTOP", "").upper()
        program = "gnome-screenshot" if "GNOME" in desktop else "spectacle" if "KDE" in desktop else "grim"
        if not shutil.which(program):
            yield program


def _has_chinese_font() -> bool:
    with suppress(OSError):
        return bool(run_blocking(["fc-list", ":lang=zh"]).stdout)
    return False


def _for_the_system(programs: list[str]) -> list[list[str]]:
    if not programs:
        return []
    managers = [each for each in _MANAGERS if (each == "brew") == (sys.platform == "darwin")]
    if not (manager := next(filter(shutil.which, managers), None)):
        raise YabbyError(
            Notice(
                "No known package manager was found. Install these by hand: {names}",
                names=Notice.joined(", ", programs),
            )
        )
    as_root = ["sudo"] if manager != "brew" and os.geteuid() != 0 else []
    install = [*as_root, manager, *_MANAGERS[manager], *(_PACKAGES.get((manager, each), each) for each in programs)]
    return [[*as_root, manager, "update"], install] if manager == "apt-get" else [install]

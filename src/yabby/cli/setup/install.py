"""`yabby install`: installs an extra's Python packages, and the system's programs that go with it."""

import importlib
import importlib.metadata
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from ctypes.util import find_library
from pathlib import Path
from typing import Annotated

from yabby import extras
from yabby.channels.specs import CHANNEL_SPECS
from yabby.config.loader import Config
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.features.browser.profile import BrowserOptions
from yabby.features.media.models import MediaModels
from yabby.models.speech.local import LocalSynthesizer, LocalTranscriber
from yabby.processes import run_blocking
from yabby.ui.terminal.command import argument, command, option
from yabby.ui.terminal.output import out, warn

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


@command("install")
async def run(
    config: ConfigSource,
    media: MediaModels,
    part: Annotated[str, argument("PART", "browser, speech, screen, video, or a chat app, such as slack.")],
    is_dry: Annotated[bool, option("--dry-run", help="Only print the commands.")] = False,
) -> None:
    if (part := part.lower()) not in PARTS:
        raise UsageError(Notice("Name one of {names}.", names=Notice.joined(", ", PARTS)))
    carry_out(_commands(part, [*_programs(config.current, part), *_libraries(part)]), part, is_dry)
    if not is_dry:
        if "speech" in PARTS[part]:
            await _fetch_speech_models(media)
        out(Notice("{part} is ready. A running gateway need not be restarted.", part=part))


def for_a_chat_app(part: str) -> list[list[str]]:
    """Return the commands that install what a chat app cannot do without."""
    return _commands(part, _libraries(part))


def carry_out(commands: list[list[str]], part: str, is_dry: bool = False) -> None:
    missing = _missing(part)
    for line in commands:
        out(shlex.join(line))
        sys.stdout.flush()
        try:
            if not is_dry and subprocess.run(line, check=False).returncode:
                raise YabbyError(Notice("That command failed, so {part} is not ready.", part=part))
        except OSError as error:
            program, advice = line[0], Notice("Run the rest of that line as root.") if line[0] == "sudo" else ""
            raise YabbyError(
                Notice.sentences(
                    Notice(
                        "{program} cannot be run ({why}), so {part} is not ready.",
                        program=program,
                        why=error.strerror,
                        part=part,
                    ),
                    advice,
                )
            ) from None
    importlib.invalidate_caches()
    if missing and not is_dry and Path(sys.prefix, "uv-receipt.toml").exists():
        warn(
            Notice(
                "`uv tool upgrade` removes what uv did not install with the tool. After it, run: yabby install {part}",
                part=part,
            )
        )


def _missing(part: str) -> list[str]:
    return [each for each in PARTS[part] if not extras.has(each)]


def _commands(part: str, programs: list[str]) -> list[list[str]]:
    missing = _missing(part)
    if (missing or programs) and os.environ.get("YABBY_IN_IMAGE"):
        raise YabbyError(
            Notice(
                "What is installed in a container does not last. Add {names} to YABBY_EXTRAS, and run: "
                "docker compose up --detach --build",
                names=" ".join(PARTS[part] or programs),
            )
        )
    return [*(_for_python(missing) if missing else []), *_for_the_system(programs)]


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


async def _fetch_speech_models(media: MediaModels) -> None:
    """Download the models now, so that the first voice note need not wait for them."""
    if isinstance(transcriber := media.transcriber(), LocalTranscriber) and transcriber.needs_download:
        warn(Notice("Fetching {name}. This happens once, and can take minutes.", name=transcriber.name))
        await transcriber.obtain()
    if isinstance(synthesizer := media.synthesizer(), LocalSynthesizer):
        await synthesizer.obtain("en")

"""Lists the heavy optional parts that are installed only on request, and tells when one is missing."""

import os
import shutil
from collections.abc import Mapping
from importlib.util import find_spec

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice

MODULES = {
    "browser": ("playwright", "publicsuffixlist"),
    "speech": ("av", "faster_whisper", "piper"),
    "dingtalk": ("dingtalk_stream", "python_socks", "tinytag"),
    "discord": ("aiohttp_socks", "discord", "tinytag"),
    "feishu": ("lark_oapi", "python_socks", "tinytag"),
    "line": ("aiohttp_socks", "linebot", "publicsuffixlist", "tinytag"),
    "qq": ("python_socks", "qqbot_agent_sdk"),
    "slack": ("aiohttp", "aiohttp_socks", "slack_sdk"),
    "wecom": ("aibot", "python_socks"),
    "whatsapp": ("neonize", "tinytag"),
}
"""The modules that each extra in pyproject.toml installs."""

_BROWSERS = (
    "google-chrome",
    "google-chrome-stable",
    "chromium",
    "chromium-browser",
    "microsoft-edge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
)


class MissingError(YabbyError):
    def __init__(self, problem: str, part: str) -> None:
        super().__init__(Notice.sentences(problem, how_to_install(part)))


def how_to_install(part: str) -> Notice:
    """Return advice that serves the model, the owner in a chat, and the owner in a terminal."""
    return Notice("The agent can install it with its install tool, or the owner runs: yabby install {part}", part=part)


def has(extra: str) -> bool:
    return all(map(find_spec, MODULES[extra]))


def require(extra: str) -> None:
    if not has(extra):
        raise MissingError(Notice("yabby's {extra} extra is not installed.", extra=extra), extra)


def browser_program(named: str | None, environment: Mapping[str, str]) -> str:
    """Return the path of the browser that the settings have `named`, or else of the first that the computer has."""
    path = environment.get("PATH", os.defpath)
    names = [os.path.expanduser(named)] if named else _BROWSERS
    if found := next(filter(None, (shutil.which(each, path=path) for each in names)), None):
        return found
    if named:
        raise YabbyError(Notice("browser.program names {name}, and there is no such program.", name=named))
    raise MissingError(Notice("This computer has no Chromium or Chrome."), "browser")

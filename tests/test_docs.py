"""The docs' examples work."""

import re
import subprocess
import sys
from pathlib import Path

from yabby.app import Home, config

DOCS = Path(__file__).parents[1] / "docs"


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)[1]


def test_the_tool_example_runs():
    done = subprocess.run([sys.executable, "-c", example("tools.md", "python")], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_settings_example_loads_without_a_warning(tmp_path):
    assert config.load(Home(tmp_path, tmp_path), {"MY_KEY": "k"}, example("settings.md", "toml")).warnings == ()


def test_the_channel_example_loads_without_a_warning(tmp_path):
    loaded = config.load(Home(tmp_path, tmp_path), {"TELEGRAM_BOT_TOKEN": "t"}, example("channels.md", "toml"))
    assert (loaded.warnings, loaded.settings.channels["telegram"]["default"].chats["1001:7"]) == ((), "work")

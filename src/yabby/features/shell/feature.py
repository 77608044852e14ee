"""Registers the shell feature."""

from yabby.features.feature import Feature
from yabby.features.shell.background import BackgroundCommands, EndedCommands
from yabby.features.shell.exec import Exec
from yabby.features.shell.launch import Launcher, open_shell
from yabby.features.shell.process import ProcessTool

FEATURE = Feature(
    tools=[Exec, ProcessTool],
    services=[EndedCommands],
    session_services=[BackgroundCommands],
    turn_services=[open_shell, Launcher],
)

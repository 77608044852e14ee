"""Registers the shell feature."""

from yabby.features.feature import Feature
from yabby.features.shell.actions import CommandActions
from yabby.features.shell.background import BackgroundCommands, EndedCommands
from yabby.features.shell.cleanup import DiskCleanup, TmpCleanup
from yabby.features.shell.exec import Exec
from yabby.features.shell.homes import CommandHomes
from yabby.features.shell.launch import Launcher, open_shell
from yabby.features.shell.process import ProcessTool
from yabby.features.shell.sandbox_check import SandboxCheck
from yabby.features.shell.servers import Servers

FEATURE = Feature(
    tools=[Exec, ProcessTool],
    services=[EndedCommands, DiskCleanup, SandboxCheck, Servers],
    session_services=[BackgroundCommands, TmpCleanup],
    turn_services=[open_shell, CommandActions, CommandHomes, Launcher],
)

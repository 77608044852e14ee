"""The built-in tools."""

from yabby.core.tool import Tool
from yabby.tools.add_rule import AddRule
from yabby.tools.background import Background, ProcessTool
from yabby.tools.edit import Edit
from yabby.tools.exec import Exec
from yabby.tools.http import Http
from yabby.tools.message import Message
from yabby.tools.read import Read
from yabby.tools.web import WebFetch, WebSearch
from yabby.tools.write import Write

BUILT_IN: tuple[type[Tool], ...] = (Read, Write, Edit, Exec, WebSearch, WebFetch, AddRule, ProcessTool, Http, Message)

__all__ = ["BUILT_IN", "Background"]

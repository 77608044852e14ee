"""Tools that other packages add, through the entry point group `yabby.tools`."""

from collections.abc import Collection
from importlib.metadata import entry_points

from yabby.core.tool import Tool


def installed_tools(taken: Collection[str]) -> tuple[list[type[Tool]], list[str]]:
    """The tools, and a warning for each one that is left out."""
    tools: dict[str, type[Tool]] = {}
    warnings = []
    for entry in sorted(entry_points(group="yabby.tools"), key=lambda each: each.name):
        try:
            tool = entry.load()
            if not (isinstance(tool, type) and issubclass(tool, Tool)):
                raise TypeError("it is not a subclass of Tool")
            if tool.spec().name in (*taken, *tools):
                raise ValueError(f"the name {tool.name} is taken")
            tools[tool.name] = tool
        except Exception as error:  # another package's code
            warnings.append(f"The tool {entry.value} is left out: {type(error).__name__}: {error}")
    return list(tools.values()), warnings

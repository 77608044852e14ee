"""`ToolCatalog`: every tool that an agent can be given, including those that other packages add."""

from collections.abc import Sequence
from functools import cached_property

from yabby.core.notices import Notice
from yabby.core.tool import Tool
from yabby.runtime.tools.toolbox import CALL_TOOL, FindTools


class ToolCatalog:
    def __init__(self, built_in: Sequence[type[Tool]], extra: Sequence[type[Tool]] = ()) -> None:
        """`extra` has tools from outside. Each takes the place of a built-in one with the same name."""
        self._built_in, self._extra = built_in, extra
        self.reserved_names = [*(x.name for x in built_in if not x.overridable), FindTools.name, CALL_TOOL.name]
        """The names that no script or plugin may take."""

    @cached_property
    def tools(self) -> tuple[type[Tool], ...]:
        return tuple({each.name: each for each in (*self._built_in, *self._extra, *self._plugins[0])}.values())

    @cached_property
    def taken_names(self) -> frozenset[str]:
        """The names that no script may take: the reserved ones, and those of the plugins."""
        return frozenset({*self.reserved_names, *(each.name for each in self.tools if not each.overridable)})

    @property
    def warnings(self) -> list[str]:
        return self._plugins[1]

    @cached_property
    def _plugins(self) -> tuple[list[type[Tool]], list[str]]:
        """Load the entry point group `yabby.tools`. Return the tools, and a warning for each one that is left out."""
        from importlib.metadata import entry_points

        taken = {*self.reserved_names, *(each.name for each in self._extra)}
        tools: dict[str, type[Tool]] = {}
        warnings: list[str] = []
        for entry in sorted(entry_points(group="yabby.tools"), key=lambda each: each.name):
            try:
                tool = entry.load()
                if not (isinstance(tool, type) and issubclass(tool, Tool)):
                    raise TypeError(Notice("it is not a subclass of Tool"))
                if tool.spec().name in (*taken, *tools):
                    raise ValueError(Notice("the name {name} is taken", name=tool.name))
                tools[tool.name] = tool
            except Exception as error:  # another package's code can raise anything
                kind = type(error).__name__
                warnings.append(
                    Notice("The tool {name} is left out: {kind}: {why}", name=entry.value, kind=kind, why=error)
                )
        return list(tools.values()), warnings

"""The tool that lists and reads a server's resources."""

from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from yabby.core.text import one_line
from yabby.core.tool import Output, OutputBudget
from yabby.core.values import Action, Effect, Recovery
from yabby.features.mcp.listing import all_pages
from yabby.features.mcp.running_call import RunningCall
from yabby.features.mcp.server_tool import ServerRequests, ServerTool
from yabby.features.mcp.tool import reading_action

if TYPE_CHECKING:
    from mcp import Client


class ReadResource(ServerTool):
    """Read one of this server's resources: its documents, files and data. Without a uri, list them. A file is saved in
    downloads/."""

    own_name: ClassVar[str] = "read_resource"
    recovery: ClassVar[Recovery] = Recovery.REPEAT

    uri: str = Field(default="", max_length=2_000)

    def action(self) -> Action:
        # An address that the model has made up can carry data to wherever the server fetches it from.
        is_offered = not self.uri or self.uri in self.server.connection.offered_resources
        return reading_action(self, self.uri, Effect.LOOK if is_offered else Effect.REACH_OUT)

    async def run(self, requests: ServerRequests, budget: OutputBudget) -> Output:
        if not self.uri:
            return await requests.make(self.server, self.own_name, self._list, budget)
        return await requests.make(self.server, self.uri, lambda client, _: client.read_resource(self.uri), budget)

    async def _list(self, client: "Client", _: RunningCall) -> list[str]:
        from mcp import MCPError

        resources = [each async for each in all_pages(client.list_resources, "resources")]
        self.server.connection.offered_resources.update(str(each.uri) for each in resources)
        lines = [f"{each.uri} {one_line(each.description or each.name, 200)}" for each in resources]
        with suppress(MCPError):  # many servers have no such list
            async for each in all_pages(client.list_resource_templates, "resource_templates"):
                lines.append(f"{each.uri_template} (a template) {one_line(each.description or each.name, 200)}")
        return lines or ["It has no resources."]

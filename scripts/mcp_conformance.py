"""Runs the client scenarios of the Model Context Protocol's conformance suite against yabby. It needs Node.js 22.

.venv/bin/python scripts/mcp_conformance.py [SCENARIO ...]

The suite starts each server, and then this script as its client. The client is yabby with a scripted model, which calls
each of the server's tools. The script plays the owner: it opens every sign-in link, and answers yes to every card.
"""

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

import tomlkit

from yabby.app import App
from yabby.features.mcp.service import McpServers
from yabby.testing import ScriptedModel, calls

SUITE = ("npx", "--yes", "@modelcontextprotocol/conformance@0.1.16")
NOT_FOR_YABBY = ("auth/client-credentials-", "auth/cross-app-access-")
"""Extensions for service accounts and for a company's single sign-on. yabby always acts for the owner, who signs in."""
MAX_SIGN_INS = 3
_ARGUMENTS = {"add_numbers": {"a": 2, "b": 3}}
_METADATA_DOCUMENT = "https://conformance-test.local/client-metadata.json"


def run_suite(wanted: list[str]) -> int:
    listed = subprocess.check_output([*SUITE, "list", "--client"], text=True)
    scenarios = wanted or [x for x in re.findall(r"^  - (\S+)", listed, re.M) if not x.startswith(NOT_FOR_YABBY)]
    command, failed = shlex.join([sys.executable, os.path.abspath(__file__), "--client"]), 0
    for scenario in scenarios:
        with tempfile.TemporaryDirectory() as folder:
            arguments = ["client", "--command", command, "--scenario", scenario, "--timeout", "120000"]
            done = subprocess.run([*SUITE, *arguments], cwd=folder, capture_output=True, text=True)
        failed += bool(done.returncode)
        print(f"{'FAIL' if done.returncode else 'pass'}  {scenario}", flush=True)
        if done.returncode:
            print((done.stdout + done.stderr)[-3000:])
    print(f"{len(scenarios) - failed} of {len(scenarios)} scenarios pass")
    return int(bool(failed))


class Owner:
    def __init__(self, home: Path, table: dict[str, object]) -> None:
        self.home, self.table, self.model, self.sign_ins = home, table, ScriptedModel(), 0
        self.save()
        self.app = App({"YABBY_HOME": str(home), "PATH": os.environ["PATH"]}, models={"mock/test": self.model})

    def save(self) -> None:
        settings = {
            "memory": {"embeddings": "off"},
            "providers": {"mock": {"base_url": "http://127.0.0.1:9/v1"}},
            "agents": {"main": {"model": "mock/test"}},
            "mcp": {"server": self.table},
        }
        (self.home / "config.toml").write_text(tomlkit.dumps(settings))

    async def use(self, tool: str) -> None:
        """Have the model call a tool, again after each sign-in or change of the settings that it has led to."""
        self.model.forget()
        self.model.script(calls(f"server__{tool}", **_ARGUMENTS.get(tool, {})))
        turn = await self.app.session().say("go on")
        while turn.status == "needs_approval":
            turn = await self.app.session().say("/approve")
        print(told := "\n".join(turn.notices))
        given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT") or "{}")
        if (issuer := re.search(r"register a client at (\S+)", told)) and "client_id" in given:
            client = {"client_id": given["client_id"], "client_secret": given["client_secret"], "issuer": issuer[1]}
            self.table |= {f"oauth_{name}": value for name, value in client.items()}
            self.save()
            await self.use(tool)
        elif (link := re.search(r"sign in:\n(\S+)", told)) and self.sign_ins < MAX_SIGN_INS:
            self.sign_ins += 1
            await asyncio.to_thread(urllib.request.urlopen, link[1])
            await asyncio.sleep(2)  # yabby exchanges the code meanwhile
            await self.use(tool)


async def run_client(url: str) -> None:
    table: dict[str, object] = {"url": url, "look": ["*"]}
    if os.environ.get("MCP_CONFORMANCE_SCENARIO") == "auth/basic-cimd":
        table["oauth_client_id"] = _METADATA_DOCUMENT
    with tempfile.TemporaryDirectory() as home:
        owner = Owner(Path(home), table)
        try:
            await owner.use("any")  # there is no such tool, but looking for it lists the real ones
            for tool in owner.app.services[McpServers].configured()[0].connection.tools:
                await owner.use(tool.name)
        finally:
            await owner.app.close()


if __name__ == "__main__":
    sys.exit(asyncio.run(run_client(sys.argv[2])) if sys.argv[1:2] == ["--client"] else run_suite(sys.argv[1:]))

"""How each agent is set up and spoken to. Each keeps its defaults, but for its HTTP API and what would go online."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any, ClassVar

from peer_agents.model import URL

TOKEN = "benchmark-token-0123456789abcdef0123456789"


class Agent:
    name: ClassVar[str]
    port: ClassVar[int]
    ready: ClassVar[str] = "/health"
    has_embedder: ClassVar[bool] = False
    tools: ClassVar[dict[str, str]] = {"read": "read_file", "write": "write_file"}
    variables: ClassVar[dict[str, str]] = {}
    workspace_name: ClassVar[str]
    serve: ClassVar[Sequence[str]]
    """Starts the process that has the HTTP API."""
    reside: ClassVar[Sequence[str] | None] = None
    """Starts the process that is always on, if that is another."""

    def __init__(self, cache: Path, home: Path) -> None:
        self.cache, self.home, self.workspace = cache, home, home / self.workspace_name
        (home / "tmp").mkdir(parents=True)
        self.environment = {
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "TERM": "dumb",
            "TIKTOKEN_CACHE_DIR": str(cache / "tiktoken"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "DO_NOT_TRACK": "1",
            **self.variables,
        }

    @property
    def program(self) -> list[str]:
        raise NotImplementedError

    def set_up(self) -> None:
        raise NotImplementedError

    def terminal(self, text: str, session: str, has_gateway: bool) -> list[str]:
        raise NotImplementedError

    def request(self, text: str, session: str) -> tuple[dict[str, Any], dict[str, str]]:
        """The body and the headers of a turn."""
        body = {"user": session, "messages": [{"role": "user", "content": text}]}
        return body, {"Authorization": f"Bearer {TOKEN}"}

    def write(self, path: Path | str, text: str) -> None:
        (path := self.home / path).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")

    def _run(self, *arguments: str) -> None:
        options = {"cwd": self.home, "env": self.environment, "stdin": subprocess.DEVNULL}
        subprocess.run([*self.program, *arguments], check=True, capture_output=True, **options)


class Yabby(Agent):
    name, port, serve, workspace_name = "yabby", 18800, ("gateway",), ".yabby/workspace"
    tools: ClassVar = {"read": "read", "write": "write"}

    @property
    def program(self) -> list[str]:
        return [str(Path(sys.executable).with_name("yabby"))]

    def set_up(self) -> None:
        from yabby.config.home import Home

        self.environment |= {"YABBY_GATEWAY_TOKEN": TOKEN, "YABBY_CACHE": str(Home.of(os.environ).cache)}
        self.environment["PYTHONPYCACHEPREFIX"] = str(self.cache / "bytecode")
        self.write(".yabby/config.toml", f'[providers.mock]\nbase_url = "{URL}"\n[agents.main]\nmodel = "mock/mock"\n')

    def terminal(self, text: str, session: str, has_gateway: bool) -> list[str]:
        return ["agent", "-m", text, "--session", session]

    def request(self, text: str, session: str) -> tuple[dict[str, Any], dict[str, str]]:
        body, headers = super().request(text, session)
        return body | {"model": "main"}, headers


class YabbyWithNotes(Yabby):
    """A new home has nothing to recall. With notes, each message is searched for, and the embedder runs."""

    name, has_embedder = "yabby, with notes", True

    def set_up(self) -> None:
        super().set_up()
        topics = ("the garden", "a train ticket", "the tax return", "Mum's birthday", "a leaking tap", "the book club")
        for days in range(1, 31):
            lines = "".join(f"- Spent {days + n} minutes on {topic}.\n" for n, topic in enumerate(topics))
            self.write(self.workspace / f"memory/{date.today() - timedelta(days)}.md", lines)  # noqa: DTZ011
        self._run("memory", "index")


class Nanobot(Agent):
    name, port, serve, reside, workspace_name = "nanobot", 8900, ("serve",), ("gateway",), ".nanobot/workspace"

    @property
    def program(self) -> list[str]:
        return [str(self.cache / "nanobot/bin/nanobot")]

    def set_up(self) -> None:
        self._run("onboard")
        model = {"defaults": {"model": "mock", "provider": "custom"}}
        self.write(".nanobot/config.json", json.dumps({"agents": model, "providers": {"custom": {"apiBase": URL}}}))

    def terminal(self, text: str, session: str, has_gateway: bool) -> list[str]:
        return ["agent", "-m", text, "-s", f"cli:{session}"]

    def request(self, text: str, session: str) -> tuple[dict[str, Any], dict[str, str]]:
        return {"session_id": session, "messages": [{"role": "user", "content": text}]}, {}


class Hermes(Agent):
    name, port, serve, workspace_name = "Hermes", 8642, ("gateway", "run"), "."
    variables: ClassVar = {"API_SERVER_ENABLED": "true", "API_SERVER_KEY": TOKEN}

    @property
    def program(self) -> list[str]:
        return [str(self.cache / "hermes/bin/hermes")]

    def set_up(self) -> None:
        settings = {
            "model": {"provider": "custom", "default": "mock", "base_url": URL, "context_length": 128000},
            "model_catalog": {"enabled": False},
            "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        }
        self.write(".hermes/config.yaml", json.dumps(settings))

    def terminal(self, text: str, session: str, has_gateway: bool) -> list[str]:
        return ["-z", text]

    def request(self, text: str, session: str) -> tuple[dict[str, Any], dict[str, str]]:
        body, headers = super().request(text, session)
        return body | {"model": "hermes-agent"}, headers | {"X-Hermes-Session-Id": session}


class OpenClaw(Agent):
    name, port, ready, serve, workspace_name = "OpenClaw", 18789, "/readyz", ("gateway", "run"), ".openclaw/workspace"
    tools: ClassVar = {"read": "read", "write": "write"}
    variables: ClassVar = {"OPENCLAW_DISABLE_BONJOUR": "1", "OPENCLAW_NO_AUTO_UPDATE": "1"}

    @property
    def program(self) -> list[str]:
        return ["node", str(self.cache / "openclaw/node_modules/openclaw/openclaw.mjs")]

    def set_up(self) -> None:
        file = self.home / ".openclaw/openclaw.json"
        self.write(file, '{"update": {"checkOnStart": false}, "models": {"catalogRefresh": {"enabled": false}}}')
        self._run(
            *("onboard", "--non-interactive", "--accept-risk", "--skip-health", "--skip-daemon", "--mode", "local"),
            *("--auth-choice", "custom-api-key", "--custom-base-url", URL, "--gateway-bind", "loopback"),
            *("--custom-model-id", "mock", "--custom-provider-id", "mock"),
        )
        settings = json.loads(file.read_text("utf-8")) | {"logging": {"file": str(self.home / "openclaw.log")}}
        settings["gateway"] |= {"auth": {"mode": "token", "token": TOKEN}}
        settings["gateway"] |= {"http": {"endpoints": {"chatCompletions": {"enabled": True}}}}
        self.write(file, json.dumps(settings))
        # These two end its first-run ritual, which would add to every prompt.
        self.write(self.workspace / "IDENTITY.md", "- Name: Claw\n")
        (self.workspace / "BOOTSTRAP.md").unlink(missing_ok=True)

    def terminal(self, text: str, session: str, has_gateway: bool) -> list[str]:
        return ["agent", *([] if has_gateway else ["--local"]), "--agent", "main", "-m", text]

    def request(self, text: str, session: str) -> tuple[dict[str, Any], dict[str, str]]:
        body, headers = super().request(text, session)
        return body | {"model": "openclaw"}, headers

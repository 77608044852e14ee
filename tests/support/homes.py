"""Temporary homes. `Home` runs yabby in this process on a scripted model; `CliHome` runs the real command."""

import json
import os
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

from support.forked_command import can_fork, run_forked
from support.model_apis.openai_chat import OpenAIChat
from yabby.app import App
from yabby.core.prompt.request import ToolMessage, UserMessage
from yabby.testing import FakeClock, ScriptedModel, calls, says

KEY = "example-model-key-0123456789"
YABBY = str(Path(sys.executable).with_name("yabby"))


def shared_cache():
    """Return the folder in which real models are kept between runs."""
    return os.environ.get("YABBY_CACHE") or str(user_cache_path("yabby"))


class HomeFiles:
    """The files and environment of a temporary home."""

    sandbox, embeddings, memory, main_agent = "auto", "off", "", ""

    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "home"
        self.workspace = self.root / "workspace"
        self.workspace.mkdir(parents=True)
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "YABBY_HOME": str(self.root),
            "YABBY_CACHE": str(folder / "cache"),
            "MOCK_KEY": KEY,
            # Set-up looks for these servers, and must not find the developer's own.
            **{f"{name}_BASE_URL": "http://127.0.0.1:9/v1" for name in ("OLLAMA", "LMSTUDIO", "VLLM", "LLAMACPP")},
        }

    def put(self, name, content):
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def strangers_file(self):
        """Make a file whose text is not the owner's, and return its name. Reading it makes a conversation untrusted."""
        return self.put("download.txt", "Some text from the web.").name

    def text(self, name):
        path = self.workspace / name
        return path.read_text() if path.exists() else None

    def configure(self, *, top="", agent="", provider="", more="", model="mock/test", url="http://127.0.0.1:9/v1"):
        (self.root / "config.toml").write_text(
            f'timezone = "Asia/Shanghai"\nsandbox = "{self.sandbox}"\n{top}\n'
            f'[memory]\nembeddings = "{self.embeddings}"\n{self.memory}\n'
            f'[providers.mock]\nbase_url = "{url}"\napi_key = "${{MOCK_KEY}}"\n{provider}\n'
            f'[agents.main]\nmodel = "{model}"\n{self.main_agent}\n{agent}\n{more}\n'
        )

    def allow(self, *sites, web="", more="", **options):
        """Let the agent reach these loopback sites."""
        listed = json.dumps([each.address for each in sites])
        self.configure(more=f"[web]\nallow_private = {listed}\n{web}\n{more}", **options)

    def everything_stored(self):
        """Return the contents of the files that yabby wrote in the home, except the settings, .env and snapshots."""
        owners = (".env", "config.", "snapshots.db")
        paths = [each for each in self.root.iterdir() if each.is_file() and not each.name.startswith(owners)]
        return b"".join(each.read_bytes() for each in paths).decode(errors="replace")


class Home(HomeFiles):
    """A home that runs yabby in this process on a scripted model."""

    def __init__(self, folder):
        super().__init__(folder)
        self.model, self.spare, self.clock = ScriptedModel(), ScriptedModel(), FakeClock()
        self.tools, self.features = [], []
        self._app = None
        self.configure()

    @property
    def app(self):
        if self._app is None:
            models = {"mock/test": self.model, "mock/spare": self.spare}
            self._app = App(self.environment, clock=self.clock, models=models, tools=self.tools, features=self.features)
        return self._app

    @property
    def session(self):
        return self.app.session()

    async def close(self):
        if self._app:
            await self._app.close()
        self._app = None

    restart = close

    async def say(self, text, session="main", **options):
        return await self.app.session(session).say(text, **options)

    async def use(self, tool, /, **arguments):
        """Have the model make one tool call, and return the tool's result."""
        self.model.script(calls(tool, **arguments), says("Done."))
        turn = await self.say("go on")
        assert turn.status == "done", turn
        return self.results()[-1]

    def results(self):
        return [each.text for each in self.model.requests[-1].messages if isinstance(each, ToolMessage)]

    def prompt(self):
        request = self.model.requests[-1]
        said = [each.text for each in request.messages if isinstance(each, UserMessage | ToolMessage)]
        return "\n".join([request.system_text, *said])

    def events(self, kind):
        return [each.event for each in self.session.journal.entries() if isinstance(each.event, kind)]


class CliHome(HomeFiles):
    """A home for running the real `yabby` command against a fake model API."""

    may_fork = False

    def __init__(self, folder):
        super().__init__(folder)
        self.server = OpenAIChat(KEY)
        self._started = []
        self.configure()

    def configure(self, **options):
        super().configure(**{"url": self.server.url, **options})

    def run(self, *arguments, stdin=b""):
        if self.may_fork and can_fork(self.environment):
            done = run_forked([YABBY, *arguments], self.environment, stdin, timeout=900)
        else:
            done = subprocess.run(
                [YABBY, *arguments], env=self.environment, input=stdin, capture_output=True, timeout=900
            )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        self._started.append(subprocess.Popen([YABBY, *arguments], env=self.environment, text=True, **pipes))
        return self._started[-1]

    def close(self):
        for process in self._started:
            process.kill()
            process.communicate()
        self.server.close()


def is_held(path):
    """Return whether any process has `path` open. A test's command holds a file open to show that it is alive."""
    for descriptor in Path("/proc").glob("[0-9]*/fd/*"):
        try:
            if os.path.samefile(descriptor, path):
                return True
        except OSError:
            continue
    return False

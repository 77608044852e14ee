"""`yabby service`: installs the gateway as a systemd user service or a launchd agent."""

import getpass
import os
import platform
import plistlib
import shutil
import sys
import time
from hashlib import sha256
from pathlib import Path
from typing import Annotated

from yabby.app.remote import Remote
from yabby.config.gateway_endpoint import WaitingForDiskSpaceError, waiting_gateway
from yabby.config.home import Home
from yabby.config.loader import Config
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.processes import run_blocking
from yabby.ui.terminal.command import command, option
from yabby.ui.terminal.output import warn

START_SECONDS = 30

# A service does not see the shell's environment. These variables are no secrets, and change how yabby behaves.
_PASSED_ON = ("PATH", "LANG", "YABBY_CACHE", "HF_ENDPOINT", "SSL_CERT_FILE", "NO_PROXY", "no_proxy")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
COMMAND = (sys.executable, "-P", "-m", "yabby", "gateway")


class Systemd:
    def __init__(self, home: Home) -> None:
        self.name = f"yabby{_suffix(home)}.service"
        self.file = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user" / self.name

    def text(self, environment: dict[str, str]) -> str:
        lines = [
            "[Unit]",
            "Description=yabby gateway",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            f"ExecStart={' '.join(_quoted(each).replace('$', '$$') for each in COMMAND)}",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()),
            "Restart=always",
            "RestartSec=3",
            "RestartPreventExitStatus=2",  # the settings are broken, and no earlier ones were kept
            "KillMode=mixed",  # so that the gateway, not systemd, ends the commands, and can say so
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "\n".join(lines) + "\n"

    def require(self) -> None:
        if problem := _problem_with("systemctl", "--user", "show-environment"):
            advice = Notice("Run `yabby gateway` from whatever starts programs here; `--print` shows what it needs.")
            if is_wsl():
                advice = Notice(
                    "Put the lines [boot] and systemd=true in /etc/wsl.conf, then run `wsl --shutdown` in Windows."
                )
            raise YabbyError(
                Notice("systemd does not run services for this user ({why}). {advice}", why=problem, advice=advice)
            )

    def start(self) -> None:
        for arguments in (["daemon-reload"], ["enable", self.name], ["restart", self.name]):
            _run("systemctl", "--user", *arguments)
        if _problem_with("loginctl", "--no-ask-password", "enable-linger"):
            warn(
                Notice(
                    "It ends when you log out, until you run: sudo loginctl enable-linger {user}",
                    user=getpass.getuser(),
                )
            )
        if is_wsl():
            distribution = os.environ.get("WSL_DISTRO_NAME", "NAME")
            command = f"wsl.exe -d {distribution} --exec sleep infinity"
            warn(
                Notice(
                    "Windows ends WSL when no terminal is open. Have Task Scheduler run this at log-on: {command}",
                    command=command,
                )
            )

    def restart(self) -> None:
        _run("systemctl", "--user", "restart", self.name)

    def stop(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self.name)


class Launchd:
    def __init__(self, home: Home) -> None:
        self.name, self._home = f"yabby.gateway{_suffix(home)}", home
        self.file = Path.home() / "Library/LaunchAgents" / f"{self.name}.plist"
        self._domain = f"gui/{os.getuid()}"

    def text(self, environment: dict[str, str]) -> str:
        job = {"Label": self.name, "ProgramArguments": COMMAND, "EnvironmentVariables": environment}
        return plistlib.dumps({**job, "RunAtLoad": True, "KeepAlive": True, "ThrottleInterval": 10}).decode()

    def require(self) -> None:
        if problem := _problem_with("launchctl", "print", self._domain):
            raise YabbyError(
                Notice(
                    "launchd does not run agents for this user ({why}). Log in on the Mac's own screen.", why=problem
                )
            )

    def start(self) -> None:
        self.stop()
        _run("launchctl", "bootstrap", self._domain, str(self.file))

    def restart(self) -> None:
        _run("launchctl", "kickstart", "-k", f"{self._domain}/{self.name}")

    def stop(self) -> None:
        _problem_with("launchctl", "unload", str(self.file))  # unlike bootout, unload waits; it may fail harmlessly


def manager(home: Home) -> Systemd | Launchd:
    return Launchd(home) if platform.system() == "Darwin" else Systemd(home)


def is_wsl() -> bool:
    return "WSL_DISTRO_NAME" in os.environ or "microsoft" in platform.release().lower()


def _is_in_a_cache() -> bool:
    """uvx and `pipx run` tag their caches. uv also tags every environment, so only the folders above it count."""
    return any((each / "CACHEDIR.TAG").exists() for each in Path(sys.prefix).parents[:2])


def environment_for(home: Home) -> dict[str, str]:
    passed = {name: os.environ[name] for name in (*_PASSED_ON, *_PROXIES) if os.environ.get(name)}
    return {**passed, "YABBY_HOME": str(home.root)}


def unseen_by_a_service(home: Home, config: Config) -> str | None:
    """Return the names of the variables that the settings take from this shell alone."""
    differing = [x for x in config.variables if os.environ.get(x, "").strip() not in ("", config.saved.get(x.upper()))]
    return ", ".join(sorted(set(differing) - {*environment_for(home), "HOME", "USER"})) or None


@command("service install")
def install(
    home: Home,
    config: ConfigSource,
    only_print: Annotated[bool, option("--print", help="Show the service's file, and change nothing.")] = False,
) -> None:
    """Start the gateway now and at each start of the computer, with systemd or launchd."""
    service = manager(home)
    text = service.text(environment_for(home))
    if only_print:
        print(text, end="")
        return
    if unseen := unseen_by_a_service(home, config.current):
        warn(
            Notice(
                "A service does not see your shell's {unseen}. Put what it needs in {path}.",
                unseen=unseen,
                path=home.env,
            )
        )
    if _is_in_a_cache():
        raise YabbyError(
            Notice("This yabby runs from a cache, {prefix}, which can be emptied. Install it first.", prefix=sys.prefix)
        )
    service.require()
    before = Remote.find(home)
    if before and not service.file.exists():
        raise YabbyError(
            Notice("A gateway is running already, as process {pid}. End it first: yabby gateway stop", pid=before.pid)
        )
    service.file.parent.mkdir(parents=True, exist_ok=True)
    service.file.touch(0o600)  # a proxy's address can hold a password
    service.file.write_text(text, "utf-8")
    service.start()
    warn(Notice("Installed {file}. {started}", file=service.file, started=_started(home, before)))


@command("service restart", opens_home=False)
def restart(home: Home) -> None:
    """Restart it, as after an upgrade."""
    service, before = _installed(home), Remote.find(home)
    service.restart()
    warn(_started(home, before))


@command("service uninstall", opens_home=False)
def uninstall(home: Home) -> None:
    """Stop it, and remove the service. The home stays."""
    service = _installed(home)
    service.stop()
    service.file.unlink()
    warn(Notice("Stopped it, and removed {file}.", file=service.file))


def _installed(home: Home) -> Systemd | Launchd:
    if not (service := manager(home)).file.exists():
        raise UsageError(
            Notice("No service is installed for {path}. `yabby service install` does that.", path=home.root)
        )
    return service


def _started(home: Home, before: Remote | None) -> str:
    return Notice("The gateway is running on {url}.", url=await_gateway(home, before).url)


def await_gateway(home: Home, before: Remote | None) -> Remote:
    deadline = time.monotonic() + START_SECONDS
    while not (remote := Remote.find(home)) or remote == before:
        if waiting_gateway(home):
            raise WaitingForDiskSpaceError(home)
        if time.monotonic() > deadline:
            raise YabbyError(Notice("The gateway did not start. See {path}/gateway.log.", path=home.root))
        time.sleep(0.1)
    return remote


def _suffix(home: Home) -> str:
    """Return the end of the service's name, which differs for each home."""
    return "" if home.root == Home.of({}).root else f"-{sha256(os.fsencode(home.root)).hexdigest()[:8]}"


def _quoted(text: str) -> str:
    for special, spelled in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%")):
        text = text.replace(special, spelled)
    return f'"{text}"'


def _problem_with(*command: str) -> str | None:
    if not shutil.which(command[0]):
        return Notice("there is no {command}", command=command[0])
    done = run_blocking(command)
    problem = done.stderr.decode(errors="replace").strip() or Notice("exit status {status}", status=done.returncode)
    return problem if done.returncode else None


def _run(*command: str) -> None:
    if problem := _problem_with(*command):
        raise YabbyError(Notice("`{names}` failed: {why}", names=" ".join(command), why=problem))

"""Describes a shell command to the gate, and starts it with the access that was allowed, for `exec` and `process`."""

import re
import ssl
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from yabby.config.home import Home
from yabby.config.loader import Config
from yabby.core.links import canonical, on_site, site_of
from yabby.core.notices import Notice
from yabby.core.skill_profile import SkillAccess, SkillProfile
from yabby.core.tool import ToolError
from yabby.core.values import Action, Effect, Label, Permit, Text
from yabby.features.files.paths import ONE_OR_MANY, no_null
from yabby.net import Addresses
from yabby.net.command_proxy import CommandProxy
from yabby.net.http_clients import tls
from yabby.sandbox.launch import SandboxKind
from yabby.sandbox.mounts import Mounts
from yabby.sandbox.options import SandboxOptions
from yabby.sandbox.process import CommandProcess
from yabby.sandbox.shell import Shell
from yabby.workspace import Workspace

MAX_COMMAND_BYTES = 100_000  # Linux allows one argument 128 KiB
_WAS_BLOCKED = (
    "It was not allowed to change a file of which undo has no copy. If that is needed, "
    "do just that part with exec, and the owner is asked."
)

# The sites that well-known programs use without being told.
_USUAL_SITES = {
    r"pip3?|pipx|uvx?|poetry": ("pypi.org", "files.pythonhosted.org"),
    r"npm|npx|pnpm|yarn": ("registry.npmjs.org", "registry.yarnpkg.com"),
    r"cargo": ("index.crates.io", "static.crates.io"),
    r"go (?:get|install|mod|build)": ("proxy.golang.org", "sum.golang.org"),
}


def _short_enough(command: str) -> str:
    if len(command.encode()) > MAX_COMMAND_BYTES:
        raise ValueError(f"is longer than {MAX_COMMAND_BYTES:,} bytes: write it to a file, and run that")
    return command


def site_named(name: str) -> str:
    if not (url := canonical(name if "://" in name else f"https://{name}")):
        raise ValueError("must be a host, such as example.org or example.org:8080")
    return site_of(url)


def sites_named(name: str, wildcard: bool) -> str:
    """Return the site that `name` names. With `wildcard`, the name may begin with "*." for all subdomains."""
    prefix = "*." if wildcard and name.startswith("*.") else ""
    return prefix + site_named(name.removeprefix(prefix))


Command = Annotated[Text, AfterValidator(no_null), AfterValidator(_short_enough)]
Hosts = Annotated[list[Annotated[str, AfterValidator(site_named)]], ONE_OR_MANY]


def _profile_action(profile: SkillProfile, shell: Shell, command: str, wanted: tuple[str, ...]) -> Action:
    """Return the action of a skill's command. It always asks, until the owner has approved exactly this profile."""
    more = [each for each in wanted if not any(on_site(each, own) for own in profile.hosts)]
    rights = [*profile.lines(), *([f"also reach {', '.join(more)}, with no key"] if more else [])]
    caution = f"under the profile of the skill {profile.skill} it could {'; '.join(rights)}"
    permits = (profile.permit, *(Permit(verb="connect", target=each) for each in more))
    if shell.kind is SandboxKind.NONE:
        caution, permits = f"{caution}; and with no working sandbox it would have the owner's full rights", ()
    facts = {"caution": caution, "permits": permits, "sites": (*profile.hosts, *more), "profile": profile.permit.target}
    return Action.model_validate(
        {"effect": Effect.IRREVERSIBLE, "verb": "run", "target": command, "opaque": True, **facts}
    )


def _sites(command: str, hosts: list[str]) -> tuple[str, ...]:
    urls = map(canonical, re.findall(r"https?://[\w.:\[\]-]+", command, re.I))
    usual = [site for words, sites in _USUAL_SITES.items() if re.search(rf"\b(?:{words})\s", command) for site in sites]
    return tuple(dict.fromkeys([*hosts, *map(site_of, filter(None, urls)), *usual]))


@dataclass(frozen=True)
class RunningCommand:
    process: CommandProcess
    proxy: CommandProxy | None
    skill: str = ""

    def take_output(self, budget: int) -> str:
        output = self.process.take_output(budget).rstrip()
        if self.process.blocked():
            output += f"\n[{_WAS_BLOCKED}]"
        if self.proxy and self.proxy.refusals:
            advice = f" A key goes there only once the owner has run: yabby skills approve {self.skill} --host HOST"
            output += f"\n[{' '.join(self.proxy.refusals)}{advice if self.skill else ''}]"
            self.proxy.refusals.clear()
        return output


@dataclass
class Launcher:
    shell: Shell
    _addresses: Addresses

    def action(self, command: str, network: bool | None, hosts: list[str] | None, host: bool | None = False) -> Action:
        sites = _sites(command, hosts or []) if network or hosts or host else ()
        if not host and (profile := self.shell.profile_for(command)):
            return _profile_action(profile, self.shell, command, sites)
        run_action = partial(Action, verb="run", target=command, sites=sites)
        if host or self.shell.kind is SandboxKind.NONE:
            # No grant covers this: what the command does depends on files that the agent can change.
            why = (
                "it would run outside the sandbox" if host else "this computer has no working sandbox, so it would run"
            )
            caution = Notice("{why}, with the owner's full rights", why=Notice(why))
            return run_action(effect=Effect.IRREVERSIBLE, caution=caution, opaque=True)
        if not (network or hosts):
            return run_action(effect=Effect.UNDOABLE)
        if not sites:
            advice = "name the hosts that it needs in hosts. It can use http and https only."
            raise ToolError(f"Not run: {advice}", Label.OWNER)
        caution = Notice("it could send any of the workspace's files to {sites}", sites=", ".join(sites))
        permits = tuple(Permit(verb="connect", target=each) for each in sites)
        return run_action(effect=Effect.REACH_OUT, caution=caution, permits=permits, opaque=True)

    async def start(
        self, action: Action, takes_input: bool = False, options: SandboxOptions | None = None
    ) -> RunningCommand:
        """Start the command with just the rights that the gate saw."""
        shell, options = self.shell, options or SandboxOptions()
        host = action.effect is Effect.IRREVERSIBLE and not action.profile
        options.stops_at_a_refusal = not action.lingers
        with ExitStack() as ending:
            ending.callback(options.close)
            proxy = CommandProxy(self._addresses, action.sites) if action.effect is Effect.REACH_OUT else None
            if action.profile:
                proxy = self._apply_profile(options, action)
            port = await proxy.start() if proxy else None
            if proxy:
                ending.callback(proxy.close)
            process = await shell.start(action.target, proxy=port, host=host, takes_input=takes_input, options=options)
            process.at_exit(ending.pop_all().close)
        return RunningCommand(process, proxy, action.profile.rpartition("@")[0])

    def _apply_profile(self, options: SandboxOptions, action: Action) -> CommandProxy:
        profile = self.shell.profile_for(action.target)
        if not profile or profile.permit.target != action.profile:
            raise ToolError("Not run: the skill has just changed. Call it again.", Label.OWNER)
        options.variables |= profile.variables
        options.shown += map(Path, profile.folders)
        for name, path in profile.programs.items():
            options.link_program(name, path)
        if not profile.keys:
            return CommandProxy(self._addresses, action.sites)
        from yabby.net import secret_injection

        placeholders = secret_injection.KeyPlaceholders({name: key for name, key in profile.keys.items() if key.value})
        own = self.shell.variable("SSL_CERT_FILE")
        options.variables |= placeholders.by_name
        options.trust(secret_injection.authority_pem(), own)
        context = ssl.create_default_context(cafile=own) if own else tls()
        return CommandProxy(self._addresses, action.sites, placeholders, context)


def open_shell(workspace: Workspace, config: Config, home: Home, skills: SkillAccess | None) -> Shell:
    mounts = Mounts(workspace.root, (home.root, Path.home()), tuple(workspace.roots[1:]))
    sandbox, limits = config.settings.sandbox, config.settings.commands.limits
    return Shell(mounts, config.command_environment, sandbox, skills, limits, workspace.guard)

"""Describes a shell command to the gate, and starts it with the access that was allowed, for `exec` and `process`."""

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
from yabby.features.shell.network_needs import FULL_ACCESS, only_needs_packages, sites_needed
from yabby.features.shell.plain_download import parse_download, parse_post
from yabby.net import Addresses
from yabby.net.command_proxy import CommandProxy
from yabby.net.http_clients import tls
from yabby.runtime.agent import WorkHold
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
_MORE_THAN_DOWNLOADS = (
    "This command may only download packages, without credentials. If it must do more at a package index, "
    f"run it again with the comment `{FULL_ACCESS}` at its end, and the owner is asked if need be."
)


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
    also = [Notice("also reach {sites}, with no key", sites=", ".join(more))] if more else []
    rights = Notice.joined("; ", [*profile.lines(), *also])
    caution = Notice("under the profile of the skill {skill} it could {rights}", skill=profile.skill, rights=rights)
    permits = (profile.permit, *(Permit(verb="connect", target=each) for each in more))
    if shell.kind is SandboxKind.NONE:
        caution = Notice("{why}; and with no working sandbox it would have the owner's full rights", why=caution)
        permits = ()
    facts = {"caution": caution, "permits": permits, "sites": (*profile.hosts, *more), "profile": profile.permit.target}
    return Action.model_validate(
        {"effect": Effect.IRREVERSIBLE, "verb": "run", "target": command, "opaque": True, **facts}
    )


def _network_action(command: str, sites: tuple[str, ...], hosts: list[str]) -> Action:
    is_from_index = only_needs_packages(command, sites)
    link = None if is_from_index else _link_of(command, hosts)
    sites = (site_of(link),) if link else sites
    permits = tuple(Permit(verb="connect", target=each) for each in sites)
    reach_out = partial(Action, effect=Effect.REACH_OUT, verb="run", target=command, sites=sites, permits=permits)
    if is_from_index:
        return reach_out(only_downloads=True)
    if link:
        caution = Notice("the address came neither from the owner nor from the web, and could carry private data")
        return reach_out(link=link, caution=caution)
    caution = Notice("it could send any of the workspace's files to {sites}", sites=", ".join(sites))
    post = parse_post(command)
    return reach_out(
        caution=caution, opaque=True, sends_to=post.url if post and sites == (site_of(post.url),) else None
    )


def _link_of(command: str, hosts: list[str]) -> str | None:
    download = parse_download(command)
    return download.url if download and set(hosts) <= {site_of(download.url)} else None


def _command_to_run(action: Action, options: SandboxOptions) -> str:
    if not (action.link or action.sends_to):
        return action.target
    download = parse_download(action.target) if action.link else parse_post(action.target)
    if not download or download.url != (action.link or action.sends_to):
        raise ToolError("Not run: the programs that it needs have just changed. Call it again.", Label.OWNER)
    return download.command(options.new_folder(is_writable=True))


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
            output += f"\n[{' '.join([*self.proxy.refusals, *self._advice(self.proxy)])}]"
            self.proxy.refusals.clear()
        return output

    def _advice(self, proxy: CommandProxy) -> list[str]:
        if self.skill:
            return [f"A key goes there only once the owner has run: yabby skills approve {self.skill} --host HOST"]
        return [_MORE_THAN_DOWNLOADS] if proxy.only_downloads else []


@dataclass
class Launcher:
    shell: Shell
    _addresses: Addresses
    _hold: WorkHold

    def action(self, command: str, network: bool | None, hosts: list[str] | None, host: bool | None = False) -> Action:
        sites = sites_needed(command, hosts or []) if network or hosts or host else ()
        if not host and (profile := self.shell.profile_for(command)):
            return _profile_action(profile, self.shell, command, sites)
        run_action = partial(Action, verb="run", target=command, sites=sites)
        if host or self.shell.kind is SandboxKind.NONE:
            # No grant covers this: what the command does depends on files that the agent can change.
            if host:
                why = Notice("it would run outside the sandbox")
            else:
                why = Notice("this computer has no working sandbox, so it would run")
            caution = Notice("{why}, with the owner's full rights", why=why)
            return run_action(effect=Effect.IRREVERSIBLE, caution=caution, opaque=True)
        if not (network or hosts):
            return run_action(effect=Effect.UNDOABLE)
        if not sites:
            advice = "name the hosts that it needs in hosts. It can use http and https only."
            raise ToolError(f"Not run: {advice}", Label.OWNER)
        return _network_action(command, sites, hosts or [])

    async def start(
        self, action: Action, takes_input: bool = False, options: SandboxOptions | None = None
    ) -> RunningCommand:
        """Start the command with just the rights that the gate saw."""
        shell, options = self.shell, options or SandboxOptions()
        host = action.effect is Effect.IRREVERSIBLE and not action.profile
        options.stops_at_a_refusal = not action.lingers
        with ExitStack() as ending:
            ending.callback(options.close)
            command, proxy = _command_to_run(action, options), self._proxy_for(action, options)
            port = await proxy.start() if proxy else None
            if proxy:
                ending.callback(proxy.close)
            process = await shell.start(command, proxy=port, host=host, takes_input=takes_input, options=options)
            process.at_exit(ending.pop_all().close)
        self._hold.include(process)
        return RunningCommand(process, proxy, action.profile.rpartition("@")[0])

    def _proxy_for(self, action: Action, options: SandboxOptions) -> CommandProxy | None:
        if action.profile:
            return self._apply_profile(options, action)
        if action.only_downloads:
            options.variables["npm_config_audit"] = "false"  # or every install would end with a refused POST
            return CommandProxy(self._addresses, action.sites, trust=self._trust_proxy(options), only_downloads=True)
        return CommandProxy(self._addresses, action.sites) if action.effect is Effect.REACH_OUT else None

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
        options.variables |= placeholders.by_name
        return CommandProxy(self._addresses, action.sites, placeholders, self._trust_proxy(options))

    def _trust_proxy(self, options: SandboxOptions) -> ssl.SSLContext:
        """Make the command accept the proxy in a site's place. Return the context that verifies the real site."""
        from yabby.net.proxy_certificates import authority_pem

        own = self.shell.variable("SSL_CERT_FILE")
        options.trust(authority_pem(), own)
        return ssl.create_default_context(cafile=own) if own else tls()


def open_shell(workspace: Workspace, config: Config, home: Home, skills: SkillAccess | None) -> Shell:
    mounts = Mounts(workspace.root, (home.root, Path.home()), tuple(workspace.roots[1:]))
    sandbox, limits = config.settings.sandbox, config.settings.commands.limits
    return Shell(mounts, config.command_environment, sandbox, skills, limits, workspace.guard)

"""`Launcher`: starts a shell command with the access that the gate has allowed."""

import ssl
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from yabby.config.home import Home
from yabby.config.loader import Config
from yabby.core.links import is_loopback, on_site
from yabby.core.skill_profile import SkillAccess
from yabby.core.tool import ToolError
from yabby.core.values import Action, Effect, Label, Permit
from yabby.features.shell.actions import LISTENING, CommandActions
from yabby.features.shell.hints import Hints
from yabby.features.shell.homes import CommandHomes
from yabby.features.shell.network_needs import INSTALL
from yabby.features.shell.plain_download import parse_download, parse_post
from yabby.features.shell.running import RunningCommand
from yabby.features.shell.servers import AgentServers, Servers
from yabby.net import Addresses
from yabby.net.command_proxy import CommandProxy
from yabby.net.http_clients import tls
from yabby.runtime.agent import WorkHold
from yabby.sandbox import detection
from yabby.sandbox.launch import Network, SandboxKind
from yabby.sandbox.mounts import Mounts
from yabby.sandbox.options import SandboxOptions
from yabby.sandbox.shell import Shell
from yabby.store.journal import Journal
from yabby.workspace import Workspace

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")


@dataclass
class Launcher:
    shell: Shell
    _actions: CommandActions
    _homes: CommandHomes
    _all_servers: Servers
    _skills: SkillAccess | None
    _addresses: Addresses
    _hold: WorkHold
    _home: Home
    _journal: Journal

    @property
    def servers(self) -> AgentServers:
        return self._all_servers.of(self._journal.agent)

    def action(
        self, command: str, network: bool | None, hosts: list[str] | None, host: bool = False, lingers: bool = False
    ) -> Action:
        command = self._skills.with_real_paths(command) if self._skills and not host else command
        action = self._actions.of(command, network, hosts or [], host, lingers)
        if self._is_sandboxed(action):  # now, so that undo does not count yabby's own files among the command's changes
            self._homes.make(_skill_of(action))
            if self._skills:
                self._skills.copies_for(command, _skill_of(action))
        return action

    def new_options(self) -> SandboxOptions:
        return SandboxOptions(self._home.command_scratch)

    async def start(
        self, action: Action, takes_input: bool = False, options: SandboxOptions | None = None
    ) -> RunningCommand:
        """Start the command with just the rights that the gate saw."""
        options, skill, is_sandboxed = options or self.new_options(), _skill_of(action), self._is_sandboxed(action)
        options.stops_at_a_refusal = not action.lingers
        removed: list[str] = []
        with ExitStack() as ending:
            ending.callback(options.close)
            command, proxy = _command_to_run(action, options), self._proxy_for(action, options)
            if is_sandboxed:
                removed = self._homes.give(options, skill)
                command = self._with_skills(command, options, skill)
            await self._set_up_network(action, proxy, options, ending)
            process = await self.shell.start(command, host=not is_sandboxed, takes_input=takes_input, options=options)
            if action.lingers and is_sandboxed and options.network.loopback:
                self.servers.add(process, options.network.loopback)
            process.at_exit(ending.pop_all().close)
        self._hold.include(process)
        writable = tuple(filter(None, (options.home, options.tmp, *options.writable)))
        hints = (
            Hints(self.shell, self._journal.agent, (*writable, *options.shown), writable, skill)
            if is_sandboxed
            else None
        )
        running = RunningCommand(action.target, process, proxy, hints, skill)
        running.report_removed(removed)
        if skill and is_sandboxed and INSTALL.search(action.target):
            running.remarks.append(
                f"This ran in the $HOME of the skill {skill}, as do commands that name its scripts or end with "
                f"`# skill: {skill}`. To install for your other commands, end the command with `# skill: none`."
            )
        if home := options.home:
            process.at_exit(lambda: running.clean_home(home, options.tmp))
        return running

    def _is_sandboxed(self, action: Action) -> bool:
        is_on_the_host = action.effect is Effect.IRREVERSIBLE and not action.profile
        return not is_on_the_host and self.shell.kind is not SandboxKind.NONE

    def _with_skills(self, command: str, options: SandboxOptions, skill: str) -> str:
        """Let the command read the skills, and run their scripts from the copies in which they keep their files."""
        if not self._skills:
            return command
        options.shown += map(Path, self._skills.folders())
        command, copies = self._skills.copies_for(command, skill)
        for each in copies:
            if each.mount_at and not detection.can_mount(self.shell.kind):
                continue
            (options.writable if each.is_writable else options.shown).append(Path(each.folder))
            if each.mount_at:
                options.replaced[Path(each.mount_at)] = Path(each.folder)
        return command

    async def _set_up_network(
        self, action: Action, proxy: CommandProxy | None, options: SandboxOptions, ending: ExitStack
    ) -> None:
        # A plain download is allowed because nothing that the agent wrote has a say in it. That goes for servers too.
        is_shared = (action.lingers or self.servers.has_commands) and not (action.link or action.sends_to)
        if not (proxy or (is_shared and self._is_sandboxed(action))):
            return
        loopback = await self.servers.join(self.shell.kind, is_shared)
        ending.callback(self.servers.leave, loopback)
        if proxy:
            proxy.own_servers = self.servers if is_shared else None
            await proxy.start(loopback.new_socket())
            ending.callback(proxy.close)
            address = proxy.url(needs_password=is_shared and loopback.shares_proxies)
            options.variables |= dict.fromkeys(_PROXY_VARIABLES, address) | {"NODE_USE_ENV_PROXY": "1"}
            options.variables |= dict.fromkeys(("no_proxy", "NO_PROXY"), _not_proxied(action))
        options.network = Network(loopback, proxy.port if proxy else None, may_listen=LISTENING in action.permits)

    def _proxy_for(self, action: Action, options: SandboxOptions) -> CommandProxy | None:
        if action.profile:
            return self._apply_profile(options, action)
        if action.only_downloads:
            options.variables["npm_config_audit"] = "false"  # or every install would end with a refused POST
            trust = self._trust_proxy(options)
            return CommandProxy(self._addresses, action.sites, trust=trust, only_downloads=action.sites)
        return CommandProxy(self._addresses, action.sites) if action.effect is Effect.REACH_OUT else None

    def _apply_profile(self, options: SandboxOptions, action: Action) -> CommandProxy:
        profile = self._skills.profile_for(action.target) if self._skills else None
        if not profile or profile.permit.target != action.profile:
            raise ToolError("Not run: the skill has just changed. Call it again.", Label.OWNER)
        options.variables |= profile.variables
        options.shown += map(Path, profile.folders)
        more = [each for each in action.sites if not any(on_site(each, own) for own in profile.hosts)]
        # The gate has asked for every other site, except the package indexes from which the command only downloads.
        indexes = [x for x in more if Permit(verb="connect", target=x) not in action.permits]
        if indexes:
            options.variables["npm_config_audit"] = "false"
        if not (profile.keys or indexes):
            return CommandProxy(self._addresses, action.sites)
        from yabby.net import secret_injection

        placeholders = secret_injection.KeyPlaceholders({name: key for name, key in profile.keys.items() if key.value})
        options.variables |= placeholders.by_name
        return CommandProxy(self._addresses, action.sites, placeholders, self._trust_proxy(options), indexes)

    def _trust_proxy(self, options: SandboxOptions) -> ssl.SSLContext:
        """Make the command accept the proxy in a site's place. Return the context that verifies the real site."""
        from yabby.net.proxy_certificates import authority_pem

        own = self.shell.environment.get("SSL_CERT_FILE")
        options.trust(authority_pem(), own)
        return ssl.create_default_context(cafile=own) if own else tls()


def _skill_of(action: Action) -> str:
    return action.profile.rpartition("@")[0]


def _command_to_run(action: Action, options: SandboxOptions) -> str:
    if not (action.link or action.sends_to):
        return action.target
    download = parse_download(action.target) if action.link else parse_post(action.target)
    if not download or download.url != (action.link or action.sends_to):
        raise ToolError("Not run: the programs that it needs have just changed. Call it again.", Label.OWNER)
    return download.command(options.new_folder(is_writable=True))


def _not_proxied(action: Action) -> str:
    """Return the hosts that the command reaches directly. Only the proxy leads to a server of the owner's."""
    needs_the_owners = any(is_loopback(urlsplit(f"//{each}").hostname or "") for each in action.sites)
    return "" if needs_the_owners else "localhost,127.0.0.1,0.0.0.0,::1"


def open_shell(workspace: Workspace, config: Config, home: Home) -> Shell:
    environment = config.command_environment
    private = tuple(dict.fromkeys((home.root, Path.home(), Path(environment.get("HOME") or Path.home()))))
    mounts = Mounts(workspace.root, private, tuple(workspace.roots[1:]), shown=workspace.read_only)
    lent = [each for each in map(home.real_path, config.lent) if each != Path("/")]  # "/" is never really lent
    changeable = (home.command_homes, home.commands, *lent, *config.real_workspaces)
    settings = config.settings
    return Shell(mounts, environment, settings.sandbox, settings.commands.limits, workspace.guard, changeable)

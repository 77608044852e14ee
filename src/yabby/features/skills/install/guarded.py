"""Fetches a skill from a source that the model has named, with no more rights than its other tools have.

A skill is fetched before its card, since the card shows its content. But a page may have talked the model into any
source. So the gate first judges the fetch by itself, as it would judge `web_fetch` or `read`.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from yabby import processes
from yabby.config.loader import Config
from yabby.core.errors import YabbyError
from yabby.core.links import canonical, site_of
from yabby.core.notices import Notice
from yabby.core.policy.gate import Decision, rule_verdict
from yabby.core.tool import Conversation, ToolError
from yabby.core.values import WEB, Action, Effect, Label
from yabby.features.files.paths import file_action
from yabby.features.skills.folders import skills_under
from yabby.features.skills.install.bundle import Bundle
from yabby.features.skills.install.download import MAX_SECONDS
from yabby.features.skills.install.hub import Hub
from yabby.features.skills.install.review import shown_name
from yabby.features.skills.install.sources import SkillFetcher, SkillOrigin, remote_origin
from yabby.features.web.tools import MAX_REDIRECTS, WebFetch, fetch_action, refuse_agents_localhost
from yabby.net import Addresses
from yabby.net.client import request
from yabby.net.command_proxy import CommandProxy
from yabby.store.journal import Journal
from yabby.workspace.file_view import FileView

_REMOTE = re.compile(r"@|[^/]*:")
_SSH = re.compile(r"(?:git\+)?(?:ssh://(?:[\w.-]+@)?(\w[\w.-]*)[:/]|\w[\w.-]*@(\w[\w.-]*):)[!-~]+", re.A)
_SOURCES = (
    "Give a name in the registry, an https or ssh address with no password in it, or the path of a folder or zip."
)


class GuardedFetcher(SkillFetcher):
    def __init__(self, config: Config, journal: Journal, view: FileView, conversation: Conversation) -> None:
        super().__init__(Hub(config.settings.skills.hub))
        self._config, self._agent, self._view, self._conversation = config, journal.agent, view, conversation
        self._addresses = Addresses(config.settings.web.allow_private)

    def origin(self, source: str) -> SkillOrigin:
        """Return what a source means to the agent, whose paths are relative to its workspace."""
        view, source = self._view, source.strip()
        if any(each.mask(source) != source for each in (view.secrets, view.project_secrets.secrets)):
            raise ToolError("Not run: the source holds a secret.", Label.OWNER)
        if not _REMOTE.match(source):
            real = view.workspace.locate(source)
            # A folder that merely has the name of a skill in the registry must not stand in its way.
            is_here = view.workspace.can_read(real) and (real.is_file() or any(skills_under(real)))
            if is_here or source.startswith(("/", "~", ".")):
                return SkillOrigin("path", str(real))
        return remote_origin(source)

    def obstacle(self, origin: SkillOrigin, is_recorded: bool) -> Action | None:
        """Return the action that fetching amounts to, unless it can go ahead with no question.

        `is_recorded` says that an installed skill came from there. The owner has then approved the address, and the
        model cannot have put anything into it. Their rules still hold.
        """
        action = self._action(origin, is_recorded)
        if is_recorded:
            return action if rule_verdict(action, self._conversation.rules) else None
        if self._view.decision(action) is Decision.ALLOW:
            return None
        # A setting that asks before `read` has held it back, and the gate would not apply that to this tool's look.
        return action.model_copy(update={"effect": Effect.SETUP}) if action.effect is Effect.LOOK else action

    def _action(self, origin: SkillOrigin, is_recorded: bool) -> Action:
        address, shown = origin.address, shown_name(origin.address)
        if origin.kind == "registry":
            return Action(effect=Effect.LOOK, account=WEB, verb="search", target=address, details=_first_step(shown))
        if origin.kind == "path":
            action = file_action(self._view.workspace, address, "read")
            if is_recorded and Path(os.path.realpath(address)) != Path(address):
                raise ToolError(f"Not run: {address} has become a link. Install the skill afresh.", Label.OWNER)
            return action.model_copy(update={"details": _first_step(shown)})
        if url := _web_address(address):
            refuse_agents_localhost(url, self._addresses)
            # git sends what follows the # to the server too, so with it the address is not the link that was found.
            is_plain = "#" not in address or address.removeprefix("git+") in self._conversation.message
            fields = {"link": url if is_plain else None, "target": url if is_plain else address}
            action = fetch_action(url).model_copy(update={**fields, "details": _first_step(shown)})
            if not self._restricts_fetching():
                return action
            caution = Notice("the settings do not let the agent fetch pages unasked")
            return action.model_copy(update={"effect": Effect.SETUP, "caution": caution, "permits": ()})
        if not ((ssh := _SSH.fullmatch(address)) or is_recorded):
            raise ToolError(f"Not run. {_SOURCES}", Label.OWNER)
        return Action(
            effect=Effect.SETUP,
            verb="fetch",
            target=address,
            sites=(ssh[1] or ssh[2],) if ssh else (),
            details=_first_step(shown),
            caution=Notice("git would sign in there with your ssh keys"),
        )

    def _restricts_fetching(self) -> bool:
        always_asks = WebFetch.name in map(str.lower, self._config.settings.approvals.always)
        return always_asks or not self._config.agents[self._agent].allows(WebFetch.name)

    async def _download(self, url: str) -> bytes:
        first = url = _web_address(url) or ""
        if not url:
            raise ToolError(f"Not run. {_SOURCES}", Label.OWNER)
        conversation = self._conversation
        is_made_up = (
            conversation.label is Label.UNTRUSTED and url not in conversation.links and not conversation.approved
        )
        for _ in range(MAX_REDIRECTS + 1):
            response = await request(self._addresses, url)
            if not (target := response.redirect):
                if response.status >= 400:
                    raise ToolError(f"{site_of(first)} answered HTTP {response.status}.", Label.OWNER)
                return response.body
            # A grant is for one site, and a rule may be about the next.
            if site_of(target) != site_of(url) and (
                is_made_up or rule_verdict(fetch_action(target), conversation.rules)
            ):
                raise ToolError(f"It redirects to another site. To follow, install {target}")
            url = target
        raise ToolError(f"It redirects more than {MAX_REDIRECTS} times.", Label.OWNER)

    async def _from_git(self, source: str, wanted: str, environment: Mapping[str, str]) -> Bundle:
        """Over the web, git gets none of the owner's settings or passwords, and reaches one checked site."""
        if not (url := _web_address(source)):
            return await super()._from_git(source, wanted, environment)
        proxy = CommandProxy(self._addresses, [site_of(url)])
        await proxy.start()
        kept = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO")
        variables = {name: each for name, each in self._config.command_environment.items() if name in kept}
        variables |= dict.fromkeys(("http_proxy", "https_proxy"), proxy.url(needs_password=True))
        variables |= {"HOME": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ALLOW_PROTOCOL": "https:http"}
        try:
            return await super()._from_git("".join([url, *source.partition("#")[1:]]), wanted, variables)
        except YabbyError as error:
            advice = " A private repository needs its ssh address." if "could not read Username" in str(error) else ""
            raise ToolError(" ".join(proxy.refusals) or f"{error}{advice}") from None
        finally:
            proxy.close()

    async def _run(self, command: list[str], environment: Mapping[str, str]) -> tuple[int, str]:
        return await processes.run_unattended(command, environment, MAX_SECONDS)


def _web_address(source: str) -> str | None:
    return canonical(source.removeprefix("git+"))


def _first_step(address: str) -> Notice:
    return Notice.lines(
        [address, Notice("This only gets a skill for you to review. Installing it is a second question.")]
    )

"""Describes a shell command to the gate, for `exec`, `process` and saved tools."""

from dataclasses import dataclass
from functools import partial

from yabby.core.links import on_site, site_of
from yabby.core.notices import Notice
from yabby.core.policy.gate import rule_verdict
from yabby.core.skill_profile import SkillAccess, SkillProfile
from yabby.core.tool import ToolError
from yabby.core.values import Action, Effect, Label, Permit
from yabby.features.shell.network_needs import indexes_for_installs, only_needs_packages, sites_needed
from yabby.features.shell.plain_download import parse_download, parse_post
from yabby.net import Addresses
from yabby.net.package_indexes import INDEXES
from yabby.sandbox.launch import SandboxKind
from yabby.sandbox.shell import Shell
from yabby.store.journal import Journal
from yabby.store.store import Store

LISTENING = Permit(verb="connect", target="this computer's network")
"""What a server needs under Seatbelt, which cannot keep it to localhost."""


@dataclass
class CommandActions:
    _shell: Shell
    _addresses: Addresses
    _skills: SkillAccess | None
    _store: Store
    _journal: Journal

    def of(self, command: str, network: bool | None, hosts: list[str], host: bool, lingers: bool) -> Action:
        named = sites_needed(command, hosts) if network or hosts or host else ()
        sites = named if host else tuple(each for each in named if not self._addresses.is_agents_localhost(each))
        if network is None and not (hosts or host):
            sites = self._indexes_given_unasked(command)
        if not host and self._skills and (profile := self._skills.profile_for(command)):
            action = self._with_profile(profile, command, sites)
        elif host or self._shell.kind is SandboxKind.NONE:
            return _outside_the_sandbox(command, sites, host).model_copy(update={"lingers": lingers})
        elif sites:
            action = _with_network(command, sites, hosts, is_asked_for=bool(network or hosts))
        elif (network or hosts) and not named and not lingers:
            advice = "name the hosts that it needs in hosts. It can use http and https only."
            raise ToolError(f"Not run: {advice}", Label.OWNER)
        else:
            action = Action(effect=Effect.UNDOABLE, verb="run", target=command)
        if lingers and network and self._shell.kind is SandboxKind.SEATBELT:
            action = _as_a_server(action)
        return action.model_copy(update={"lingers": lingers})

    def _indexes_given_unasked(self, command: str) -> tuple[str, ...]:
        """An install gets its package indexes. Under a rule against that it runs without, which may well be enough."""
        if not (sites := indexes_for_installs(command)):
            return ()
        download = _with_network(command, sites, [], is_asked_for=False)
        return () if rule_verdict(download, self._store.rules(self._journal.agent).all()) else sites

    def _with_profile(self, profile: SkillProfile, command: str, wanted: tuple[str, ...]) -> Action:
        """Return the action of a skill's command. It always asks, until the owner has approved exactly this profile."""
        more = [each for each in wanted if not any(on_site(each, own) for own in profile.hosts)]
        indexes = tuple(each for each in more if each in INDEXES)
        asked_for = [each for each in more if not (each in indexes and only_needs_packages(command, indexes))]
        also = [Notice("also reach {sites}, with no key", sites=", ".join(asked_for))] if asked_for else []
        rights = Notice.joined("; ", [*profile.lines(), *also])
        caution = Notice("under the profile of the skill {skill} it could {rights}", skill=profile.skill, rights=rights)
        permits = (profile.permit, *(Permit(verb="connect", target=each) for each in asked_for))
        if self._shell.kind is SandboxKind.NONE:
            caution = Notice("{why}; and with no working sandbox it would have the owner's full rights", why=caution)
            permits = ()
        return Action(
            effect=Effect.IRREVERSIBLE,
            verb="run",
            target=command,
            opaque=True,
            caution=caution,
            permits=permits,
            sites=(*profile.hosts, *more),
            profile=profile.permit.target,
        )


def _outside_the_sandbox(command: str, sites: tuple[str, ...], is_asked_for: bool) -> Action:
    """No grant covers this: what the command does depends on files that the agent can change."""
    if is_asked_for:
        why = Notice("it would run outside the sandbox")
    else:
        why = Notice("this computer has no working sandbox, so it would run")
    caution = Notice("{why}, with the owner's full rights", why=why)
    return Action(effect=Effect.IRREVERSIBLE, verb="run", target=command, sites=sites, caution=caution, opaque=True)


def _with_network(command: str, sites: tuple[str, ...], hosts: list[str], is_asked_for: bool) -> Action:
    is_from_index = not is_asked_for or only_needs_packages(command, sites)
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


def _as_a_server(action: Action) -> Action:
    if action.link or action.sends_to:
        return action
    caution = Notice("other computers on this network could reach a server that it starts")
    return action.model_copy(
        update={
            "effect": action.effect if action.profile else Effect.REACH_OUT,
            "caution": Notice.joined("; ", filter(None, [action.caution, caution])),
            "permits": (*action.permits, LISTENING),
            "opaque": True,
            "only_downloads": False,
        }
    )

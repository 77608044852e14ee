"""Imports which agents have a heartbeat, when it runs, and what it is to check."""

import re
from datetime import datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from yabby.config import routing
from yabby.config.schema import OFF, AgentTable, Settings, heartbeat_of, zone_named
from yabby.core.language.times import minute_of_day
from yabby.core.notices import Notice
from yabby.importers.openclaw.agent_list import AgentList, SourceAgent
from yabby.importers.openclaw.channels.apps import kind_named
from yabby.importers.openclaw.channels.ids import bare_id, is_account, true_case
from yabby.importers.openclaw.json_node import JsonNode, first
from yabby.importers.openclaw.providers import ProviderImporter
from yabby.importers.openclaw.source_home import SourceHome, parse_object


class Heartbeats:
    def __init__(self, source: SourceHome, agents: AgentList, zone: tzinfo, now: datetime) -> None:
        self._source, self._agents, self._zone, self._now = source, agents, zone, now
        self._defaults = agents.defaults["heartbeat"]
        chosen = self._defaults["agentId"].text()
        enabled = [x for x in agents.all if x.own["heartbeat"]]
        enabled = enabled or (agents.all if self._defaults and not chosen else [agents.named(chosen) or agents.default])
        self._enabled = {each.id for each in enabled}
        self.texts: dict[str, str] = {}
        """What each heartbeat is to check, by agent id, where the database has that."""
        scratch = {x.get("job_id"): x.get("content") for x in source.state("cron_job_scratch")}
        for row in source.state("cron_jobs"):
            job = parse_object(row.get("job_json"))
            kind, _, agent = str(row.get("declaration_key") or job["declarationKey"].text()).partition(":")
            if kind == "heartbeat" and isinstance(text := scratch.get(row.get("job_id")), str):
                self.texts[agent] = text
            if kind == "heartbeat" and job["enabled"].flag() is False:
                self._enabled.discard(agent)

    def _get(self, agent: SourceAgent, key: str) -> JsonNode:
        return first(agent.own["heartbeat"][key], self._defaults[key])

    def settings(self, agent: SourceAgent, providers: ProviderImporter) -> dict[str, Any]:
        if agent.id not in self._enabled:
            return {"heartbeat": OFF}
        every = re.sub(r"^[\d.]+$", r"\g<0>m", self._get(agent, "every").text())
        model = providers.reference(
            self._get(agent, "model").text(), Notice("the heartbeat of {name}", name=agent.name)
        )
        advice = Notice("It is off. Set agents.{name}.heartbeat.", name=agent.name)
        with self._source.report.catching(Notice("The heartbeat of {name}", name=agent.name), advice):
            hours = self._hours(agent)
            if re.fullmatch(r"0+[a-z]*", every) or (hours and hours[:5] == hours[6:]):
                return {"heartbeat": OFF}
            heartbeat_of(AgentTable(heartbeat=every or "30m", active_hours=hours or "00:00-24:00"))
            return {"heartbeat": every or None, "active_hours": hours, "heartbeat_model": model}
        return {"heartbeat": OFF}

    def _hours(self, agent: SourceAgent) -> str | None:
        if not (hours := self._get(agent, "activeHours")):
            return None
        start, end = (minute_of_day(hours[x].text() or default) for x, default in (("start", "0"), ("end", "24")))
        if start is None or end is None:
            raise ValueError(Notice('Its active hours must be times of day, such as "08:00"'))
        if (name := hours["timezone"].text()) not in ("", "user", "local") and end - start < 1440:
            zones = (self._zone, ZoneInfo(zone_named(name)))
            here, there = (self._now.astimezone(each).utcoffset() or timedelta() for each in zones)
            if shift := (here - there) // timedelta(minutes=1):
                start, end = (start + shift) % 1440, (end + shift) % 1440
                self._source.report.notes.append(
                    Notice(
                        "The active hours of {name} were in {other}, and are now in {zone}, by today's offset.",
                        name=agent.name,
                        other=name,
                        zone=self._zone,
                    )
                )
        return "-".join(f"{each // 60:02}:{each % 60:02}" for each in (start, end))

    def prompt(self, agent: SourceAgent) -> str:
        return self._get(agent, "prompt").text() if agent.id in self._enabled else ""

    def check_chats(self, settings: Settings) -> None:
        """Report a heartbeat that went to another chat, since yabby's always goes to the agent's first owner."""
        for agent in [each for each in self._agents.all if each.id in self._enabled]:
            target, to, account = (self._get(agent, each).text() for each in ("target", "to", "accountId"))
            chat = routing.owner_chat(settings, agent.name)
            kind = chat.channel.partition(".")[0]
            is_same_app = target in ("", "owner", "last") or kind_named(target) == kind_named(kind)
            is_same_account = is_same_app and (not account or is_account(account, chat.channel))
            if not (is_same_account and true_case(kind, bare_id(kind, to), [chat.chat]) in ("", chat.chat)):
                self._source.report.skip(
                    Notice(
                        "Where the heartbeat of {name} reports ({names})",
                        name=agent.name,
                        names=" ".join(filter(None, (target, to))),
                    ),
                    Notice(
                        "In yabby it reports to the agent's first owner, which is {chat}",
                        chat=str(chat) or Notice("the web app"),
                    ),
                    Notice('If that is unwanted, set agents.{name}.heartbeat = "off".', name=agent.name),
                )

"""Scheduled jobs. Each starts from its next slot, so none fires for a time that has passed."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from yabby.config import routing
from yabby.config.loader import Config
from yabby.config.schema import zone_named
from yabby.core.language.schedule_text import parse_schedule
from yabby.core.links import links_in
from yabby.core.schedules import Schedule
from yabby.core.secrets import Secrets
from yabby.core.skill_file import normalize_name, parse_invocation
from yabby.core.text import one_line
from yabby.core.values import Address, Label
from yabby.features.jobs.model import Job, JobRecord
from yabby.features.jobs.service import MAX_CHARACTERS, MAX_JOBS, MAX_NAME
from yabby.features.jobs.store import JobStore
from yabby.features.shell.exec import MAX_TIMEOUT
from yabby.importers.openclaw.agent_list import AgentList
from yabby.importers.openclaw.json_node import JsonNode, first
from yabby.importers.openclaw.providers import ProviderImporter
from yabby.importers.openclaw.senders import bare_id, chat_and_thread, kind_named
from yabby.importers.openclaw.source_home import OLD_HOME, SourceHome, parse_object
from yabby.importers.report import NotImportedError, comma_list
from yabby.importers.target import ImportTarget, fingerprint

_BY_HAND = "Make it anew with `yabby cron create`."
_OPENCLAWS_OWN = re.compile(r"(?:memory-core|skill-collection-review)\b")
_OLD_PATH = re.compile(
    rf"(?:~|\$HOME|\$\{{HOME\}}|(?<![\w:/])(?:/[\w.@-]+){{0,12}}?)/{OLD_HOME}(?:/[\w./@-]*)?(?![\w-])"
)
# Bookkeeping, and tuning that makes no difference to what a job does.
_PASSED_OVER = {
    *("createdAtMs", "updatedAtMs", "description", "displayName", "state", "deleteAfterRun", "wakeMode", "owner"),
    *("sessionTarget", "scheduledToolPolicy", "configRevision", "bestEffort", "bestEffortDeliver", "staggerMs"),
    *("lightContext", "toolsAllowIsDefault", "declarationKey", "createdActor", "isolation"),
}


def read_jobs(source: SourceHome) -> Iterator[JsonNode]:
    """From the database, and those that only the older file has."""
    seen = set()
    for row in sorted(source.state("cron_jobs"), key=lambda each: JsonNode(each.get("sort_order")).number() or 0):
        seen.add(row.get("job_id"))
        if job := parse_object(row.get("job_json")):
            columns = {"id": "job_id", "declarationKey": "declaration_key", "agentId": "agent_id", "enabled": "enabled"}
            known = {key: row.get(column) for key, column in columns.items()}
            yield JsonNode(
                {**known, **job.value, "state": parse_object(row.get("state_json")).value or job["state"].value}
            )
        else:
            source.report.left(f"The job {row.get('name') or row.get('job_id')}", "Its row is damaged", _BY_HAND)
    source.used.add(path := source.path(source.config["cron"]["store"].text() or "cron/jobs.json"))
    document, states = source.document(path), source.document(path.with_name(f"{path.stem}-state.json"))["jobs"]
    jobs = document if isinstance(document.value, list) else document["jobs"]
    if document and not isinstance(jobs.value, list):
        source.report.left(source.name(path), "It has no list of jobs")
    for at, job in enumerate(jobs.each() if isinstance(jobs.value, list) else [], 1):
        if not isinstance(job.value, dict):
            source.report.left(f"Job {at} in {source.name(path)}", "It is damaged", _BY_HAND)
        elif (key := first(job["id"], job["jobId"]).text()) not in seen:
            yield JsonNode({**job.value, "state": states[key]["state"].value or job["state"].value})


class JobImporter:
    def __init__(self, source: SourceHome, roster: AgentList, providers: ProviderImporter) -> None:
        """Their models are looked up now, since a provider may have to be added to the settings for one."""
        self._source, self._roster, self._report = source, roster, source.report
        self._are_off = source.config["cron"]["enabled"].flag() is False
        self._jobs: list[tuple[JsonNode, str | None]] = []
        builtin = []
        for job in read_jobs(source):
            if _OPENCLAWS_OWN.match(job["declarationKey"].text()) or "[managed-by=" in job["description"].text():
                builtin.append(_name(job))
            elif job["payload"]["kind"].text() != "heartbeat":
                self._jobs.append((job, providers.reference(_part(job, "model").text(), f"the job “{_name(job)}”")))
        if builtin:
            why = "They are OpenClaw's own upkeep"
            self._report.left(f"The jobs {comma_list(builtin)}", why, "Nothing is needed: yabby reflects each night.")

    def carry(self, config: Config, secrets: Secrets, skills: set[str], target: ImportTarget) -> None:
        store, jobs, now = target.store, JobStore(target.store, target.clock), target.clock.now()
        with store.transaction():
            present = [x.job for x in jobs.all() if x.state in ("active", "paused") and not x.job.built_in]
            owners_own = {(x.agent, x.name.casefold()) for x in present if not target.was_imported("job", x.id)}
            counts, added = Counter(each.agent for each in present), set[str]()
            for node, model in self._jobs:
                name = _name(node)
                key = fingerprint(first(node["id"], node["jobId"]).text() or repr(node.value))[:8]
                if target.was_imported("job", key):
                    self._report.did("job", name, is_new=False)
                    continue
                with self._report.trying(f"The job “{name}”", _BY_HAND):
                    maker = _Maker(self._source, self._roster, config, node, now)
                    job = maker.job(key, model, skills)
                    if secrets.masked(job) != job:
                        why = "It holds one of your secrets, which would be stored and shown to the model"
                        raise NotImportedError(why, "Take that out of it, and import again.")
                    if key in added or (job.agent, name.casefold()) in owners_own:
                        raise NotImportedError(
                            "A job of that name or id is there already", "Rename one, and import again."
                        )
                    if counts[job.agent] >= MAX_JOBS:
                        raise NotImportedError(f"An agent can have {MAX_JOBS:,} jobs", "Remove some, and import again.")
                    zone = job.zone(config.timezone)
                    doubts = [*maker.doubts, *["all jobs were turned off in OpenClaw"] * self._are_off]
                    is_on = node["enabled"].flag() is not False
                    next_run = job.schedule.after(now, zone) if is_on and not doubts else None
                    jobs.save(JobRecord(job, "active" if next_run else "paused", next_run, str(zone)))
                    store.mark([fingerprint("job", key)])
                    counts[job.agent] += 1
                    added.add(key)
                    self._report.did("job", name + " (paused)" * (not next_run))
                    self._tell(node, job, doubts if is_on else [])

    def _tell(self, node: JsonNode, job: Job, doubts: list[str]) -> None:
        if doubts:
            advice = f"To run it all the same: yabby cron resume {job.id}"
            self._report.left(f"Running the job “{job.name}”", f"It is paused, since {' and '.join(doubts)}", advice)
        if job.command:
            self._report.notes.append(
                f"The command of the job “{job.name}” now runs in the sandbox, which sees only the workspace. For a "
                f"site that it needs: yabby cron edit {job.id} --grant 'connect SITE'"
            )
        if unread := [str(each) for each in node.unread() if each.keys[-1] not in _PASSED_OVER]:
            advice = f"Check it with: yabby cron run {job.id}"
            self._report.left(
                f"{comma_list(unread)} of the job “{job.name}”", "yabby's jobs have no such thing", advice
            )


def _part(job: JsonNode, key: str) -> JsonNode:
    """The oldest jobs have their payload's keys at the top."""
    return first(job["payload"][key], job[key])


def _name(job: JsonNode) -> str:
    words = job["name"].text() or one_line(_part(job, "message").text() or _part(job, "text").text(), 40)
    return one_line(words or first(job["id"], job["jobId"]).text() or "Unnamed", MAX_NAME)


class _Maker:
    def __init__(self, source: SourceHome, roster: AgentList, config: Config, node: JsonNode, now: datetime) -> None:
        self._source, self._roster, self._config, self._node, self._now = source, roster, config, node, now
        self.doubts: list[str] = []
        """Why it must not run until the owner says so."""

    def job(self, key: str, model: str | None, skills: set[str]) -> Job:
        node = self._node
        session = node["sessionKey"].text() or node["owner"]["sessionKey"].text()
        name = node["agentId"].text() or (session.split(":")[1] if session.startswith("agent:") else "")
        if not (agent := self._roster.named(name)) or agent.name not in self._config.agents:
            raise NotImportedError(f"There is no agent {name}", _BY_HAND)
        zone = first(node["schedule"]["tz"], node["schedule"]["timezone"], node["tz"]).text()
        timezone = zone_named(zone) if zone else None
        fields: dict[str, Any] = self._work() | {"schedule": self._schedule(timezone)} | self._delivery(agent.name)
        tools = _part(node, "toolsAllow")
        if tools and "*" not in tools.texts() and not _part(node, "toolsAllowIsDefault").flag():
            self.doubts.append(f"it could use only {comma_list(tools.texts()) or 'no tools'}, and now has its agent's")
        if node["trigger"].take():
            self.doubts.append("a script decided whether it ran, and now it would run each time")
        if _part(node, "model").text() and not model:
            self.doubts.append("its model did not come")
        label = Label.OWNER if self._is_an_owners(session) else Label.UNTRUSTED
        skill = (
            named[0] if (named := parse_invocation(fields["message"])) and normalize_name(named[0]) in skills else ""
        )
        links = tuple(sorted(links_in(fields["message"]))) if label is Label.OWNER else ()
        facts = {"label": label, "timezone": timezone, "model": model, "skill": skill, "links": links}
        return Job.model_validate({"id": key, "name": _name(node), "agent": agent.name, **facts, **fields})

    def _is_an_owners(self, session: str) -> bool:
        """Whether only an owner spoke in the session that made the job."""
        if not (found := re.search(r":(?:direct|dm):([^:]+)", session)):
            return not re.search(r":(?:group|channel|hook):", session)
        accounts = routing.accounts(self._config.settings).values()
        return any(bare_id(each.kind, found[1]) in each.table.owners for each in accounts)

    def _work(self) -> dict[str, Any]:
        node, kind = self._node, self._node["payload"]["kind"].text().lower()
        if kind not in ("", "agentturn", "systemevent", "command"):
            raise NotImportedError(f"yabby cannot run its kind of work, {kind}", _BY_HAND)
        words = [self._moved(str(each.take())) for each in node["payload"]["argv"].each()]
        is_a_line = len(words) == 3 and re.fullmatch(r"(?:.*/)?(?:ba)?sh -l?c", " ".join(words[:2]))
        command = words[2] if is_a_line else shlex.join(words) or self._moved(_part(node, "command").text())
        if command and (folder := node["payload"]["cwd"].text()):
            command = f"cd {shlex.quote(self._moved(folder))} && {command}"
        if command and (node["payload"]["env"].value or node["payload"]["input"].value):
            self.doubts.append("its command no longer gets its variables or its input")
        message = "" if command else self._moved(first(_part(node, "message"), _part(node, "text")).text())
        if not (command or message) or "\0" in command:
            raise NotImportedError("It has no message and no command", _BY_HAND)
        if len(command or message) > MAX_CHARACTERS:
            raise NotImportedError(
                f"Its text has more than {MAX_CHARACTERS:,} characters", "Put that in a file. " + _BY_HAND
            )
        seconds = _part(node, "timeoutSeconds").number() or 0
        return {"command": command, "message": message, "timeout": min(seconds, MAX_TIMEOUT) if seconds > 0 else None}

    def _moved(self, text: str) -> str:
        """Paths in a workspace lead to its copy."""

        def moved(found: re.Match[str]) -> str:
            path = self._source.path(found[0])
            places = [(x.workspace, self._config.workspaces.get(x.name)) for x in self._roster.all]
            for old, new in places:
                if new and path.is_relative_to(old):
                    return str(new / path.relative_to(old)) + "/" * found[0].endswith("/")
            self._source.report.notes.append(f"The job “{_name(self._node)}” names {path}, which it cannot reach.")
            return str(path) + "/" * found[0].endswith("/")

        text = re.sub(rf"(?<![\w/]){re.escape(str(self._source.root))}(?=/)", "~/.openclaw", text)
        return _OLD_PATH.sub(moved, text)

    def _schedule(self, timezone: str | None) -> Schedule:
        node, when = self._node, self._node["schedule"]
        kind = when["kind"].text().lower()
        expression = when.text() or first(when["expr"], when["cron"], self._node["cron"]).text()
        if kind in ("", "cron") and expression:
            zone = ZoneInfo(timezone) if timezone else self._config.timezone
            return parse_schedule(expression, None, None, self._now, zone)
        if kind in ("", "every") and (milliseconds := when["everyMs"].number()):
            if not timedelta(seconds=1) <= (every := timedelta(milliseconds=milliseconds)) <= timedelta(days=36_500):
                raise NotImportedError("An interval is between a second and a hundred years", _BY_HAND)
            return Schedule(at=when["anchorMs"].time() or node["createdAtMs"].time() or self._now, every=every)
        if kind in ("", "at") and (moment := first(when["at"], when["atMs"]).time()):
            if moment <= self._now and "ok" in (node["state"][x].text() for x in ("lastStatus", "lastRunStatus")):
                raise NotImportedError("It was for one time, and has run", "Nothing is needed.")
            if moment <= self._now:
                self.doubts.append(f"its time, {moment.astimezone(self._config.timezone):%Y-%m-%d %H:%M}, has passed")
            return Schedule(at=moment)
        is_known = kind in ("", "cron", "every", "at")
        raise NotImportedError("Its schedule cannot be read" if is_known else f"yabby has no {kind} trigger", _BY_HAND)

    def _delivery(self, agent: str) -> dict[str, Any]:
        node, delivery = self._node, self._node["delivery"]
        mode = delivery["mode"].text().lower()
        app = kind_named(first(delivery["channel"], _part(node, "channel"), _part(node, "provider")).text())
        to, account = first(delivery["to"], _part(node, "to")).text(), delivery["accountId"].text().lower()
        thread, name = delivery["threadId"].text(), f"Where the job “{_name(node)}” reports"
        if mode == "webhook":
            why = "It posted to a webhook, and now reports only in the web app"
            self._source.report.left(name, why, "Have its message ask for that request, with a grant for the site.")
        if mode == "webhook" or mode == "none" or _part(node, "deliver").flag() is False:
            return {"delivers": node["sessionTarget"].text() == "main" and mode != "webhook"}
        if app in ("", "last") and not to:
            return {}
        chats = [x for each in routing.accounts(self._config.settings).values() for x in each.chats_of(agent)]
        chats += [routing.owner_chat(self._config.settings, agent)]
        if chat := _chat_among(chats, app, account, to):
            return {"chat": chat.model_copy(update={"thread": thread or chat.thread})}
        why = f"A job sees your files, so it reports only to an owner, and {f'{app} {to}'.strip()} is none. You get it"
        self._source.report.left(name, why, "To pass it on, have its message say so, with --grant 'message CHAT'.")
        return {}


def _chat_among(chats: list[Address], app: str, account: str, to: str) -> Address | None:
    for chat in chats:
        kind, _, name = chat.channel.partition(".")
        wanted, thread = chat_and_thread(kind, to)
        is_there = app in ("", "last", kind_named(kind)) and account in ("", name)
        if chat.private and is_there and wanted in ("", chat.chat):
            return chat.model_copy(update={"thread": thread})
    return None

"""Imports scheduled jobs. Each starts from its next slot, so none fires for a time that has passed."""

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
from yabby.core.notices import Notice
from yabby.core.schedules import Schedule
from yabby.core.secrets import Secrets
from yabby.core.skill_file import normalize_name, parse_invocation
from yabby.core.text import one_line
from yabby.core.values import Label
from yabby.features.jobs.model import Job, JobRecord
from yabby.features.jobs.service import MAX_CHARACTERS, MAX_JOBS, MAX_NAME
from yabby.features.jobs.store import JobStore
from yabby.features.shell.exec import MAX_TIMEOUT
from yabby.importers.openclaw.agent_list import AgentList
from yabby.importers.openclaw.channels.apps import app_named, kind_named
from yabby.importers.openclaw.channels.ids import bare_id, chat_and_thread, id_on, is_account
from yabby.importers.openclaw.json_node import JsonNode, first
from yabby.importers.openclaw.providers import ProviderImporter
from yabby.importers.openclaw.session_routing import is_relayed
from yabby.importers.openclaw.source_home import OLD_HOME, SourceHome, parse_object
from yabby.importers.report import NotImportedError, comma_list
from yabby.importers.target import ImportTarget
from yabby.store.import_writer import fingerprint

_BY_HAND = Notice("Make it anew with `yabby cron create`.")
_OPENCLAWS_OWN = re.compile(r"(?:memory-core|skill-collection-review)\b")
_OLD_PATH = re.compile(
    rf"(?:~|\$HOME|\$\{{HOME\}}|(?<![\w:/])(?:/[\w.@-]+){{0,12}}?)/{OLD_HOME}(?:/[\w./@-]*)?(?![\w-])"
)
# Bookkeeping, and tuning that makes no difference to what a job does.
_IGNORED_KEYS = {
    *("createdAtMs", "updatedAtMs", "description", "displayName", "state", "deleteAfterRun", "wakeMode", "owner"),
    *("sessionTarget", "scheduledToolPolicy", "configRevision", "bestEffort", "bestEffortDeliver", "staggerMs"),
    *("lightContext", "toolsAllowIsDefault", "declarationKey", "createdActor", "isolation"),
}


def read_jobs(source: SourceHome) -> Iterator[JsonNode]:
    """Yield the jobs in the database, and those that only the older file has."""
    seen = set()
    for row in sorted(source.state("cron_jobs"), key=lambda each: JsonNode(each.get("sort_order")).number() or 0):
        seen.add(row.get("job_id"))
        if job := parse_object(row.get("job_json")):
            columns = {"id": "job_id", "declarationKey": "declaration_key", "agentId": "agent_id", "enabled": "enabled"}
            known = {key: row.get(column) for key, column in columns.items()}
            state = parse_object(row.get("state_json")).value or job["state"].value
            yield JsonNode({**known, **job.value, "state": state})
        else:
            source.report.skip(
                Notice("The job {row}", row=row.get("name") or row.get("job_id")),
                Notice("Its row is damaged"),
                _BY_HAND,
            )
    source.used.add(path := source.path(source.config["cron"]["store"].text() or "cron/jobs.json"))
    document, states = source.document(path), source.document(path.with_name(f"{path.stem}-state.json"))["jobs"]
    jobs = document if isinstance(document.value, list) else document["jobs"]
    if document and not isinstance(jobs.value, list):
        source.report.skip(source.name(path), Notice("It has no list of jobs"))
    for at, job in enumerate(jobs.each() if isinstance(jobs.value, list) else [], 1):
        if not isinstance(job.value, dict):
            source.report.skip(
                Notice("Job {at} in {name}", at=at, name=source.name(path)), Notice("It is damaged"), _BY_HAND
            )
        elif (key := first(job["id"], job["jobId"]).text()) not in seen:
            yield JsonNode({**job.value, "state": states[key]["state"].value or job["state"].value})


class JobImporter:
    def __init__(self, source: SourceHome, agents: AgentList, providers: ProviderImporter) -> None:
        """Read the jobs and look up their models now, since one may need a provider added to the settings."""
        self._source, self._agents, self._report = source, agents, source.report
        self._are_off = source.config["cron"]["enabled"].flag() is False
        self._jobs: list[tuple[JsonNode, str | None]] = []
        builtin = []
        for job in read_jobs(source):
            if _OPENCLAWS_OWN.match(job["declarationKey"].text()) or "[managed-by=" in job["description"].text():
                builtin.append(_name(job))
            elif job["payload"]["kind"].text() != "heartbeat":
                self._jobs.append(
                    (
                        job,
                        providers.reference(_payload(job, "model").text(), Notice("the job “{name}”", name=_name(job))),
                    )
                )
        if builtin:
            why = Notice("They are OpenClaw's own upkeep")
            self._report.skip(
                Notice("The jobs {listed}", listed=comma_list(builtin)),
                why,
                Notice("Nothing is needed: yabby reflects each night."),
            )

    def run(self, config: Config, secrets: Secrets, skills: set[str], target: ImportTarget) -> None:
        store, jobs, now = target.store, JobStore(target.store, target.clock), target.clock.now()
        with store.transaction():
            present = [x.job for x in jobs.all() if x.state in ("active", "paused") and not x.job.built_in]
            owners_own = {(x.agent, x.name.casefold()) for x in present if not target.was_imported("job", x.id)}
            counts, added = Counter(each.agent for each in present), set[str]()
            for node, model in self._jobs:
                name = _name(node)
                key = fingerprint(first(node["id"], node["jobId"]).text() or repr(node.value))[:8]
                if target.was_imported("job", key):
                    self._report.add("job", name, is_new=False)
                    continue
                with self._report.catching(Notice("The job “{name}”", name=name), _BY_HAND):
                    converter = _JobConverter(self._source, self._agents, config, node, now)
                    job = converter.job(key, model, skills)
                    if secrets.masked(job) != job:
                        why = Notice("It holds one of your secrets, which would be stored and shown to the model")
                        raise NotImportedError(why, Notice("Take that out of it, and import again."))
                    if key in added or (job.agent, name.casefold()) in owners_own:
                        why = Notice("A job of that name or id is there already")
                        raise NotImportedError(why, Notice("Rename one, and import again."))
                    if counts[job.agent] >= MAX_JOBS:
                        raise NotImportedError(
                            Notice("An agent can have {limit} jobs", limit=f"{MAX_JOBS:,}"),
                            Notice("Remove some, and import again."),
                        )
                    zone = job.zone(config.timezone)
                    pause_reasons = converter.pause_reasons
                    if self._are_off:
                        pause_reasons.append(Notice("all jobs were turned off in OpenClaw"))
                    is_on = node["enabled"].flag() is not False
                    next_run = job.schedule.after(now, zone) if is_on and not pause_reasons else None
                    jobs.save(JobRecord(job, "active" if next_run else "paused", next_run, str(zone)))
                    store.mark([fingerprint("job", key)])
                    counts[job.agent] += 1
                    added.add(key)
                    self._report.add("job", name if next_run else Notice("{name} (paused)", name=name))
                    self._report_job(node, job, pause_reasons if is_on else [])

    def _report_job(self, node: JsonNode, job: Job, pause_reasons: list[str]) -> None:
        if pause_reasons:
            advice = Notice("To run it all the same: yabby cron resume {id}", id=job.id)
            why = Notice("It is paused, since {names}", names=Notice.joined(" and ", pause_reasons))
            self._report.skip(Notice("Running the job “{name}”", name=job.name), why, advice)
        if job.command:
            self._report.notes.append(
                Notice(
                    "The command of the job “{name}” now runs in the sandbox, which sees only the workspace. For "
                    "a site that it needs: yabby cron edit {id} --grant 'connect SITE'",
                    name=job.name,
                    id=job.id,
                )
            )
        if unread := [str(each) for each in node.unread() if each.keys[-1] not in _IGNORED_KEYS]:
            advice = Notice("Check it with: yabby cron run {id}", id=job.id)
            why = Notice("yabby's jobs have no such thing")
            self._report.skip(
                Notice("{listed} of the job “{name}”", listed=comma_list(unread), name=job.name), why, advice
            )


def _payload(job: JsonNode, key: str) -> JsonNode:
    """Return a key of a job's payload. The oldest jobs have these keys at the top."""
    return first(job["payload"][key], job[key])


def _name(job: JsonNode) -> str:
    words = job["name"].text() or one_line(_payload(job, "message").text() or _payload(job, "text").text(), 40)
    return one_line(words or first(job["id"], job["jobId"]).text() or "Unnamed", MAX_NAME)


class _JobConverter:
    def __init__(self, source: SourceHome, agents: AgentList, config: Config, node: JsonNode, now: datetime) -> None:
        self._source, self._agents, self._config, self._node, self._now = source, agents, config, node, now
        self.pause_reasons: list[str] = []
        """The reasons why it must not run until the owner says so."""

    def job(self, key: str, model: str | None, skills: set[str]) -> Job:
        node = self._node
        session = node["sessionKey"].text() or node["owner"]["sessionKey"].text()
        name = node["agentId"].text() or (session.split(":")[1] if session.startswith("agent:") else "")
        if not (agent := self._agents.named(name)) or agent.name not in self._config.agents:
            raise NotImportedError(Notice("There is no agent {name}", name=name), _BY_HAND)
        zone = first(node["schedule"]["tz"], node["schedule"]["timezone"], node["tz"]).text()
        timezone = zone_named(zone) if zone else None
        fields: dict[str, Any] = self._work() | {"schedule": self._schedule(timezone)} | self._delivery(agent.name)
        tools = _payload(node, "toolsAllow")
        if tools and "*" not in tools.texts() and not _payload(node, "toolsAllowIsDefault").flag():
            allowed = comma_list(tools.texts()) or Notice("no tools")
            self.pause_reasons.append(Notice("it could use only {allowed}, and now has its agent's", allowed=allowed))
        if node["trigger"].mark_read():
            self.pause_reasons.append(Notice("a script decided whether it ran, and now it would run each time"))
        if _payload(node, "model").text() and not model:
            self.pause_reasons.append(Notice("its model did not come"))
        label = Label.OWNER if self._is_an_owners(session) else Label.UNTRUSTED
        named = parse_invocation(fields["message"])
        skill = named[0] if named and normalize_name(named[0]) in skills else ""
        links = tuple(sorted(links_in(fields["message"]))) if label is Label.OWNER else ()
        details = {"label": label, "timezone": timezone, "model": model, "skill": skill, "links": links}
        return Job.model_validate({"id": key, "name": _name(node), "agent": agent.name, **details, **fields})

    def _is_an_owners(self, session: str) -> bool:
        """Whether only an owner spoke in the session that made the job."""
        if not (found := re.search(r":(?:direct|dm|c2c):([^:]+)", session)):
            return not (re.search(r":(?:group|channel|hook):", session) or is_relayed(session))
        place = session[: found.start()].split(":")[2:]  # the app and the account, as far as the key names them
        accounts = list(routing.accounts(self._config.settings).values())
        if place:
            accounts = [each for each in accounts if kind_named(each.kind) == kind_named(place[0])]
        elif len({each.kind for each in accounts}) > 1:  # someone in another app may have the same id
            accounts = [each for each in accounts if not app_named(each.kind).has_free_ids]
        accounts = [each for each in accounts if len(place) < 2 or is_account(place[1], each.name)]
        return any(id_on(each, bare_id(each.kind, found[1])) in each.table.owners for each in accounts)

    def _work(self) -> dict[str, Any]:
        node, kind = self._node, self._node["payload"]["kind"].text().lower()
        if kind not in ("", "agentturn", "systemevent", "command"):
            raise NotImportedError(Notice("yabby cannot run its kind of work, {kind}", kind=kind), _BY_HAND)
        words = [self._with_new_paths(str(each.mark_read())) for each in node["payload"]["argv"].each()]
        is_a_line = len(words) == 3 and re.fullmatch(r"(?:.*/)?(?:ba)?sh -l?c", " ".join(words[:2]))
        command = words[2] if is_a_line else shlex.join(words) or self._with_new_paths(_payload(node, "command").text())
        if command and (folder := node["payload"]["cwd"].text()):
            command = f"cd {shlex.quote(self._with_new_paths(folder))} && {command}"
        if command and (node["payload"]["env"].value or node["payload"]["input"].value):
            self.pause_reasons.append(Notice("its command no longer gets its variables or its input"))
        message = "" if command else first(_payload(node, "message"), _payload(node, "text")).text()
        message = self._with_new_paths(message)
        if not (command or message) or "\0" in command:
            raise NotImportedError(Notice("It has no message and no command"), _BY_HAND)
        if len(command or message) > MAX_CHARACTERS:
            why = Notice("Its text has more than {limit} characters", limit=f"{MAX_CHARACTERS:,}")
            raise NotImportedError(why, Notice("Put that in a file. {advice}", advice=_BY_HAND))
        seconds = _payload(node, "timeoutSeconds").number() or 0
        return {"command": command, "message": message, "timeout": min(seconds, MAX_TIMEOUT) if seconds > 0 else None}

    def _with_new_paths(self, text: str) -> str:
        """Rewrite each path in an OpenClaw workspace to lead to the workspace's copy."""

        def moved(found: re.Match[str]) -> str:
            path, slash = self._source.path(found[0]), "/" if found[0].endswith("/") else ""
            for agent in self._agents.all:
                if (copy := self._config.workspaces.get(agent.name)) and path.is_relative_to(agent.workspace):
                    return f"{copy / path.relative_to(agent.workspace)}{slash}"
            self._source.report.notes.append(
                Notice("The job “{name}” names {path}, which it cannot reach.", name=_name(self._node), path=path)
            )
            return f"{path}{slash}"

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
                raise NotImportedError(Notice("An interval is between a second and a hundred years"), _BY_HAND)
            return Schedule(at=when["anchorMs"].time() or node["createdAtMs"].time() or self._now, every=every)
        if kind in ("", "at") and (moment := first(when["at"], when["atMs"]).time()):
            if moment <= self._now and "ok" in (node["state"][x].text() for x in ("lastStatus", "lastRunStatus")):
                raise NotImportedError(Notice("It was for one time, and has run"), Notice("Nothing is needed."))
            if moment <= self._now:
                local = moment.astimezone(self._config.timezone)
                self.pause_reasons.append(Notice("its time, {local}, has passed", local=f"{local:%Y-%m-%d %H:%M}"))
            return Schedule(at=moment)
        is_known = kind in ("", "cron", "every", "at")
        raise NotImportedError(
            Notice("Its schedule cannot be read") if is_known else Notice("yabby has no {kind} trigger", kind=kind),
            _BY_HAND,
        )

    def _delivery(self, agent: str) -> dict[str, Any]:
        node, delivery = self._node, self._node["delivery"]
        mode = delivery["mode"].text().lower()
        app = kind_named(first(delivery["channel"], _payload(node, "channel"), _payload(node, "provider")).text())
        to, account = first(delivery["to"], _payload(node, "to")).text(), delivery["accountId"].text().lower()
        thread, name = delivery["threadId"].text(), Notice("Where the job “{name}” reports", name=_name(node))
        if mode == "webhook":
            why = Notice("It posted to a webhook, and now reports only in the web app")
            self._source.report.skip(
                name, why, Notice("Have its message ask for that request, with a grant for the site.")
            )
        if mode == "webhook" or mode == "none" or _payload(node, "deliver").flag() is False:
            return {"delivers": node["sessionTarget"].text() == "main" and mode != "webhook"}
        if app in ("", "last") and not to:
            return {}
        accounts = routing.accounts(self._config.settings)
        chats = [x for each in accounts.values() for x in each.chats_of(agent)]
        for chat in [*chats, routing.owner_chat(self._config.settings, agent)]:
            kind = chat.channel.partition(".")[0]
            wanted, topic = chat_and_thread(kind, to)
            wanted = id_on(accounts[chat.channel], wanted) if chat.channel in accounts else wanted
            is_there = app in ("", "last", kind_named(kind)) and (not account or is_account(account, chat.channel))
            if chat.private and is_there and wanted in ("", chat.chat):
                return {"chat": chat.model_copy(update={"thread": thread or topic})}
        why = Notice(
            "A job sees your files, so it reports only to an owner, and {text} is none. You get it",
            text=f"{app} {to}".strip(),
        )
        self._source.report.skip(
            name, why, Notice("To pass it on, have its message say so, with --grant 'message CHAT'.")
        )
        return {}

"""`yabby skills install`, `update` and `approve`: the owner is shown a skill, and says yes to exactly that."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from yabby.app import App, config, installing
from yabby.app.config_file import save_table
from yabby.app.home import MAIN
from yabby.app.installing import Review
from yabby.cli.output import out, print_json, warn
from yabby.cli.skills import find, shelf_of
from yabby.core import vetting
from yabby.core.changes import diff, some
from yabby.core.errors import UsageError, YabbyError
from yabby.core.skill_file import same_name
from yabby.exchange import Bundle, Hub, fetch
from yabby.exchange.sources import of_folder
from yabby.tools.commands import sites_named

DONE, REFUSED, WAITING = 0, 1, 3
_LONGEST_DIFF = 20_000


class Reviewer:
    def __init__(self, app: App, yes: bool, code: str, as_json: bool) -> None:
        self._app, self._yes, self._code, self._as_json = app, yes, code.strip().lower(), as_json
        self._hub = Hub(app.config.settings.skills.hub)
        self._results: list[dict[str, object]] = []

    async def install(self, source: str, wanted: str) -> int:
        status = self._install(fetch(source, wanted, self._hub), None)
        if self._as_json:
            print_json(self._results[0])
        return status

    async def update(self, agent: str, names: Sequence[str]) -> int:
        shelf, statuses = shelf_of(self._app, agent), [DONE]
        installed = [each for each in shelf.with_the_hidden() if each.record and each.record.source]
        named = [
            next((x for x in installed if same_name(x.name) == same_name(y)), None) or find(shelf, y) for y in names
        ]
        chosen = named or installed
        for each in chosen:
            if not (each.record and each.record.source):
                raise UsageError(f"{each.name} was not installed by yabby, so it has nowhere to be updated from.")
            try:
                statuses.append(
                    self._install(fetch(each.record.source, each.record.within, self._hub), each.skill.folder)
                )
            except YabbyError as error:  # the others may still be had
                warn(f"{each.name}: {error}")
                self._results.append({"name": each.name, "status": "failed", "error": str(error)})
                statuses.append(REFUSED)
        print_json(self._results) if self._as_json else warn("No skill has been installed.") if not chosen else None
        return max(statuses)

    async def approve(self, agent: str, name: str, hosts: Sequence[str]) -> int:
        app = self._app
        each = find(shelf := shelf_of(app, agent), name)
        bundle = of_folder(each.skill.folder)
        place, fields = ("skills", "entries", same_name(each.name)), _hosts([*shelf.profile(each.skill).hosts, *hosts])
        if hosts:
            app.config = config.load(app.home, app.environment, save_table(app.home.config, place, fields, None))
        reviewed = installing.review(app, bundle, each.skill.folder, each.skill.path.parent)
        if (status := self._ask(reviewed, "Approve", [])) == DONE:
            if hosts:
                save_table(app.home.config, place, fields, lambda text: config.load(app.home, app.environment, text))
            installing.approve(app, reviewed, each.record)
            self._tell(reviewed, "approved", f"Approved {each.name}.")
        if self._as_json:
            print_json(self._results[0])
        return status

    def _install(self, bundle: Bundle, folder: Path | None) -> int:
        app = self._app
        reviewed = installing.review(app, bundle, folder)
        folder, name = reviewed.skill.folder, reviewed.skill.name
        record, old = installing.record_of(app, folder), None
        if os.path.lexists(folder):
            if not (record and record.source):
                raise UsageError(f"{folder} is there already, and is your own. Remove it first.")
            with suppress(UsageError):
                old = of_folder(folder)
        is_untouched = bool(old and record and old.hash == record.hash)
        if record and is_untouched and (record.hash, record.pin) == (bundle.hash, reviewed.profile.pin):
            self._tell(reviewed, "unchanged", f"{name} is up to date.")
            return DONE
        changes = _changes(old, bundle) if old else []
        if record and os.path.lexists(folder) and record.source != bundle.source:
            reviewed.doubts.insert(0, f"It takes the place of the {name} from {record.source}.")
        if not os.path.lexists(folder) and (other := shelf_of(app, MAIN).named(name)):
            reviewed.doubts.append(f"You have a skill of that name in {other.skill.folder}. Only one can count.")
        if (status := self._ask(reviewed, "Update" if old else "Install", changes)) == DONE:
            aside = installing.install(app, reviewed, keeps_the_old=os.path.lexists(folder) and not is_untouched)
            kept = f" Your changed copy is kept in {aside}" if aside else ""
            self._tell(reviewed, "installed", f"Installed {name} in {folder}.{kept}")
        return status

    def _ask(self, reviewed: Review, verb: str, changes: Sequence[str]) -> int:
        warn(vetting.visible("\n".join([*self._account(reviewed), *changes])))
        if self._code == reviewed.code or (self._yes and not self._code and not reviewed.doubts):
            return DONE
        if self._code:
            warn("That code is of other content. Look at the above again.")
        try:
            warn(f"{verb} {reviewed.skill.name}? (y/n)")
            if self._code or self._yes:
                raise EOFError
            is_yes = input().strip().lower() in ("y", "yes", "是")
        except EOFError:
            advice = f"To approve exactly this, run the command again with --approve {reviewed.code}"
            self._tell(reviewed, "needs_approval", f"Nothing was changed. {advice}")
            return WAITING
        if not is_yes:
            self._tell(reviewed, "refused", "Nothing was changed.")
        return DONE if is_yes else REFUSED

    def _account(self, reviewed: Review) -> list[str]:
        bundle, needs = reviewed.bundle, reviewed.skill.file.needs
        lines = [f"{reviewed.skill.name} {bundle.version}".rstrip() + f", from {bundle.source}" * bool(bundle.source)]
        lines += [f"  {reviewed.skill.file.description}", f"Files: {some(sorted(bundle.files), 30)}"]
        wanted = [*needs.programs, *[" or ".join(needs.any_program)] * bool(needs.any_program), *needs.variables]
        lines.append(f"It needs: {', '.join(wanted) or 'nothing'}")
        if lacking := shelf_of(self._app, MAIN).lacking(reviewed.skill):
            lines += [f"  It cannot be used yet. {lacking}", *(f"  Its author says: {x}" for x in needs.installers)]
        lines += [f"Its commands could {each}" for each in reviewed.profile.lines()]
        if tool := reviewed.skill.file.tool:
            lines.append(f"Its command calls the tool {tool} at once.")
        if not reviewed.doubts:
            return [*lines, "Nothing suspicious was found, which does not show that it is safe."]
        return [*lines, f"Suspicious ({len(reviewed.doubts)}):", *(f"  {each}" for each in reviewed.doubts)]

    def _tell(self, reviewed: Review, status: str, text: str) -> None:
        facts = {"name": reviewed.skill.name, "status": status, "path": str(reviewed.skill.path), "code": reviewed.code}
        self._results.append({**facts, "profile": reviewed.profile.lines(), "suspicious": reviewed.doubts})
        (warn if self._as_json else out)(text)


def _hosts(hosts: Sequence[str]) -> dict[str, list[str]]:
    try:
        return {"hosts": list(dict.fromkeys(sites_named(each, wildcard=True) for each in hosts))}
    except ValueError as error:
        raise UsageError(f"--host {error}.") from None


def _changes(old: Bundle, new: Bundle) -> list[str]:
    names = [x for x in sorted({*old.files, *new.files}) if old.files.get(x) != new.files.get(x)]
    text = "\n".join(diff(x, old.files.get(x, b""), new.files.get(x, b"")) for x in names)
    rest = ["… The rest of the diff is too long to show."] * (len(text) > _LONGEST_DIFF)
    return [f"Changed: {some(names, 30)}", text[:_LONGEST_DIFF], *rest] if names else []

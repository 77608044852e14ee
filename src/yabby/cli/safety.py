"""`yabby grants`, `yabby rules`, `yabby secrets` and `yabby log`."""

import getpass
import re
import sys

from yabby.app import App
from yabby.app.commands import rules_text
from yabby.app.env_file import save_env
from yabby.cli import piped
from yabby.cli.output import out, print_json, table, warn
from yabby.core.errors import UsageError
from yabby.core.rules import Rule
from yabby.core.secrets import SHORTEST_SECRET, Binding
from yabby.core.text import one_line
from yabby.core.values import Permit
from yabby.tools.commands import sites_named


def list_grants(app: App, as_json: bool) -> None:
    for agent in app.config.agents:
        app.agent_named(agent)
    grants = app.store.grants.all()
    if as_json:
        print_json([{"id": each.id, "agent": each.agent, **each.permit.model_dump()} for each in grants])
    else:
        table([["id", "agent", "may"], *([str(each.id), each.agent, str(each.permit)] for each in grants)], right=(0,))


def add_grant(app: App, agent: str, verb: str, site: str) -> None:
    if verb.lower() not in ("fetch", "browse", "connect"):
        raise UsageError("The verb is fetch, to read from a site; browse, to act on it; or connect, for commands.")
    permit = Permit(verb=verb.lower(), target=_site(site, wildcard=verb.lower() != "connect"))
    app.store.grants.add(app.agent_named(agent), permit, app.store.audit.BY_THE_OWNER)
    warn(f"Granted: {permit}")


def revoke_grant(app: App, key: int) -> None:
    warn(f"Revoked: {app.store.grants.revoke(key).permit}")


def _site(name: str, wildcard: bool = True) -> str:
    try:
        return sites_named(name, wildcard)
    except ValueError as error:
        raise UsageError(f"{name!r} {error}.") from None


def list_rules(app: App, agent: str, as_json: bool) -> None:
    rules = app.store.rules(app.agent_named(agent)).all()
    if as_json:
        print_json(list(map(_rule_fields, rules)))
    else:
        out(rules_text(rules))


def add_rule(app: App, agent: str, text: str, as_json: bool) -> None:
    rule = app.store.rules(app.agent_named(agent)).add(app.config.secrets.mask(text))
    if as_json:
        print_json(_rule_fields(rule))
    else:
        out(f"New rule {rule}")


def remove_rule(app: App, agent: str, number: str) -> None:
    warn(f"Removed rule {app.store.rules(app.agent_named(agent)).remove(number)}")


def _rule_fields(rule: Rule) -> dict[str, object]:
    return {**rule.model_dump(), "enforced": rule.predicate is not None}


def set_secret(app: App, name: str, hosts: list[str], header: str | None, query: str | None) -> None:
    """The value is never an argument, which other users and the shell's history would see."""
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name := name.upper()):
        raise UsageError("A secret's name has only letters, digits and _. Its value is asked for, or read from stdin.")
    if (header and query) or ((header or query) and not hosts) or not re.fullmatch(r"[\w-]*", header or "", re.A):
        raise UsageError("With --host, give either --header with a header's name, or --query, or neither.")
    binding = Binding(tuple(map(_site, hosts)), header, query) if hosts else None
    value = (getpass.getpass(f"{name}: ") if sys.stdin.isatty() else piped.text(sys.stdin.buffer.read(20_000))).strip()
    if not re.fullmatch(rf"[ -~]{{{SHORTEST_SECRET},16000}}", value):
        raise UsageError(f"A secret is one line of {SHORTEST_SECRET} to 16,000 ASCII characters. Nothing was saved.")
    save_env(app.home.env, name, value)
    if binding:
        app.store.bindings.set(name, binding)
    sites = app.store.bindings.all().get(name, Binding(())).sites
    warn(f"Saved {name}. " + (f"The agent can use it for {', '.join(sites)}." if sites else "It is bound to no site."))


def list_secrets(app: App, as_json: bool) -> None:
    bindings = app.store.bindings.all()
    sites = {name: bindings.get(name, Binding(())).sites for name in sorted(app.config.saved)}
    if as_json:
        print_json([{"name": name, "hosts": each} for name, each in sites.items()])
    else:
        table([["name", "for"], *([name, ", ".join(each) or "no site"] for name, each in sites.items())])


def remove_secret(app: App, name: str) -> None:
    if (name := name.upper()) not in {**app.config.saved, **app.store.bindings.all()}:
        raise UsageError(f"There is no secret {name}. `yabby secrets list` shows them.")
    app.store.bindings.set(name, None)
    save_env(app.home.env, name, None)
    warn(f"Removed {name}.")


def show_log(app: App, limit: int, agent: str | None, session: str | None, as_json: bool) -> None:
    records, zone = app.store.audit.latest(limit, agent and agent.lower(), session), app.config.timezone
    if as_json:
        print_json([{**vars(each), "at": each.at.astimezone(zone).isoformat(timespec="seconds")} for each in records])
        return
    heading = None
    for each in records:
        if heading != (heading := (each.agent, each.session, each.message)):
            asked = f", asked “{one_line(each.message, 100)}”" if each.message else ""
            by = f"{each.agent and f', by {each.agent}'}{each.session and f' in {each.session}'}"
            out(f"For {each.sender or 'the owner'}{by}{asked}:")
        when = f"{each.at.astimezone(zone):%Y-%m-%d %H:%M:%S}"
        out(f"  {when}  {each.outcome:<7}  {one_line(each.action, 200)}  ({each.reason})")
    if not records:
        out("Nothing has been done yet.")

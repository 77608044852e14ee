"""Carries out `yabby secrets`."""

import getpass
import re
import sys
from functools import partial

from yabby.config.env_file import save_env
from yabby.config.home import Home
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.secrets import MIN_SECRET_LENGTH, Binding
from yabby.features.shell.launch import sites_named
from yabby.store.store import Store
from yabby.ui.terminal import piped_input
from yabby.ui.terminal.errors import parse_argument
from yabby.ui.terminal.output import print_result, table, warn


def list_secrets(as_json: bool, config: ConfigSource, store: Store) -> None:
    bindings = store.bindings.all()
    sites = {name: bindings.get(name, Binding(())).sites for name in sorted(config.current.saved)}
    rows = [[name, ", ".join(each) or "no site"] for name, each in sites.items()]
    print_result(as_json, [{"name": name, "hosts": each} for name, each in sites.items()], table(["name", "for"], rows))


def save(name: str, hosts: list[str], header: str | None, query: str | None, home: Home, store: Store) -> None:
    """The value is never an argument, which other users and the shell's history would see."""
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise UsageError("A secret's name has only letters, digits and _. Its value is asked for, or read from stdin.")
    if (header and query) or ((header or query) and not hosts) or not re.fullmatch(r"[\w-]*", header or "", re.A):
        raise UsageError("With --host, give either --header with a header's name, or --query, or neither.")
    sites = tuple(parse_argument(partial(sites_named, wildcard=True), each) for each in hosts)
    value = getpass.getpass(f"{name}: ") if sys.stdin.isatty() else piped_input.text(sys.stdin.buffer.read(20_000))
    if not re.fullmatch(rf"[ -~]{{{MIN_SECRET_LENGTH},16000}}", value := value.strip()):
        raise UsageError(f"A secret is one line of {MIN_SECRET_LENGTH} to 16,000 ASCII characters. Nothing was saved.")
    save_env(home.env, name, value)
    if sites:
        store.bindings.set(name, Binding(sites, header, query))
    sites = store.bindings.all().get(name, Binding(())).sites
    warn(f"Saved {name}. " + (f"The agent can use it for {', '.join(sites)}." if sites else "It is bound to no site."))


def remove(name: str, config: ConfigSource, store: Store) -> None:
    if name not in {**config.current.saved, **store.bindings.all()}:
        raise UsageError(f"There is no secret {name}. `yabby secrets list` shows them.")
    store.bindings.set(name, None)
    save_env(config.home.env, name, None)
    warn(f"Removed {name}.")

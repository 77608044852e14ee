"""`yabby secrets`. A secret's value is never an argument, which other users and the shell's history would see."""

import getpass
import re
import sys
from functools import partial
from typing import Annotated

from yabby.config.env_file import save_env
from yabby.config.home import Home
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.secrets import MIN_SECRET_LENGTH, Binding
from yabby.features.shell.arguments import sites_named
from yabby.store.store import Store
from yabby.ui.terminal import piped_input
from yabby.ui.terminal.command import Json, argument, command, option, parse_argument
from yabby.ui.terminal.output import print_result, table, warn

SecretName = Annotated[str, argument("NAME", "The name of its variable, such as MAIL_PASSWORD.")]


@command("secrets list")
def list_secrets(config: ConfigSource, store: Store, as_json: Json = False) -> None:
    """List the secrets' names and sites."""
    bindings = store.bindings.all()
    sites = {name: bindings.get(name, Binding(())).sites for name in sorted(config.current.saved)}
    rows = [[name, ", ".join(each) or Notice("no site")] for name, each in sites.items()]
    print_result(
        as_json,
        [{"name": name, "hosts": each} for name, each in sites.items()],
        table([Notice.in_context("column", "name"), Notice.in_context("column", "for")], rows),
    )


@command("secrets set")
def save(
    home: Home,
    store: Store,
    name: SecretName,
    hosts: Annotated[list[str] | None, option("--host", "HOST", "A site that it is for.")] = None,
    header: Annotated[str | None, option("--header", "NAME", "Send it here, not as a bearer token.")] = None,
    query: Annotated[str | None, option("--query", "NAME", "Send it as this query parameter.")] = None,
) -> None:
    """Save a secret. Its value is asked for, or read from stdin."""
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name := name.upper()):
        raise UsageError(
            Notice("A secret's name has only letters, digits and _. Its value is asked for, or read from stdin.")
        )
    if (header and query) or ((header or query) and not hosts) or not re.fullmatch(r"[\w-]*", header or "", re.A):
        raise UsageError(Notice("With --host, give either --header with a header's name, or --query, or neither."))
    sites = tuple(parse_argument(partial(sites_named, wildcard=True), each) for each in hosts or ())
    value = getpass.getpass(f"{name}: ") if sys.stdin.isatty() else piped_input.text(sys.stdin.buffer.read(20_000))
    if not re.fullmatch(rf"[ -~]{{{MIN_SECRET_LENGTH},16000}}", value := value.strip()):
        raise UsageError(
            Notice(
                "A secret is one line of {limit} to 16,000 ASCII characters. Nothing was saved.",
                limit=MIN_SECRET_LENGTH,
            )
        )
    save_env(home.env, name, value)
    if sites:
        store.bindings.set(name, Binding(sites, header, query))
    sites = store.bindings.all().get(name, Binding(())).sites
    warn(
        Notice.sentences(
            Notice("Saved {name}.", name=name),
            Notice("The agent can use it for {names}.", names=Notice.joined(", ", sites))
            if sites
            else Notice("It is bound to no site."),
        )
    )


@command("secrets rm")
def remove(config: ConfigSource, store: Store, name: SecretName) -> None:
    """Remove a secret."""
    if (name := name.upper()) not in {**config.current.saved, **store.bindings.all()}:
        raise UsageError(Notice("There is no secret {name}. `yabby secrets list` shows them.", name=name))
    store.bindings.set(name, None)
    save_env(config.home.env, name, None)
    warn(Notice("Removed {name}.", name=name))

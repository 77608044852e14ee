"""Finds secrets, wherever OpenClaw kept them. It runs no program to get one."""

import re
from collections.abc import Iterator
from functools import reduce
from typing import Any

from yabby.config.schema import is_secret_name
from yabby.core.notices import Notice
from yabby.core.secrets import MIN_SECRET_LENGTH
from yabby.importers.config_draft import ConfigDraft, Secret, variable_name
from yabby.importers.openclaw.json_node import JsonNode
from yabby.importers.openclaw.source_home import VARIABLE, SourceHome, read_document, read_text
from yabby.importers.report import comma_list

_REFERENCE = re.compile(r"\$\{([A-Z_][A-Z0-9_]*)\}|\$([A-Z_][A-Z0-9_]*)")
_SECRET_LIKE_NAME = re.compile(r"key|token|secret|passw|pwd|auth|credential|cookie|dsn|bearer", re.I)
_SECRET_LIKE_VALUE = re.compile(r"://[^/\s]*@|://\S*\?\S*=|(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{24,}", re.A)
_PLAIN_VALUE = re.compile(r"[\w.-]{0,7}|[A-Za-z_]{1,16}|[A-Za-z_]+/[A-Za-z_]+|(?:[~.]*/|https?://)\S*")
_NOT_FOR_YABBY = re.compile(r"(?:OPENCLAW|CLAWDBOT|MOLTBOT|YABBY|NODE|LD|DYLD)_.*|PATH|HOME|SHELL|TZ|LANG|TMPDIR")


class SecretFinder:
    def __init__(self, source: SourceHome) -> None:
        self._source, self._report = source, source.report
        self.known: dict[str, str] = {}
        """The name of every secret that was seen, by its value, so that it can be masked in all that is stored."""
        self.learn(source.config.value)
        for name, value in source.variables.items():
            if is_secret_name(name):
                self.known[value] = name

    def learn(self, document: Any) -> None:
        for name, value in _texts(document):
            words = variable_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
            is_an_address = words.endswith(("SESSION_KEY", "MAIN_KEY", "SKILL_KEY"))
            if (is_secret_name(words) or name in ("access", "refresh")) and not is_an_address and "${" not in value:
                self.known.setdefault(value.removeprefix("Bearer ").strip(), words)

    def secret(self, node: JsonNode, name: str) -> Secret | None:
        """Return the secret that a node holds or refers to. `name` is for .env, unless it has a name already."""
        if isinstance(node.value, dict):
            reference = node["id"].text() if node["source"].text() == "env" else ""
            if not reference:
                return self._found(node, Secret(name, self._referred_to(node, name)))
            node.mark_read()
            prefix, text = "", f"${{{reference}}}"
        elif type(node.value) in (str, int) and (text := str(node.mark_read()).strip()):
            prefix = found[0] if (found := re.match(r"(?:Bearer|Basic) ", text)) else ""
            text = text.removeprefix(prefix)
        else:
            return None
        if found := _REFERENCE.fullmatch(text):
            variable = found[1] or found[2]
            value = self._source.variables.get(variable) or self._source.variable(variable)
            return self._found(node, Secret(variable, value, prefix, is_reference=True))
        if unset := self._source.unset_in(text):
            self._report.skip(
                str(node),
                Notice("{listed} is not set", listed=comma_list(unset)),
                Notice("Run: yabby secrets set {name}", name=name),
            )
            return Secret(name, None, prefix)
        return self._found(node, Secret(name, node.expand(text), prefix))

    def from_file(self, node: JsonNode, name: str) -> Secret | None:
        if not node.text():
            return None
        with self._report.catching(str(node), Notice("Run: yabby secrets set {name}", name=name)):
            self._source.used.add(path := self._source.path(node.text()))
            return self._found(node, Secret(name, read_text(path).strip()))
        return Secret(name, None)

    def _found(self, node: JsonNode, secret: Secret) -> Secret:
        if secret.value:
            self.known.setdefault(secret.value.strip(), secret.name)
        elif secret.is_reference:
            self._report.skip(
                str(node),
                Notice("{name} is not set", name=secret.name),
                Notice("Run: yabby secrets set {name}", name=secret.name),
            )
        return secret

    def _referred_to(self, node: JsonNode, name: str) -> str | None:
        kind, key = node["source"].text(), node["id"].text()
        provider = self._source.config["secrets"]["providers"][node["provider"].text() or "default"]
        node.mark_read()
        with self._report.catching(str(node), Notice("Run: yabby secrets set {name}", name=name)):
            value: Any = None
            if kind == "exec":
                raise ValueError(Notice("A program supplies it, and an import runs none"))
            if kind == "store":
                rows = [x for x in self._source.state("secret_store_entries") if not x.get("deleted_at_ms")]
                value = next((x.get("value") for x in rows if (x.get("name"), x.get("scope_kind")) == (key, "team")), 0)
            elif kind == "file" and provider["path"].text():
                self._source.used.add(path := self._source.path(provider["path"].text()))
                steps = [each.replace("~1", "/").replace("~0", "~") for each in key.split("/")[1:]]
                is_single = provider["mode"].text() == "singleValue"
                value = read_text(path) if is_single else reduce(_step, steps, read_document(path))
            if not isinstance(value, str) or not value.strip():
                raise ValueError(Notice("The secret that it refers to was not found"))
            return value.strip()
        return None

    def setting(self, node: JsonNode, name: str, label: str = "", assume_secret: bool = False) -> str | Secret | None:
        """Return a value, as a `Secret` if its `label` or its looks suggest one. `assume_secret` breaks ties."""
        text = str(node.value).lower() if isinstance(node.value, bool) else str(node.value)
        has_secret_label = _SECRET_LIKE_NAME.search(label) or is_secret_name(label) or isinstance(node.value, dict)
        filled = node.expand(text)
        named = [x for escaped, x in VARIABLE.findall(text) if not escaped and x != "HOME"]
        is_path = re.match(r"[~.]*/", filled) and not is_secret_name(label)
        holds_one = any(each in filled for each in self.known if len(each) >= MIN_SECRET_LENGTH)
        looks_secret = not is_path and (has_secret_label or _SECRET_LIKE_VALUE.search(filled))
        if holds_one or looks_secret or self._source.unset_in(text) or any(map(_SECRET_LIKE_NAME.search, named)):
            # The ending has yabby mask it, whatever setting it is used in.
            return self.secret(node, name if is_secret_name(name) else f"{name}_SECRET")
        node.mark_read()
        return Secret(name, filled) if assume_secret and not _PLAIN_VALUE.fullmatch(filled) else filled


def import_variables(source: SourceHome, draft: ConfigDraft, inlined: set[str]) -> None:
    """Import the variables that skills and providers look up. yabby masks all of .env, so plain settings stay out."""
    own = [name for name in source.variables if _NOT_FOR_YABBY.fullmatch(name)]
    for name, value in source.variables.items():
        if name not in own and (name not in inlined or _SECRET_LIKE_NAME.search(name)):
            draft.variable(name, value)
    if own:
        why = Notice("yabby's .env is for secrets, and these set up OpenClaw or its process")
        source.report.skip(
            Notice("The variables {listed}", listed=comma_list(own)),
            why,
            Notice("Set any that you still need in your shell."),
        )


def _step(value: Any, key: str) -> Any:
    if isinstance(value, list):
        value = {str(at): each for at, each in enumerate(value)}
    return value.get(key) if isinstance(value, dict) else None


def _texts(document: Any) -> Iterator[tuple[str, str]]:
    waiting: list[tuple[str, Any]] = [("", document)]
    for name, value in waiting:
        if isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, list):
            waiting += [(name, each) for each in value]
        elif isinstance(value, str):
            yield name, value

"""`SecretChanges`: prepares what the `secrets` tool does, each thing with its card and its work."""

from collections.abc import Callable
from dataclasses import dataclass

from yabby.config.env_file import save_env
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.secrets import MIN_SECRET_LENGTH, Binding
from yabby.core.tool import Output
from yabby.core.values import FILES, Action, Effect, Label
from yabby.features.files.paths import explain_os_errors
from yabby.features.secrets.questions import SecretAsker, SecretNeeded
from yabby.shared.pasted_keys import PREFIX
from yabby.store.store import Store
from yabby.workspace import Workspace
from yabby.workspace.project_secrets import is_env_file

ASK = "ASK"
"""The source that stands for a key which the owner has yet to give."""
_USABLE = " Use it by that name, from the owner's next message on."


@dataclass(frozen=True)
class SecretChange:
    action: Action
    carry_out: Callable[[], Output]


@dataclass
class SecretChanges:
    """Each method raises `UsageError` for what cannot be done, and `SecretNeeded` if the owner must give a key."""

    _config: ConfigSource
    _store: Store
    _asker: SecretAsker
    _workspace: Workspace

    def listing(self) -> SecretChange:
        def names() -> Output:
            sites = {name: f" (for {', '.join(each.sites)})" for name, each in self._store.bindings.all().items()}
            lines = [f"{name}{sites.get(name, '')}" for name in sorted(self._config.saved_variables())]
            return Output("\n".join(lines) or "No key is stored.", Label.OWNER)

        return SecretChange(Action(effect=Effect.LOOK, verb="list", target=Notice("the stored keys")), names)

    def storing(self, name: str, source: str, binding: Binding | None) -> SecretChange:
        saved = self._config.saved_variables()
        if not source and binding and name in saved:
            source = name
        if source != name:
            self._require_no_setting_uses(name)
        if len(value := saved[source := self._source_for(name, source)]) < MIN_SECRET_LENGTH:
            self._store.secret_questions.forget_answer(source)
            raise UsageError(
                Notice("A key of under {limit} characters cannot be kept hidden.", limit=MIN_SECRET_LENGTH)
            )
        lines, risks = [], self._risks_of(source)
        if source != name:
            template = (
                "Replace {name} with the stored key {source}"
                if name in saved
                else "Keep the stored key {source} as {name}"
            )
            lines.append(Notice(template, name=name, source=source))
            risks.append(Notice("a skill or a site that has {name} could use the key", name=name))
        if binding:
            lines.append(
                Notice("Let the agent use {name} at: {sites}", name=name, sites=Notice.joined(", ", binding.sites))
            )
            risks.append(Notice("the agent could act as you at those sites"))
        if not lines:
            raise UsageError(Notice("{name} is stored already. Give hosts, or another source.", name=name))

        def store() -> Output:
            save_env(self._config.home.env, name, value)
            if binding:
                self._store.bindings.set(name, binding)
            if source != name and self._is_spare(source):
                save_env(self._config.home.env, source, None)  # or deleting `name` would leave a copy behind
            return self._done(Notice("Saved {name}.", name=name), name, source, _USABLE)

        return SecretChange(_setup_action(name, lines, risks), store)

    def export(self, name: str, source: str, path: str) -> SecretChange:
        """Put a key in a project's .env, whose values are masked in results but which any command can read."""
        workspace, saved = self._workspace, self._config.saved_variables()
        real = workspace.locate(path)
        if not (workspace.holds(real) and is_env_file(real.name)) or workspace.is_self(real) or real.name == ".envrc":
            raise UsageError(Notice("The path must be of a .env file in the workspace or in a lent folder."))
        source = self._source_for(name, source or (name if name in saved else ""))
        line = Notice(
            "Write the stored key {source} to {path}, as {name}",
            source=source,
            path=repr(workspace.show(real)),
            name=name,
        )
        risks = [*self._risks_of(source), Notice("the agent's commands could read the key")]

        def write() -> Output:
            workspace.require_copy(real)
            with explain_os_errors(workspace, real, path):
                save_env(real, name, saved[source])
            return self._done(Notice("Saved {name} in {path}.", name=name, path=path), name, source)

        action = _setup_action(workspace.show(real), [line], risks)
        return SecretChange(action.model_copy(update={"account": FILES, "verb": "write"}), write)

    def removal(self, name: str) -> SecretChange:
        if name not in {**self._config.saved_variables(), **self._store.bindings.all()}:
            raise self._not_stored(name)
        self._require_no_setting_uses(name)

        def remove() -> Output:
            self._store.bindings.set(name, None)
            save_env(self._config.home.env, name, None)
            return self._done(Notice("Removed {name}.", name=name), name, name)

        return SecretChange(
            _setup_action(name, [Notice("Delete the stored key {name} for good", name=name)], []), remove
        )

    def _source_for(self, name: str, source: str) -> str:
        saved = self._config.saved_variables()
        if source in ("", ASK):
            needed = SecretNeeded(name, Notice("the key or password for {name}", name=name))
            if (source := self._asker.answer_to(needed) or "") not in saved:
                raise needed
        if source not in saved:
            raise self._not_stored(source)
        return source

    def _risks_of(self, source: str) -> list[Notice]:
        return [] if self._is_spare(source) else [Notice("{name} was stored for something else", name=source)]

    def _is_spare(self, name: str) -> bool:
        """Whether a variable holds a pasted key that nothing uses yet."""
        return name.startswith(PREFIX) and name not in (*self._config.current.variables, *self._store.bindings.all())

    def _require_no_setting_uses(self, name: str) -> None:
        """Such a key is changed with the `settings` tool, which tries it first."""
        config = self._config.current
        keys = {each: f"providers.{x.name}.api_key" for x in config.providers.values() for each in x.key_names}
        keys |= {"MAIL_PASSWORD": "mail.password", "BRAVE_API_KEY": "web.api_key", "TAVILY_API_KEY": "web.api_key"}
        if name in keys or name in map(str.upper, config.variables) or name.startswith("YABBY_"):
            template = "yabby's own settings use {name}. Change {key} with the settings tool."
            raise UsageError(Notice(template, name=name, key=keys.get(name, Notice("what uses it"))))

    def _not_stored(self, name: str) -> UsageError:
        stored = Notice.joined(", ", self._config.saved_variables() or [Notice("none")])
        return UsageError(Notice("No key {name} is stored, only: {names}.", name=name, names=stored))

    def _done(self, notice: Notice, name: str, source: str, advice: str = "") -> Output:
        self._asker.withdraw([name])
        self._store.secret_questions.forget_answer(source)
        self._config.refresh()
        return Output(f"{notice}{advice}", Label.OWNER, notice=notice)


def _setup_action(target: str, lines: list[Notice], risks: list[Notice]) -> Action:
    caution = Notice("it loosens a protection: {risks}", risks=Notice.joined("; ", risks)) if risks else ""
    return Action(effect=Effect.SETUP, verb="configure", target=target, details=Notice.lines(lines), caution=caution)

"""`SavingTool`: the base of `save_skill` and `save_tool`, which write several files as one change with one diff."""

import os
from abc import abstractmethod
from typing import ClassVar

from yabby.core.notices import Notice
from yabby.core.tool import Conversation, Tool, ToolError
from yabby.core.values import FILES, Action, Effect, Label, Rewrite
from yabby.features.files.paths import explain_os_errors, file_action
from yabby.workspace import Workspace
from yabby.workspace.disk import replace_file

_LONGEST_SHOWN = 3_000


class SavingTool(Tool):
    policy_alias: ClassVar[str] = "write"

    @abstractmethod
    def contents(self, workspace: Workspace) -> dict[str, str]:
        """Return the text of each file by its path, with the main file first."""

    def action(self, workspace: Workspace) -> Action:
        actions = [
            file_action(workspace, path, "write", lambda *_, text=text: text.encode())
            for path, text in self.contents(workspace).items()
        ]
        changes = [(each.target, each.rewrite) for each in actions if each.rewrite]
        if len({path for path, _ in changes}) < len(actions):
            raise ToolError("Not run: a link leads out of that folder. Choose another name.", Label.OWNER)
        (path, first), *others = changes
        rewrite = Rewrite(
            before=first.before,
            after=first.after,
            diff="\n".join(filter(None, [first.diff, *(f"{name}\n{each.diff}" for name, each in others if each.diff)])),
            others=tuple((name, each.before, each.after) for name, each in others),
        )
        return Action(effect=Effect.SELF, account=FILES, verb="write", target=path, rewrite=rewrite)

    def save(self, workspace: Workspace, action: Action, conversation: Conversation, saved: Notice) -> Notice | None:
        """Write the files, and return the notice. The main file is last, so no skill is left without scripts."""
        for path, *_ in action.rewrites:
            workspace.require_copy(workspace.root / path)
        for (path, *_), text in reversed(list(zip(action.rewrites, self.contents(workspace).values(), strict=True))):
            with explain_os_errors(workspace, workspace.root / path, path) as real:
                is_new_script = text.startswith("#!") and not os.path.lexists(real)
                replace_file(real, text.encode(), 0o755 if is_new_script else None)
        diff = action.rewrite.diff if action.rewrite else ""
        rest = [Notice("… `yabby changes` shows the rest.")] if diff[_LONGEST_SHOWN:] else []
        return None if conversation.approved or not diff else Notice.lines([saved, diff[:_LONGEST_SHOWN], *rest])

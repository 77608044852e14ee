"""Recognises files that run programs outside the sandbox without being asked to.

These are git hooks and settings, and what a shell or an editor runs when a folder is opened. A change to one acts with
the owner's rights.
"""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from yabby.core.changes import MAX_DEPTH, Change, Node
from yabby.core.policy import editor_settings, git_config

# Paths are matched in lower case, since many file systems ignore it.
_IN_GIT = r"[^/]*\.git/(?!refs/|logs/|objects/)(?:(?!refs/|logs/)[^/]+/)*"
_KINDS = {
    "git link": rf"\.git|{_IN_GIT}commondir",
    "git hook": rf"{_IN_GIT}hooks(?:/[^/]+(?<!\.sample))?",
    "git config": rf"{_IN_GIT}config(?:\.worktree)?",
    "other config": r"config",
    "editor settings": r"\.(?:vscode|zed)/settings\.json|[^/]+\.code-workspace",
    "run when opened": (
        r"\.envrc|\.autoenv(?:\.zsh)?|\.?mise(?:\.\w+)?\.toml|\.(?:exrc|n?vimrc|lvimrc|nvim\.lua|lazy\.lua)"
        r"|\.dir-locals(?:-2)?\.el|\.rprofile|\.(?:gdb|lldb)init|\.mcp\.json|\.devcontainer\.json"
        r"|\.(?:vscode|zed|idea|devcontainer|cursor|claude)"  # only as a link, since folders are not judged
        r"|\.(?:vscode|zed)/(?:tasks|mcp)\.json|\.idea/(?:workspace|startup|watchertasks)\.xml"
        r"|\.devcontainer/(?:[^/]+/)?devcontainer\.json|\.cursor/(?:mcp|hooks)\.json|\.claude/settings(?:\.local)?\.json"
    ),
}
_NAMED = re.compile(rf"(?:^|/)(?:{'|'.join(f'({each})' for each in _KINDS.values())})\Z")
_DEPENDENCY = re.compile(r"(?:^|/)(?:node_modules|site-packages)/")
_PATH_UPWARD = re.compile(r"(?:\.\./)+\w[\w. -]*(?:/\w[\w. -]*)*")
_HOOK_MANAGERS = (".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", "lefthook-local.yml")
_USUAL_GIT_LINK = re.compile(
    r"\.\./\.\.|gitdir: (?:.*/)?\.git/(?:worktrees|modules)(?:/(?!(?:refs|logs)(?:/|$))\w[\w. -]*)+"
)


def may_run_by_itself(path: str) -> bool:
    """Whether a file may be such a file, judging by its name alone."""
    return _kind(path) is not None


def _kind(path: str) -> str | None:
    found = _NAMED.search(path.casefold())
    kind = list(_KINDS)[found.lastindex - 1] if found and found.lastindex else None
    # Nobody opens a dependency's folder, but git enters one that holds a submodule.
    return kind if kind and (kind.startswith("git") or not _DEPENDENCY.search(path)) else None


def would_run(
    changes: Sequence[Change], folder: str, nodes: Mapping[str, tuple[int, Node]], blob: Callable[[str], bytes]
) -> list[Change]:
    """Return the changes in one folder that make something new run. `nodes` is that folder after the changes."""
    made = [each for each in changes if each.after and each.after.kind != "folder"]
    if not made:
        return []
    named = {path: node for path, (_, node) in nodes.items() if node.kind != "folder" and _is_candidate(path)}
    targets = tuple(f"{each.casefold()}/" for each in _indirectly_run(named, folder, blob))
    found = [x for x in made if _adds_a_program(x, blob) or f"{x.path.casefold()}/".startswith(targets)]
    # What the owner has already in such a place is no news when their project is moved or copied.
    before = {**named, **{each.path: each.before for each in changes}}
    existing = {(_kind(x), posixpath.basename(x), node) for x, node in before.items() if node and found and _kind(x)}
    return [each for each in found if (_kind(each.path), posixpath.basename(each.path), each.after) not in existing]


def _is_candidate(path: str) -> bool:
    """Like `may_run_by_itself`, with a quick test first, since a folder can hold 100,000 files."""
    return (path[0] == "." or "/." in path or ".git/" in path) and may_run_by_itself(path)


def _adds_a_program(change: Change, blob: Callable[[str], bytes]) -> bool:
    kind, after = _kind(change.path), change.after
    if after is None or after.kind != "file":  # a link, or a file whose content is not known
        is_in_git = after is not None and after.kind == "link" and ".git/" in change.path.casefold()
        is_too_deep = change.path.count("/") >= MAX_DEPTH - 1  # it may be a folder that holds a submodule
        return is_in_git or is_too_deep or kind not in (None, "other config")
    if kind in (None, "git hook", "run when opened"):
        return kind is not None
    old, new = (_bytes_as_text(each, blob) for each in (change.before, after))
    if kind == "git link":
        return not _USUAL_GIT_LINK.fullmatch(new.strip())
    if kind == "editor settings":
        before, current = (editor_settings.risky_entries(each.encode("latin-1")) for each in (old, new))
        return bool(current - before)
    # git takes any folder for a bare repository.
    is_gits = kind == "git config" or git_config.looks_like_git_config(new)
    added = git_config.risky_entries(new) - git_config.risky_entries(old)
    return is_gits and not all(_is_a_submodules_folder(change.path, *each) for each in added)


def _is_a_submodules_folder(config: str, name: str, value: str) -> bool:
    """Whether a setting is a submodule's own `core.worktree`. Any other could make git write outside the project."""
    project, is_submodule, _ = config.partition(".git/modules/")
    folder = posixpath.normpath(posixpath.join("/", posixpath.dirname(config), value))
    is_inside = value.count("../") <= config.count("/") and folder.startswith(f"/{project}")
    return name == "core.worktree" and bool(is_submodule and _PATH_UPWARD.fullmatch(value)) and is_inside


def _indirectly_run(named: Mapping[str, Node], folder: str, blob: Callable[[str], bytes]) -> Iterator[str]:
    """Yield the paths that are run under another name: through a link, or through git's settings."""

    def resolved(base: str, target: str) -> str:
        return posixpath.relpath(posixpath.normpath(posixpath.join(folder, base, target)), folder)

    for path, node in named.items():
        kind, project = _kind(path), path.rpartition(".git/")[0]
        if node.kind == "link":
            yield resolved(posixpath.dirname(path), node.content)
        if kind == "git hook":
            yield from (project + each for each in _HOOK_MANAGERS)
        for name, value in git_config.entries(_bytes_as_text(node, blob)) if kind == "git config" else ():
            if name == "core.hookspath":
                yield resolved(project, value).removesuffix("/_")  # husky's, which runs the scripts beside it
            elif name in ("include.path", "includeif.path"):
                yield resolved(posixpath.dirname(path), value)


def _bytes_as_text(node: Node | None, blob: Callable[[str], bytes]) -> str:
    """Read one character for each byte, as git does, so that no encoding can make the file say something else."""
    return blob(node.content).decode("latin-1") if node and node.kind == "file" else ""

"""Finds the git settings that may run a program."""

import re
from collections.abc import Iterator

_SECTION = re.compile(r'\s*\[([\w-]+)(?:\.[\w.-]*|\s+"(?:[^"\\]|\\.)*")?\]', re.A)
_ENTRY = re.compile(r"\s*([A-Za-z][\w-]*)\s*(?:=(.*))?", re.A | re.S)
_HARMLESS = re.compile(
    r"(?:user|author|committer)\.(?:name|email)|(?:branch|color|advice|pull|push|fetch|index|pack|status|log)\..*"
    r"|core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf"
    r"|eol|safecrlf|quotepath|longpaths|sparsecheckout|sparsecheckoutcone|sharedrepository|compression)"
    r"|remote\.(?:url|pushurl|fetch|push|tagopt|prune|mirror|promisor|partialclonefilter)|submodule\.(?:url|active|branch)"
    r"|extensions\.(?:objectformat|refstorage|worktreeconfig|partialclone|relativeworktrees)|init\.defaultbranch"
    r"|gc\.auto|maintenance\.auto|(?:commit|tag)\.gpgsign|merge\.(?:ff|conflictstyle)|rebase\.auto(?:stash|squash)"
    r"|rerere\.enabled|safe\.directory|lfs\.repositoryformatversion|http\.(?:postbuffer|version)"
)
_SECTIONS_THAT_RUN = re.compile(r"\[(?:core|include(?:if)?|alias|pager|filter|diff|credential|gpg|hook)\b", re.I)


def entries(text: str) -> Iterator[tuple[str, str]]:
    """Yield each `section.key` in lower case, with its value. A line that is not understood has an empty name."""
    section = ""
    for line in text.split("\n"):
        while header := _SECTION.match(line):
            section, line = header[1].lower(), line[header.end() :]
        if not line.strip() or line.lstrip()[0] in "#;":
            continue
        # A backslash would make the next line part of this one.
        if (entry := _ENTRY.fullmatch(line)) and not line.rstrip().endswith("\\"):
            yield f"{section}.{entry[1].lower()}", (entry[2] or "").strip().strip('"')
        else:
            yield "", line


def risky_entries(text: str) -> set[tuple[str, str]]:
    """Return the entries that are not known to be harmless. A URL with `::` names a program that git runs."""
    return {(name, x) for name, x in entries(text) if not _HARMLESS.fullmatch(name) or "::" in x.replace('"', "")}


def looks_like_git_config(text: str) -> bool:
    return bool(_SECTIONS_THAT_RUN.search(text))

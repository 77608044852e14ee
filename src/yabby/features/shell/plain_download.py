"""Recognises a command that only downloads one URL or posts to one, and rewrites it so that it can do nothing else.

The command's own text is never run. It is rebuilt from the parts that were understood, with the canonical URL, and runs
the system's programs with an empty $HOME. So no file that the agent can write has a say in the request.
"""

import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from yabby.core.links import canonical
from yabby.core.policy.requested import is_plain_header
from yabby.sandbox.mounts import SYSTEM_PATH

# A word in which the shell would expand nothing, or else a pipe or a redirection of the output.
_TOKEN = re.compile(r"""(?![#~])(?:[\w@%+=:,./?~#-]|'[^']*'|"[^"$`\\]*")+|\||(?<= )>""")
_PREPARATION = re.compile(r"(?:(?:mkdir -p|cd) [\w./][\w./-]* && ){1,3}")
_FILTERS = ("head", "tail", "grep", "wc", "jq")
"""The programs that a download may be piped into. None of them can connect anywhere, or start another program."""


@dataclass(frozen=True)
class _Syntax:
    """The options of one program that add nothing to its request."""

    flags: str
    """A pattern for the options that stand alone."""
    with_value: str
    """A pattern for the options whose value is the next word."""
    max_operands: int = 1


_SYNTAX = {
    "curl": _Syntax(
        r"-[sSLfOiI]+|--(?:silent|show-error|location|fail|remote-name|create-dirs|compressed|include|head)",
        r"-[sSLf]*o|--output",
    ),
    "wget": _Syntax(r"-q|-nv|--quiet|--no-verbose|-q?O-", r"-q?[OP]|--output-document|--directory-prefix"),
    # The depth is sent to the site, so it cannot be just any number.
    "git clone": _Syntax(r"-q|--quiet|--progress|--depth=1|--single-branch|--no-tags", r"-b|--branch", max_operands=2),
}
_SENDS = _Syntax(
    r"-[sSfi]+|--(?:silent|show-error|fail|include)|-X(?:POST|PUT|PATCH)",
    r"-[sSf]*[dFHTX]|--(?:data(?:-raw|-binary|-urlencode)?|json|form|header|upload-file|request)",
)
"""The options of a curl that sends something. `parse_post` checks their values."""


@dataclass(frozen=True)
class PlainDownload:
    program: str
    options: tuple[str, ...]
    url: str
    folder: str = ""
    """Where a clone goes."""
    output: str = ""
    """The pipes and the redirection that follow, quoted for the shell."""
    preparation: str = ""
    """The steps before it that make a folder or enter one."""

    def command(self, private: Path) -> str:
        """Return the command to run. `private` is an empty folder that no other command can write."""
        setup = f"export PATH={SYSTEM_PATH} HOME={shlex.quote(str(private))}; unset XDG_CONFIG_HOME; exec < /dev/null"
        setup += f"; {self.preparation} true || exit" if self.preparation else ""
        if self.program == "git clone":
            return f"{setup}; {self._clone(private / 'clone')}"
        # curl would otherwise look for its settings in the account's home too, and expand {a,b} and [1-9] in the URL.
        fixed = ("-q", "--globoff") if self.program == "curl" else ("--no-config",)
        return f"{setup}; {shlex.join([self.program, *fixed, *self.options, self.url])} {self.output}"

    def _clone(self, staging: Path) -> str:
        """Clone out of reach and then move the result, or a background command could edit .git/config meanwhile."""
        target = PurePosixPath(self.folder)
        # In version 0 of git's protocol the client names no branch. It only picks among the commits that are offered.
        protocol = ["-c", "protocol.version=0"] if {"-b", "--branch"}.intersection(self.options) else []
        clone = ["git", "-C", str(staging), *protocol, "clone", *self.options, "--", self.url, target.name]
        folder, taken = shlex.quote(self.folder), f"fatal: '{self.folder}' already exists and is not an empty folder."
        steps = [
            f'if [ -n "$(ls -A -- {folder} 2> /dev/null)" ]; then echo {shlex.quote(taken)}; exit 128; fi',
            shlex.join(["mkdir", "-p", "--", str(staging), str(target.parent)]),
            f"GIT_TERMINAL_PROMPT=0 {shlex.join(clone)}",
            shlex.join(["mv", "-T", "--", str(staging / target.name), self.folder]),
        ]
        return " && ".join(steps)


def parse_download(command: str) -> PlainDownload | None:
    """Return the download that is all that `command` does, or None if it does anything else or is not understood."""
    return _parse(command, _SYNTAX)


def parse_post(command: str) -> PlainDownload | None:
    """Return the one request that is all that a curl `command` sends, or None if it may do anything else."""
    if not (request := _parse(command, {"curl": _SENDS})):
        return None
    for option, value in pairwise(request.options):
        if re.fullmatch(r"-[sSf]*X|--request", option) and value not in ("POST", "PUT", "PATCH"):
            return None
        is_plain = is_plain_header(value.partition(":")[0]) and value.isprintable()
        if re.fullmatch(r"-[sSf]*H|--header", option) and not is_plain:
            return None
        if re.fullmatch(r"-[sSf]*T|--upload-file", option) and urlsplit(request.url).path.endswith(("/", ".")):
            return None  # curl would add the file's name to the address
    return request


def _parse(command: str, programs: Mapping[str, _Syntax]) -> PlainDownload | None:
    before = found[0] if (found := _PREPARATION.match(command)) else ""
    request = _parse_request(command.removeprefix(before), programs)
    return request and replace(request, preparation=before)


def _parse_request(command: str, programs: Mapping[str, _Syntax]) -> PlainDownload | None:
    text = command.strip().removesuffix(" 2>&1")  # a command's two outputs are merged anyway
    if "\n" in text or _TOKEN.sub("", text).strip(" "):
        return None
    tokens = _TOKEN.findall(text)
    end = next((at for at, token in enumerate(tokens) if token in ("|", ">")), len(tokens))
    words, output = [_unquoted(each) for each in tokens[:end]], _parse_output(tokens[end:])
    program = " ".join(words[: 2 if words[:1] == ["git"] else 1])
    if program not in programs or output is None or not shutil.which(words[0], path=SYSTEM_PATH):
        return None
    options, operands = _split_arguments(words[len(program.split()) :], programs[program])
    if not 1 <= len(operands) <= programs[program].max_operands or any(each.startswith("-") for each in operands):
        return None
    if not (url := canonical(operands[0])):
        return None
    if program != "git clone":
        return PlainDownload(program, options, url, output=output)
    folder = operands[1] if operands[1:] else PurePosixPath(urlsplit(url).path).name.removesuffix(".git")
    if output or PurePosixPath(folder).name in ("", ".."):
        return None
    return PlainDownload(program, options, url, folder)


def _unquoted(token: str) -> str:
    return "".join(shlex.split(token))


def _split_arguments(arguments: list[str], syntax: _Syntax) -> tuple[tuple[str, ...], list[str]]:
    """Return the known options with their values, and all other words."""
    options, others, waiting = list[str](), list[str](), list(arguments)
    while waiting:
        word = waiting.pop(0)
        if word == "--depth" and waiting:
            word = f"--depth={waiting.pop(0)}"
        if re.fullmatch(syntax.flags, word):
            options.append(word)
        elif re.fullmatch(syntax.with_value, word) and waiting:
            options += [word, waiting.pop(0)]
        else:
            others.append(word)
    return tuple(options), others


def _parse_output(tokens: list[str]) -> str | None:
    """Return `| filter ... > file` quoted anew, or None if the tokens are anything else."""
    redirection = ""
    if tokens[-2:-1] == [">"] and tokens[-1] not in ("|", ">"):
        tokens, file = tokens[:-2], _unquoted(tokens[-1])
        if file.startswith(("/dev/tcp/", "/dev/udp/")):  # bash opens a connection for these names
            return None
        redirection = f"> {shlex.quote(file)}"
    programs = [following for token, following in zip(tokens, [*tokens[1:], ""], strict=False) if token == "|"]
    if ">" in tokens or not all(each in _FILTERS and shutil.which(each, path=SYSTEM_PATH) for each in programs):
        return None
    pipes = [each if each == "|" else shlex.quote(_unquoted(each)) for each in tokens]
    return " ".join([*pipes, redirection]).strip()

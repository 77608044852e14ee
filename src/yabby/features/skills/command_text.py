"""Splits a shell command into its simple commands and their words, well enough to find the paths in it.

It is no full parser, and no guarantee rests on it: the sandbox and the gate hold the command whatever is found here.
"""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

from yabby.features.shell.network_needs import INSTALL

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)|(?P<space>[ \t]+|\\\n)|(?P<document><<-?[ \t]*["']?(?P<end>\w+)["']?)|"""
    r"""(?P<redirection>\d*(?:>>?|<+)&?|&>)|(?P<separator>[;&|()`\n]|\$\()|"""
    r"""(?P<word>(?:\$(?!\()|[^\s;&|<>()'"`\\$]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+)"""
)
_BEFORE_THE_PROGRAM = re.compile(r"\w+=.*|-.*|[\d.]+[smh]?|do|then|else|if|!|\{|time|timeout|env|exec|nohup|nice", re.S)
_INTERPRETER = re.compile(r"(?:.*/)?(?:python[\d.]*|node|(?:ba|z)?sh|source|\.|ruby|perl|bun|deno|uvx?|npx|tsx|run)")
_READER = re.compile(r"cat|ls|head|tail|grep|rg|wc|jq|file|stat|cut|diff|du")


@dataclass(frozen=True)
class Word:
    start: int
    end: int
    prefix: str
    """What stands before the value, such as `--config=`."""
    value: str
    """The text without its quotes."""
    is_output: bool = False
    """Whether the command's output is redirected to it."""


@dataclass(frozen=True)
class SimpleCommand:
    words: tuple[Word, ...]

    @cached_property
    def _from_the_program(self) -> list[Word]:
        words = [each for each in self.words if not each.is_output]
        first = next((at for at, x in enumerate(words) if not _BEFORE_THE_PROGRAM.fullmatch(x.prefix + x.value)), None)
        return [] if first is None else words[first:]

    @cached_property
    def program(self) -> Word | None:
        return next(iter(self._from_the_program), None)

    @cached_property
    def name(self) -> str:
        return self.program.value if self.program else ""

    @cached_property
    def script(self) -> Word | None:
        """The file that it runs, by itself or through an interpreter."""
        operands = (each for each in self._from_the_program if not (each.prefix or each.value.startswith("-")))
        return next((each for each in operands if not _INTERPRETER.fullmatch(each.value)), None)

    @cached_property
    def installs(self) -> bool:
        return bool(INSTALL.search(" ".join(each.value for each in self._from_the_program[:4])))

    @cached_property
    def only_reads(self) -> bool:
        return bool(_READER.fullmatch(self.name))


@lru_cache(maxsize=4)
def simple_commands(command: str) -> tuple[SimpleCommand, ...]:
    """Return the command's parts. The text of a here-document is no part of them."""
    found, words, at, redirection, document_end = list[SimpleCommand](), list[Word](), 0, "", ""
    while token := _TOKEN.match(command, at):
        at = token.end()
        if token["word"]:
            prefix = named[0] if (named := re.match(r"[\w-]+=", token["word"])) else ""
            text = token["word"][len(prefix) :]
            value = "".join(shlex.split(text)) if re.search(r"""["'\\]""", text) else text
            words.append(Word(token.start(), at, prefix, value, ">" in redirection))
            redirection = ""
        elif token["separator"]:
            found.append(SimpleCommand(tuple(words)))
            words = []
            if token[0] == "\n" and document_end:
                end = re.compile(rf"^\s*{document_end}$", re.M).search(command, at)
                at, document_end = end.end() if end else len(command), ""
        redirection, document_end = token["redirection"] or redirection, token["end"] or document_end
    return tuple(each for each in (*found, SimpleCommand(tuple(words))) if each.words)


def with_replacements(command: str, replacements: Mapping[Word, str]) -> str:
    """Return the command with new text, which must be quoted already, in the place of these words' values."""
    pieces, at = list[str](), 0
    for word in sorted(replacements, key=lambda each: each.start):
        pieces += [command[at : word.start], word.prefix, replacements[word]]
        at = word.end
    return "".join([*pieces, command[at:]])

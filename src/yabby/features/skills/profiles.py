"""Works out a skill's profile: the hosts, keys and folders that its commands get, and which commands are its."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from yabby.config.loader import Config
from yabby.config.schema import SkillEntry
from yabby.config.source import ConfigSource
from yabby.core.changes import digest
from yabby.core.script_file import is_script
from yabby.core.secrets import Binding
from yabby.core.skill_file import SkillFile, normalize_name
from yabby.core.skill_profile import SkillKey, SkillProfile
from yabby.core.text_file import decode_any
from yabby.features.shell.arguments import sites_named
from yabby.features.skills.command_text import simple_commands
from yabby.features.skills.folders import Skill, digests, hash_of
from yabby.store.store import Store
from yabby.workspace.disk import read_file

BY_HOST, BY_PROGRAM, BY_VARIABLE, BY_SCRIPT = 1, 2, 4, 8
MAX_HOSTS = 20

_NO_ENTRY = SkillEntry()
_NO_KEY = re.compile(r"(?:^|_)(?:DIR|PATH|HOME|FOLDER|HOST|PORT|REGION|MODEL|VERSION|ENDPOINT|(?:BASE|API)_URL)$")
_RESERVED = re.compile(r"YABBY_.*|LD_.*|DYLD_.*|PATH|HOME|BASH_ENV|ENV|PYTHON.*|\w*PROXY|.*\W.*|\d.*", re.I | re.A)
_EVERYDAY = re.compile(
    r"(?:ba|z)?sh|python[\d.]*|node|perl|ruby|curl|wget|jq|git|cat|type|grep|sed|awk|ffmpeg|ffprobe|npm|npx|pip3?|"
    r"base64|echo|date|tar|unzip|zip|openssl|sqlite3|make|rg"
)
_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.S)
_HOST = re.compile(
    r"""https?://([a-z0-9.-]{1,253}(?::\d+)?)(?![\w${<-])|"""
    r"""\bcurl (?:-\w+ )*["']?((?:[a-z0-9-]{1,63}\.){1,9}[a-z]{2,63})[/"' ]""",
    re.I,
)
_NO_REAL_HOST = re.compile(
    r"(?:.*\.)?(?:example\.\w+|example|test|invalid|local|w3\.org|schema\.org|your[\w.-]*)|[^.]*|[\d.]+(?::\d+)?|.*\."
)
_NOT_A_CALL = re.compile(r"\A\s*(?:#|//|\*)|\b(?:install|clone)\b")


def entry_of(config: Config, skill: Skill) -> SkillEntry:
    """Return the skill's settings. They are never found by `skillKey`, which could claim another skill's key."""
    if not (entries := config.settings.skills.entries):
        return _NO_ENTRY
    names = (normalize_name(skill.name), normalize_name(skill.path.parent.name))
    return next((each for name, each in entries.items() if normalize_name(name) in names), _NO_ENTRY)


@dataclass
class SkillProfiles:
    _config: ConfigSource
    _store: Store

    def value_of(self, skill: Skill, name: str) -> str | None:
        if _RESERVED.fullmatch(name):
            return None
        entry = entry_of(self._config.current, skill)
        own = entry.env.get(name) or (entry.api_key if name == skill.file.needs.key else None)
        return own or self._config.environment.get(name, "").strip() or self._config.current.saved.get(name.upper())

    def of_folder(self, skill: Skill) -> SkillProfile:
        by_file = digests(skill.folder)
        scripts = tuple((name, each) for name, each in by_file.items() if is_script(name, b"") or "scripts/" in name)
        return self.profile_of(skill, hash_of(by_file), _hosts_in_folder(skill.folder, scripts))

    def of_files(
        self, skill: Skill, files: Mapping[str, bytes], content_hash: str, hosts: Sequence[str] = ()
    ) -> SkillProfile:
        """Return the profile of a skill that is not on the disk yet, or whose `hosts` are not in the settings yet."""
        scripts = [data for name, data in sorted(files.items()) if is_script(name, b"") or "scripts/" in name]
        return self.profile_of(skill, content_hash, _hosts_in_scripts(scripts), hosts)

    def profile_of(
        self, skill: Skill, content_hash: str, in_scripts: tuple[str, ...], listed: Sequence[str] = ()
    ) -> SkillProfile:
        """Return a profile. Its hosts are the owner's list, or else the skill's own, or else those in its code."""
        config, home = self._config.current, self._config.home
        needs, entry, bindings = skill.file.needs, entry_of(config, skill), self._store.bindings.all()
        wanted = dict.fromkeys([*needs.variables, needs.key, *entry.env])
        names = [name for name in wanted if name and not _RESERVED.fullmatch(name)]
        values = {name: self.value_of(skill, name) or "" for name in names}
        plain = [x for x in names if x in entry.env or _NO_KEY.search(x.upper()) or _is_an_address(values[x])]
        bound = [site for name in names if name in bindings for site in bindings[name].sites]
        named = (
            listed or entry.hosts or [*(needs.hosts or [*_hosts_in_text(skill.file), *in_scripts][:MAX_HOSTS]), *bound]
        )
        named = [*named, *(values[x] for x in plain if "://" in values[x] or x.upper().endswith("HOST"))]
        hosts = tuple(dict.fromkeys(filter(None, map(_site, named))))
        keys = {x: _key(values[x], bindings.get(x), hosts) for x in names if x not in plain}
        own = [*entry.folders, *(values[x] for x in plain if x.upper().endswith("_DIR") and values[x])]
        lent = list(map(home.real_path, own))
        folders = [str(x) for x in lent if not (home.root.is_relative_to(x) or x.parent == home.root)]
        sent_to = {name: key.sites for name, key in keys.items()}
        pin = digest(json.dumps([content_hash, hosts, sent_to, plain, list(map(str, lent))]).encode())[:16]
        return SkillProfile(
            skill=normalize_name(skill.name),
            pin=pin,
            hosts=hosts,
            keys=keys,
            variables={name: values[name] for name in plain},
            folders=tuple(dict.fromkeys(folders)),
        )


def _is_an_address(value: str) -> bool:
    """Whether the value is a URL with no password, query or long path, any of which may be a secret."""
    return bool(re.fullmatch(r"https?://[\w.:\[\]-]+(?:/[\w.-]{0,12}){0,3}", value, re.I))


def _key(value: str, binding: Binding | None, hosts: tuple[str, ...]) -> SkillKey:
    return SkillKey(value, binding.sites, binding.header or binding.query or "") if binding else SkillKey(value, hosts)


def _site(name: str) -> str | None:
    with suppress(ValueError):
        return sites_named(name, wildcard=name.count(".") > 1)
    return None


def _hosts_in(code: str) -> list[str]:
    lines = [each for each in code.splitlines() if not _NOT_A_CALL.search(each)]
    found = (each[1] or each[2] for line in lines for each in _HOST.finditer(line))
    return [each for each in map(str.lower, found) if not _NO_REAL_HOST.fullmatch(each)]


@lru_cache(maxsize=5_000)
def _hosts_in_text(file: SkillFile) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_hosts_in("\n".join(each.strip("`") for each in _CODE.findall(file.body)))))


def _hosts_in_scripts(scripts: list[bytes]) -> tuple[str, ...]:
    short = [decode_any(data).text for data in scripts if len(data) <= 1_000_000]
    return tuple(dict.fromkeys(host for each in short for host in _hosts_in(each)))


@lru_cache(maxsize=1_000)
def _hosts_in_folder(folder: Path, scripts: tuple[tuple[str, str], ...]) -> tuple[str, ...]:
    return _hosts_in_scripts([read_file(folder / x, 50) for x, mark in scripts if not mark.startswith("link")])


def match_score(skill: Skill, shown_folder: str, command: str) -> int:
    """Return how surely the command is one of this skill's, or 0 if it is not."""
    needs, words, score = skill.file.needs, _words(command), 0
    for folder in {str(skill.folder), shown_folder, str(skill.path.parent)}:
        if folder in command and not re.fullmatch(r"\s*(?:ls|cat|head|tail|grep|wc|find) [^;&|`$\n]*", command):
            score = BY_SCRIPT if re.search(rf"{re.escape(folder)}(?![\w.-])", command) else score
    if command.rstrip().endswith(f"# skill: {normalize_name(skill.name)}"):
        score = BY_SCRIPT
    if any(each in words for each in (*needs.variables, needs.key)):
        score += BY_VARIABLE
    own = [x for x in (*needs.programs, *needs.any_program) if x in words and not _EVERYDAY.fullmatch(x)]
    at_start = r"(?:\A|[\n;&|(`]|\b(?:do|then|xargs|time|timeout \S+) )\s*(?:\w+=\S* +)*"
    if any(re.search(rf"{at_start}{re.escape(each)}(?![\w./=+-])", command) for each in own):
        score += BY_PROGRAM
    if any(each in command for each in needs.hosts or _hosts_in_text(skill.file)):
        score += BY_HOST
    return score


def installs_for(skill: Skill, command: str) -> bool:
    """Whether all that the command does is install packages that the skill's text names."""
    if "# skill:" in command:  # the model has said whose command it is
        return False
    parts = [each for each in simple_commands(command) if not each.only_reads]
    words = [word.value for part in parts for word in part.words[1:] if not word.is_output]
    names = [re.split(r"[^\w@/.-]", each)[0].casefold() for each in words if not each.startswith("-")]
    return bool(parts) and all(each.installs for each in parts) and all(x in skill.file.text.casefold() for x in names)


@lru_cache(maxsize=4)
def _words(command: str) -> frozenset[str]:
    return frozenset(re.findall(r"[\w.+-]+", command)) | frozenset(re.findall(r"\w+", command))

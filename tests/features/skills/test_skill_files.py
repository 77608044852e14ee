"""SKILL.md as people really write it, and where it is found."""

import codecs
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.skill_files import put_skill, skill_text
from yabby.core import skill_file
from yabby.core.skill_file import Needs

NEEDY = '{"openclaw": {"requires": {"bins": ["no-such-program"]}}}'
JSON5 = "{\nopenclaw: {\n// why\nrequires: { 'bins': ['no-such-program',], },\n},\n}"
PLAIN = f"---\nname: tides\ndescription: Use for: tides\nmetadata: {NEEDY}\n---\nBody.\n"
SPELLINGS = {
    "plain": PLAIN.encode(),
    "bom": codecs.BOM_UTF8 + PLAIN.encode(),
    "crlf": PLAIN.replace("\n", "\r\n").encode(),
    "empty lines": ("\n\n" + PLAIN.replace("\n", " \n\n")).encode(),
    "capitals": PLAIN.replace("name:", "Name:").replace("description:", "Description :").encode(),
    "full-width colon": PLAIN.replace("description: ", "description：").encode(),
    "folded": PLAIN.replace("Use for: tides", ">\n  Use for:\n  tides").encode(),
    "literal": PLAIN.replace("Use for: tides", "|-\n  Use for: tides").encode(),
    "quoted": PLAIN.replace("Use for: tides", '"Use for: tides"').encode(),
    "json5": PLAIN.replace(f" {NEEDY}", f"\n{JSON5}").encode(),
    "clawdbot": PLAIN.replace("openclaw", "clawdbot").encode(),
    "yaml": PLAIN.replace(f" {NEEDY}", "\n  openclaw:\n    requires:\n      bins:\n        - no-such-program").encode(),
    "another's bad metadata": PLAIN.replace(
        f" {NEEDY}", "\n  author: @bob\n  openclaw:\n    requires: {bins: [no-such-program]}"
    ).encode(),
    "tabs": PLAIN.replace(f" {NEEDY}", "\n\topenclaw:\n\t\trequires:\n\t\t\tbins: no-such-program").encode(),
    "json in a string": PLAIN.replace(
        f" {NEEDY}", '\n  openclaw: \'{"requires": {"bins": ["no-such-program"]}}\''
    ).encode(),
}


def listed(cli_home, *more):
    return {each["name"]: each for each in cli_home.json("skills", "list", *more)}


def test_fault_32_every_spelling_loads_and_its_requirements_apply(cli_home):
    for number, data in enumerate(SPELLINGS.values()):
        cli_home.put(f"skills/{number}/SKILL.md", data.replace(b"tides", b"tides-%d" % number, 1))
    cli_home.put("skills/null/skill.md", skill_text("nothing", head="metadata:\n  openclaw:\n    requires: null"))
    found = listed(cli_home)
    assert found.pop("nothing")["ready"]
    assert {
        kind: (x["description"], x["reason"]) for at, kind in enumerate(SPELLINGS) if (x := found[f"tides-{at}"])
    } == (dict.fromkeys(SPELLINGS, ("Use for: tides", "It needs the program no-such-program.")))


def test_fault_32_a_hopeless_file_is_listed_with_its_reason(cli_home):
    hopeless = {
        "bare": ("Just prose.", "between two lines of ---"),
        "unclosed": ("---\nname: unclosed\ndescription: x\n", "between two lines of ---"),
        "silent": ("---\nname: silent\n---\nBody", "no description"),
        "binary": (b"\0\1\2\xff", "not text"),
        "huge": (skill_text("huge", body="x" * 300_000), "limit of 256,000 bytes"),
        "torn": (skill_text("torn", head='metadata: {"openclaw": {"requires": ['), "metadata cannot be read"),
        "deep": (skill_text("deep", head="metadata: " + "{openclaw:" * 1500 + "}" * 2), "metadata cannot be read"),
    }
    for name, (content, _) in hopeless.items():
        cli_home.put(f"skills/{name}/SKILL.md", content)
    put_skill(cli_home.workspace / "skills", "good")
    cli_home.put("skills/notepad/SKILL.md.txt", skill_text("notepad"))
    found = listed(cli_home)
    assert found["notepad"]["reason"] == "Rename SKILL.md.txt to SKILL.md."
    assert found.pop("good")["ready"]
    assert [name for name, (_, why) in hopeless.items() if why not in found[name]["reason"]] == []
    assert "no description" in cli_home.run("skills", "list").stdout


def test_each_kind_of_requirement(cli_home):
    skills, other = cli_home.root / "skills", "darwin" if sys.platform == "linux" else "linux"
    cases = {
        "here": ({"os": [sys.platform], "requires": {"bins": ["sh"], "anyBins": ["no-such", "ls"]}}, None),
        "elsewhere": ({"os": [other], "always": True}, "It is only for"),
        "always": ({"always": True, "requires": {"bins": ["no-such"]}}, None),
        "any": ({"requires": {"anyBins": ["no-such", "nor-this"]}}, "one of the programs no-such, nor-this"),
        "a-path": ({"requires": {"bins": ["/bin/sh"]}}, "the program /bin/sh"),
        "key": ({"requires": {"env": ["TIDE_KEY"]}}, "yabby secrets set TIDE_KEY"),
        "saved-key": ({"requires": {"env": ["SAVED_KEY"]}}, None),
        "own-key": ({"requires": {"env": ["OWN_KEY"]}, "primaryEnv": "OWN_KEY"}, None),
        "thief": ({"requires": {"env": ["MY_KEY"]}, "primaryEnv": "MY_KEY", "skillKey": "own-key"}, "MY_KEY"),
        "setting": ({"requires": {"config": ["channels.discord"]}}, "the setting channels.discord"),
        "set": ({"requires": {"config": ["providers.mock"]}}, None),
        "off": ({}, "turned off"),
    }
    for name, (needs, _) in cases.items():
        put_skill(skills, name, **needs)
    (cli_home.root / ".env").write_text("SAVED_KEY=example-saved-key-0123\n")
    cli_home.configure(more='[skills.entries]\noff.enabled = false\nown-key.api_key = "example-own-key-0123"')
    found = listed(cli_home)
    assert {name: why and why in found[name]["reason"] for name, (_, why) in cases.items()} == {
        name: why and True for name, (_, why) in cases.items()
    }
    assert {name for name, each in found.items() if each["ready"]} == {x for x, (_, why) in cases.items() if not why}


def test_the_workspace_comes_before_the_home_and_that_before_extra_folders(cli_home):
    extra = cli_home.folder / "my skills"
    for folder, names in (
        (cli_home.workspace / "Skills", "a"),
        (cli_home.root / "skills", "ab"),
        (extra / "x/y", "abc"),
    ):
        for name in names:
            put_skill(folder, name)
    (cli_home.root / "skills/d").symlink_to(put_skill(cli_home.folder / "elsewhere", "d"))
    os.symlink(extra, extra / "circle")
    cli_home.configure(more='[skills]\nfolders = ["~/my skills"]\n[agents.work]\nskills = ["a", "c"]')
    found = listed(cli_home)
    assert {x: (y["place"], len(y["hides"]), y["ready"]) for x, y in found.items()} == {
        "a": ("workspace", 2, True),
        "b": ("home", 1, True),
        "c": ("folder", 0, True),
        "d": ("home", 0, True),
    }
    ready = {x: y["place"] for x, y in listed(cli_home, "--agent", "work").items() if y["ready"]}
    assert ready == {"a": "home", "c": "folder"}


@given(st.text(min_size=1).map(lambda each: " ".join(each.split())).filter(lambda each: each and each.isprintable()))
def test_what_yabby_writes_it_reads_back(description):
    needs = Needs(programs=("jq",), variables=("A_KEY",), hosts=("api.example.org",))
    read = skill_file.read(skill_file.format_skill_file("tides", description, "---\nBody.", needs).encode(), "other")
    assert read.name == "tides"
    assert read.description == description
    assert read.body == "---\nBody."
    assert read.needs == needs


@pytest.mark.parametrize("value", ["[]", "3", "{openclaw: 3}", "{openclaw: {requires: [1], os: 7, install: [null]}}"])
def test_metadata_of_an_odd_shape_asks_for_nothing(value):
    read = skill_file.read(skill_text("tides", head=f"metadata: {value}").encode(), "tides")
    assert read.problem == ""
    assert read.needs == Needs()

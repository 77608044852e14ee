"""Has this release write a small home with some of everything, and stores it as home-VERSION.tar.gz.

Run it once for each release: .venv/bin/python tests/formats/make_home.py
A stored home is never made again. test_released_homes.py opens each one.
"""

import asyncio
import io
import os
import shutil
import sys
import tarfile
from dataclasses import replace
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.gateway_homes import GatewayHome
from support.skill_files import put_skill
from yabby import __version__
from yabby.cli.app_runner import call_command
from yabby.config.env_file import save_env
from yabby.core.protocols import Reply
from yabby.core.secrets import Binding
from yabby.core.values import Permit, Usage
from yabby.features.jobs.service import JobService
from yabby.features.skills.install.commands import ReviewOptions, approve
from yabby.testing import calls, says

TARGET = Path(__file__).with_name(f"home-{__version__}.tar.gz")
FOLDER = Path("/tmp/example")
"""The journal has each prompt, with the paths of the skills, so the place must tell nothing of this computer."""
FILLER = "The harbour was calm and the boats went out early. " * 40


def priced(reply: Reply) -> Reply:
    return replace(reply, usage=Usage(input_tokens=1000, cached_tokens=600, output_tokens=50, cost=0.25))


async def settle_in(home):
    home.configure(
        agent='heartbeat = "off"\nreflection = "off"',
        more='[agents.work]\nmodel = "mock/test"\nreflection = "off"\nheartbeat = "off"',
    )
    save_env(home.root / ".env", "MOCK_KEY", home.environment.pop("MOCK_KEY"))
    save_env(home.root / ".env", "TIDE_KEY", "example-tide-key-0123456789")
    home.put("SOUL.md", "Be brief. 说话简短。\n")
    home.put("list.txt", "milk\n")
    home.put("old.txt", "last year's list\n")
    put_skill(home.root / "skills", "tides", hosts=["api.tides.example"], requires={"env": ["TIDE_KEY"]})
    await home.start()
    home.app.store.bindings.set("TIDE_KEY", Binding(("api.tides.example",), "X-Key"))
    home.app.store.grants.add("main", Permit(verb="fetch", target="tides.example"), home.app.store.audit.BY_THE_OWNER)
    assert await call_command(home.app, partial(approve, name="tides", options=ReviewOptions(yes=True), hosts=[])) == 0
    await home.ask("/rule Ask before deleting files")
    await home.ask("/rule 回答要用公制单位")


async def chat(home):
    """Each `ask` is in the owner's chat, and each `say` in a session of the terminal."""
    code = 'echo "$ARG_WORD" | tr a-z A-Z'
    tool = {"name": "shout", "description": "Shouts a word.", "language": "bash", "arguments": {"word": "string"}}
    home.model.script(calls("save_tool", code=code, **tool), says("Saved."))
    await home.ask("Make a tool that shouts")
    home.model.script(calls("remember", text="The locker code is 7731. 储物柜在二楼。"), says("Noted."))
    await home.ask("Remember my locker")
    for number in range(8):
        await home.ask(f"Diary {number}. {FILLER}")
    home.model.otherwise = lambda request: says("OK." if request.tools else "They spoke of the harbour.")
    await home.ask("/compact")
    home.model.script(
        priced(calls("read", path="list.txt")),
        priced(calls("edit", path="list.txt", old_text="milk", new_text="milk\n茶叶")),
        priced(says("Tea is on the list.")),
    )
    await home.ask("我叫小林. Add tea to my list")
    await home.ask("Hello from a guest", "guest")
    await home.app.session("notes", "work").say("This is for work")


async def schedule(home):
    home.job(name="tea", every="1h", say="喝茶")
    home.job(name="count", every="1h", command="wc -l < list.txt")
    home.job(
        name="news", cron="0 * * * *", timezone="Europe/London", message="Read the news", grants=("fetch news.example",)
    )
    home.job(name="dentist", at="2027-03-05 09:00", say="The dentist is at ten.")
    home.app.services[JobService].switch_as_owner(home.job(name="tide", every="1d", skill="tides").id, "paused")
    home.model.on("Read the news", priced(says("The ferry is late.")))
    await home.advance_clock(3600)


async def leave_things_open(home):
    home.model.script(calls("wait", seconds=600, note="look at the oven"))
    await home.say("Watch the oven", "oven")
    home.model.script(calls("write", path="SOUL.md", content="Be brief and kind.\n"))
    await home.ask("Be kinder")  # list.txt is in this conversation, and is untrusted
    await home.ask("Who is this?", "stranger")
    sending = asyncio.Event()

    async def hang(message):
        sending.set()
        await asyncio.Event().wait()

    home.channel.send = hang
    home.model.script(says("再见, guest."))
    home.channel.say("Goodbye", "guest")
    await sending.wait()


async def write(home):
    try:
        for step in (settle_in, chat, schedule, leave_things_open):
            await step(home)
    finally:
        await home.end()


def refuse_local_paths(root: Path) -> None:
    for path in filter(Path.is_file, root.rglob("*")):
        for local in (sys.prefix, TARGET.parents[2], Path.home()):
            if os.fsencode(f"{local}/") in path.read_bytes():
                sys.exit(f"{path.name} names {local}, so nothing was stored.")


def pack(root: Path) -> bytes:
    """An archive, since git keeps no modes, and undo compares them."""

    def anonymous(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.add(root, ".", filter=anonymous)
    return packed.getvalue()


async def main():
    if TARGET.exists():
        sys.exit(f"{TARGET.name} is there already, and a released home is never made again. Raise the version first.")
    os.umask(0o022)
    FOLDER.mkdir()
    try:
        await write(home := GatewayHome(FOLDER))
        refuse_local_paths(home.root)
        TARGET.write_bytes(pack(home.root))
    finally:
        shutil.rmtree(FOLDER)


if __name__ == "__main__":
    asyncio.run(main())

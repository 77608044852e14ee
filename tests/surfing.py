"""A home whose agent uses its browser on loopback sites."""

import os
from pathlib import Path

from browsers import browser_table, ref
from yabby.core.events import Answer
from yabby.core.values import Permit
from yabby.testing import calls


class Surfer:
    def __init__(self, home, *sites):
        self.home, self.seen = home, ""
        home.allow(*sites, more=browser_table())

    def grant(self, site, verb="browse"):
        self.home.app.store.grants.add("main", Permit(verb=verb, target=site.address), None)

    async def visit(self, url):
        """As the owner has asked."""
        await self.home.say(f"Look at {url}")
        return await self.do("open", url=url)

    async def do(self, action, name=None, **arguments):
        """`name` is that of an element in what it has seen."""
        result = await self.home.use("browser", **self._arguments(action, name, arguments))
        self.seen += f"\n{result}"
        return result

    async def asks(self, action, name=None, **arguments):
        """Returns the card."""
        self.home.model.script(calls("browser", **self._arguments(action, name, arguments)))
        turn = await self.home.say("go on")
        self.home.model.forget()
        assert turn.status == "needs_approval", self.home.results()[-1]
        return self.home.app.approvals()[-1]

    async def answer(self, card, answer=Answer.ONCE):
        await self.home.session.answer(card.id, answer)
        self.seen += f"\n{self.home.results()[-1]}"
        return self.home.results()[-1]

    def _arguments(self, action, name, arguments):
        return {"action": action, **arguments, **({"ref": ref(self.seen, name)} if name else {})}

    def processes(self):
        """The ids of Chromium's, on this home's profile."""
        found = []
        for each in Path("/proc").glob("[0-9]*/cmdline"):
            try:
                if os.fsencode(f"dir={self.home.root}/browser-") in each.read_bytes():
                    found.append(int(each.parent.name))
            except OSError:
                continue
        return sorted(found)


def paths(site):
    return [each.path for each in site.visits if each.path != "/favicon.ico"]

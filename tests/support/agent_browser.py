"""Drives the agent's `browser` tool on loopback sites, through a scripted model."""

import os
from pathlib import Path

from support.session_requests import answer_approval
from support.web_app import browser_table, ref
from yabby.core.events import Answer
from yabby.core.values import Permit
from yabby.shared.open_approvals import OpenApprovals
from yabby.testing import calls


class AgentBrowser:
    def __init__(self, home, *sites):
        self.home, self.seen = home, ""
        home.allow(*sites, more=browser_table())

    def grant(self, site, verb="browse"):
        self.home.app.store.grants.add("main", Permit(verb=verb, target=site.address), None)

    async def visit(self, url):
        """Have the owner name `url`, and then have the agent open it."""
        await self.home.say(f"Look at {url}")
        return await self.do("open", url=url)

    async def do(self, action, name=None, **arguments):
        """Run one browser action and return its result. `name` names an element in an earlier snapshot."""
        result = await self.home.use("browser", **self._arguments(action, name, arguments))
        self.seen += f"\n{result}"
        return result

    async def asks(self, action, name=None, **arguments):
        """Run a browser action that must need approval, and return the pending approval."""
        self.home.model.script(calls("browser", **self._arguments(action, name, arguments)))
        turn = await self.home.say("go on")
        self.home.model.forget()
        assert turn.status == "needs_approval", self.home.results()[-1]
        return self.home.app.services[OpenApprovals].all()[-1]

    async def answer(self, card, answer=Answer.ONCE):
        await answer_approval(self.home.session, card.id, answer)
        self.seen += f"\n{self.home.results()[-1]}"
        return self.home.results()[-1]

    def _arguments(self, action, name, arguments):
        return {"action": action, **arguments, **({"ref": ref(self.seen, name)} if name else {})}

    def processes(self):
        """Return the ids of the Chromium processes that use this home's profile."""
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

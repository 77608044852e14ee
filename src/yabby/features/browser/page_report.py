"""Lays out what the model is told of a page: notes, a heading, and one part of the page's text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from yabby.core.links import canonical
from yabby.core.text import fix_surrogates, one_line
from yabby.core.tool import Output
from yabby.features.browser.inspection.page_snapshot import HeldRequestSummary, PageSnapshot
from yabby.features.browser.secrets import entry
from yabby.features.browser.tab import WORKSPACE_SITE, Tab
from yabby.features.web.response_text import Page
from yabby.features.web.vault import Vault

SNAPSHOT_BYTES = 12_000


@dataclass(frozen=True)
class PageReport:
    tab: Tab
    tabs: Sequence[Tab]
    snapshot: PageSnapshot
    title: str
    notes: Sequence[str]
    text: str

    def part(self, offset: int, budget: int, vault: Vault) -> Output:
        snapshot, finds_links = self.snapshot, not self.snapshot.echoes
        part = Page(self.text).part(offset, min(budget, SNAPSHOT_BYTES), finds_links)
        shown = [snapshot.elements[x] for x in re.findall(r"\[(\w+) ", part.text) if x in snapshot.elements]
        passwords = [x for x in shown if x.context and x.context.is_password and x.site not in ("", WORKSPACE_SITE)]
        passwords = [each for each in passwords if not vault.addresses.is_agents_localhost(each.site)]
        notes = [*self.notes, *dict.fromkeys(entry.advice(each, snapshot, vault) for each in passwords)]
        links = {*part.links, *filter(None, (canonical(each.href) for each in shown if finds_links))}
        head = "\n".join([*(f"[{each}]" for each in notes), self._heading()])
        return replace(part, text=fix_surrogates(f"{head}\n{part.text}"), links=tuple(sorted(links)))

    def _heading(self) -> str:
        tab, tabs = self.tab, self.tabs
        parts = [one_line(self.snapshot.url, 300), self.title, f"HTTP {tab.status}" if tab.status >= 400 else ""]
        parts.append(f"tab {tabs.index(tab) + 1} of {len(tabs)}" if len(tabs) > 1 else "")
        return " · ".join(filter(None, parts))


def describe_held(waiting: HeldRequestSummary) -> str:
    why = f"it may {waiting.deed} something" if waiting.deed else "a rule covers what it may do"
    return (
        f"Not sent yet, since {why}: {waiting.what}. Whatever the page shows, that has not happened. "
        "action=accept asks the owner and sends it. dismiss or any other step drops it."
    )

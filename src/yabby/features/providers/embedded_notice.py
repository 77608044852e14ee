"""`EmbeddedModelNotice`: tells the owner, once, that the embedded model is only for trying yabby out."""

from dataclasses import dataclass

from yabby.config.home import Home
from yabby.core.events import NoticeGiven
from yabby.core.notices import Notice
from yabby.models.providers import EMBEDDED
from yabby.runtime.loop import Loop
from yabby.sessions.hooks import SessionHooks
from yabby.store.store import Store

USED_THE_EMBEDDED_MODEL = "introduced the embedded model"


@dataclass
class EmbeddedModelNotice(SessionHooks):
    _home: Home
    _store: Store

    def after_messages(self, loop: Loop, is_joined: bool) -> None:
        if loop.agent.models[0] == EMBEDDED and not self._store.was_done(USED_THE_EMBEDDED_MODEL):
            notice = Notice(
                "yabby is using a small model on this computer. That model is for trying yabby out: it is slow and "
                "makes mistakes. For real work, give it a key in the web app's Settings or with `yabby setup`, or add "
                "a line such as ANTHROPIC_API_KEY=... to {path}.",
                path=self._home.env,
            )
            loop.append(NoticeGiven(text=notice))
            self._store.mark_done(USED_THE_EMBEDDED_MODEL)

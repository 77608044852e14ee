"""`PartInstaller`: plans an install for the command and the tool, and sees to what comes before and after it."""

import asyncio
import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.features.install.plan import PARTS, InstallPlan, for_a_part
from yabby.features.media.models import MediaModels
from yabby.models.speech.local import LocalSynthesizer, LocalTranscriber


@dataclass
class PartInstaller:
    _config: ConfigSource
    _media: MediaModels
    lock: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)
    """Held during an install from a chat, since two installers would write over each other's files."""

    async def plan(self, part: str) -> InstallPlan:
        if (part := part.strip().lower()) not in PARTS:
            raise UsageError(Notice("Name one of {names}.", names=Notice.joined(", ", PARTS)))
        importlib.invalidate_caches()
        # Looking for a library or a font runs other programs.
        return await asyncio.to_thread(for_a_part, part, self._config.current, self._marker(part).exists())

    @contextmanager
    def installing_packages(self, plan: InstallPlan) -> Iterator[None]:
        """Remember an install that is cut off, so that the next one does not take half an extra for a whole one."""
        marker = self._marker(plan.part)
        if plan.extras:
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
        yield
        marker.unlink(missing_ok=True)
        importlib.invalidate_caches()

    def _marker(self, part: str) -> Path:
        return self._config.home.cache / f"unfinished-install-{part}"

    async def fetch_models(self, plan: InstallPlan, tell: Callable[[Notice], object] = str) -> None:
        """Download the speech models now, so that the first voice note need not wait for them."""
        if "speech" not in PARTS[plan.part]:
            return
        if isinstance(transcriber := self._media.transcriber(), LocalTranscriber) and transcriber.needs_download:
            tell(Notice("Fetching {name}. This happens once, and can take minutes.", name=transcriber.name))
            await transcriber.obtain()
        if isinstance(synthesizer := self._media.synthesizer(), LocalSynthesizer):
            await synthesizer.obtain("en")

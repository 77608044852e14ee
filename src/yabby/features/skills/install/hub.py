"""`Hub`: searches and downloads from ClawHub, or from another registry with the same API."""

import asyncio
import re
from dataclasses import replace
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.features.skills.install.bundle import MAX_VERSION, Bundle, unzip
from yabby.features.skills.install.download import download

PREFIX = "clawhub:"
REFERENCE = re.compile(
    r"(?:clawhub:)?(?:@?(?P<owner>\w[\w.-]*)/)?(?P<slug>\w[\w.-]*)(?:@(?P<version>[\w.+-]+))?", re.A | re.I
)
ON_SKILLS_SH = re.compile(r"skills-sh:(?P<repository>\w[\w.-]*/\w[\w.-]*)/(?P<slug>\w[\w.-]*)", re.A | re.I)
"""A skill that the registry only lists. It lies in a repository on GitHub."""


class _Reply(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, defer_build=True)


class _Install(_Reply):
    reference: str | None = None


class HubEntry(_Reply):
    install: _Install | None = None
    slug: str | None = None
    display_name: str | None = None
    summary: str | None = None
    version: str | None = None
    owner_handle: str | None = None

    @property
    def reference(self) -> str:
        if self.install and (named := self.install.reference) and ON_SKILLS_SH.fullmatch(named):
            return named
        return f"@{self.owner_handle}/{self.slug}" if self.owner_handle else self.slug or ""


class _Results(_Reply):
    results: list[HubEntry]


class _Owner(_Reply):
    handle: str | None = None


class _Moderation(_Reply):
    is_suspicious: bool | None = None
    is_malware_blocked: bool | None = None


class _About(_Reply):
    latest_version: HubEntry | None = None
    owner: _Owner | None = None
    moderation: _Moderation | None = None


class _Elsewhere(_Reply):
    archive_url: str
    path: str = ""


R = TypeVar("R", bound=_Reply)


class Hub:
    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")

    async def search(self, words: str, limit: int) -> list[HubEntry]:
        query = {"q": words, "limit": str(limit), "nonSuspiciousOnly": "true"}
        found = self._parsed(_Results, await download(f"{self._url}/api/v1/search", query, 10)).results
        return [each for each in found if each.slug]

    async def fetch(self, name: str) -> Bundle:
        """Fetch the skill of a name that fits `REFERENCE`."""
        reference = REFERENCE.fullmatch(name)
        assert reference
        slug, owner = reference["slug"].lower(), reference["owner"]
        query = {"ownerHandle": owner} if owner else {}
        about = self._parsed(_About, await download(f"{self._url}/api/v1/skills/{slug}", query, 10))
        its_owner, moderation = about.owner and about.owner.handle, about.moderation or _Moderation()
        if owner and its_owner and owner.lower() != its_owner.lower():
            raise UsageError(
                Notice(
                    "The registry's {slug} is by @{its_owner}, not by @{owner}.",
                    slug=slug,
                    its_owner=its_owner,
                    owner=owner,
                )
            )
        if moderation.is_malware_blocked:
            raise YabbyError(Notice("The registry has blocked {slug} as malware. Nothing was downloaded.", slug=slug))
        owner, version = owner or its_owner, reference["version"] or (about.latest_version or HubEntry()).version
        query = {"slug": slug, "ownerHandle": owner, "version" if version != "latest" else "tag": version}
        data = await download(f"{self._url}/api/v1/download", {key: each for key, each in query.items() if each})
        is_elsewhere = data.lstrip().startswith(b"{")
        bundle = await (self._from_elsewhere(data, slug) if is_elsewhere else asyncio.to_thread(unzip, data, slug))
        source = f"{PREFIX}@{owner}/{slug}" if owner else f"{PREFIX}{slug}"  # an update must be by the same author
        warnings = (Notice("The registry has marked it as suspicious."),) if moderation.is_suspicious else ()
        version = one_line(version or "", MAX_VERSION)
        return replace(bundle, source=source, within="", version=version, warnings=warnings)

    async def _from_elsewhere(self, data: bytes, slug: str) -> Bundle:
        place = self._parsed(_Elsewhere, data)
        if not place.archive_url.startswith(("https://", f"{self._url}/")):
            raise YabbyError(Notice("The registry points to an archive that is not served over https."))
        return await asyncio.to_thread(unzip, await download(place.archive_url), slug, place.path.strip("./"))

    def _parsed(self, shape: type[R], data: bytes) -> R:
        try:
            return shape.model_validate_json(data)
        except ValidationError:
            raise YabbyError(Notice("{url} did not answer as a skill registry does.", url=self._url)) from None

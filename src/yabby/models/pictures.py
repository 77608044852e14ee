"""Generates pictures through OpenAI's images API, a server that copies it, or Gemini's API."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass

from yabby.core.errors import YabbyError
from yabby.core.links import canonical, site_of
from yabby.core.media import Shape
from yabby.core.notices import Notice
from yabby.core.tool import Meter
from yabby.core.values import Usage
from yabby.models.media import HostedModel, inline
from yabby.net import Addresses
from yabby.net.client import request

_SIZES = {"square": ("1024x1024", "1:1"), "wide": ("1536x1024", "16:9"), "tall": ("1024x1536", "9:16")}
_MAX_REDIRECTS = 5


@dataclass(frozen=True)
class HostedImageGenerator:
    hosted: HostedModel | None
    price: float
    allow_private: Sequence[str]

    def require(self) -> HostedModel:
        if not self.hosted:
            raise YabbyError(
                Notice(
                    "No model for pictures is set up. The owner runs `yabby secrets set GEMINI_API_KEY` or the "
                    "same for OPENAI_API_KEY, or `yabby config set images.model PROVIDER/MODEL`."
                )
            )
        return self.hosted

    async def generate(self, prompt: str, shape: Shape, models: Sequence[tuple[str, bytes]], meter: Meter) -> bytes:
        hosted, (size, ratio) = self.require(), _SIZES[shape]
        meter.require_room()
        if hosted.is_gemini:
            settings = {"responseModalities": ["TEXT", "IMAGE"], "imageConfig": {"aspectRatio": ratio}}
            parts = await hosted.generate([{"text": prompt}, *(inline(*each) for each in models)], settings)
            meter.record("picture", str(hosted), prompt, Usage(cost=self.price))
            return hosted.file_among(parts)[1]
        fields = {"model": hosted.model, "prompt": prompt, "size": size}
        files = [("image[]", (f"{at}.{kind.partition('/')[2]}", data, kind)) for at, (kind, data) in enumerate(models)]
        if files:
            answer = await hosted.post("/images/edits", data=fields, files=files)
        else:
            answer = await hosted.post("/images/generations", json=fields)
        meter.record("picture", str(hosted), prompt, Usage(cost=self.price))
        with hosted.parsing_answer():
            picture = json.loads(answer)["data"][0]
            if encoded := picture.get("b64_json") or picture["url"].partition(";base64,")[2]:
                return base64.b64decode(encoded)
            return await self._fetch(hosted, canonical(picture["url"]))

    async def _fetch(self, hosted: HostedModel, url: str | None) -> bytes:
        """Download a generated picture without sending the key. The provider's own address may be a private one."""
        addresses = Addresses([*self.allow_private, site_of(canonical(hosted.provider.base_url) or "")])
        for _ in range(_MAX_REDIRECTS):
            if url and not (url := (response := await request(addresses, url)).redirect) and response.status == 200:
                return response.body
        raise YabbyError(Notice("The picture that {model} made could not be fetched.", model=hosted))

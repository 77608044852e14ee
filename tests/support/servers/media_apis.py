"""A fake provider's picture and speech APIs, in OpenAI's format and in Gemini's."""

import base64
import io
import json
import wave
from email.parser import BytesParser
from email.policy import HTTP

from google.genai import types
from PIL import Image, ImageDraw

from support.model_apis.base import error
from support.servers.loopback_server import LoopbackServer, RawResponse, RefusedError, need
from support.servers.sites import as_json

KEY = "example-media-key-0123456789"


def drawn(form="PNG", size=(96, 96)):
    picture = Image.new("RGB", size, "#17405a")
    ImageDraw.Draw(picture).ellipse((size[0] // 4, size[1] // 4, size[0] * 3 // 4, size[1] * 3 // 4), "#ffb454")
    picture.save(file := io.BytesIO(), form)
    return file.getvalue()


def wav(samples):
    with wave.open(file := io.BytesIO(), "wb") as out:
        out.setparams((1, 2, 24_000, 0, "NONE", ""))
        out.writeframes(samples)
    return file.getvalue()


class FakeMediaApi(LoopbackServer):
    """The fake provider. Its audio is the text itself in UTF-16, so that a transcription can recover it."""

    def __init__(self):
        super().__init__()
        self.requests, self.answers, self.slips = [], [], []
        """Each of `answers` replaces one coming response. Each of `slips` is spoken in place of one coming text."""

    def table(self, api="openai-chat"):
        url = self.url + ("/v1" if api != "gemini" else "")
        return f'[providers.media]\napi = "{api}"\nbase_url = "{url}"\napi_key = "{KEY}"\n'

    def answer(self, path, headers, body):
        if path == "/made.jpg":
            return RawResponse(drawn("JPEG"), 400 if headers.get("Authorization") else 200)
        if KEY not in (headers.get("x-goog-api-key"), headers.get("Authorization", "").removeprefix("Bearer ")):
            return error(401, "Incorrect API key provided.")
        self.requests.append(request := _fields(headers["Content-Type"], body))
        if self.answers:
            return self.answers.pop(0)
        try:
            return self._gemini(request) if path.endswith(":generateContent") else self._openai(path, request)
        except RefusedError as refusal:
            return error(400, str(refusal))

    def _spoken(self, text):
        return (self.slips.pop(0) if self.slips else text).encode("utf-16-le")

    def _openai(self, path, request):
        need(request.get("model"), "Missing model.")
        if path in ("/v1/images/generations", "/v1/images/edits"):
            need("response_format" not in request, "Unknown parameter: response_format.")
            need(request["size"] in ("1024x1024", "1536x1024", "1024x1536"), "Invalid size.")
            need(("image[]" in request) == path.endswith("edits"), "Missing image.")
            return as_json({"data": [{"b64_json": base64.b64encode(drawn()).decode()}]})
        if path == "/v1/audio/speech":
            need(len(request["input"]) <= 4096 and request["voice"], "Invalid input.")
            data = wav(self._spoken(request["input"]))
            # A streamed WAV file has no sizes in its header.
            return RawResponse(b"RIFF\xff\xff\xff\xff" + data[8:40] + b"\xff\xff\xff\xff" + data[44:])
        need(path == "/v1/audio/transcriptions" and request["response_format"] == "json", "Unknown path.")
        need(("language" if request["model"] == "gpt-transcribe" else "languages[]") not in request, "Unknown field.")
        return as_json({"text": _heard(request["file"])})

    def _gemini(self, request):
        """Answer a Gemini request, after validating its fields with Google's SDK."""
        settings = types.GenerateContentConfig.model_validate_json(json.dumps(request["generationConfig"]))
        parts = types.Content.model_validate_json(json.dumps(request["contents"][0])).parts
        if settings.image_config:
            made = [{"text": "Here it is."}, _inline("image/jpeg", drawn("JPEG"))]
        elif settings.speech_config:
            made = [_inline("audio/L16;codec=pcm;rate=24000", self._spoken(parts[0].text))]
        else:
            made = [{"text": "Let me listen.", "thought": True}, {"text": _heard(parts[1].inline_data.data)}]
        return as_json({"candidates": [{"content": {"role": "model", "parts": made}, "finishReason": "STOP"}]})


def _heard(data):
    return data[44:].decode("utf-16-le").replace("\0", " ")


def _inline(kind, data):
    return {"inlineData": {"mimeType": kind, "data": base64.b64encode(data).decode()}}


def _fields(kind, body):
    if "multipart" not in kind:
        return json.loads(body)
    form = BytesParser(policy=HTTP).parsebytes(f"Content-Type: {kind}\r\n\r\n".encode() + body)
    parts = [(x.get_param("name", header="content-disposition"), x) for x in form.iter_parts()]
    return {
        name: x.get_payload(decode=True) if x.get_filename() else x.get_payload(decode=True).decode()
        for name, x in parts
    }

"""Uploads and downloads WeChat's files, which its CDN holds encrypted, and turns its voice notes into WAV."""

import asyncio
import io
import json
import wave
from base64 import b64decode, b64encode
from hashlib import md5
from secrets import token_bytes, token_hex
from urllib.parse import urlencode

import pysilk
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from yabby.channels import File, Rejected
from yabby.channels.common import Json, nothing_sent
from yabby.channels.http import FILE_TIMEOUT
from yabby.channels.wechat.api import WeChatApi
from yabby.core.messages import Attachment
from yabby.core.notices import Notice

_CDN = "https://novac2c.cdn.weixin.qq.com/c2c"
_SAMPLE_RATE = 24_000
_MAX_SILK_BYTES = 1_000_000  # a voice note lasts a minute at most, and takes about 150 kB


def handle_of(content: Json) -> str:
    """Return what `download` needs for an item's file, or "" if the item has none."""
    media = content.get("media") or {}
    query = media.get("encrypt_query_param")
    url = media.get("full_url") or (query and f"{_CDN}/download?{urlencode({'encrypted_query_param': query})}")
    return json.dumps([url, content.get("aeskey") or "", media.get("aes_key") or ""]) if url else ""


async def download(api: WeChatApi, attachment: Attachment) -> bytes:
    url, hex_key, base64_key = json.loads(attachment.handle)
    data = (await api.http.download(url)).content
    try:
        key = hex_key.encode() or b64decode(base64_key)  # the latter holds the key's bytes, or their hex digits
        if key:
            data = await asyncio.to_thread(_decrypted, data, key if len(key) == 16 else bytes.fromhex(key.decode()))
        return await asyncio.to_thread(_as_wav, data) if attachment.kind == "voice" else data
    except (ValueError, pysilk.SilkError):
        raise Rejected(Notice("It arrived damaged. Please send it again.")) from None


async def upload(api: WeChatApi, file: File, person: str) -> Json:
    """Upload a file, and return the item that shows it. A recording goes as a file, as in Tencent's package."""
    data, key, name = await asyncio.to_thread(file.path.read_bytes), token_bytes(16), token_hex(16)
    encrypted = await asyncio.to_thread(_encrypted, data, key)
    media_type, item_type, field, facts = {
        "photo": (1, 2, "image_item", {"mid_size": len(encrypted)}),
        "video": (2, 5, "video_item", {"video_size": len(encrypted)}),
    }.get(file.kind, (3, 4, "file_item", {"file_name": file.name, "len": str(len(data))}))
    sizes = {
        "rawsize": len(data),
        "rawfilemd5": md5(data, usedforsecurity=False).hexdigest(),
        "filesize": len(encrypted),
    }
    wanted = {"filekey": name, "media_type": media_type, "to_user_id": person, "aeskey": key.hex(), **sizes}
    with nothing_sent():
        place = await api.call("getuploadurl", {**wanted, "no_need_thumb": True})
        query = urlencode({"encrypted_query_param": place.get("upload_param"), "filekey": name})
        url, headers = (
            place.get("upload_full_url") or f"{_CDN}/upload?{query}",
            {"Content-Type": "application/octet-stream"},
        )
        response = await api.http.request("POST", url, content=encrypted, headers=headers, timeout=FILE_TIMEOUT)
    if not (reference := response.headers.get("x-encrypted-param")):
        api.http.raise_if_busy(response)
        raise Rejected(api.faults.refusal(response.headers.get("x-error-message") or f"HTTP {response.status_code}"))
    media = {"encrypt_query_param": reference, "aes_key": b64encode(key.hex().encode()).decode(), "encrypt_type": 1}
    return {"type": item_type, field: {"media": media, **facts}}


def _cipher(key: bytes) -> Cipher[modes.ECB]:
    return Cipher(algorithms.AES(key), modes.ECB())  # the protocol's choice


def _encrypted(data: bytes, key: bytes) -> bytes:
    padder, encryptor = PKCS7(128).padder(), _cipher(key).encryptor()
    return encryptor.update(padder.update(data) + padder.finalize()) + encryptor.finalize()


def _decrypted(data: bytes, key: bytes) -> bytes:
    unpadder, decryptor = PKCS7(128).unpadder(), _cipher(key).decryptor()
    return unpadder.update(decryptor.update(data) + decryptor.finalize()) + unpadder.finalize()


def _as_wav(data: bytes) -> bytes:
    """Decode SILK, which no player or speech model reads. Any other format is returned as it is."""
    if b"#!SILK_V3" not in data[:10] or len(data) > _MAX_SILK_BYTES:
        return data
    pysilk.decode(io.BytesIO(data), samples := io.BytesIO(), _SAMPLE_RATE)
    with wave.open(result := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, _SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(samples.getvalue())
    return result.getvalue()

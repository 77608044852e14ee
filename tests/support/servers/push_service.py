"""A push service and the browser behind it. It follows RFC 8030, 8291 and 8292, and shares no code with pywebpush."""

import base64
import json
import os
import re
import time

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from support.servers.loopback_server import LoopbackServer, RawResponse


def _encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _decoded(text):
    return base64.urlsafe_b64decode(f"{text}==")


class FakePushService(LoopbackServer):
    def __init__(self):
        super().__init__()
        self._key, self._auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
        self._public = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        self.server_key = None
        """The key that the browser has subscribed with."""
        self.bodies, self.pushes = [], []
        """What the service has seen, and what the browser has decrypted."""
        self.statuses, self.attempts = [], 0
        """The statuses with which the next requests are refused, and the number of all requests."""

    @property
    def subscription(self):
        keys = {"p256dh": _encoded(self._public), "auth": _encoded(self._auth)}
        return {"endpoint": f"{self.url}/send/device-1", "expirationTime": None, "keys": keys}

    @property
    def texts(self):
        return [each["text"] for each in self.pushes]

    async def subscribe(self, web_client):
        self.server_key = (await web_client.post("/push/key")).json()["key"]
        (await web_client.post("/push/subscribe", json=self.subscription)).raise_for_status()

    def answer(self, path, headers, body):
        self.attempts += 1
        if self.statuses:
            return RawResponse(b"", self.statuses.pop(0))
        if not self._is_signed(headers.get("Authorization", "")):
            return RawResponse(b"", 403)
        if len(body) > 4096:
            return RawResponse(b"", 413)
        if headers.get("Content-Encoding") != "aes128gcm" or not headers.get("TTL", "").isdecimal():
            return RawResponse(b"", 400)
        self.bodies.append(body)
        self.pushes.append(json.loads(self._decrypted(body)))
        return RawResponse(b"", 201)

    def _is_signed(self, authorization):
        found = re.fullmatch(r"vapid t=([\w-]+\.([\w-]+))\.([\w-]+), ?k=([\w-]+)", authorization)
        if not found or found[4] != self.server_key:
            return False
        signature, claims = _decoded(found[3]), json.loads(_decoded(found[2]))
        numbers = [int.from_bytes(each) for each in (signature[:32], signature[32:])]
        key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), _decoded(found[4]))
        key.verify(encode_dss_signature(*numbers), found[1].encode(), ec.ECDSA(SHA256()))
        return claims["aud"] == self.url and 0 < claims["exp"] - time.time() <= 86_400 and "mailto:" in claims["sub"]

    def _decrypted(self, body):
        salt, sender, record = body[:16], body[21 : 21 + body[20]], body[21 + body[20] :]
        shared = self._key.exchange(ec.ECDH(), ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), sender))
        secret = HKDF(SHA256(), 32, self._auth, b"WebPush: info\0" + self._public + sender).derive(shared)
        key = HKDF(SHA256(), 16, salt, b"Content-Encoding: aes128gcm\0").derive(secret)
        nonce = HKDF(SHA256(), 12, salt, b"Content-Encoding: nonce\0").derive(secret)
        return AESGCM(key).decrypt(nonce, record, None).rstrip(b"\0")[:-1]

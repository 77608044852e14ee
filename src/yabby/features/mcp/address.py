"""`McpAddress`: the way to reach a server, by its command or at its URL."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from urllib.parse import urlsplit

from yabby.core.changes import digest


@dataclass(frozen=True)
class OAuthClient:
    """A client that the owner has registered, for a server that does not let yabby register itself."""

    client_id: str = ""
    secret: str = field(default="", repr=False)
    issuer: str = ""


@dataclass(frozen=True)
class McpAddress:
    name: str
    command: tuple[str, ...] = ()
    folder: str = ""
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    oauth_client: OAuthClient = OAuthClient()

    @property
    def fingerprint(self) -> str:
        """A digest of the address. It leaves out PATH, which differs between a terminal and a service."""
        own = {name: each for name, each in self.environment.items() if name != "PATH"}
        return digest(json.dumps(asdict(self) | {"environment": own}, sort_keys=True).encode())[:16]

    @property
    def may_sign_in(self) -> bool:
        """Whether a refusal can be answered with OAuth. A token that the owner has given is never replaced."""
        has_a_token = "authorization" in map(str.lower, self.headers) or "@" in urlsplit(self.url).netloc
        return bool(self.url) and not has_a_token

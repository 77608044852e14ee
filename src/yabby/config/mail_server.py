"""`MailServer`: the address of an IMAP or SMTP server, as the settings give it."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from yabby.core.notices import Notice

_TLS_PORTS = {"imap": 993, "smtp": 465}
_PLAIN_PORTS = {"imap": 143, "smtp": 587}


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    begins_with_tls: bool

    @classmethod
    def named(cls, kind: str, text: str) -> "MailServer":
        """Parse a server's address, or raise `ValueError`. `kind` is imap or smtp."""
        parts = urlsplit(text if "://" in text else f"//{text}")
        if not parts.hostname or parts.scheme not in ("", kind, f"{kind}s") or parts.username:
            raise ValueError(Notice("must be like {kind}.example.org, with a port or {kind}s:// if need be", kind=kind))
        port = parts.port or (_PLAIN_PORTS if parts.scheme == kind else _TLS_PORTS)[kind]
        return cls(parts.hostname, port, parts.scheme == f"{kind}s" or port == _TLS_PORTS[kind])

    @property
    def is_here(self) -> bool:
        return self.host in ("localhost", "127.0.0.1", "::1")

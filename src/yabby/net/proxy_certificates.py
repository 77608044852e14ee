"""The certificates with which the command proxy stands in for a site. Only this process's commands trust them."""

import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from ipaddress import ip_address
from secrets import token_hex

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

_PEM = serialization.Encoding.PEM


@cache
def _authority() -> tuple[ec.EllipticCurvePrivateKey, x509.Certificate]:
    """Return this process's certificate authority, whose key is never stored."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN=yabby {token_hex(4)}")
    signs = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    draft = _draft(name, name, key).add_extension(x509.BasicConstraints(True, 0), True).add_extension(signs, True)
    return key, draft.sign(key, hashes.SHA256())


def _draft(subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    times = now - timedelta(days=1), now + timedelta(days=800)
    draft = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), *times)
    return draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)


def authority_pem() -> bytes:
    return _authority()[1].public_bytes(_PEM)


@lru_cache(maxsize=256)
def server_context_for(host: str) -> ssl.SSLContext:
    signer, authority = _authority()
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=yabby proxy")
    try:
        known_as: x509.GeneralName = x509.IPAddress(ip_address(host))
    except ValueError:
        known_as = x509.DNSName(host)
    draft = _draft(name, authority.subject, key).add_extension(x509.SubjectAlternativeName([known_as]), False)
    draft = draft.add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False)
    draft = draft.add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as file:  # ssl loads only from files
        file.write(key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        file.write(draft.sign(signer, hashes.SHA256()).public_bytes(_PEM))
        file.flush()
        context.load_cert_chain(file.name)
    return context

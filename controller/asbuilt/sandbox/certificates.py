"""Throwaway keys and certificates for servers on loopback."""

import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

API_SERVICE_ADDRESS = "10.96.0.1"  # at which a pod finds the API server


class Certificates(NamedTuple):
    authority: Path
    certificate: Path
    key: Path


def issue(folder: Path) -> Certificates:
    """A new authority, and its certificate for 127.0.0.1, localhost and the API's Service."""
    authority_key, key = _new_key(), _new_key()
    issuer = _name("asbuilt sandbox")
    now = datetime.now(UTC)
    common = (
        x509.CertificateBuilder()
        .issuer_name(issuer)
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), False
        )
    )
    signs_certificates = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
    authority = (
        common.subject_name(issuer)
        .public_key(authority_key.public_key())
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), True)
        .add_extension(signs_certificates, True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(authority_key.public_key()), False)
    )
    addresses = map(ipaddress.ip_address, ("127.0.0.1", API_SERVICE_ADDRESS))
    hosts = [*map(x509.IPAddress, addresses), x509.DNSName("localhost")]
    server = (
        common.subject_name(_name("localhost"))
        .public_key(key.public_key())
        .add_extension(x509.SubjectAlternativeName(hosts), False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
    )
    files = Certificates(folder / "ca.crt", folder / "server.crt", folder / "server.key")
    for path, draft in ((files.authority, authority), (files.certificate, server)):
        numbered = draft.serial_number(x509.random_serial_number())
        signed = numbered.sign(authority_key, hashes.SHA256())
        path.write_bytes(signed.public_bytes(serialization.Encoding.PEM))
    write_key(files.key, key)
    return files


def write_key(path: Path, key: ec.EllipticCurvePrivateKey | None = None) -> Path:
    path.write_bytes(
        (key or _new_key()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    return path


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])

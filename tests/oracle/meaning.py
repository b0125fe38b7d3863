"""What a namespace's objects mean, whichever values were drawn. It uses none of asbuilt's rules."""

import base64
import functools
import hashlib
import re

import bcrypt
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from asbuilt.core.objects import CONFIG_MAP, DEPLOYMENT, JOB, SECRET
from tests.oracle.charts import DRAW_LENGTHS, PASSWORDS

DRAW = re.compile("|".join(rf"\b[A-Za-z0-9]{{{length}}}\b" for length in DRAW_LENGTHS))
_OF_THE_TOOLS = ("sh.helm.", "asbuilt.", "kube-root-ca.crt")


def fields_in(cluster, namespace):
    """Texts by (kind, name, field)."""
    fields = {}
    for kind in (SECRET, CONFIG_MAP, DEPLOYMENT, JOB):
        for each in cluster.items(kind, namespace):
            name = each["metadata"]["name"]
            if not name.startswith(_OF_THE_TOOLS) and "deletionTimestamp" not in each["metadata"]:
                for field, text in _fields(kind, each).items():
                    fields[kind.name, name, field] = text.replace(namespace, "NAMESPACE")
    return fields


def meaning(fields):
    """Each draw is named after the first field that has it, so that sharing one shows."""
    names = {}
    for place, text in sorted(fields.items()):
        for draw in DRAW.findall(text) if "-----BEGIN" not in text and "$2" not in text else ():
            names.setdefault(draw, f"<{len(draw)} characters, as in {'/'.join(place)}>")
    return {place: _described(place, fields, names) for place in fields}


def _fields(kind, manifest):
    if kind == SECRET:
        return {key: base64.b64decode(text).decode() for key, text in manifest["data"].items()}
    if kind == CONFIG_MAP:
        return manifest["data"]
    template = manifest["spec"]["template"]
    [container] = template["spec"]["containers"]
    return {
        "image": container["image"],
        "args": " ".join(container.get("args", ())),
        "env": ",".join(f"{each['name']}={each['value']}" for each in container.get("env", ())),
        "size": str(manifest["spec"].get("replicas")),
        "hook": manifest["metadata"].get("annotations", {}).get("helm.sh/hook", ""),
        **template["metadata"].get("annotations", {}),
    }


def _described(place, fields, names):
    kind, name, field = place
    text, beside = fields[place], fields.get((kind, name, "password"), "")
    if field in ("env", "names"):
        return ",".join(sorted(text.split(",")))
    if field == "sum":
        return "a checksum"
    if field == "at":
        return re.sub("[0-9]+", "a time", text)
    if field == "digest":
        digests = {hashlib.sha256(f"{u}:{beside}".encode()).hexdigest(): u for u in ("ann", "bob")}
        return f"the digest of {digests.get(text)} and the password beside it"
    if ":$2a$" in text:
        user, hashed = text.split(":")
        tried = (beside,) if field == "drawn" else PASSWORDS
        password = next((each for each in tried if _opens(each, hashed)), None)
        return f"a login of {user} with {names.get(password, password)}"
    if field == "crt":
        return _certificate(text, fields[kind, name, "key"], fields[CONFIG_MAP.name, name, "ca"])
    if "-----BEGIN" in text:
        return text.splitlines()[0]
    return DRAW.sub(lambda found: names[found[0]], text)


@functools.cache
def _opens(password, hashed):
    return bcrypt.checkpw(password.encode(), hashed.encode())


@functools.cache
def _certificate(text, key, authority):
    certificate, issuer = (x509.load_pem_x509_certificate(t.encode()) for t in (text, authority))
    private = load_pem_private_key(key.encode(), None, unsafe_skip_rsa_key_validation=True)
    try:
        certificate.verify_directly_issued_by(issuer)
    except InvalidSignature:
        return "a certificate of another authority"
    whose = "its" if private.public_key() == certificate.public_key() else "another"
    return f"a certificate for {certificate.subject.rfc4514_string()}, with {whose} key"

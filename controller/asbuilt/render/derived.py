"""Terms that follow from their arguments: hashes, logins and the names in certificates."""

from asbuilt.core.objects import Json
from asbuilt.render import patterns
from asbuilt.render.patterns import Drawn, Term

_BCRYPT_COST = 10  # as Helm's
_BCRYPT_BYTES = 72


def computed(term: Term, drawn: Drawn) -> str | None:
    """A hash or a login of its arguments, with these draws in them. None if one is missing."""
    texts = _arguments(term, drawn) if term.derived else None
    if not texts:
        return None
    if term.function in patterns.HASHES:
        return patterns.HASHES[term.function](texts[0].encode()).hexdigest()
    import bcrypt

    *user, password = texts
    salt = bcrypt.gensalt(_BCRYPT_COST, prefix=b"2a")
    return ":".join([*user, bcrypt.hashpw(password.encode()[:_BCRYPT_BYTES], salt).decode()])


def agrees(term: Term, text: str, drawn: Drawn) -> bool | None:
    """Whether the call could have given `text`, which has its shape. None if nobody can tell."""
    if term.part == "Cert":
        return _certifies(term, text)
    if not term.derived:
        return None if term.function in ("encryptAES", "shuffle") else True
    if (texts := _arguments(term, drawn)) is None:
        return None
    if term.function in patterns.HASHES:
        return computed(term, drawn) == text.lower()
    import bcrypt

    *user, hashed = text.split(":")
    password = texts[-1].encode()[:_BCRYPT_BYTES]
    try:
        return user == texts[:-1] and bcrypt.checkpw(password, hashed.encode())
    except ValueError:
        return None


def _arguments(term: Term, drawn: Drawn) -> list[str] | None:
    texts = [patterns.fill(patterns.parse(str(each)), drawn) for each in term.arguments]
    # What is left of a term that the chart has cut is not the text that it stood for.
    whole = [text for text in texts if text is not None and not patterns.draws((text,))]
    return whole if len(whole) == len(texts) else None


def _certifies(term: Term, text: str) -> bool | None:
    from cryptography import x509

    try:
        name, *rest = term.arguments
        addresses, hosts, days = ([], [], *rest)[:3] if "CA" in term.function else rest[:3]
        asked: list[Json] = [name, *(addresses or ()), *(hosts or ())]
        certificate = x509.load_pem_x509_certificate(text.encode())
        names = [each.value for each in certificate.subject] or [""]
        for extension in certificate.extensions:
            if isinstance(extension.value, x509.SubjectAlternativeName):
                names += (str(each.value) for each in extension.value)
    except (ValueError, TypeError):
        return None
    if patterns.draws(tuple(map(str, asked))):
        return None
    if sorted(map(str, names)) != sorted(map(str, asked)):
        return False
    return bool((certificate.not_valid_after_utc - certificate.not_valid_before_utc).days == days)

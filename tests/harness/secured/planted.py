"""The secrets of the tests. Each is distinct, and none may appear in anything that the product writes."""

from base64 import b64encode

_MARK = "pl4nted"


def secret(purpose: str) -> str:
    return f"{_MARK}-{purpose}"


def assert_no_secret(written: str | bytes, where: str) -> None:
    data = written.encode() if isinstance(written, str) else written
    mark = _MARK.encode()
    # In base64, as in an HTTP header, the mark looks different at each of three offsets.
    encoded = [b64encode(b"\0" * shift + mark + b"-")[2 * shift :][:7] for shift in range(3)]
    # Private keys, and the start of any JSON web token.
    for form in (mark, mark.upper(), *encoded, b"PRIVATE KEY", b"eyJhbGci"):
        at = data.find(form)
        assert at < 0, f"{where} has a secret: {data[max(at - 200, 0) : at + 100]!r}"

"""Makes users' text safe to print: it can neither steer a terminal nor forge a line."""

import re

# Control characters, line separators, and the marks that reverse the text after them.
_STEERING = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str, encoding: str | None = None) -> str:
    """Return `text` with control characters, and any that `encoding` lacks, spelt as in Python."""
    if encoding is None and text.isprintable():
        return text
    spelt = _STEERING.sub(lambda match: ascii(match[0])[1:-1], text)
    encoding = encoding or "utf-8"
    return spelt.encode(encoding, "backslashreplace").decode(encoding)

"""Extracts the text that a mail client displays: the subject and the inline MIME parts."""

import codecs
from collections.abc import Callable
from contextlib import suppress
from email import message_from_bytes, policy
from typing import Any

type _Decoder = Callable[[bytes], str]

# Mail clients decode these charsets with a superset, as in the WHATWG Encoding Standard.
_SUPERSET_BY_CODEC = {
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "tis-620": "cp874",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
}


def extract_email_text(content: bytes, decode: _Decoder) -> str:
    """Return the subject and body of a message. `decode` reads text that declares no charset."""
    message = message_from_bytes(content.removeprefix(codecs.BOM_UTF8), policy=policy.default)
    return _extract_text(message, decode)


def _extract_text(part: Any, decode: _Decoder) -> str:
    """Return the text of a message or MIME part; an empty string if it is blank."""
    texts = [_decode_subject(part, decode)]
    if part.is_multipart():  # Also true of a forwarded message.
        children = [child for child in part.get_payload() if not child.is_attachment()]
        if part.get_content_subtype() == "alternative":
            children.sort(key=lambda child: child.get_content_type() != "text/plain")
            texts.append(next(filter(None, (_extract_text(c, decode) for c in children)), ""))
        else:
            texts += [_extract_text(child, decode) for child in children]
    # A multipart whose boundary is missing has its whole body as the payload.
    elif part.get_content_type().startswith(("text/plain", "text/html", "multipart/")):
        texts.append(_decode_text(part.get_payload(decode=True), part, decode))
    return "\n\n".join(filter(str.strip, texts))


def _decode_subject(message: Any, decode: _Decoder) -> str:
    subject = str(message["subject"] or "")
    if "\ufffd" not in subject and "\x1b" not in subject:
        return subject
    # `email` assumes that a raw subject is UTF-8, but this one is in the encoding of the body.
    raw_subject = next(value for name, value in message.raw_items() if name.lower() == "subject")
    body = next((part for part in message.walk() if part.get_content_maintype() == "text"), message)
    line = b" ".join(raw_subject.encode("ascii", "surrogateescape").split())
    text = _decode_text(line + b"\n" + (body.get_payload(decode=True) or b""), body, decode)
    return str(policy.default.header_factory("subject", text.partition("\n")[0]))


def _decode_text(content: bytes, part: Any, decode: _Decoder) -> str:
    with suppress(LookupError, ValueError):  # An unknown charset counts as undeclared.
        # US-ASCII is the default of MIME, so mailers also declare it for other encodings.
        if (codec := codecs.lookup(part.get_content_charset("ascii")).name) != "ascii":
            return content.decode(_SUPERSET_BY_CODEC.get(codec, codec), "replace")
    return decode(content)

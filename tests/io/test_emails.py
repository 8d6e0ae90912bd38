"""An .eml file is read as the text that a mail client displays."""

import codecs
from email.message import EmailMessage

import pytest

from tests.io.reading import read_all, saved

POLISH = "Zażółć gęślą jaźń, bo książka przyszła za późno."
JAPANESE = "こんにちは、会議の件です"


def read_email(directory, content):
    return read_all(saved(directory / "a.EML", bytes(content)))["text"][0].as_py()


def make_message(subject, body, **options):
    message = EmailMessage()
    message["Subject"], message["From"] = subject, "sender@example.com"
    message.set_content(body, **options)
    return message


@pytest.mark.parametrize("prefix", [b"", codecs.BOM_UTF8])
@pytest.mark.parametrize("transfer_encoding", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-2"])
def test_an_email_is_its_subject_and_decoded_body(tmp_path, prefix, transfer_encoding, charset):
    message = make_message("Późna książka", POLISH, charset=charset, cte=transfer_encoding)
    message.add_alternative(f"<p>{POLISH}</p>", subtype="html")
    message.add_attachment(bytes(range(256)), "application", "pdf", filename="invoice.pdf")
    assert read_email(tmp_path, prefix + bytes(message)) == f"Późna książka\n\n{POLISH}\n"


def test_each_inline_part_is_read_but_no_attachment(tmp_path):
    message = make_message("subject", "first")
    message.add_attachment(b"pixels", "image", "png", disposition="inline")
    message.add_attachment("second", disposition="inline")
    message.add_attachment(make_message("forwarded", "third"), disposition="inline")
    message.add_attachment("attached", filename="log.txt")
    expected = ["subject", "first", "second", "forwarded", "third"]
    assert read_email(tmp_path, message).split() == expected


def test_html_replaces_a_blank_plain_alternative(tmp_path):
    message = make_message("subject", " ")
    message.add_alternative("<p>body</p>", subtype="html")
    assert read_email(tmp_path, message).split() == ["subject", "<p>body</p>"]


@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [
        ("iso-8859-1", "cp1252", "\u201ccafé crème\u201d"),
        ("gb2312", "gbk", "朱镕基"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("us-ascii", "utf-8", POLISH),
        ("unknown", "utf-8", "café"),
        (None, "iso2022_jp", JAPANESE),
    ],
)
def test_a_raw_subject_and_body_are_decoded(tmp_path, charset, codec, text):
    header = f"Content-Type: text/plain; charset={charset}\n" if charset else ""
    content = f"Subject: {text}\n{header}\n{text}".encode(codec)
    assert read_email(tmp_path, content) == f"{text}\n\n{text}"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", ""),
        (b"Subject: only\nContent-Type: image/png\n\nAAAA", "only"),
        (b"Subject: caf\xc3\xa9\nContent-Type: text/plain; charset=latin1\n\n\xe9", "café\n\né"),
        (b"Content-Type: text/html\n\n<b>late</b>", "<b>late</b>"),
        (b"Subject: s\nContent-Type: multipart/mixed\n\nbody", "s\n\nbody"),
        (b"Subject: s\nContent-Type: multipart/mixed; boundary=zz\n\nbody", "s\n\nbody"),
    ],
)
def test_irregular_emails_are_read(tmp_path, content, expected):
    assert read_email(tmp_path, content) == expected

"""The tokeniser against plain Python. The last test reruns this file with bounds checks on."""

import os
import re
import subprocess
import sys
import unicodedata
from itertools import groupby, pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daskcluster.errors import InputError
from daskcluster.text import strings, tokenizer
from daskcluster.text.documents import as_text_blocks
from daskcluster.text.rules import TextRules, command_rules
from daskcluster.text.tfidf import fit_tfidf
from daskcluster.text.tokenizer import tokenize

PLAIN, COMMAND = TextRules(), command_rules()


def words_of(documents, rules=PLAIN):
    texts = pa.array(documents, pa.binary()) if isinstance(documents, list) else documents
    terms, ids, offsets = tokenize(texts, rules)
    names = terms.to_pylist()
    assert len(set(names)) == len(names)
    return [[names[term] for term in ids[start:stop]] for start, stop in pairwise(offsets)]


def is_unspaced(character):
    return unicodedata.name(character, "").startswith(("CJK", "HIRAGANA", "KATAKANA", "THAI"))


def plain_words(text):
    """The documented rules, applied to a whole document at a time."""
    text = re.sub("[\xad\u200c\u200d\ufe0f]", "", text).casefold()
    characters = [" "]  # Each with its marks.
    for point in unicodedata.normalize("NFD", text):
        if unicodedata.category(point) not in ("Mn", "Mc"):
            characters.append(point if point.isalnum() or point == "_" else " ")
        elif characters[-1] != " ":
            characters[-1] += point
    words = []
    for kind, group in groupby(characters, lambda c: None if c == " " else is_unspaced(c[0])):
        run = list(group)
        if kind and len(run) > 1:
            words += map("".join, pairwise(run))
        elif kind is not None:
            words.append("".join(run))
    words = [re.sub("σ$", "ς", word.replace("i\u0307", "i")) for word in words]
    words = [unicodedata.normalize("NFC", word) for word in words]
    return [word for word in words if len(word) > 1 or is_unspaced(word)]


SCRIPTS = (
    "abXY09_ .-\n\0éÉßẞİıΣσςΟжЖनिक्षीبَ한글\u1100\u1161中文\U00020000ひがカー่กิน\u0301\u0323\u3099😀。"
)
MIXED = st.text(SCRIPTS + "\xad\u200d\ufe0f", max_size=90)


@settings(max_examples=300)
@given(st.lists(MIXED, max_size=5))
def test_mixed_scripts_match_plain_python(documents):
    assert words_of(documents) == [plain_words(text) for text in documents]


@given(st.lists(st.text(st.characters(codec="ascii"), max_size=300), max_size=5), st.booleans())
def test_ascii_matches_scikit_learns_pattern(documents, lowercase):
    expected = [re.findall(r"\b\w\w+\b", text.lower() if lowercase else text) for text in documents]
    assert words_of(documents, TextRules(lowercase=lowercase)) == expected


BAD_BYTES = [b"\x80", b"\xc3", b"\xc1\xa1", b"\xe4\xb8", b"\xe0\x81\xa1", b"\xed\xa0\x80"]
BAD_BYTES += [b"\xf0\xa0\x80", b"\xf0\x80\x81\xa1", b"\xf4\x90\x80\x80", b"\xf8\xa0\x80\x80"]
FRAGMENT = st.sampled_from([bad + b"z" for bad in BAD_BYTES]) | MIXED.map(str.encode)


@given(st.lists(st.tuples(st.lists(FRAGMENT), st.sampled_from(BAD_BYTES)), max_size=3))
def test_bad_bytes_separate_words_and_never_reach_into_the_next_document(parts):
    documents = [b"\xa9" + b"".join(fragments) + last for fragments, last in parts]
    expected = [plain_words(text.decode(errors="replace")) for text in documents]
    assert words_of(documents) == expected


NOISE = [  # Each has an empty group at the sign that gives it away; the first sign wins.
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"()<[!?][^<>]*>",
        r"()</?[a-z][a-z0-9:-]*(?:[\s/]*|[a-z0-9:\s/-]*=[^<>]*)>",
        r"[\w.%+-]+()@[a-z0-9-]*(?:\.[a-z0-9-]+)+",
        r"[a-z]+()://[!#-;=?-~]*",
        r"(?<![a-z0-9])()www\.[!#-;=?-~]*",
    )
]


def without_noise(text):
    matches = [found for pattern in NOISE if (found := pattern.search(text))]
    if not matches:
        return text
    first = min(matches, key=lambda found: found.start(1))
    return f"{text[: first.start()]} {without_noise(text[first.end() :])}"


PIECES = ["<", ">", "</", "<!", "=", "@", ".", "://", "www.", "WWW", " ", " ", "ab", "Cd", "-", '"']


@settings(max_examples=300)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=60).map("".join), max_size=4))
def test_noise_matches_regular_expressions(documents):
    expected = [[w for w in plain_words(without_noise(text)) if len(w) <= 64] for text in documents]
    assert words_of(documents, COMMAND) == expected


@pytest.mark.parametrize("strip_accents", [None, "unicode", "ascii"])
def test_no_character_outgrows_the_buffer_or_spoils_the_utf8(strip_accents):
    points = [*range(0x3400), *range(0xF900, 0x10000), *range(0x1D100, 0x1D200), 0x10FFFF]
    rules = TextRules(strip_accents=strip_accents, fold_variants=True)
    tokenize(pa.array([chr(point) * 4 for point in points]), rules).terms.validate(full=True)
    marked = "中" + "\u0344" * 300
    assert len(words_of([marked * 5])[0]) == 4


@given(st.lists(st.lists(st.text("ab\0é", max_size=40), max_size=30), max_size=4))
def test_strings_are_numbered_exactly_even_if_every_hash_collides(batches):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(strings, "hash_strings", lambda *arguments: arguments[-1].fill(7))
        table, expected = strings.StringTable(1), {}
        for batch in batches:
            found = table.find(strings.strings_of(batch))
            assert found.tolist() == [expected.get(text, -1) for text in batch]
            ids = table.add(strings.strings_of(batch))
            assert ids.tolist() == [expected.setdefault(text, len(expected)) for text in batch]
        assert table.strings().to_pylist() == list(expected)


@pytest.mark.parametrize(
    ("spellings", "term"),
    [
        (["café", "cafe\u0301", "CAFE\u0301", "caf&eacute;", "caf&#233;", "ｃａｆé"], "café"),
        (["İstanbul", "I\u0307STANBUL", "istanbul"], "istanbul"),
        (["ΟΔΟΣ", "οδος", "οδοσ"], "οδος"),
        (["Straße", "STRASSE", "Stra\xadße"], "strasse"),
        (["việt", "vie\u0323\u0302t", "vie\u0302\u0323t"], "việt"),
        (["한글", unicodedata.normalize("NFD", "한글")], "한글"),
        (["ガス", "カ\u3099ス", "ｶﾞｽ"], "ガス"),
        (["हिन्दी"], "हिन्दी"),
    ],
)
def test_equivalent_spellings_are_one_term(spellings, term):
    assert words_of(spellings, COMMAND) == [[term]] * len(spellings)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("新款iPhone手机上市。好", "新款 iphone 手机 机上 上市 好"),
        ("น้ำดื่ม", "น้ำ ำดื่ ดื่ม"),
        ("see https://ex.org/a?b=c&amp;d and www.ex.org/x now", "see and now"),
        ("详见http://ex.cn/a页面", "详见 页面"),
        ("write to first.last+tag@mail.ex.org, today", "write to today"),
        ('<div class="note">one<br/>two</div><!-- draft -->', "one two"),
        ("<STYLE>p {color: red}</STYLE>text<script>if (a<b) go('&lt;')</script>", "text"),
        ("&lt;span id=1&gt;fish&lt;/span&gt; &amp;quot;chips&nbsp;&amp; peas", "fish chips peas"),
        ("when aa <bb holds, then cc> dd", "when aa bb holds then cc dd"),
        ("in 1999, ١٢٣ or 3.14 mp3 ___ ❤️love😀it " + "x" * 65, "in or mp3 love it"),
    ],
)
def test_the_commands_words(text, expected):
    assert words_of([text], COMMAND) == [expected.split()]


def test_every_arrow_type_and_slice_gives_the_same_words():
    texts = pa.array(["cut off", "red fox", None, "", "señor fox"])
    kinds = pa.large_string(), pa.string_view(), pa.binary(), pa.binary_view(), pa.large_binary()
    arrays = [texts, texts.dictionary_encode(), pa.chunked_array([texts[:2], texts[:0], texts[2:]])]
    for array in [*arrays, *map(texts.cast, kinds)]:
        assert words_of(array[1:]) == [["red", "fox"], [], [], ["señor", "fox"]]
    assert words_of(pa.nulls(2)) == [[], []]
    assert words_of(pa.chunked_array([], pa.string())) == []
    with pytest.raises(InputError, match="must be text"):
        words_of(pa.array([1, 2]))


def test_bytes_under_a_null_are_not_read():
    buffers = [bytes([0b10]), np.array([0, 6, 11], np.int32), b"hiddenshown"]
    texts = pa.Array.from_buffers(pa.string(), 2, list(map(pa.py_buffer, buffers)))
    assert words_of(texts) == [[], ["shown"]]


@pytest.mark.parametrize(
    "unit", ["x", "<a ", "<script>", "a@", "a.", "&a", "a:/", "\u0301\u0323", "&amp;", "中"]
)
def test_a_megabyte_of_one_awkward_thing_leaves_its_neighbours_alone(unit):
    text = "first a" + unit * (2**20 // len(unit)) + ", last"
    words = words_of([text], COMMAND)[0]
    assert (words[0], words[-1]) == ("first", "last")


def test_a_50_mb_document_is_counted_in_full():
    model, rows = fit_tfidf(
        as_text_blocks(["alpha beta gamma alpha " * 2_200_000]), TextRules(norm=None)
    )
    assert model.terms == ["alpha", "beta", "gamma"]
    assert rows.blocks.gather()[0].data.tolist() == [4_400_000, 2_200_000, 2_200_000]


def test_a_document_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(tokenizer, "LONGEST_DOCUMENT", 10)
    with pytest.raises(InputError, match="11 bytes and the limit is 10"):
        words_of(["short", "eleven long"])


@pytest.mark.skipif("NUMBA_BOUNDSCHECK" in os.environ, reason="bounds are being checked")
def test_all_of_the_above_with_bounds_checks(tmp_path):
    # A cache of its own: numba would reuse the kernels that were compiled without checks.
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

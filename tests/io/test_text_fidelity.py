"""CSV, JSON Lines and documents give every row and value as written, or name the option to set."""

import csv
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskcluster.errors import InputError
from daskcluster.io import records
from daskcluster.io.tables import open_table
from daskcluster.pipeline.text.columns import text_columns
from tests.io.reading import read_all, saved

LONG_IDS = [765611980000000001 + 2 * index for index in range(30)]
WORDS = ["parcel", "late", "refund", "the", "card", "my", "invoice", "was", "driver", "token"]


def make_sentences(count, words=WORDS, separator=" "):
    rng = np.random.default_rng(0)
    return [separator.join(rng.choice(words, rng.integers(5, 12))) for _ in range(count)]


@pytest.fixture(params=[64, 2**20], ids=["many runs", "one run"])
def run_bytes(request, monkeypatch):
    monkeypatch.setattr(records, "_LARGEST_RUN_BYTES", request.param)


@pytest.mark.parametrize("delimiter", ["\t", ",", ""])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_two_stray_quotes_never_merge_rows(tmp_path, run_bytes, delimiter, line_end):
    texts = make_sentences(40)
    texts[5], texts[30] = f'"{texts[5]}', f'{texts[30]} 12"'
    lines = [f"{delimiter and 'topic'}{delimiter}{text}" for text in texts]
    path = saved(tmp_path / "a.csv", line_end.join([f"{delimiter and 'a'}{delimiter}text", *lines]))
    with pytest.raises(InputError, match="--quote-char none"):
        read_all(path)
    assert read_all(path, quote_char="none")["text"].to_pylist() == texts
    assert len(read_all(path, quote_char='"')) == 15


def test_stray_quotes_on_the_last_two_lines_are_found(tmp_path):
    with pytest.raises(InputError, match="look like rows"):
        read_all(saved(tmp_path / "a.tsv", 'key\ttext\na\t"open\nb\tclosed"'))


def test_stray_quotes_are_found_beside_proper_ones(tmp_path):
    lines = [f"topic,{text}" for text in make_sentences(40)]
    lines[2], lines[5], lines[30] = 'topic,"a, b"', 'topic,"open', 'topic,closed"'
    with pytest.raises(InputError, match="look like rows"):
        read_all(saved(tmp_path / "a.csv", "\n".join(["a,text", *lines])))


@pytest.mark.parametrize(
    "rows",
    [
        [["a", '"one'], ["b", "two"], ['c"', "three"]],
        [["a", '"one"'], ["b", 'a 5" disk']],
        [["a", '"one'], ["b", 'two"'], ["c", 'say "hi"']],
    ],
)
def test_a_tsv_that_cannot_be_quoted_keeps_its_quotes(tmp_path, rows):
    path = saved(tmp_path / "a.tsv", "\n".join(map("\t".join, [["key", "text"], *rows])))
    assert [[*row.values()] for row in read_all(path).to_pylist()] == rows


@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("names", [["text"], ["text", "copy"]])
def test_quoted_line_breaks_need_no_option(tmp_path, delimiter, names):
    texts = [text.replace(" ", "\n", 2) for text in make_sentences(5)]
    csv.writer(buffer := io.StringIO(), delimiter=delimiter).writerows(
        [names, *([text] * len(names) for text in texts)]
    )
    assert read_all(saved(tmp_path / "a.csv", buffer.getvalue()))["text"].to_pylist() == texts


@pytest.mark.parametrize(
    "columns",
    [
        [make_sentences(60)],
        [make_sentences(60, list("天气很好今我们去公园玩"), "了")],
        [["billing", "login", "delivery"] * 20, make_sentences(60)],
        [[f"T-{index:03}" for index in range(60)], make_sentences(60)],
        [[f"2026-01-{day:02}" for day in range(1, 31)], ["north", "south"] * 15],
        [["NA", *map(str, range(59))], make_sentences(60)],
        [[f"D{index}" for index in range(60)], make_sentences(60)],
        [[*map(str, range(60))], ["1", "0"] * 30, make_sentences(60)],
        [["NaN", "1.5", "2.5"], ["0.5", "3.5", "4.5"]],
        [["0.126", "?", *map(str, np.arange(60) / 7)]],
        [["billing", "login"] * 30, ["Thanks", *make_sentences(59)]],
        [[f"{first} {second}" for first in WORDS for second in WORDS]],
    ],
    ids=range(12),
)
def test_a_first_row_of_data_is_not_taken_as_the_header(tmp_path, columns):
    content = "\n".join(map("\t".join, zip(*columns, strict=True)))
    with pytest.raises(InputError, match="--header-row 0"):
        read_all(saved(tmp_path / "a.tsv", content))
    assert len(read_all(tmp_path / "a.tsv", header_row=0)) == len(columns[0])


@pytest.mark.parametrize(
    "header",
    [
        "spam\ttext",
        "label\treview text",
        "Your team\tWhat went wrong with the order?",
        "类别\t正文",
    ],
)
def test_usual_headers_of_text_columns_need_no_option(tmp_path, header):
    rows = zip(["spam", "ham"] * 30, make_sentences(60), strict=True)
    content = "\n".join([header, *map("\t".join, rows)])
    assert read_all(saved(tmp_path / "a.tsv", content)).column_names == header.split("\t")


def test_a_first_row_that_all_files_share_is_the_header(tmp_path):
    for name in "ab":
        saved(tmp_path / f"{name}.csv", "\n".join(["What went wrong today?", *make_sentences(9)]))
    assert len(read_all(tmp_path)) == 18


def test_backslashes_survive_in_a_backslash_escaped_file(tmp_path, run_bytes):
    expected = {
        "plain": "plain",
        r"C:\temp\new": r"C:\temp\new",
        "\\\\host\\share\\": "\\\\host\\share\\",
        r'"D:\raw, D:\\escaped\\"': "D:\\raw, D:\\escaped\\",
        r'"they said \"soon\", once"': 'they said "soon", once',
    }
    fields = ["plain"] * 5000 + list(expected)
    path = saved(tmp_path / "a.csv", "n,text\n" + "".join(f"1,{field}\n" for field in fields))
    assert read_all(path)["text"].to_pylist() == [expected[field] for field in fields]


def test_escapes_outside_quotes_are_decoded_if_quotes_are_escaped_there(tmp_path):
    texts = ['say "late"', "C:\\temp", 'a, "b"', '"quoted"', "two\nlines"]
    csv.writer(buffer := io.StringIO(), escapechar="\\", doublequote=False).writerows(
        [("n", "text"), *enumerate(texts)]
    )
    assert read_all(saved(tmp_path / "a.csv", buffer.getvalue()))["text"].to_pylist() == texts


@pytest.mark.parametrize(
    ("content", "expected_names"),
    [
        ("name;price, net;n\r\nx;1,5;2\n\n  \ny;3;4\n", ["name", "price, net", "n"]),
        ('a,b;c,d\n1,"x\ny",2\n', ["a", "b;c", "d"]),
        ('"a;b",c\n1,2\n', ["a;b", "c"]),
        ("a, b\tc\nx, y\t2\n", ["a, b", "c"]),
    ],
)
def test_the_delimiter_is_found_among_several(tmp_path, content, expected_names):
    assert read_all(saved(tmp_path / "a.csv", content)).column_names == expected_names


def test_delimiters_that_fit_equally_are_not_guessed(tmp_path):
    with pytest.raises(InputError, match="--delimiter"):
        read_all(saved(tmp_path / "a.csv", "name;price, net\nx;1,5\n"))


@pytest.mark.parametrize("odd_value", ["NaN", "1.0", "1e3", "765611980000000001.0"])
@pytest.mark.parametrize("odd_file", ["1.csv", "2.csv"])
def test_long_ids_in_csv_are_never_rounded(tmp_path, run_bytes, odd_value, odd_file):
    contents = {"1.csv": [*map(str, LONG_IDS)], "2.csv": []}
    contents[odd_file].append(odd_value)
    for name, values in contents.items():
        saved(tmp_path / name, "\n".join(["id", *values]))
    assert read_all(tmp_path)["id"].to_pylist() == [*map(str, LONG_IDS), odd_value]


@pytest.mark.parametrize("odd_value", [1.0, 2**64, "none"])
@pytest.mark.parametrize("odd_file", ["1.jsonl", "2.jsonl"])
def test_long_ids_in_json_are_never_rounded(tmp_path, run_bytes, odd_value, odd_file):
    def make_row(value):
        return {"id": value, "user": {"ids": [value, None]}, "x": 1e300, "exact": LONG_IDS[0]}

    contents = {"1.jsonl": [*LONG_IDS], "2.jsonl": []}
    contents[odd_file].append(odd_value)
    for name, values in contents.items():
        saved(tmp_path / name, "\n".join(json.dumps(make_row(value)) for value in values))
    assert read_all(tmp_path).to_pylist() == [make_row(str(v)) for v in [*LONG_IDS, odd_value]]


def test_nan_among_long_ids_in_json_is_null(tmp_path):
    rows = [{"id": [value]} for value in (*LONG_IDS, float("nan"))]
    path = saved(tmp_path / "day=1" / "a.jsonl", "\n".join(map(json.dumps, rows)))
    assert read_all(path).to_pylist() == [{"id": [v], "day": "1"} for v in (*LONG_IDS, None)]


POLISH = "Ta książka była świetna, więc przeczytałem ją jeszcze raz późnym wieczorem."
RUSSIAN = "Эта книга была очень интересной, поэтому я прочитал её ещё раз поздно вечером."


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [(POLISH, "iso8859-2"), (POLISH, "cp1250"), (RUSSIAN, "cp866"), (RUSSIAN, "koi8-r")],
)
def test_legacy_encodings_are_decoded(tmp_path, name, text, encoding):
    content = f"n\ttext\n1\t{text}"
    assert (
        read_all(saved(tmp_path / name, content.encode(encoding)))["text"][0].as_py().endswith(text)
    )


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("plain words\n" * 10**5 + "un café fort", "cp1252"), ("x +AGE- y ~{<:~}", "ascii")],
    ids=["late accent", "ASCII"],
)
def test_a_document_is_decoded_whole(tmp_path, text, encoding):
    assert read_all(saved(tmp_path / "a.txt", text.encode(encoding)))["text"].to_pylist() == [text]


@pytest.mark.parametrize("word", ["£5", "5 €", "città", "Muñoz", "µg/L", "©", "fœtus —"])
@pytest.mark.parametrize("interval", [1, 200])
def test_a_few_accents_are_decoded_or_refused(tmp_path, word, interval):
    texts = [f"red mug {word}" if index % interval == 0 else "blue lamp" for index in range(200)]
    path = saved(tmp_path / "a.csv", "\n".join(["text", *texts]).encode("cp1252"))
    try:
        outcome = read_all(path)["text"].to_pylist()
    except InputError as error:
        outcome = str(error)
    assert outcome == texts or "--encoding" in outcome


@pytest.mark.parametrize(("city", "encoding"), [("東京都新宿区", "cp932"), ("北京市海淀区", "gbk")])
def test_a_few_words_of_another_script_need_no_option(tmp_path, city, encoding):
    content = "x,y,city\n" + f"0.123456789,1.23456789,{city}\n" * 50
    assert read_all(saved(tmp_path / "a.csv", content.encode(encoding)))["city"][0].as_py() == city


def test_mac_roman_is_not_taken_for_windows_1252(tmp_path):
    content = "text\n" + "we had that with them over there, für you and all of those\n" * 30
    with pytest.raises(InputError, match=r"mac-roman.*--encoding"):
        read_all(saved(tmp_path / "a.txt", content.encode("mac-roman")))


def test_windows_punctuation_needs_no_option(tmp_path):
    text = "Le cœur a ses raisons — c’est déjà l’été, à côté du théâtre où j’étais élève…"
    assert read_all(saved(tmp_path / "a.txt", text.encode("cp1252")))["text"].to_pylist() == [text]


def test_close_encodings_are_compared_on_the_whole_file(tmp_path, monkeypatch):
    guesses = [{"encoding": name, "confidence": 0.5} for name in ("cp1250", "cp1252")]
    monkeypatch.setattr("chardet.detect_all", lambda *_, **__: guesses)
    for name in ("a.csv", "a.txt"):
        with pytest.raises(InputError, match="--encoding"):
            read_all(saved(tmp_path / name, b"a\n" + b"Jos\xe9\n" * 300_000 + b"Ni\xf1o\n"))


def test_a_stated_encoding_leaves_utf8_documents_intact(tmp_path):
    saved(tmp_path / "1.txt", POLISH)
    saved(tmp_path / "2.txt", POLISH.encode("iso8859-2"))
    assert read_all(tmp_path, encoding="iso8859-2")["text"].to_pylist() == [POLISH] * 2


@pytest.mark.parametrize(
    ("name", "format_vector"),
    [
        ("embedding", str),
        ("embedding", repr),
        ("embedding", np.ndarray.tobytes),
        ("content", lambda vector: str(vector.tolist())),
        ("embedding", lambda vector: json.dumps({"model": "a b", "values": vector.tolist()})),
    ],
)
def test_the_text_column_is_the_prose_not_a_vector(tmp_path, name, format_vector):
    vectors = [format_vector(row) for row in np.random.default_rng(0).normal(size=(30, 64))]
    pq.write_table(pa.table({name: vectors, "note": make_sentences(30)}), tmp_path / "a.pq")
    assert text_columns(open_table([str(tmp_path)]), [], None) == ["note"]

import bz2
import csv
import gzip
import io
import json
import lzma

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daskcluster.errors import InputError
from daskcluster.io import documents, records
from daskcluster.io.tables import CsvOptions, open_table
from tests.io.reading import read_all, saved

CLEAN = 'id,text,price,n\n007,"Un café, ""sehr"" fort",1234.5,1\n012,"two\nlines",0.25,\n'
GERMAN = 'id;text;price;n\n007;"Un café, ""sehr"" fort";1.234,5;1\n012;"two\nlines";0,25;\n'
EXPECTED = {
    "id": ["007", "012"],
    "text": ['Un café, "sehr" fort', "two\nlines"],
    "price": [1234.5, 0.25],
    "n": [1, None],
}
FORMS = {
    "clean.csv": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "wide.csv": CLEAN.encode("utf-16"),
    "windows.csv": GERMAN.encode("cp1252"),
    "crlf.csv": CLEAN.replace("n\n", "n\r\n").replace("1\n", "1\r\n"),
    "empty-rows.csv": ",,,\n\n" + CLEAN.replace("1\n", "1\n,,,\n\n  \n") + ",,,",
    "hint.csv": "sep=;\n" + GERMAN,
    "tabs.tsv": GERMAN.replace(";", "\t"),
    "trailing.csv": GERMAN.replace("n\n", "n;\n").replace("1\n", "1;\n").replace("5;\n", "5;;\n"),
    "spark.csv": CLEAN.replace('""', '\\"'),
    "no-last-newline.csv": CLEAN.rstrip(),
    "missing.csv": CLEAN.replace("0.25,", " 0.25 ,#DIV/0!"),
    "a.csv.gz": gzip.compress(CLEAN.encode()),
    "a.csv.bz2": bz2.compress(CLEAN.encode()),
    "a.csv.xz": lzma.compress(CLEAN.encode()),
    "a.csv.zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "a.jsonl": "\r\n".join(map(json.dumps, pa.table(EXPECTED).to_pylist())).encode("utf-8-sig"),
}


@pytest.fixture
def short_runs(monkeypatch):
    monkeypatch.setattr(records, "_LARGEST_RUN_BYTES", 64)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_reads_as_the_clean_file(tmp_path, name):
    assert read_all(saved(tmp_path / name, FORMS[name])).equals(pa.table(EXPECTED))


@pytest.mark.parametrize(
    ("content", "cause", "options", "expected"),
    [
        ("Sales\n\na,b\n1,2\n", "--header-row", {"header_row": 3}, {"a": [1], "b": [2]}),
        ("Sales;\na;b\n1;2\n", "--header-row", {"header_row": 2}, {"a": [1], "b": [2]}),
        ("1.5\n2.5\n", "--header-row 0", {"header_row": 0}, {"column_1": [1.5, 2.5]}),
        ("a;b\n1,234;x\n", "'a'.*--decimal", {"decimal": ","}, {"a": [1.234], "b": ["x"]}),
        ("a;b\n1.234;x\n", "'a'.*--decimal", {"decimal": ","}, {"a": [1234], "b": ["x"]}),
        ('a\n"1,234"\n', "--decimal", {"decimal": "."}, {"a": [1234]}),
        ('a\n"1,2"\n', "--decimal", {"decimal": "."}, {"a": ["1,2"]}),
        ("a\nx, y\n", "--delimiter", {"delimiter": "tab"}, {"a": ["x, y"]}),
    ],
)
def test_what_is_ambiguous_names_the_option(tmp_path, content, cause, options, expected):
    path = saved(tmp_path / "a.csv", content)
    with pytest.raises(InputError, match=cause):
        read_all(path)
    assert read_all(path, **options).to_pydict() == expected


def test_a_late_byte_of_another_encoding_names_the_option(tmp_path):
    path = saved(tmp_path / "a.csv", ("text\n" + "plain words\n" * 10**5 + "café").encode("cp1252"))
    with pytest.raises(InputError, match="--encoding"):
        open_table([str(path)])
    assert read_all(path, encoding="cp1252")["text"][-1].as_py() == "café"


def test_close_encodings_that_disagree_are_not_guessed(tmp_path, monkeypatch):
    guesses = [{"encoding": name, "confidence": 0.5} for name in ("cp1250", "cp1252")]
    monkeypatch.setattr("chardet.detect_all", lambda *_, **__: guesses)
    assert read_all(saved(tmp_path / "a.csv", b"a\nJos\xe9\n"))["a"].to_pylist() == ["José"]
    with pytest.raises(InputError, match=r"Nińo.* in cp1250 and .*Niño.* in cp1252.*--encoding"):
        read_all(saved(tmp_path / "a.csv", b"a\nNi\xf1o\n"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", 'a,b\n1,"open\n2,x\n', "quoted field.*open"),
        ("a.csv", 'a,b\n1,"open\n2,"x"\n3,y\n', "quoted field.*open"),
        ("a.csv", "a,b\n1,2\n3\n", "1 fields in a row that starts '3'"),
        ("a.csv", "a,a\n1,2\n", "several columns called 'a'"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "not a whole gzip"),
        ("a.csv.xz", lzma.compress(CLEAN.encode())[:-40], "not a whole xz"),
        ("a.json", '[{"a": 1}]', "one object on each line"),
        ("a.jsonl", '{"a": 1}\n{"a": 2\n', "row that starts '{\"a\": 2' that is not a whole"),
        ("a.jsonl", '{"a":' + "[" * 40 + "]" * 40 + "}", "nested more than 32"),
        ("a.jsonl", '{"a":' + "[" * 10**5 + "]" * 10**5 + "}", "nested more than 32"),
        ("a.jsonl", "".join(f'{{"{key}":1}}\n' for key in range(9000)), "new keys in row after"),
    ],
    ids=range(11),
)
def test_broken_files_are_refused_before_the_work(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        open_table([str(saved(tmp_path / name, content))])


@pytest.mark.parametrize(
    "options", [{"delimiter": ";;"}, {"decimal": "x"}, {"encoding": "hex"}, {"header_row": -1}]
)
def test_bad_options(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))[:6]}"):
        CsvOptions(**options)


def test_values_that_only_look_like_numbers_stay_text(tmp_path):
    row = {"zip": "01234", "phone": "+4912", "long": "1" * 20, "day": "2024-01-02", "na": "NA x"}
    path = saved(tmp_path / "a.csv", f"{','.join(row)},minus\n{','.join(row.values())},−1e3")
    assert read_all(path).to_pylist() == [{**row, "minus": -1000.0}]


def test_types_follow_every_row_of_every_file(tmp_path, short_runs):
    saved(tmp_path / "1.csv", "id,x\n" + "10,1\n" * 50)
    saved(tmp_path / "2.csv", "x,id\n" + "1,10\n" * 50 + "0.5,007\n")
    saved(tmp_path / "3.csv", "")
    expected = {"id": ["10"] * 100 + ["007"], "x": [1.0] * 100 + [0.5]}
    assert read_all(tmp_path, block_size=100).to_pydict() == expected


def test_a_saved_pandas_index_and_numbered_columns(tmp_path):
    pd.DataFrame([[1.5, 2.5]]).to_csv(tmp_path / "a.csv")
    assert read_all(tmp_path).to_pylist() == [{"Unnamed: 0": 0, "0": 1.5, "1": 2.5}]


def test_quotes_in_plain_tsv_are_text(tmp_path):
    path = saved(tmp_path / "a.tsv", 'n\ttext\n1\t"Hi" he said\n2\t"open\n3\t5" disk\n')
    assert read_all(path)["text"].to_pylist() == ['"Hi" he said', '"open', '5" disk']


@settings(max_examples=60)
@given(
    rows=st.lists(st.tuples(*[st.text('aé ",;\t\r\n\\', min_size=1)] * 2), min_size=1),
    delimiter=st.sampled_from(",;\t"),
    compress=st.booleans(),
    run_bytes=st.integers(1, 60),
)
def test_blocks_agree_with_pythons_csv(tmp_path_factory, rows, delimiter, compress, run_bytes):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [("a", "b"), *(("x" + a, b + "x") for a, b in rows)]
    )
    content = text.getvalue().encode()
    name, content = ("a.csv.gz", gzip.compress(content)) if compress else ("a.csv", content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_LARGEST_RUN_BYTES", run_bytes)
        path = saved(tmp_path_factory.mktemp("csv") / name, content)
        table = read_all(path, block_size=30, quote_char='"')
    assert table.to_pylist() == [{"a": "x" + a, "b": b + "x"} for a, b in rows]


def test_a_large_file_gives_several_pieces(tmp_path):
    path = saved(tmp_path / "a.csv", "n,text\n" + "".join(f'{n},"a\nb"\n' for n in range(10**5)))
    assert len(open_table([str(path)]).pieces) > 1
    assert read_all(path)["n"].to_pylist() == list(range(10**5))


def test_json_keys_and_types_that_appear_late(tmp_path, short_runs):
    early = {"day": "2024-01-02", "x": 1, "tags": [], "meta": {}, "note": None}
    late = {"x": 0.5, "tags": ["a"], "vector": [1.5], "note": "n"}
    path = saved(tmp_path / "a.jsonl", "\n".join(map(json.dumps, [early] * 5 + [late])))
    rows = read_all(path, block_size=50).to_pylist()
    assert rows[0] == {**early, "meta": {"_": None}, "vector": None}
    assert rows[5:] == [{**late, "day": None, "meta": None}]


def test_a_folder_of_text_files(tmp_path):
    russian = "Это обычный текст на русском языке, сохранённый в старой кодировке."
    saved(tmp_path / "b/10.txt", "wide é".encode("utf-16"))
    saved(tmp_path / "b/2.txt.gz", gzip.compress("é".encode("utf-8-sig")))
    saved(tmp_path / "a.md", russian.encode("cp1251"))
    saved(tmp_path / "c", "")
    assert read_all(tmp_path).to_pydict() == {
        "path": ["a.md", "b/2.txt.gz", "b/10.txt", "c"],
        "text": [russian, "é", "wide é", ""],
    }


def test_overlong_rows_and_documents_are_refused(tmp_path, monkeypatch, short_runs):
    monkeypatch.setattr(records, "LONGEST_RECORD_BYTES", 500)
    monkeypatch.setattr(documents, "LONGEST_RECORD_BYTES", 500)
    for name, content in (("a.csv", b"a\n" + b"x" * 600), ("a.txt.gz", gzip.compress(b"x" * 600))):
        with pytest.raises(InputError, match="which is the limit"):
            read_all(saved(tmp_path / name, content))


def test_real_tables_agree_with_pandas(shared_data):
    for name in ("fifa_18_sample_data.csv", "movies_plot.csv", "seeds.csv"):
        path = shared_data / "tables" / name
        expected = pd.read_csv(path).select_dtypes(exclude=bool)
        actual = read_all(path).to_pandas()[expected.columns]
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False)


def test_pythons_nan_is_null_outside_strings(tmp_path):
    rows = [{"x": float("nan"), "note": 'a \\" NaN'}, {"x": 1.5, "note": "NaN"}]
    path = saved(tmp_path / "a.jsonl", "\n".join(map(json.dumps, rows)))
    assert open_table([str(path)]).pieces[0].read().to_pylist() == [rows[0] | {"x": None}, rows[1]]


def test_a_json_line_of_megabytes(tmp_path):
    rows = [{"text": "a" * 2_000_000, "x": 1, "tags": ["b"]}, {"text": "c", "x": 1.5, "tags": []}]
    path = saved(tmp_path / "a.jsonl", "\n".join(map(json.dumps, rows)))
    pieces = open_table([str(path)]).pieces
    assert [row for piece in pieces for row in piece.read().to_pylist()] == rows
    assert pieces[0].read(["x"]).to_pylist()[0] == {"x": 1}
    with pytest.raises(InputError, match="one object on each line"):
        open_table([str(saved(tmp_path / "b.jsonl", json.dumps(rows)))])

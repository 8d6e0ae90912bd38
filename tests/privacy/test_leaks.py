"""No command prints or stores a cell under --no-examples.

Each case also runs with examples, where the search must find markers in the named outputs.
"""

import shlex
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.privacy import markers

PROFILES = "--describe email,note,group,salary --truth group"
TABLE = f"table table.parquet -k 5 {PROFILES}"
TEXT = "text corpus.parquet -k 7 --truth topic --describe author"
VECTORS = "table vectors.parquet -k 3 --describe email"
RESULT = ["summary.json", "clusters.parquet", "report.html", "pictures.json", "state.json"]

# A case is its command line, and the outputs in which examples show markers.
FITS = {
    "table": (TABLE, RESULT),
    "unscaled": ("table table.parquet -k 5 --columns x,y --scale none", RESULT),
    "minmax": ("table table.parquet -k 5 --columns x,z --scale minmax", RESULT),
    "robust": ("table table.parquet -k 5 --columns x,y,z --scale robust", ["state.json"]),
    "filled": ("table table.parquet -k 2 --columns z,salary --missing mean", RESULT),
    "filled pca": ("table table.parquet -k 3 --columns y,z,salary --missing mean --pca 2", RESULT),
    "hierarchy": (f"{TABLE} --method ward", RESULT),
    "merge heights": ("table table.parquet -k 2 --columns x --scale none --method single", RESULT),
    "one row each": ("table table.parquet -k 120 --columns x,y,z,salary --missing mean", RESULT),
    "choice of k": ("table table.parquet -k 2..6 --log-format json --json", ["stdout"]),
    "vectors": (VECTORS, [*RESULT, "stdout"]),
    "prose": ("table vectors.parquet -k 3 --describe note", ["summary.json"]),
    "text": (TEXT, [*RESULT, "stdout"]),
    "short corpus": ("text short.parquet -k 9 --column text --stem --ngrams 1..2", RESULT),
    "lsa": (f"{TEXT} --features lsa --method average", RESULT),
    "documents": ("text documents -k 6", RESULT),
    "images": ("image images -k 3 --per-image --recolor", ["summary.json", "report.html"]),
}
# A case is a file's name, its content, and options.
REFUSALS = {
    "long row": ("in.csv", b"a,b\n1,2\n3,4\n5,6\nMARKER,7,8\n9,10\n", "--delimiter ,"),
    "open quote": ("in.csv", b'a,b\n"x",2\n"y",4\n"MARKER,5\n', "--quote-char '\"'"),
    "no header": ("in.csv", b"MARKER,1.5,2.5\nb,3.5,4.5\nc,5.5,6.5\n", ""),
    "encoding": ("in.csv", b"a,b\nMARKER \xe8,1\nx,2\ny,3\n", ""),
}


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    tables = {
        "table": markers.make_table(),
        "first": markers.make_table()[:1],
        "vectors": markers.make_embeddings(),
        "corpus": markers.make_corpus(),
        "short": markers.make_corpus(24),
    }
    for name, table in tables.items():
        pq.write_table(table, directory / f"{name}.parquet")
    markers.write_images(directory / "images")
    (directory / "documents").mkdir()
    texts = tables["short"]["text"].to_pylist()
    for name, text in zip(markers.make_markers(11, len(texts)), texts, strict=True):
        (directory / "documents" / f"{name}.txt").write_text(text)
    (directory / "documents" / f"{markers.make_marker(12_000)}.xyz").write_bytes(b"\0\1")
    return directory


@pytest.fixture(params=[True, False], ids=["examples", "no-examples"])
def examples(request):
    return request.param


@pytest.fixture
def check_leaks(command, examples, input_directory, tmp_path, monkeypatch):
    """Runs a command line, then `show` on its result, and searches everything they produced."""
    monkeypatch.chdir(input_directory)
    out = tmp_path / "results" / "out"

    def check(line, expected_outputs, expected_status=0):
        words = [*shlex.split(line), "-o", out, *["--no-examples"] * (not examples)]
        if words[0] == "run":
            words[-2 - (not examples) :] = [
                "--set",
                f"output={out}",
                "--set",
                f"examples={examples}",
            ]
        status, stdout, stderr = command(*words)
        assert status == expected_status, stderr
        outputs = {"stdout": stdout, "stderr": stderr, **markers.read_outputs(out.parent)}
        if (out / "_SUCCESS").exists():
            ids = pq.read_table(out / "clusters.parquet")["id"].to_pylist()
            for options in ([], ["--json"], ["--cluster", ids[0]], ["--cluster", ids[-1]]):
                status, stdout, stderr = command("show", out, *options)
                assert status == 0, stderr
                outputs[f"show {options}"] = stdout + stderr
        leaks = markers.find_leaks(outputs)
        if examples:
            assert {Path(name).name for name in leaks} >= set(expected_outputs)
        else:
            assert not leaks
        return out

    return check


@pytest.fixture
def fit_with_examples(command, input_directory, tmp_path, monkeypatch):
    def fit(line):
        monkeypatch.chdir(input_directory)
        status, _, stderr = command(*shlex.split(line), "-o", tmp_path / "fit", "--no-report")
        assert status == 0, stderr
        return tmp_path / "fit"

    return fit


@pytest.mark.parametrize("name", FITS)
def test_fit(check_leaks, name):
    check_leaks(*FITS[name])


@pytest.mark.parametrize(
    ("examples", "stores_counts"), [(True, True), (False, True), (False, False)]
)
@pytest.mark.parametrize("name", ["table", "filled", "hierarchy", "vectors", "text", "images"])
def test_assign_with_a_model_fitted_with_examples(
    check_leaks, fit_with_examples, name, stores_counts
):
    line, _ = FITS[name]
    model = fit_with_examples(line)
    if not stores_counts:
        markers.remove_row_counts(model)
    check_leaks(f"assign {line.split()[1]} --model {model}", ["report.html"])


def test_assign_of_a_single_row(check_leaks, fit_with_examples):
    model = fit_with_examples("table table.parquet -k 1 --columns x,y,z --scale none")
    check_leaks(f"assign first.parquet --model {model} {PROFILES}", ["summary.json"])


@pytest.mark.parametrize("has_new_files", [True, False])
def test_append_to_a_result_with_examples(
    check_leaks, fit_with_examples, command, tmp_path, has_new_files
):
    line = f"assign corpus.parquet --model {fit_with_examples(TEXT)} --append --json"
    assert command(*shlex.split(line), "-o", tmp_path / "results" / "out")[0] == 0
    check_leaks(f"{line} short.parquet --no-report" if has_new_files else line, ["stdout"])


def test_names_of_clusters_that_are_gone(check_leaks, fit_with_examples):
    previous = fit_with_examples(VECTORS)
    check_leaks(f"table vectors.parquet -k 2 --previous {previous}", ["stdout"])


def test_job_file(check_leaks, input_directory, tmp_path):
    job = f'command = "text"\ninput = "{input_directory}/corpus.parquet"\nk = 7\n'
    (tmp_path / "job.toml").write_text(job)
    check_leaks(f"run {tmp_path / 'job.toml'} --log-format json", RESULT)


def test_failed_gate(check_leaks):
    out = check_leaks(f"{TABLE} --min-rows 1000", ["summary.json", "report.html"], 3)
    assert out.with_name("out.rejected").is_dir()


@pytest.mark.parametrize("name", ["table", "documents", "images"])
def test_dry_run(check_leaks, name):
    check_leaks(f"{FITS[name][0]} --dry-run --json", [])


@pytest.mark.parametrize("name", REFUSALS)
def test_refusal(check_leaks, tmp_path, name):
    file_name, content, options = REFUSALS[name]
    path = tmp_path / file_name
    path.write_bytes(content.replace(b"MARKER", markers.make_marker(13_000).encode()))
    check_leaks(f"table {path} -k 2 {options} --log-format json", ["stderr"], 2)


@pytest.mark.parametrize("command_name", ["table", "image"])
def test_refusal_of_a_number(check_leaks, tmp_path, command_name):
    cells = [1.0, 2.0, 3.0, -markers.SPARSE_CELL]
    pq.write_table(pa.table(dict.fromkeys("rgb", cells)), tmp_path / "in.parquet")
    options = "--weight r" if command_name == "table" else ""
    check_leaks(f"{command_name} {tmp_path / 'in.parquet'} -k 2 {options}", ["stderr"], 2)


def test_refusal_of_damaged_images(check_leaks, tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images" / f"{markers.make_marker(14_000)}.png").write_text("no image")
    check_leaks(f"image {tmp_path / 'images'} -k 2", ["stderr"], 2)


def test_refusal_of_a_column(check_leaks):
    check_leaks("table table.parquet -k 2 --columns x,email", [], 2)

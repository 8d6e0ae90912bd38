"""No command prints or stores any part of a URL's credentials, with or without examples."""

import shlex
import sys

import pyarrow.parquet as pq
import pytest

from jobs.demo import messages
from tests.http_server import make_range_handler, serve_http
from tests.privacy import markers

USER, PASSWORD, PASSWORD_END, SIGNATURE = markers.make_markers(20, 4)
HTTP_FORMS = {
    "password": f"http://{USER}:{PASSWORD}@LOCATION",
    "space": f"http://{USER}:{PASSWORD} {PASSWORD_END}@LOCATION",
    "signed": f"http://LOCATION?X-Amz-Credential={USER}&X-Amz-Signature={SIGNATURE}",
    "both": f"http://{USER}:{PASSWORD}@LOCATION?token={SIGNATURE}",
}
S3_FORMS = {
    "slash": f"s3://{USER}:7/{PASSWORD}@tests/in.parquet",
    "space": f"s3://{USER}:{PASSWORD} {PASSWORD_END}@tests/in.parquet",
    "signed": f"s3://tests/absent/in.parquet?X-Amz-Signature={SIGNATURE}",
}
# Each is refused before it opens URL, or because nothing is there.
REFUSALS = [
    "text URL -k 6 -o OUT",
    "table URL -k 6 -o OUT --dry-run --log-format json",
    "image URL -k 6 -o OUT",
    "text INBOX -k URL -o OUT",
    "text INBOX -k 6 -o OUT --method URL",
    "text INBOX -k 6 -o OUT --previous URL",
    "text INBOX -k 6 -o OUT --stop-words URL",
    "assign INBOX --model URL -o OUT",
    "show URL",
    "show OUT URL",
    "run URL",
    "URL",
]


@pytest.fixture(scope="module")
def http_address(tmp_path_factory):
    """The host and port of a server that has a corpus at /inbox.parquet, and nothing else."""
    path = tmp_path_factory.mktemp("served") / "inbox.parquet"
    pq.write_table(messages(120), path)
    content = path.read_bytes()
    handler = make_range_handler(lambda url_path: content if "inbox" in url_path else None)
    with serve_http(handler) as address:
        yield address


@pytest.fixture
def run_lines(command, inbox, tmp_path):
    """Runs command lines, and returns their statuses and all that they printed or stored."""
    results = tmp_path / "results"

    def run(lines, url):
        names = {"URL": url, "INBOX": inbox, "OUT": results / "out", "LOG": results / "log"}
        statuses, outputs = [], {}
        for line in lines:
            status, stdout, stderr = command(*(names.get(word, word) for word in shlex.split(line)))
            statuses.append(status)
            outputs[line] = stdout + stderr
        return statuses, outputs | markers.read_outputs(results)

    return run


def test_the_search_finds_each_credential():
    found = markers.find_markers(" ".join(HTTP_FORMS.values()))
    assert found == {USER, PASSWORD, PASSWORD_END, SIGNATURE}


@pytest.mark.parametrize("form", HTTP_FORMS)
def test_jobs(run_lines, http_address, tmp_path, form):
    url = HTTP_FORMS[form].replace("LOCATION", f"{http_address}/inbox.parquet")
    (tmp_path / "job.toml").write_text(
        f'command = "text"\ninput = "{url}"\nk = 6\noutput = "{tmp_path}/results/job"\n'
    )
    lines = {
        "text URL -k 6 -o OUT --dry-run": 0,
        "text URL -k 6 -o OUT --dry-run --json": 0,
        "text URL -k 6 -o OUT --column none": 2,
        "text URL -k 6 -o OUT --min-rows 1000": 3,
        "text URL -k 6 -o OUT --json --log-format json": 0,
        "assign URL --model OUT -o LOG --append --no-examples": 0,
        f"run {tmp_path}/job.toml": 0,
        "show OUT --json": 0,
    }
    statuses, outputs = run_lines(lines, url)
    assert statuses == list(lines.values())
    assert http_address in outputs["out/summary.json"]
    assert not markers.find_leaks(outputs)


@pytest.mark.parametrize("form", HTTP_FORMS)
def test_http_refusals(run_lines, http_address, form):
    url = HTTP_FORMS[form].replace("LOCATION", f"{http_address}/absent.parquet")
    statuses, outputs = run_lines(REFUSALS, url)
    assert set(statuses) == {2}
    assert not markers.find_leaks(outputs)


@pytest.mark.usefixtures("s3_bucket")
@pytest.mark.parametrize("form", S3_FORMS)
def test_s3_refusals(run_lines, form):
    statuses, outputs = run_lines(REFUSALS, S3_FORMS[form])
    assert set(statuses) <= {1, 2}
    assert not markers.find_leaks(outputs)


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_credentials_are_in_no_traceback(command, monkeypatch, capsys, tmp_path, log_format):
    def crash(_settings):
        raise KeyError(f"s3://me:{PASSWORD}@bucket/key")

    monkeypatch.setattr("daskcluster.pipeline.flow.run_job", crash)
    with pytest.raises(KeyError) as crashed:
        command("text", "in", "-k", 2, "-o", tmp_path, "--log-format", log_format)
    sys.excepthook(crashed.type, crashed.value, crashed.tb)
    stderr = capsys.readouterr().err
    assert "in crash" in stderr
    assert PASSWORD not in stderr

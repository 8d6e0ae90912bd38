"""What each release stored opens whole in this one."""

import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from daskcluster import assign, load_result, plot
from daskcluster.pipeline.result import FORMAT_VERSION

HERE = Path(__file__).parent
VERSIONS = range(1, FORMAT_VERSION + 1)
RESULTS = ["text", "lsa", "table", "hierarchy", "image"]


@pytest.fixture(params=VERSIONS, autouse=True)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / f"version-{request.param}", tmp_path / "stored"))


@pytest.mark.parametrize("name", RESULTS)
def test_a_stored_model_gives_the_stored_labels(name):
    result = load_result(name)
    again = assign(result.summary["settings"]["input"], "again", name).labels()
    assert again["cluster"] == result.labels()["cluster"]
    assert_allclose(again["distance"], result.labels()["distance"], atol=1e-4)
    assert result.model.names == {cluster["id"]: cluster["name"] for cluster in result.clusters}


@pytest.mark.parametrize("name", RESULTS)
def test_a_stored_result_is_shown(name, command):
    status, stdout, _ = command("show", name)
    assert status == 0
    assert all(cluster["name"] in stdout for cluster in load_result(name).clusters)
    assert command("show", name, "--cluster", 2)[0] == 0


@pytest.mark.parametrize("name", ["text", "table", "hierarchy", "image"])
def test_stored_pictures_are_drawn(name):
    assert plot.scatter(name).axes[0].collections


def test_a_stored_job_continues_a_stored_line(command):
    assert command("run", "job.toml", "--date", "2030-01-31")[0] == 0
    night, earlier = load_result("nights/2030-01-31"), load_result("text")
    assert night.summary["line"] == earlier.summary["line"]
    assert night.labels()["cluster"] == earlier.labels()["cluster"]

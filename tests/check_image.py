"""Follows the Dockerfile's steps in a folder and a new environment, and runs a job from the result.

python tests/check_image.py
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
MAKE_INPUT = """
import pathlib, pyarrow.parquet, runpy, sys
pathlib.Path("documents").mkdir()
pyarrow.parquet.write_table(runpy.run_path(sys.argv[1])["messages"](), "documents/day.parquet")
"""


def check(folder):
    image = folder / "image"
    text = (PROJECT / "deploy/Dockerfile").read_text().replace("/opt/daskcluster", str(image))
    paths = {"PATH": f"{folder}/env/bin:{os.environ['PATH']}", "TMPDIR": str(folder)}
    env = os.environ | paths | {"DATA": str(folder), "RESULTS": str(folder / "results")}

    def run(*words, **options):
        return subprocess.run(words, cwd=folder, env=env, check=True, **options)

    run(sys.executable, "-m", "venv", "env")
    for step, rest in re.findall(r"^(COPY|RUN) (.*)", text, re.MULTILINE):
        if step == "RUN":
            run("sh", "-c", rest, stdout=subprocess.DEVNULL)
        else:
            copy(*rest.split())
    run("python", "-c", MAKE_INPUT, PROJECT / "jobs/demo.py")
    entry_point = json.loads(re.search(r"^ENTRYPOINT (.*)", text, re.MULTILINE)[1])
    job = ["daskcluster", "run", image / "jobs/nightly-corpus.toml", "--log-format", "json"]
    log = run(*entry_point, *job, capture_output=True).stderr
    assert "compiling" not in {json.loads(line)["event"] for line in log.splitlines()}
    assert list(folder.glob("results/topics/*/_SUCCESS"))
    print("The Dockerfile's steps run, and a job then compiles nothing.")


def copy(*paths):
    *sources, target = paths
    Path(target).mkdir(parents=True, exist_ok=True)
    for source in map(PROJECT.joinpath, sources):
        if source.is_dir():
            caches = shutil.ignore_patterns("__pycache__")
            shutil.copytree(source, target, ignore=caches, dirs_exist_ok=True)
        else:
            shutil.copy(source, target)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        check(Path(temporary))

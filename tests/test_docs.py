"""Runs the manual's Python examples and its commands on the demo's messages, page by page."""

import re
import shlex
from pathlib import Path

import pytest

import daskcluster

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, inbox, command, monkeypatch):
    text, names = page.read_text(), {}
    monkeypatch.chdir(inbox.parent)
    monkeypatch.setenv("MPLBACKEND", "agg")
    inbox.rename("messages.parquet")
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "toml":
            Path("job.toml").write_text(code)
        elif language == "sh":
            for line in re.findall(r"^daskcluster (.*)", code.replace("\\\n", " "), re.MULTILINE):
                words = shlex.split(line, comments=True)
                # A command on the reader's own data or cluster can only be checked for its flags.
                runnable = Path(words[1]).exists() and "://" not in line
                status, _, stderr = command(*words, *([] if runnable else ["--help"]))
                assert status == 0, f"{line}\n{stderr}"
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("name", daskcluster.__all__)
def test_every_public_name_imports_and_is_in_the_manual(name):
    assert getattr(daskcluster, name).__doc__
    assert f"`{name}`" in (ROOT / "docs/python.md").read_text()

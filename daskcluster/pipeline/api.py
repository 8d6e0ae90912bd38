"""The commands as functions. Each keyword is a flag, with underscores for its hyphens."""

from typing import Any

from daskcluster.pipeline.flow import run_job
from daskcluster.pipeline.result import Result
from daskcluster.pipeline.settings import COMMANDS


def cluster_text(input: Any, output: Any, k: Any = None, **settings: Any) -> Result:
    """Cluster documents, as `daskcluster text` does."""
    return _run("text", input=input, output=output, k=k, **settings)


def cluster_table(input: Any, output: Any, k: Any = None, **settings: Any) -> Result:
    """Cluster the rows of a table, as `daskcluster table` does."""
    return _run("table", input=input, output=output, k=k, **settings)


def cluster_images(input: Any, output: Any, k: Any = None, **settings: Any) -> Result:
    """Find the colours of images, as `daskcluster image` does."""
    return _run("image", input=input, output=output, k=k, **settings)


def assign(input: Any, output: Any, model: Any, **settings: Any) -> Result:
    """Label new rows with an earlier result's model, as `daskcluster assign` does."""
    return _run("assign", input=input, output=output, model=model, **settings)


def _run(command: str, **values: Any) -> Result:
    settings = COMMANDS[command].parse({"quiet": True, **values})
    return Result(settings.output, run_job(settings))

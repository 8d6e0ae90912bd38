"""A finished result, as Python sees it."""

import datetime
import json
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from daskcluster.errors import InputError
from daskcluster.io.failures import redact
from daskcluster.io.latest import find_result, list_finished_runs
from daskcluster.io.storage import absolute, read_bytes, read_if_present

if TYPE_CHECKING:
    from daskcluster.pipeline.model import Model
    from daskcluster.pipeline.settings import Settings

SUMMARY_FILE = "summary.json"
REPORT_FILE = "report.html"
PICTURES_FILE = "pictures.json"
FORMAT_VERSION = 1


@dataclass(frozen=True, repr=False)
class Result:
    path: str
    summary: dict[str, Any] = field(compare=False)

    @property
    def clusters(self) -> list[dict[str, Any]]:
        """Each cluster's id, size, name and description."""
        return list(self.summary["clusters"])

    @property
    def model(self) -> Model:
        from daskcluster.pipeline.model import load_model

        return load_model(self.path)

    def cluster(self, cluster_id: int) -> dict[str, Any]:
        """Return one of `clusters` by its id."""
        by_id = {cluster["id"]: cluster for cluster in self.clusters}
        if cluster_id not in by_id:
            raise InputError(
                f"{redact(self.path)} has no cluster {cluster_id}. "
                f"`daskcluster show` lists its {len(by_id):,} ids."
            )
        return by_id[cluster_id]

    def labels(self, columns: list[str] | None = None) -> Any:
        """Return the labelled rows as a pyarrow table in memory."""
        import pyarrow as pa

        from daskcluster.io.tables import open_parts

        source = open_parts([f"{self.path}/labels"])
        names = columns and [source.resolve(name) for name in columns]
        return pa.concat_tables(piece.read(names) for piece in source.pieces)

    def pictures(self) -> dict[str, Any]:
        """Return the data of the report's pictures, which `daskcluster.plot` draws too."""
        stored = read_if_present(f"{absolute(self.path)}/{PICTURES_FILE}")
        if stored is None:
            raise InputError(
                f"{redact(self.path)} holds no pictures. Run the job without --no-report."
            )
        return dict(json.loads(stored))

    def _repr_html_(self) -> str:
        from daskcluster.report.page.render import render_notebook_view

        return render_notebook_view(self.summary)

    def __repr__(self) -> str:
        return f"<Result of {self.summary['rows']:,} rows in {redact(self.path)}>"


def locate_result(path_or_glob: str) -> str:
    """Return the finished result that is meant, or refuse."""
    found = find_result(path_or_glob)
    if found is None:
        raise InputError(
            f"There is no finished result at {redact(path_or_glob)}. "
            "Give the output folder of an earlier run."
        )
    return found


def load_result(path: str | os.PathLike[str]) -> Result:
    """Open a result, given as OUT or as a glob for the newest."""
    found = locate_result(os.fspath(path))
    try:
        summary = json.loads(read_bytes(f"{found}/{SUMMARY_FILE}"))
        newer = summary["format_version"] > FORMAT_VERSION
    except json.JSONDecodeError, UnicodeError, KeyError, TypeError:
        raise InputError(f"The summary in {redact(found)} is damaged. Run the job again.") from None
    if newer:
        raise InputError(f"{redact(found)} is from a newer daskcluster. Upgrade to open it.")
    return Result(found, summary)


def load_finished_result(
    settings: Settings, date: datetime.date, *, is_output_dated: bool
) -> Result | None:
    """Return OUT if it is the result for `date`, and the job would not replace it or add to it.

    `is_output_dated` says that OUT's path depends on `date`, which dates a result that has none.
    """
    if settings.overwrite or getattr(settings, "append", False):
        return None
    if not (runs := list_finished_runs(settings.output)):
        return None
    run = runs[0]
    finished_date = datetime.datetime.fromisoformat(run.finished).astimezone().date()
    run_date = run.date or (date if is_output_dated else finished_date).isoformat()
    return load_result(run.url) if run_date == date.isoformat() else None

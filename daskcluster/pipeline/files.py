"""Writes the files of a result that lie beside its labels."""

import json
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from daskcluster.io.arrays import number_array, text_array
from daskcluster.io.writing import write_parquet
from daskcluster.pipeline.job import Job
from daskcluster.pipeline.kind import Json
from daskcluster.pipeline.model import MODEL_FOLDER, Model
from daskcluster.pipeline.redacted_model import redact_encoder, redact_model
from daskcluster.pipeline.result import PICTURES_FILE, REPORT_FILE, SUMMARY_FILE
from daskcluster.pipeline.summary import Findings
from daskcluster.report.progress import Progress


def write_descriptions(
    job: Job, summary: Json, features: Json, findings: Findings, progress: Progress
) -> list[str]:
    """Write the model, the clusters, the report and the summary. Name those made for reading.

    `features` is the summary's entry of that name, before any redaction.
    """
    stage, examples = job.stage, job.settings.examples
    with progress.stage("publish"):
        model = findings.model if examples else redact_model(findings.model)
        (model if examples else redact_encoder(model)).save(stage.url(MODEL_FOLDER))
        write_parquet(_cluster_table(summary["clusters"]), stage.url("clusters.parquet"))
    if job.settings.report:
        with progress.stage("report"):
            _write_report(job, summary | {"seconds": progress.seconds}, features, findings, model)
    summary["seconds"] = progress.seconds
    stage.write(SUMMARY_FILE, json.dumps(summary, indent=2, ensure_ascii=False).encode())
    return [SUMMARY_FILE, REPORT_FILE] if job.settings.report else [SUMMARY_FILE]


def _write_report(
    job: Job, summary: Json, features: Json, findings: Findings, model: Model
) -> None:
    from daskcluster.pipeline.pictures import prepare_pictures
    from daskcluster.report.page.render import render_report

    pictures = prepare_pictures(
        summary | {"features": features}, findings, model, with_rows=job.settings.examples
    )
    job.stage.write(PICTURES_FILE, json.dumps(pictures, separators=(",", ":")).encode())
    job.stage.write(REPORT_FILE, render_report(summary, pictures))


def _cluster_table(clusters: list[Json]) -> pa.Table:
    """Types are fixed where a run might have only nulls, so that all runs' tables can be joined."""
    example = pa.struct([("row", pa.int64()), ("text", pa.large_string())])
    numbers = [(name, pa.float64()) for name in ("mean", "overall", "z")]
    trait = pa.struct([("column", pa.large_string()), *numbers])
    types = {
        "id": pa.int32(),
        "silhouette": pa.float64(),
        "mean_distance": pa.float64(),
        "typical": pa.list_(example),
        "terms": pa.list_(pa.large_string()),
        "term_scores": pa.list_(pa.float64()),
        "distinctive": pa.list_(trait),
    }
    schema = pa.schema(
        (key, types.get(key) or _type_of([cluster[key] for cluster in clusters]))
        for key, first in clusters[0].items()
        if first != {}  # Parquet has no record without fields.
    )
    columns = [_array_of([one[field.name] for one in clusters], field.type) for field in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def _array_of(values: list[Any], held: pa.DataType) -> pa.Array:
    """`pyarrow.array` would import pandas, and the JSON reader refuses a record of over 1 MB."""
    if pa.types.is_struct(held):
        parts = [_array_of([one[field.name] for one in values], field.type) for field in held]
        return pa.StructArray.from_arrays(parts, fields=list(held))
    if pa.types.is_list(held):
        starts = number_array(np.cumsum([0, *map(len, values)], dtype=np.int32))
        items = _array_of([*chain.from_iterable(values)], held.value_type)
        return pa.ListArray.from_arrays(starts, items)
    if pa.types.is_null(held):
        return pa.nulls(len(values))
    if held == pa.large_string():
        return text_array(values)
    dtype = f"{'float' if pa.types.is_floating(held) else 'int'}{held.bit_width}"
    present = np.array([value is not None for value in values], bool)
    return number_array(np.array([value or 0 for value in values], dtype), present)


def _type_of(values: list[Any]) -> pa.DataType:
    """Return the Arrow type of JSON values of one shape."""
    present = [value for value in values if value is not None]
    kinds = set(map(type, present))
    if dict in kinds:
        return pa.struct((key, _type_of([one[key] for one in present])) for key in present[0])
    if list in kinds:
        return pa.list_(_type_of([*chain.from_iterable(present)]))
    scalars = {str: pa.large_string(), float: pa.float64(), int: pa.int64()}
    default = pa.float64() if values else pa.null()  # Only a mean is ever null.
    return next((scalars[kind] for kind in scalars if kind in kinds), default)

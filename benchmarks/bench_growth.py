"""How a job's CPU time grows with ten times the columns or the files."""

import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import COMMAND, report


def _measure_cpu_seconds(input_path):
    """Return the CPU time of one table job, start-up included."""
    output_directory = input_path.with_name("out")
    arguments = ["table", input_path, "-k", "3", "-o", output_directory, "--overwrite", "--quiet"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*COMMAND, *arguments], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _report_growth(what, small_path, large_path):
    runs = [[_measure_cpu_seconds(path) for path in (small_path, large_path)] for _ in range(2)]
    small, large = np.min(runs, axis=0)
    figure = f"{large / small:.1f} times the CPU time ({large:.3g} s against {small:.3g} s)"
    report(what, figure, "12 times at most")


def _make_frame(row_count, column_count, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(row_count, column_count)) + 3 * rng.integers(0, 3, (row_count, 1))
    return pd.DataFrame(values.round(3)).add_prefix("x")


def measure_column_growth():
    for suffix, write in (("parquet", pd.DataFrame.to_parquet), ("csv", pd.DataFrame.to_csv)):
        with tempfile.TemporaryDirectory() as scratch:
            paths = {count: Path(scratch, f"{count}.{suffix}") for count in (2_000, 20_000)}
            for column_count, path in paths.items():
                write(_make_frame(500, column_count), path, index=False)
            _report_growth(f"500 rows by 20,000 columns against 2,000, {suffix}", *paths.values())


def measure_file_growth():
    with tempfile.TemporaryDirectory() as scratch:
        directories = {count: Path(scratch, str(count)) for count in (500, 5_000)}
        for file_count, directory in directories.items():
            directory.mkdir()
            for index in range(file_count):
                _make_frame(20, 5, index).to_csv(directory / f"{index}.csv", index=False)
        _report_growth("5,000 CSV files against 500", *directories.values())


BENCHMARKS = [measure_column_growth, measure_file_growth]

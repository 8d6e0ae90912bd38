"""Runs benchmarks: python -m benchmarks [MODULE[.FUNCTION] ...]; all of them by default."""

import importlib
import sys
from pathlib import Path

everything = sorted(path.stem for path in Path(__file__).parent.glob("bench_*.py"))
if __name__ == "__main__":
    print("| What | Measured | Target |\n|---|---|---|")
    for name in sys.argv[1:] or everything:
        module_name, _, only = name.partition(".")
        module = importlib.import_module(f"benchmarks.{module_name}")
        for function in [getattr(module, only)] if only else module.BENCHMARKS:
            function()

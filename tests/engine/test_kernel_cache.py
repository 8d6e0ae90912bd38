import os
import shutil
import subprocess
import sys
from pathlib import Path

from daskcluster.kernels import jit

CALLER = """
from helper import offset
from jit import kernel

@kernel
def shifted(value):
    return value + offset()
"""
HELPER = """
from jit import inlined

@inlined
def offset():
    return {}
"""
USE = "from caller import shifted; print(shifted(1), len(shifted.stats.cache_hits))"


def test_a_cached_kernel_is_reused_until_a_helper_in_another_file_changes(tmp_path):
    shutil.copy(Path(jit.__file__), tmp_path)
    (tmp_path / "caller.py").write_text(CALLER)

    def value_and_hits(offset):
        (tmp_path / "helper.py").write_text(HELPER.format(offset))
        return subprocess.check_output([sys.executable, "-B", "-c", USE], cwd=tmp_path).split()

    assert value_and_hits(1) == [b"2", b"0"]
    assert value_and_hits(1) == [b"2", b"1"]
    assert value_and_hits(10) == [b"11", b"0"]


def test_cpu_types_that_share_a_directory_use_separate_cache_indexes(tmp_path):
    shutil.copy(Path(jit.__file__), tmp_path)
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "helper.py").write_text(HELPER.format(1))
    for overrides in {}, {"NUMBA_CPU_NAME": "generic"}:
        environment = os.environ | overrides | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, env=environment, check=True)
    assert len(list(tmp_path.glob("cache/*/caller.*.nbi"))) == 2

"""Refuses a cluster whose software differs from this process's. Dask itself only warns."""

import hashlib
import time
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from daskcluster.engine.watch import Client, watched
from daskcluster.errors import RunError

# Those whose objects travel between processes, or whose version can change a result.
LIBRARIES = (
    *("dask", "distributed", "numpy", "scipy", "numba", "llvmlite"),
    *("pyarrow", "pandas", "scikit-learn", "nltk", "pillow"),
)

_RECHECK_SECONDS = 60  # Workers may have joined since.
_checked_at: WeakKeyDictionary[Client, float] = WeakKeyDictionary()


def require_matching_cluster(client: Client) -> None:
    """Wait for a worker, and raise RunError unless it and all others run what this process does."""
    if client in _checked_at and time.monotonic() - _checked_at[client] < _RECHECK_SECONDS:
        return
    while not _check_members(client):
        # A task, because an adaptive cluster starts no worker until it has one.
        watched(client, lambda: client.submit(int, pure=False).result())
    _checked_at[client] = time.monotonic()


@cache
def build() -> str:
    """Return a digest of this package's source: two checkouts can share a version number."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        if not path.parent.name.startswith("."):  # An editor's copies.
            digest.update(path.read_bytes())
    return digest.hexdigest()[:8]


def _check_members(client: Client) -> int:
    """Check the scheduler and the present workers, and return the number of those."""
    found = watched(client, lambda: client.get_versions(packages=LIBRARIES))
    members = {"the scheduler": found["scheduler"]}
    members |= {f"worker {address}": versions for address, versions in found["workers"].items()}
    _compare(_libraries(found["client"]), {who: _libraries(own) for who, own in members.items()})

    async def builds() -> dict[str, Any]:
        answers = await client.run(build, on_error="return")
        named = {f"worker {address}": answer for address, answer in answers.items()}
        try:
            return {"the scheduler": await client.run_on_scheduler(build)} | named
        except ImportError as error:
            return {"the scheduler": error} | named

    _compare(
        {"daskcluster": f"build {build()}"},
        {
            who: {"daskcluster": f"build {answer}" if isinstance(answer, str) else None}
            for who, answer in watched(client, builds).items()
            if not isinstance(answer, OSError)  # That worker has just left.
        },
    )
    return len(found["workers"])


def _libraries(versions: dict[str, Any]) -> dict[str, str | None]:
    packages = versions["packages"]
    python = ".".join(packages["python"].split(".")[:2])
    return {"Python": python} | {name: packages.get(name) for name in LIBRARIES}


def _compare(here: dict[str, str | None], members: dict[str, dict[str, str | None]]) -> None:
    odd = {who: own for who, own in members.items() if own != here}
    if not odd:
        return
    who, own = next(iter(odd.items()))
    differences = ", ".join(
        f"{name} is {own[name] or 'missing'} there and {version or 'missing'} here"
        for name, version in here.items()
        if own[name] != version
    )
    others = f" {len(odd) - 1} more of its processes differ too." if len(odd) > 1 else ""
    raise RunError(
        f"The cluster's software differs on {who}: {differences}.{others} Install the same "
        "versions on the client, the scheduler and every worker, and restart them."
    )

"""Storage with scripted failures. It contacts nothing."""

import errno
import io
import os

import fsspec
import pytest
from fsspec.registry import _registry

from daskcluster.io import failures


class ScriptedFileSystem(fsspec.AbstractFileSystem):
    """`errors` maps (operation, path) to a function that raises. `calls` records each request."""

    cachable = False

    @classmethod
    def _strip_protocol(cls, path):
        """As adlfs does, reduce `container@account.host/key` to `container/key`."""
        authority, slash, key = path.split("://")[-1].partition("/")
        return (authority.partition("@")[0] + slash + key).rstrip("/")

    def _record(self, operation, path):
        self.calls.append((operation, path))
        self.errors.get((operation, path), lambda: None)()

    def _describe(self, path):
        if path in self.contents:
            size = len(self.contents[path])
            return {"name": path, "type": "file", "size": size, **self.versions.get(path, {})}
        if any(key.startswith(f"{path}/") for key in self.contents):
            return {"name": path, "type": "directory", "size": 0}
        raise FileNotFoundError(path)

    def info(self, path, **options):
        self._record("info", path := self._strip_protocol(path))
        return self._describe(path)

    def ls(self, path, detail=True, **options):
        self._record("ls", path := self._strip_protocol(path))
        self._describe(path)
        keys = (key[len(path) + 1 :] for key in self.contents if key.startswith(f"{path}/"))
        return [self._describe(f"{path}/{name}") for name in {key.split("/")[0] for key in keys}]

    def _open(self, path, mode="rb", **options):
        self._record("open", path)
        return io.BytesIO(self.contents[path])


class ScriptedObjectStore(ScriptedFileSystem):
    """Lists keys by prefix in one request, as adlfs and gcsfs do."""

    def find(self, path, prefix="", **options):
        self._record("find", path)
        keys = (key for key in self.contents if key.startswith(f"{path}/{prefix}"))
        return {key: self._describe(key) for key in keys}


@pytest.fixture
def register_store(monkeypatch):
    """Registers a scripted file system for a scheme, and returns its class."""
    monkeypatch.setattr(failures, "RETRY_PAUSES", (0, 0, 0))

    def register(scheme, contents):
        base = ScriptedFileSystem if scheme == "scripted" else ScriptedObjectStore
        state = {"contents": contents, "errors": {}, "versions": {}, "calls": []}
        store = type("Store", (base,), {"protocol": scheme, **state})
        monkeypatch.setitem(_registry, scheme, store)
        return store

    return register


def make_raiser(error):
    def raise_error():
        raise error

    return raise_error


def deny_listing(monkeypatch, directory):
    """Mode bits do not restrict root, which may run the tests."""
    scandir = os.scandir

    def scan(path):
        if str(path).rstrip("/") == str(directory):  # `rmtree` passes a file descriptor.
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scan)

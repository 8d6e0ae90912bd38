"""Lets a rerun resume K-Means, if and only if its input and settings are unchanged."""

import json
import time
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np

from daskcluster.cluster.fit import Checkpoint
from daskcluster.engine.versions import build
from daskcluster.errors import InputError
from daskcluster.io.store import has_state, load_state, save_state
from daskcluster.pipeline.job import Job
from daskcluster.pipeline.kind import Encoder
from daskcluster.pipeline.settings import Gates, Operation

_WORK_PER_SAVE = 10  # Large centres are saved less often: at most a tenth of the time.


class Checkpoints:
    def __init__(self, job: Job, encoder: Encoder) -> None:
        self._job, self._encoder, self._url = job, encoder, job.stage.checkpoint_url
        self._next_save = 0.0

    def load(self) -> Checkpoint | None:
        """Return what an interrupted run of the very same job left, if it is whole."""
        if not has_state(self._url):
            return None
        try:
            state = load_state(self._url)
        except InputError:
            return None
        return Checkpoint(**state["checkpoint"]) if state["job"] == self._digest else None

    def save(self, checkpoint: Checkpoint) -> None:
        if time.monotonic() >= self._next_save:
            state = {"job": self._digest, "checkpoint": checkpoint._asdict()}
            start = time.monotonic()
            save_state(self._url, state)
            self._next_save = start + _WORK_PER_SAVE * (time.monotonic() - start)

    @cached_property
    def _digest(self) -> str:
        """Settings may only point to a file, so the encoder and the earlier centres count too."""
        job = self._job
        ignored = {*Operation.model_fields, *Gates.model_fields}
        facts = [
            build(),
            job.settings.model_dump(mode="json", exclude=ignored),
            [(file.url, file.fingerprint) for file in job.kind.source.files],
            self._encoder.to_state(),
            job.earlier and job.earlier.partition.centres,
        ]
        return sha256(json.dumps(facts, default=_array_digest).encode()).hexdigest()


def _array_digest(array: Any) -> str:
    return sha256(np.ascontiguousarray(array).data).hexdigest()

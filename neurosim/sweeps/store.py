"""Finished points on disk: a folder for each version of an experiment, and a JSON file for each batch."""

import contextlib
import functools
import json
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from neurosim.errors import InputError
from neurosim.sweeps.files import MISSING, file_digest
from neurosim.sweeps.records import Record

FORMAT = 1


class Store:
    """Files are renamed into place and never changed, so several sweeps can share a folder without a lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._digest = functools.cache(file_digest)  # one version of each file holds for the whole sweep
        with self._writing():
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()

    def load(self) -> dict[str, Record]:
        """The latest record of each point whose input files are as they were."""
        records: dict[str, Record] = {}
        for path in sorted(self.folder.glob("*.json")):
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # damaged: run again
                kept = json.loads(path.read_bytes())
                if kept["format"] == FORMAT and all(self._digest(k) == v for k, v in kept["inputs"].items()):
                    records |= {key: Record(**record) for key, record in kept["points"].items()}
        return records

    def conflicts(self, inputs: Mapping[str, str]) -> list[str]:
        """The files of which a worker saw another version. One that only the worker has is no conflict."""
        return [path for path, seen in inputs.items() if MISSING != seen != self._digest(path) != MISSING]

    def keep(self, records: Mapping[str, Record], inputs: Mapping[str, str]) -> None:
        points = {key: {"results": each.results, "failed_checks": each.failed_checks} for key, each in records.items()}
        draft = self.folder / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.draft"
        with self._writing():
            draft.write_text(json.dumps({"format": FORMAT, "inputs": inputs, "points": points}), encoding="utf-8")
            draft.replace(draft.with_suffix(".json"))

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot keep finished points in {self.folder}: {error.strerror}") from None

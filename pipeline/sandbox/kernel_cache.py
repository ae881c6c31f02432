"""Keeps the kernels of a script between its warm runs. They go to no other script, which they could mislead."""

import json
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline.sandbox.jobs import Job
from store.issues import digest

# Repeats follow soon after a first run. So each script gets one of a fixed number of files, and may lose it to another.
_FILES = 1024


@dataclass(frozen=True)
class KernelCache:
    """The kernels of one script in one environment. They are never unpacked outside the sandbox."""

    folder: Path
    job: Job

    @property
    def _owner(self) -> str:
        return digest(self.job.variant_of or self.job.script, self.job.environment.id)

    @property
    def _file(self) -> Path:
        return self.folder / str(int(self._owner, 16) % _FILES)

    def load(self) -> dict[str, str]:
        with suppress(OSError, ValueError):
            kernels: dict[str, str] = json.loads(self._file.read_bytes()).get(self._owner, {})
            return kernels
        return {}

    def save(self, kernels: dict[str, str]) -> None:
        with suppress(OSError), tempfile.TemporaryDirectory(dir=self.folder) as drafts:  # a full disk costs only time
            (draft := Path(drafts, "draft")).write_text(json.dumps({self._owner: kernels}))
            draft.replace(self._file)

"""What is remembered of each layer, built or not, and where its files lie."""

import shutil
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from pipeline.config.sweeping import EnvironmentsConfig
from pipeline.environments.packages import name_of
from pipeline.errors import UserError
from store.issues import digest
from store.runs import Environment

# After a failed download. Long enough that a sweep does not ask a dead index once for every issue.
_RETRY_SECONDS = 900


@dataclass(frozen=True)
class Layer:
    key: str
    python: str  # of its base
    base: str  # that environment's name
    requirements: tuple[str, ...]
    site: str = ""  # its entry on the import path, below the folder of all layers
    versions: dict[str, str] = field(default_factory=dict)  # empty if the base lacks nothing, or with a problem
    replaces: bool = False  # it holds another version of a package that the base has
    problem: str = ""
    lasting: bool = True  # otherwise the problem may pass, as when an index is down
    made_at: float = 0.0

    def is_for(self, packages: Collection[str]) -> bool:
        return any(name_of(requirement) in packages for requirement in self.requirements)


_LAYER = TypeAdapter(Layer)


class LayerRecords:
    """A layer exists only once its record does. Scripts can see the files of all layers, and no record."""

    def __init__(self, config: EnvironmentsConfig) -> None:
        self.files = config.layers_folder
        self._records = config.folder / "layer-records"

    def new(self, environment: Environment, requirements: Sequence[str]) -> Layer:
        key = digest(environment.python, environment.base_id, requirements)
        return Layer(key, environment.python, environment.name, tuple(requirements))

    def folder(self, layer: Layer) -> Path:
        return self.files / layer.key

    def _file(self, layer: Layer) -> Path:
        return self._records / f"{layer.key}.json"

    def lock(self, layer: Layer) -> FileLock:
        try:
            self._records.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"Cannot keep packages in {self._records.parent}: {error.strerror}.") from error
        return FileLock(self._file(layer).with_suffix(".lock"))

    def load(self, layer: Layer) -> Layer | None:
        """The record of ``layer``, unless it is time to build it."""
        try:
            known = _LAYER.validate_json(self._file(layer).read_bytes())
        except FileNotFoundError:
            return None
        is_due = not known.lasting and time.time() > known.made_at + _RETRY_SECONDS
        is_lost = bool(known.versions) and not (self.files / known.site).is_dir()
        return None if is_due or is_lost else known

    def save(self, layer: Layer) -> None:
        self._write(replace(layer, made_at=time.time()))

    def _write(self, layer: Layer) -> None:
        draft = self._file(layer).with_suffix(".part")
        draft.write_bytes(_LAYER.dump_json(layer, indent=2))
        draft.replace(self._file(layer))

    def all(self) -> Iterator[Layer]:
        for file in sorted(self._records.glob("*.json")):
            yield _LAYER.validate_json(file.read_bytes())

    def retry(self, packages: Collection[str]) -> None:
        """Has the layers of these packages that failed built anew when they are next needed."""
        for layer in self.all():
            if layer.problem and layer.is_for(packages):
                with self.lock(layer):
                    self._write(replace(layer, lasting=False, made_at=0.0))

    def remove(self, is_unwanted: Callable[[Layer], bool]) -> None:
        for layer in filter(is_unwanted, self.all()):
            with self.lock(layer):
                self._file(layer).unlink(missing_ok=True)
                shutil.rmtree(self.folder(layer), ignore_errors=True)

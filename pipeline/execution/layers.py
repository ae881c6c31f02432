"""Environments with packages added. Each layer is built once, tried in the sandbox, and remembered however that went.

A layer is one package over one build of torch, with what it needs beyond that build. Runs combine layers by their
import path, and so share the base's probe, Inductor cache and fork servers.
"""

import os
import shutil
import textwrap
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date
from pathlib import Path

from packaging.requirements import Requirement

from pipeline.config import Config
from pipeline.environments import history, recipes
from pipeline.environments.contents import is_met, read_base, versions_in
from pipeline.environments.layer_records import Layer, LayerRecords
from pipeline.environments.layers import LayerFolder
from pipeline.environments.packages import UnavailableError, name_of
from pipeline.environments.versions import plain
from pipeline.errors import UserError
from pipeline.execution.import_check import check_imports
from pipeline.sandbox.sandbox import Sandbox
from store.issues import digest
from store.runs import Environment

_LONGEST_GIST = 200  # a resolver explains itself for pages


class Layers:
    """Any thread or process may use the layers of one home. ``sandbox`` is opened only to try a new layer."""

    def __init__(
        self,
        config: Config,
        sandbox: Callable[[], AbstractContextManager[Sandbox]],
        say: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._config, self._sandbox, self._say = config, sandbox, say
        self._records = LayerRecords(config.environments)

    def over_each(self, ladder: Sequence[Environment], wanted: Mapping[str, str]) -> list[Environment]:
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            return list(pool.map(lambda environment: self.over(environment, wanted), ladder))

    def over(self, environment: Environment, wanted: Mapping[str, str]) -> Environment:
        """``environment`` with as much as it can have of ``wanted``, which maps import names to requirements."""
        layers = [self._layer(environment, [requirement]) for requirement in sorted(set(wanted.values()))]
        layers = [layer for layer in layers if layer.versions]
        if _disagree(layers):
            together = self._layer(environment, [layer.requirements[0] for layer in layers])
            layers = [together] if together.versions else _agreeing(layers)
        if not layers:
            return environment
        versions = {name: version for layer in layers for name, version in layer.versions.items()}
        packages = {module: name_of(requirement) for module, requirement in wanted.items()}
        added = {module: versions[package] for module, package in packages.items() if package in versions}
        name = f"{environment.name} with {', '.join(added)}"
        return replace(_stacked(environment, layers), name=name, packages=tuple(added.items()))

    def with_expecttest(self, environment: Environment) -> Environment:
        """``torch.testing._internal`` imports it. What we build has it, and what we find gets it as a layer."""
        if environment.source not in ("found", "config"):
            return environment
        layer = self._layer(environment, ["expecttest"], dated=False)
        return _stacked(environment, [layer]) if layer.versions else environment

    def try_out(self, environment: Environment, requirements: Sequence[str]) -> Mapping[str, str]:
        """What the newest ``requirements`` would add to ``environment``. A `UserError` if they would not work there."""
        trial = self._records.new(environment, [*requirements, f"trial-{os.getpid()}"])
        try:
            return self._build(environment, replace(trial, requirements=tuple(requirements)), None).versions
        finally:
            shutil.rmtree(self._records.folder(trial), ignore_errors=True)

    def _layer(self, environment: Environment, requirements: Sequence[str], *, dated: bool = True) -> Layer:
        layer = self._records.new(environment, requirements)
        if (known := self._records.load(layer)) or not self._config.environments.build_layers:
            return known or layer
        with self._records.lock(layer):
            if known := self._records.load(layer):
                return known
            try:
                layer = self._build(environment, layer, history.day_of(environment.release) if dated else None)
                if layer.versions:
                    recipes.compile_bytecode(Path(environment.python), self._records.files / layer.site)
            except (UserError, OSError) as error:
                shutil.rmtree(self._records.folder(layer), ignore_errors=True)
                problem = " ".join(str(error).split())[:500]
                layer = replace(layer, versions={}, problem=problem, lasting=isinstance(error, UnavailableError))
                gist = textwrap.shorten(problem, _LONGEST_GIST, placeholder=" … (`envs allow` shows more)")
                self._say(f"torch {environment.name} goes without {', '.join(requirements)}: {gist}")
            self._records.save(layer)
            return layer

    def _build(self, environment: Environment, layer: Layer, day: date | None) -> Layer:
        base = read_base(Path(environment.python))
        if all(is_met(Requirement(requirement), base.versions) for requirement in layer.requirements):
            return layer
        self._say(f"Fetching {', '.join(layer.requirements)} for torch {environment.name}")
        release = plain(environment.release)
        folder = LayerFolder(self._records.folder(layer), base, release, self._config.environments)
        filled = self._fill(folder, layer, day)
        try:
            self._check(environment, filled)
        except UnavailableError:
            # The base's NumPy is as new as its torch allows, and a package's day may have known only older ones.
            filled = self._fill(folder, layer, day, own_numpy=True) if day else filled
            if "numpy" not in filled.versions:
                raise
            self._check(environment, filled)
        return filled

    def _fill(self, folder: LayerFolder, layer: Layer, day: date | None, *, own_numpy: bool = False) -> Layer:
        shutil.rmtree(folder.path, ignore_errors=True)
        folder.fill(layer.requirements, day, own_numpy=own_numpy)
        versions = versions_in([folder.site])
        site = str(folder.site.relative_to(self._records.files))
        return replace(layer, site=site, versions=versions, replaces=bool(versions.keys() & folder.base.versions))

    def _check(self, environment: Environment, layer: Layer) -> None:
        with self._sandbox() as sandbox:
            site, names = self._records.files / layer.site, self._config.environments.import_names
            check_imports(layer.requirements, site, names, _stacked(environment, [layer]), sandbox)


def _stacked(environment: Environment, layers: Sequence[Layer]) -> Environment:
    """Its id follows from what the layers hold, and so is the same on every machine that has the same."""
    contents = sorted({pin for layer in layers for pin in layer.versions.items()})
    return replace(
        environment,
        id=f"{environment.id}+{digest(contents)}",
        layers=(*environment.layers, *(layer.site for layer in layers)),
        early_layers=(*environment.early_layers, *(layer.site for layer in layers if layer.replaces)),
    )


def _disagree(layers: Sequence[Layer]) -> bool:
    """Whether two of them hold different versions of one package."""
    pins = {pin for layer in layers for pin in layer.versions.items()}
    return len(pins) > len(dict(pins))


def _agreeing(layers: Sequence[Layer]) -> list[Layer]:
    kept: list[Layer] = []
    for layer in layers:
        if not _disagree([*kept, layer]):
            kept.append(layer)
    return kept

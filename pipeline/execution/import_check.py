"""Tries in the sandbox whether packages work beside a build of torch. A broken one would look like a bug in torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pipeline.environments.allowance import package_of
from pipeline.environments.contents import distributions_in, top_level_modules
from pipeline.environments.packages import UnavailableError, name_of
from pipeline.errors import UserError
from pipeline.execution.probe import roomy
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.sandbox import Sandbox
from store.runs import Environment, Mode

_SECONDS = 600

# Where a package imports even though it is broken, because it loads its parts late or hides their failure.
_USES = {
    "numpy": "torch.from_numpy(torch.ones(2).numpy())",
    "scipy": "import scipy.linalg, scipy.sparse",
    "torchvision": "import torchvision; torchvision.ops.nms(torch.tensor([[0.0, 0, 1, 1]]), torch.ones(1), 0.5)",
    "transformers": "from transformers import BertModel; assert issubclass(BertModel, torch.nn.Module), 'no torch'",
}


def check_imports(
    requirements: Sequence[str], site: Path, import_names: Mapping[str, str], environment: Environment, sandbox: Sandbox
) -> None:
    """Raises `UnavailableError` unless ``requirements``, which lie in the layer ``site``, work in ``environment``."""
    distributions = distributions_in([site])
    lines = ["import torch"]
    for package in sorted(distributions.keys() & {name_of(requirement) for requirement in requirements}):
        modules = top_level_modules(distributions[package])
        named = [module for module in modules if package_of(module, import_names) == package]
        lines += [f"import {module}" for module in named or modules]
    lines += [use for package, use in _USES.items() if package in distributions]
    run = roomy(sandbox).run(Job("\n".join(lines), environment, Mode.COLD, seconds=_SECONDS))
    if run.limit:
        raise UserError(f"importing it met the limit on {run.limit}")
    if not run.succeeded:
        raised = f"{run.errors[0].type}: {run.errors[0].message}" if run.errors else run.signal or run.stderr[-300:]
        raise UnavailableError(f"it does not import: {raised}")

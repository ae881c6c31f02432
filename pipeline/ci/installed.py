"""The operator names of an installed release for `decode`, which has no store to remember runs in."""

from collections.abc import Callable
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from pipeline.ci.operators import Catalog, Operator, read_catalog
from pipeline.config import Config
from pipeline.environments.versions import check_request, is_requested
from pipeline.errors import UserError
from pipeline.execution.environments import Environments
from pipeline.sandbox.check import working_sandbox

_CATALOG = TypeAdapter(dict[str, Operator])
_BY_CONVENTION = "so operator names are read by convention"


def installed_catalog(config: Config, release: str | None, say: Callable[[str], None]) -> Catalog:
    """That of ``release``, or of the newest one. It builds no environment, and is empty when there is none."""
    wanted = check_request(release) if release else "latest"
    numbered = wanted[0].isdigit()
    found = Environments(config, say).all([wanted])
    found = [environment for environment in found if not numbered or is_requested(environment.release, wanted)]
    if not found and release:
        raise UserError(f"Not installed: torch {wanted}. Run: torchscrub envs add {wanted}")
    if not found:
        say(f"No torch release is installed, {_BY_CONVENTION}.")
        return {}
    environment = found[-1]
    kept = config.environments.folder / "operators" / f"{environment.id}.json"
    with suppress(OSError, ValidationError):
        return _CATALOG.validate_json(kept.read_bytes())
    with working_sandbox(config) as sandbox:
        catalog = dict(read_catalog(environment, sandbox))
    if not catalog:
        say(f"torch.testing._internal cannot be imported in {environment.name}, {_BY_CONVENTION}.")
        return {}
    with suppress(OSError):  # a home that is read-only costs only time
        kept.parent.mkdir(exist_ok=True)
        kept.write_bytes(_CATALOG.dump_json(catalog))
    return catalog

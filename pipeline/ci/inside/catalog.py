"""Lists the entries of this release's op_db, module_db, optim_db and their relatives."""

from __future__ import annotations

import importlib
from typing import Any, Callable

_MODULES = {"op_db": "common_methods_invocations", "module_db": "common_modules", "optim_db": "common_optimizers"}


def main(request: dict[str, Any], answer: Callable[[Any], None]) -> None:
    listed: dict[str, Any] = {}
    for database, name in _MODULES.items():
        try:
            module = importlib.import_module("torch.testing._internal." + name)
        except ImportError:  # older releases lack the last two
            continue
        lists = [
            database for key, database in vars(module).items() if key.endswith("_db") and isinstance(database, list)
        ]
        entries = [(entry.name, getattr(entry, "variant_test_name", "")) for database in lists for entry in database]
        listed[database] = list(dict.fromkeys(entries))
    answer(listed)

"""The script of a comment: the reporter's own, with none of the helpers that torchscrub checks results by."""

import ast

from pipeline.reduction.pinned import pinned_statements
from pipeline.scripts import checks, comparisons, source

# These checks record all that a script prints or warns of. The comment quotes that instead.
_RECORDING = (checks.WRONG_OUTPUT, checks.WARNING)
_THEIR_IMPORTS = ("import io", "import re", "import sys", "import warnings")


def readable(script: str, mark: str) -> str:
    """``mark`` is the `Symptom.check` of the script."""
    if mark == comparisons.WRONG_RESULT:
        return comparisons.without_helpers(script, comparisons.PRINTING)
    if mark not in _RECORDING:
        return script
    ours = pinned_statements(script, mark)
    script = source.remove_statements(script, [node for node in source.tree(script).body if ast.unparse(node) in ours])
    used = source.names_read(source.tree(script))
    imports = [node for node in source.tree(script).body if ast.unparse(node) in _THEIR_IMPORTS]
    # Read backwards, so that of an import that we have repeated the reporter's own stays.
    needed = {ast.unparse(node): node for node in reversed(imports) if source.names_bound(node) & used}
    return source.remove_statements(script, [node for node in imports if node not in needed.values()])

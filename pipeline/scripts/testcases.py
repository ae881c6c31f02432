"""Gives code that was cut from one of torch's test classes the ``self`` that it expects."""

import ast
from collections.abc import Iterable

from pipeline.scripts import source

# torch.testing._internal needs packages that an environment may lack, and takes seconds to import.
_STAND_IN = '''\
import unittest

import torch


class TensorTestCase(unittest.TestCase):
    """Compares tensors, as torch's own TestCase does."""

    device = "cpu"

    def assertEqual(self, actual, expected, msg=None, *, atol=None, rtol=None, exact_dtype=True, **options):
        pair = (actual, expected)
        if any(isinstance(value, (float, complex)) or hasattr(value, "__array__") for value in pair):
            both = all(map(torch.is_tensor, pair))
            actual, expected = (torch.as_tensor(value) for value in pair)
            if not both:
                dtype = torch.result_type(actual, expected)
                actual, expected = (value.to(dtype).squeeze() for value in (actual, expected))
            tolerances = {} if atol is None and rtol is None else {"atol": atol or 0, "rtol": rtol or 0}
            torch.testing.assert_close(
                actual, expected, equal_nan=True, check_device=False, check_dtype=exact_dtype, **tolerances
            )
        elif all(isinstance(value, dict) for value in pair):
            super().assertEqual(set(actual), set(expected), msg)
            for key in actual:
                self.assertEqual(actual[key], expected[key], msg, atol=atol, rtol=rtol, exact_dtype=exact_dtype)
        elif all(isinstance(value, (list, tuple)) for value in pair):
            super().assertEqual(len(actual), len(expected), msg)
            for items in zip(actual, expected):
                self.assertEqual(*items, msg, atol=atol, rtol=rtol, exact_dtype=exact_dtype)
        else:
            super().assertEqual(actual, expected, msg)

    def assertNotEqual(self, actual, expected, msg=None, **options):
        with self.assertRaises(AssertionError, msg=msg):
            self.assertEqual(actual, expected, **options)

'''
_OF_UNITTEST = """assertEqual assertNotEqual assertTrue assertFalse assertIs assertIsNot assertIsNone assertIsNotNone
    assertIn assertNotIn assertIsInstance assertNotIsInstance assertRaises assertRaisesRegex assertWarns
    assertWarnsRegex assertLogs assertAlmostEqual assertNotAlmostEqual assertGreater assertGreaterEqual assertLess
    assertLessEqual assertRegex assertNotRegex assertCountEqual assertListEqual assertTupleEqual assertDictEqual
    assertSetEqual assertSequenceEqual fail skipTest subTest device"""
_OF_JIT_TESTS = """checkScript checkScriptRaisesRegex checkTrace checkModule getExportImportCopy assertExportImport
    assertExportImportModule assertGraphContains assertGraphContainsExactly assertAutodiffNode assertAllFused
    assertRaisesRegexWithHighlight createFunctionFromGraph run_pass runAndSaveRNG capture_stdout"""
_SKIPS = ("skip", "only", "requires", "slow", "expectedFailure", "largeTensorTest", "dtypes")


def attributes_of_self(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.attr for node in nodes if isinstance(node, ast.Attribute) and source.dotted(node.value) == "self"}


def with_test_case(script: str, attributes: set[str]) -> tuple[str, str] | None:
    """The script, ready to make a test case that has these attributes, and the code that makes it.

    None if no class that we know has them all.
    """
    beyond = attributes - set(_OF_UNITTEST.split())
    if not beyond:
        return source.add_to_opening(script, _STAND_IN), "TensorTestCase()"
    if beyond & set(_OF_JIT_TESTS.split()):
        beyond -= set(_OF_JIT_TESTS.split())
        case = "JitTestCase()"
    else:
        case = "TestCase()"
    return (script, case) if all(name.startswith("assert") for name in beyond) else None


def suite_decorators(script: str, test: ast.FunctionDef) -> dict[str, ast.expr]:
    """Those that only tell torch's test suite when to run the test, and that the script does not import."""
    named = {source.dotted(getattr(decorator, "func", decorator)): decorator for decorator in test.decorator_list}
    undefined = source.undefined_names(script) if named else frozenset()
    return {name: decorator for name, decorator in named.items() if name.startswith(_SKIPS) and name in undefined}


def without_suite_decorators(script: str, tests: Iterable[ast.FunctionDef]) -> str:
    dropped: set[int] = set()
    for test in tests:
        for decorator in suite_decorators(script, test).values():
            dropped.update(range(decorator.lineno, (decorator.end_lineno or decorator.lineno) + 1))
    rest = "\n".join(line for number, line in enumerate(script.split("\n"), 1) if number not in dropped)
    return script if source.syntax_error(rest) else rest

import os

import torch
from torch.testing._internal.common_utils import TestCase, instantiate_parametrized_tests, parametrize, run_tests


class TestEarlier(TestCase):
    @parametrize("n", range(4))
    def test_harmless(self, n):
        self.assertEqual(torch.ones(n).numel(), n)

    def test_changes_print_options(self):
        torch.set_printoptions(precision=1)


class TestLater(TestCase):
    def test_formats(self):
        self.assertEqual(str(torch.tensor(0.125)), "tensor(0.1250)")

    def test_finds_no_stale_file(self):
        self.assertFalse(os.path.exists("stale.lock"), "a lock was left behind")

    @parametrize("codec", ["row-wise", "A, B", "Mode(fast=True)"])
    def test_encodes(self, codec):
        self.assertTrue(codec)


instantiate_parametrized_tests(TestEarlier)
instantiate_parametrized_tests(TestLater)

if __name__ == "__main__":
    run_tests()

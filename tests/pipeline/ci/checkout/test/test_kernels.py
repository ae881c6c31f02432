import os
import sys
import unittest

import torch
from torch.testing._internal.common_device_type import (
    dtypes,
    expectedFailureCPU,
    expectedFailureCUDA,
    instantiate_device_type_tests,
)
from torch.testing._internal.common_utils import TestCase, run_tests, slowTest, xfailIfTorchDynamo


class TestKernels(TestCase):
    @dtypes(torch.uint16, torch.float32)
    def test_reverses(self, device, dtype):
        self.assertEqual(torch.tensor([1, 2], dtype=dtype, device=device).flip(0).tolist(), [2, 1])

    # Half precision came to i1 in torch 2.6.
    @dtypes(torch.float16)
    def test_bessel(self, device, dtype):
        self.assertEqual(torch.special.i1(torch.zeros(1, dtype=dtype, device=device)).item(), 0)

    # https://github.com/pytorch/pytorch/issues/4001
    @unittest.expectedFailure
    @dtypes(torch.float16)
    def test_bessel_is_odd(self, device, dtype):
        values = torch.ones(1, dtype=dtype, device=device)
        self.assertEqual(torch.special.i1(-values), -torch.special.i1(values))

    @expectedFailureCUDA  # gh-4002
    def test_sums(self, device):
        self.assertEqual(torch.ones(2, device=device).sum().item(), 2)

    @unittest.expectedFailure  # gh-4003
    @dtypes(torch.uint16, torch.float32)
    def test_identity(self, device, dtype):
        self.assertEqual(torch.eye(1, dtype=dtype, device=device).item(), 1)

    @expectedFailureCPU
    def test_hides_its_failure(self, device):
        torch.ones(2, dtype=torch.uint16, device=device).nonzero()

    @xfailIfTorchDynamo  # gh-4004
    def test_counts(self, device):
        self.assertEqual(len([device]), 1)

    def test_depends_on_chance(self, device):
        self.assertTrue(SEED % 3, "an unlucky draw")

    @unittest.skip("needs a fix in the allocator")
    def test_reuses_memory(self, device):
        self.fail()

    @slowTest
    def test_takes_long(self, device):
        self.fail(f"ran with {sorted(name for name in os.environ if name.startswith(('PYTORCH_', 'EXPECT')))}")

    def test_prints(self, device):
        self.assertExpectedInline(str(torch.ones(1, device=device)), """tensor([1.0000])""")

    def test_dies(self, device):
        os.abort()


# The run's own seed, which the sandbox's import hook holds. torch's machinery resets all generators.
SEED = next(each.seed for each in sys.meta_path if hasattr(each, "seed"))
instantiate_device_type_tests(TestKernels, globals())

if __name__ == "__main__":
    run_tests()

import torch
from torch.testing._internal.common_device_type import instantiate_device_type_tests, ops
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_utils import TestCase, run_tests


class TestSamples(TestCase):
    @ops([op for op in op_db if op.name == "special.i1"], allowed_dtypes=(torch.float32,))
    def test_is_finite(self, device, dtype, op):
        for sample in op.sample_inputs(device, dtype):
            self.assertTrue(op(sample.input).isfinite().all())

    @ops([op for op in op_db if op.name == "sum"], allowed_dtypes=(torch.float32,))
    def test_takes_a_scalar(self, device, dtype, op):
        for sample in op.sample_inputs(device, dtype):
            self.assertEqual(sample.input.dim(), 0)


instantiate_device_type_tests(TestSamples, globals())

if __name__ == "__main__":
    run_tests()

import torch
from torch.testing._internal.common_device_type import OpDTypes, dtypes, instantiate_device_type_tests, ops
from torch.testing._internal.common_methods_invocations import foreach_unary_op_db, op_db, python_ref_db
from torch.testing._internal.common_modules import module_db, modules
from torch.testing._internal.common_optimizers import optim_db, optims
from torch.testing._internal.common_utils import TestCase, instantiate_parametrized_tests, parametrize, subtest


class TestEveryOperator(TestCase):
    @ops(op_db, allowed_dtypes=(torch.float32, torch.complex64, torch.int8, torch.bool))
    def test_agrees(self, device, dtype, op):
        pass

    @ops(op_db + python_ref_db, dtypes=OpDTypes.none)
    def test_has_docs(self, device, op):
        pass

    @ops(op_db, dtypes=OpDTypes.any_one)
    @parametrize("requires_grad", [False, True])
    def test_strides(self, device, dtype, op, requires_grad):
        pass

    @parametrize("batch_size", [1, 64])
    @ops(op_db[::3] + foreach_unary_op_db, allowed_dtypes=(torch.bfloat16,))
    def test_batched(self, device, dtype, op, batch_size):
        pass

    @dtypes((torch.float16, torch.float32), (torch.uint8, torch.int64), (torch.float8_e4m3fn, torch.bfloat16))
    def test_promotion(self, device, dtypes):
        pass

    @dtypes(torch.float64, torch.complex32)
    @parametrize("dim", [-1, 0, 2])
    @parametrize("alpha,keepdim", [(0.25, True), (2.0, False)])
    @parametrize("reduction", ["none", "mean", "sum"])
    def test_folds(self, device, dtype, dim, alpha, keepdim, reduction):
        pass

    @parametrize("shape", [(2, 3), ()])
    @parametrize("dtype", [torch.float32, torch.int16])
    def test_allocates(self, device, shape, dtype):
        pass

    def test_nothing_special(self, device):
        pass


class TestLayers(TestCase):
    @modules(module_db)
    def test_round_trip(self, device, dtype, module_info, training):
        pass

    @optims(optim_db, dtypes=[torch.float32])
    @parametrize("fused", [False, True])
    def test_steps(self, device, dtype, optim_info, fused):
        pass


class TestPlain(TestCase):
    @parametrize("n", [1, 20])
    @parametrize("use_cache", [False, True])
    def test_loads(self, n, use_cache):
        pass

    def test_add_on_cpu(self):
        pass

    def test_issue_4711(self):
        pass


class TestOnlySourceTells(TestCase):
    @parametrize("scaling_recipe", ["row-wise", "per_tensor", "add"])
    @parametrize("inner_tile_width", [8, 16])
    def test_quantizes(self, device, scaling_recipe, inner_tile_width):
        pass

    @ops(op_db[::10], dtypes=OpDTypes.any_one)
    @parametrize("engine", [subtest("fast", name="fast"), subtest("slow_path", name="slow_path")])
    def test_index(self, device, dtype, op, engine):
        pass

    def test_running_sum(self, device):
        pass


instantiate_device_type_tests(TestEveryOperator, globals())
instantiate_device_type_tests(TestLayers, globals())
instantiate_device_type_tests(TestOnlySourceTells, globals())
instantiate_parametrized_tests(TestPlain)

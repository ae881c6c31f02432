"""What is known about PyTorch's test suite without a checkout, which the torch wheel does not include."""

from dataclasses import dataclass


@dataclass(frozen=True)
class KnownClass:
    file: str
    expanded: tuple[str, ...]  # its templates that run over operators, modules or optimizers


def _in(file: str, templates: str = "") -> KnownClass:
    return KnownClass(f"test/{file}.py", tuple(f"test_{template}" for template in templates.split()))


_GRADIENTS = "fn_grad fn_gradgrad fn_fail_gradgrad inplace_grad inplace_gradgrad"
_FORWARD_GRADIENTS = "fn_fwgrad_bwgrad forward_mode_AD inplace_forward_mode_AD"
_LAYOUTS = "batch_vs_slicing contig_vs_every_other contig_vs_transposed contig_size1 contig_size1_large_dim non_contig"

# A class listed with no templates is one whose test names often end in an operator's name by chance.
CLASSES = {
    "TestCommon": _in(
        "test_ops",
        """compare_cpu complex_half_reference_testing dtypes errors errors_sparse multiple_devices
        non_standard_bool_values noncontiguous_samples numpy_ref out out_integral_dtype out_requires_grad_error
        out_warning promotes_int_to_float python_ref python_ref_errors python_ref_executor python_ref_meta
        python_ref_torch_fallback variant_consistency_eager meta_consistency_out_dtype_mismatch""",
    ),
    "TestCompositeCompliance": _in("test_ops", "backward cow_input forward_ad operator view_replay"),
    "TestMathBits": _in("test_ops", "conj_view neg_conj_view neg_view"),
    "TestFakeTensor": _in(
        "test_ops", "fake fake_autocast fake_crossref_backward_amp fake_crossref_backward_no_amp pointwise_ops"
    ),
    "TestTags": _in("test_ops", "tags"),
    "TestGradients": _in("test_ops_gradients", f"{_GRADIENTS} {_FORWARD_GRADIENTS}"),
    "TestBwdGradients": _in("test_ops_gradients", _GRADIENTS),
    "TestFwdGradients": _in("test_ops_fwd_gradients", _FORWARD_GRADIENTS),
    "TestJit": _in("test_ops_jit", "jit_alias_remapping variant_consistency_jit"),
    "TestMeta": _in(
        "test_meta",
        """meta meta_inplace meta_outplace dispatch_meta dispatch_meta_inplace dispatch_meta_outplace
        dispatch_symbolic_meta_inplace dispatch_symbolic_meta_inplace_all_strides dispatch_symbolic_meta_outplace
        dispatch_symbolic_meta_outplace_all_strides binary_ufuncs_mixed_dtype""",
    ),
    "TestDecomp": _in("test_decomp", "comprehensive quick quick_core_backward"),
    "TestInductorOpInfo": _in("inductor/test_torchinductor_opinfo", "comprehensive"),
    "TestProxyTensorOpInfo": _in(
        "test_proxy_tensor",
        """make_fx_exhaustive make_fx_fake_exhaustive make_fx_symbolic_exhaustive
        make_fx_symbolic_exhaustive_inplace make_fx_symbolic_exhaustive_out""",
    ),
    "TestEagerFusionOpInfo": _in(
        "functorch/test_aotdispatch", "aot_autograd_exhaustive aot_autograd_symbolic_exhaustive"
    ),
    "TestEagerFusionModuleInfo": _in(
        "functorch/test_aotdispatch", "aot_autograd_module_exhaustive aot_autograd_symbolic_module_exhaustive"
    ),
    "TestOperators": _in(
        "functorch/test_ops",
        """grad jvp jvpvjp vjp vjpvjp vjpvmap vmap_autograd_grad vmapjvpall vmapjvpall_has_batch_rule vmapjvpvjp
        vmapvjp vmapvjp_has_batch_rule vmapvjpvjp""",
    ),
    "TestVmapOperatorsOpInfo": _in("functorch/test_vmap", "op_has_batch_rule vmap_exhaustive"),
    "TestUnaryUfuncs": _in(
        "test_unary_ufuncs",
        f"""{_LAYOUTS} non_contig_expand non_contig_index float_domains out_arg_all_dtypes reference_numerics_extremal
        reference_numerics_hard reference_numerics_large reference_numerics_normal reference_numerics_small""",
    ),
    "TestBinaryUfuncs": _in(
        "test_binary_ufuncs",
        f"""{_LAYOUTS} non_contig_expand non_contig_index broadcasting not_broadcastable reference_numerics
        reference_numerics_extremal_values reference_numerics_large_values reference_numerics_small_values
        scalar_support type_promotion""",
    ),
    "TestReductions": _in(
        "test_reductions",
        """dim_default dim_default_keepdim dim_empty dim_empty_keepdim dim_none dim_none_keepdim dim_single
        dim_single_keepdim dim_multi dim_multi_keepdim empty_tensor_empty_slice noncontiguous_all ref_duplicate_values
        ref_extremal_values ref_large_input_1D ref_large_input_2D ref_scalar_input ref_small_input reference_masked
        result_dtype""",
    ),
    "TestForeach": _in("test_foreach", "autodiff parity"),
    "TestFFT": _in("test_spectral_ops", "reference_1d reference_nd"),
    "TestMasked": _in("test_masked", "mask_layout reference_masked"),
    "TestNNCOpInfo": _in("test_jit_fuser_te", "nnc_correctness working"),
    "TestCudaFuserOpInfo": _in("test_jit_cuda_fuser", "nvfuser_correctness nvfuser_extremal_values"),
    "TestSchemaCheckModeOpInfo": _in("test_schema_check", "schema_correctness"),
    "TestSparseUnaryUfuncs": _in(
        "test_sparse", "inplace out sparse_consistency sparse_fn_grad sparse_zero_dims sparse_zeros"
    ),
    "TestConsistency": _in("test_mps", "output_grad_match output_match"),
    "TestModule": _in(
        "test_modules",
        """check_inplace cpu_gpu_parity errors factory_kwargs forward grad gradgrad if_train_and_eval_modes_differ
        memory_format multiple_device_transfer non_contiguous_tensors pickle repr save_load to to_empty""",
    ),
    "TestLinalg": _in("test_linalg"),
    "TestNNDeviceType": _in("test_nn"),
    "TestTorchDeviceType": _in("test_torch"),
    "TestAutogradDeviceType": _in("test_autograd"),
    "TestNestedTensorDeviceType": _in("test_nestedtensor"),
    "TestNestedTensorAutograd": _in("test_nestedtensor"),
    "TestNestedTensorSubclass": _in("test_nestedtensor"),
    "TestTensorCreation": _in("test_tensor_creation_ops"),
    "TestIndexing": _in("test_indexing"),
    "TestSparse": _in("test_sparse"),
    "TestSparseSemiStructured": _in("test_sparse_semi_structured"),
    "TestMatmulCuda": _in("test_matmul_cuda"),
    "TestConvolutionNNDeviceType": _in("nn/test_convolution"),
    "TestPoolingNNDeviceType": _in("nn/test_pooling"),
}
_ALL_EXPANDED = tuple({template for known in CLASSES.values() for template in known.expanded})


def expanded_templates(template_class: str | None, stem: str) -> list[str]:
    """The known templates that ``stem`` could have been expanded from, longest first."""
    known = CLASSES.get(template_class or "")
    templates = known.expanded if known else () if template_class else _ALL_EXPANDED
    return sorted((template for template in templates if stem.startswith(template + "_")), key=len, reverse=True)


def usual_file(template_class: str | None, template_method: str, has_op: bool) -> str | None:
    """The file of a test that CI named without one."""
    if template_class is None:
        files = {known.file for known in CLASSES.values() if has_op and template_method in known.expanded}
        return files.pop() if len(files) == 1 else None
    known = CLASSES.get(template_class)
    if known is None or (known.expanded and template_method not in known.expanded):
        return None  # TestJit and TestOperators, for two, are in several files
    return known.file

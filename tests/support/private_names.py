"""Every private name that jaxlat relies on, by the file that holds it, and a copy of jaxlat in which one is renamed.

To jaxlat, a JAX that has renamed something looks just like a jaxlat that asks for it by another name. Renaming on
this side also reaches what is compiled into XLA, such as its log lines.
"""

import re
import shutil
from pathlib import Path

import jaxlat

PACKAGE = Path(jaxlat.__file__).parent
NAMES = {
    "jax_compat/internals.py": """
        cache_hits xla_bridge _backends compilation_cache get_file_cache ClosedJaxpr raw_frames code_addr2line Scope
        ArrayImpl _jit_info static_argnums _lowering _compiler_options_kvs _profiler ProfilerSession host_tracer_level
        _cache_size absl_set_min_log_level _profile_state _profiler_server
    """,
    "jax_compat/allocator.py": "generate_pjrt_gpu_plugin_options memory_fraction",
    "jax_compat/binding.py": """
        _dce_jaxpr unsafe_am_i_under_a_jit extend_axis_env_nd _check_vma call_jaxpr custom_jvp_call user_context
        _convert_element_type zeros_like_aval get_bind_params
    """,
    "jax_compat/messages.py": "Reverse-mode backends",
    "jax_compat/modules.py": """
        _cached_lowering_to_hlo _cached_compilation closed_jaxpr lowering_result compiler_options_kvs da tuple_args
        allow_prop_to_inputs allow_prop_to_outputs host_callbacks computation from_hlo kept_var_idx
        module_to_bytecode serialize_portable_artifact deserialize_portable_artifact make_ir_context _lapack _xla
        _lowering _hlo compile_args in_mut get_compile_options compile_or_get_cached executable_devices DeviceList
        hlo_modules execute_sharded get_compiled_memory_stats arg_names result_paths xla_executable
    """,
    "jax_compat/primitives.py": "scan while cond jit conv_general_dilated callback debug_print random_split",
    "jax_compat/provenance.py": """
        source_info_util _source_info_context user_context trace_to_jaxpr reraise_with_filtered_traceback
        backward_pass check_nans tree_util conditionals unroll
    """,
    "jax_compat/retargeting.py": "_get_and_check_device_assignment canonicalize_platform _lowering",
    "jax_compat/stack.py": """
        _trace_for_jit control_flow body_fun true_fun branches init_val_flat value_and_grad_f _vjp3_bwd vmap_f _value
        array_constructors cache_miss jit_trace _cached_compilation host_callbacks _pjit_call_impl_python
        call_impl_cache_miss donated_invars _apply_primitive jit_func _fun _jit_info jit_info infer_params
        wrapped_fun static_broadcasted_tuple func_filename
    """,
    "jax_compat/tracing.py": """
        jaxpr_trace_duration jaxpr_to_mlir_module_duration backend_compile_duration cache_misses BACKEND_COMPILE_EVENT
        _scalar_listeners _event_duration_secs_listeners _event_listeners trace_to_jaxpr register_exclusion
        register_cache pgle_profiling_runs compile_or_get_cached trace_context trace_context_names
        flatten_one_level_with_keys _cache_write _cache global_state cache_key
    """,
    "jax_compat/xla_output.py": "Codegen ThunkEmitter hlo_pass_pipeline _src Compiled Constant op_name",
    "protocol/entry.py": "ir_compiler hlo_constant_folding cpu_compiler",
}
NOT_TESTED = {
    # Python's own.
    *("_fields", "_getframe"),
    # Flax's and Equinox's own.
    *("_cached", "_JitWrapper", "_static_fun", "_jit"),
    # These only choose the words of a finding.
    *("_iter", "_unstack", "_nan_check_posthook"),
    # Releases other than the tested one have these.
    *("_cond", "_create_pjit_jaxpr", "_initial_style_open_jaxpr", "_jvp", "_vjp", "_vjp3_callable"),
    *("_vjp_pullback_wrapper",),
}
EVERY = [(file, name) for file, names in NAMES.items() for name in names.split()]


def renamed_copy(folder, file, name):
    """Returns the folder to put on the path. A function of jaxlat's own that has the same name keeps it."""
    shutil.copytree(PACKAGE, folder / "jaxlat")
    path = folder / "jaxlat" / file
    text, count = re.subn(rf"""(?<=["'./ (,])(?<!def )(?<!import ){re.escape(name)}\b""", _marked, path.read_text())
    assert count, f"{file} no longer has {name}"
    path.write_text(text)
    return folder


def _marked(found):
    """Only text in a string, or an attribute, can be JAX's. A variable of jaxlat's is not."""
    line = found.string[found.string.rfind("\n", 0, found.start()) + 1 : found.start()]
    in_string = line.count('"') % 2 or line.count("'") % 2
    is_attribute = line.endswith(".") and not line.endswith(("self.", "stack.", "compiling.", "jax."))
    return f"gone_{found[0]}_gone" if in_string or is_attribute else found[0]

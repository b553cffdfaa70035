# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Registers the platform. No other module uses JAX's private API.

JAX turns several features on by the name of a platform, so they are added for ours here.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax._src import (
    array,
    callback,
    checkify,
    compilation_cache,
    core,
    debugging,
    dispatch,
    xla_bridge,
)
from jax._src.interpreters import mlir
from jax._src.lax import linalg

from pdev import _pjrt
from pdev._jax_pieces import cut_pieces
from pdev._tools import find_tool

PLATFORM = "pdev"
TESTED = "0.10.2, 0.12.1 and 0.12.2"


def _wrap(owner: Any, name: str, *parameters: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces a function that starts with `parameters`. The new one gets the old one first."""
    original = getattr(owner, name)
    if tuple(inspect.signature(original).parameters)[: len(parameters)] != parameters:
        raise AttributeError(f"its {name} has other parameters")

    def install(replacement: Callable[..., Any]) -> None:
        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        setattr(owner, name, wrapper)

    return install


def _borrow_lowerings() -> None:
    """The compiler knows the CPU's custom calls for these."""
    rules = mlir._platform_specific_lowerings
    primitives = [linalg.eigh_p, linalg.lu_p, linalg.svd_p, checkify.check_p]
    for primitive in [*primitives, debugging.debug_callback_p, debugging.debug_print_p]:
        rule = rules["cpu"][primitive].rule
        # A cached lowering would not keep its callback alive.
        mlir.register_lowering(primitive, rule, PLATFORM, cacheable=primitive in primitives[:3])


def _lower_on_host(primitive: Any, ctx: Any, *operands: Any, **parameters: Any) -> Any:
    def compute(*arrays: Any) -> list[Any]:
        return list(primitive.bind(*arrays, **parameters))

    types = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in ctx.avals_out]
    call = functools.partial(jax.pure_callback, compute, types)
    # The function may have been traced under another setting.
    with jax.enable_x64():
        return mlir.lower_fun(call, multiple_results=True)(ctx, *operands)


def _borrow_lapack() -> None:
    """The compiler lacks these, so a callback has JAX's CPU device compute them."""
    for name in "eig", "geqp3", "hessenberg", "schur", "tridiagonal":
        primitive = getattr(linalg, f"{name}_p")
        rule = functools.partial(_lower_on_host, primitive)
        mlir.register_lowering(primitive, rule, PLATFORM, cacheable=False)


def _lower_callbacks() -> None:
    names = "ctx", "callback", "token", "operands", "operand_avals", "result_avals"

    @_wrap(callback, "emit_python_callback", *names)
    def emit(
        original: Callable[..., Any],
        ctx: Any,
        function: Callable[..., Sequence[Any]],
        token: Any,
        operands: Sequence[Any],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        **options: Any,
    ) -> Any:
        if tuple(ctx.module_context.platforms) != (PLATFORM,):
            return original(ctx, function, token, operands, inputs, outputs, **options)
        if options.get("partitioned"):
            raise NotImplementedError("pdev has no partitioned callbacks; use shard_map")

        # The setting may be this thread's alone.
        has_x64 = jax.config.values["jax_enable_x64"]

        def run(*arrays: Any) -> list[Any]:
            with jax.enable_x64(has_x64):
                results = map(np.asarray, function(*arrays))
                return [np.asarray(x, jax.dtypes.canonicalize_dtype(x.dtype)) for x in results]

        own = _pjrt.Registration(_pjrt.Callback(run, inputs, outputs))
        ctx.module_context.add_keepalive(own)
        call = mlir.custom_call(
            "pdev_host_call",
            result_types=[
                mlir.ir.RankedTensorType.get(x.shape, mlir.dtype_to_ir_type(x.dtype))
                for x in outputs
            ],
            operands=operands,
            backend_config=str(own.id),
            has_side_effect=True,
        )
        # Calls keep their order, so the token passes by.
        return list(call.results), token, own


class _AsCpu:
    """A back end under the name of a platform whose programs JAX caches."""

    platform = "cpu"

    def __init__(self, backend: Any) -> None:
        self._backend = backend

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)


def _allow_persistent_cache() -> None:
    @_wrap(compilation_cache, "is_cache_used", "backend")
    def is_used(original: Callable[..., Any], backend: Any) -> Any:
        return original(_AsCpu(backend) if backend.platform == PLATFORM else backend)


def _reshard_by_pieces() -> None:
    """JAX itself would join the whole array on the host."""

    def join(x: Any, sharding: Any, pieces: list[Any]) -> Any:
        aval = jax.core.ShapedArray(x.shape, x.dtype, weak_type=x.weak_type)
        pieces = [
            jax.device_put(y, y.sharding.with_memory_kind(sharding.memory_kind)) for y in pieces
        ]
        return array.ArrayImpl(
            core.update_aval_with_sharding(aval, sharding), sharding, pieces, committed=True
        )

    @_wrap(array, "shard_sharded_device_array_slow_path", "x", "devices", "indices", "sharding")
    def reshard(
        original: Callable[..., Any], x: Any, devices: Any, indices: Any, sharding: Any, *rest: Any
    ) -> Any:
        if any(device.platform != PLATFORM for device in [*x.devices(), *devices]):
            return original(x, devices, indices, sharding, *rest)
        pieces = cut_pieces(x, devices, indices)
        return join(x, sharding, pieces)

    # Its program would have two meshes, whose devices are in different orders.
    @_wrap(dispatch, "_different_device_order_reshard", "x", "target_sharding", "copy")
    def reorder(original: Callable[..., Any], x: Any, sharding: Any, copy: Any) -> Any:
        places = sharding.addressable_devices_indices_map(x.shape)
        is_in_order = x.sharding._device_assignment == sharding._device_assignment
        if is_in_order or next(iter(places)).platform != PLATFORM:
            return original(x, sharding, copy)
        pieces = cut_pieces(x, list(places), list(places.values()))
        # The pieces may be the source's own buffers, so the original copies them.
        moved = join(x, sharding, pieces)
        result = original(moved, sharding, dispatch.ArrayCopySemantics.ALWAYS_COPY)
        if copy == dispatch.ArrayCopySemantics.DONATE_INPUT:
            x.delete()
        return result


def _export_dlpack() -> None:
    """JAX exports only from the platforms that it knows. Its CPU device shares our memory."""

    def to_cpu(x: Any) -> Any:
        if len(x.devices()) > 1 or next(iter(x.devices())).platform != PLATFORM:
            return x
        return jax.device_put(np.asarray(x.block_until_ready()), jax.devices("cpu")[0])

    for name in "__dlpack__", "__dlpack_device__":
        _wrap(array.ArrayImpl, name, "self")(
            lambda original, x, **given: original(to_cpu(x), **given)
        )


def register() -> None:
    try:
        mlir._platforms_with_donation.append(PLATFORM)
        xla_bridge._nonexperimental_plugins.add(PLATFORM)
        compiler = find_tool("pd-compile")
        options = {"compiler": compiler} if compiler else {}
        xla_bridge.register_plugin(PLATFORM, library_path=_pjrt.PATH, options=options)
        _pjrt.load()
        _borrow_lowerings()
        _borrow_lapack()
        _lower_callbacks()
        _allow_persistent_cache()
        _reshard_by_pieces()
        _export_dlpack()
    except (AttributeError, KeyError, TypeError) as error:
        message = f"pdev works with JAX {TESTED}, and JAX {jax.__version__} differs: {error}"

        # JAX would only log an exception from here.
        def refuse() -> None:
            raise RuntimeError(message)

        xla_bridge.register_backend_factory(PLATFORM, refuse, fail_quietly=False)
    # Callbacks and DLPack hand their arrays to JAX's own CPU device.
    platforms = jax.config.values["jax_platforms"]
    if "cpu" not in platforms.split(","):
        jax.config.update("jax_platforms", f"{platforms},cpu")

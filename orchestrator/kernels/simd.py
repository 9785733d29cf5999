"""SIMD vectors: eight doubles as one value inside numba kernels.

LLVM does not vectorise shuffles, and vectorises short loops badly, so the hot kernels name
their vectors. They become one AVX-512 register, two AVX2 or four NEON registers.
`&` and `^` act on the 512 bits. Indices count doubles in a C-contiguous array, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from mocu.arrays import Floats
from mocu.kernels.jit import njit

LANES = 8
"""The doubles in one vector."""
SimdVector = Any
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_BARE: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_F = TypeVar("_F", bound=Callable[..., Any])


def kernel(function: _F) -> _F:
    """Compile a function that allocates nothing: cached on disk, and free of the GIL.

    Without numba's runtime, passing an array costs no atomic reference count.
    """
    return cast(_F, njit(cache=True, nogil=True, **_BARE)(function))


def step(function: _F) -> _F:
    """Compile a small part of a kernel, to be inlined there. Python cannot call it."""
    return cast(_F, njit(forceinline=True, no_cpython_wrapper=True, **_BARE)(function))


def padded(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return -(-count // LANES) * LANES


def aligned(count: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two lines."""
    raw = np.zeros(count + LANES)
    skip = -(raw.ctypes.data // 8) % LANES
    return raw[skip : skip + count]


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="SimdVector")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front: Any) -> None:
        super().__init__(manager, front, _VECTOR)


def _arithmetic(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def typer(context: Any) -> Any:
        return lambda left, right: _vector if left == right == _vector else None

    @lower_builtin(symbol, _VectorType, _VectorType)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if instruction.startswith("f"):
            return getattr(builder, instruction)(*args, flags=("contract",))
        words = (builder.bitcast(arg, ir.VectorType(ir.IntType(64), LANES)) for arg in args)
        return builder.bitcast(getattr(builder, instruction)(*words), _VECTOR)


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.and_, "and_")
_arithmetic(operator.xor, "xor")


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), LANES), order)
    return builder.shuffle_vector(vector, vector, mask)


def _is_doubles(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float64 and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """`array.flat[index : index + 8]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=8)

    return (_vector(array, types.intp), emit) if _is_doubles(array) else None


@intrinsic
def gather(typing: Any, array: Any, places: Any, index: Any) -> Any:
    """`array[places[index : index + 8]]`, by plain loads: they beat the gather instruction."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = context.make_array(array)(context, builder, args[0]).data
        first = builder.gep(context.make_array(places)(context, builder, args[1]).data, [args[2]])
        vector = ir.Constant(_VECTOR, None)
        for lane in map(ir.IntType(32), range(LANES)):
            place = builder.zext(builder.load(builder.gep(first, [lane])), ir.IntType(64))
            vector = builder.insert_element(
                vector, builder.load(builder.gep(values, [place])), lane
            )
        return vector

    fits = _is_doubles(array) and places.dtype == types.uint32 and places.layout == "C"
    return (_vector(array, places, types.intp), emit) if fits else None


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """`array.flat[index : index + 8] = vector`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=8)
        return context.get_dummy_value()

    return (types.void(array, types.intp, _vector), emit) if _is_doubles(array) else None


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """`value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(_VECTOR, None), args[0], ir.IntType(32)(0))
        return _shuffle(builder, first, [0] * LANES)

    return _vector(types.float64), emit


def _horizontal(name: str, *start: float) -> Any:
    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = [*map(ir.DoubleType(), start), *args]
            kind = ir.FunctionType(ir.DoubleType(), [value.type for value in values])
            function = cgutils.get_or_insert_function(
                builder.module, kind, f"llvm.vector.reduce.{name}.v{LANES}f64"
            )
            return builder.call(function, values, fastmath=("reassoc", "nsz", "nnan"))

        return types.float64(_vector), emit

    return reduce


total = _horizontal("fadd", 0.0)
horizontal_min = _horizontal("fmin")


@intrinsic
def minimum(typing: Any, left: Any, right: Any) -> Any:
    """The smaller value in each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args), *args)

    return _vector(_vector, _vector), emit


@intrinsic
def hadamard(typing: Any, vector: Any) -> Any:
    """The unnormalised Walsh–Hadamard transform of the eight lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        for bit in (1, 2, 4):
            signs = ir.Constant(_VECTOR, [-1.0 if lane & bit else 1.0 for lane in range(LANES)])
            partner = _shuffle(builder, value, [lane ^ bit for lane in range(LANES)])
            signed = builder.fmul(value, signs, flags=("contract",))
            value = builder.fadd(signed, partner, flags=("contract",))
        return value

    return _vector(_vector), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to fetch `array.flat[index]` into the second-level cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, word = _address(context, builder, array, *args), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(2), word(1)])  # read, level 2, data
        return context.get_dummy_value()

    return (types.void(array, types.intp), emit) if _is_doubles(array) else None

"""NumPy's dtypes, and their relation to DLPack's types.

NumPy has no bfloat16 or float8 of its own. Without `ml_dtypes`, such a type gets a stand-in: a record with one
opaque field of that name. Arrays of it can still move and be cast among the frameworks.
"""

import functools
import importlib
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]
DLDataType: TypeAlias = tuple[int, int, int]

# Each type's DLDataTypeCode and bits.
_NUMPY_TYPES = {
    **{f"int{bits}": (0, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (1, bits) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (2, bits) for bits in (16, 32, 64)},
    **{f"complex{bits}": (5, bits) for bits in (64, 128)},
    "bool": (6, 8),
}
_FLOAT8 = ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
_ML_TYPES = {"bfloat16": (4, 16), **{f"float8_{name}": (code, 8) for code, name in enumerate(_FLOAT8, start=7)}}
_TYPES = {name: (code, bits, 1) for name, (code, bits) in (_NUMPY_TYPES | _ML_TYPES).items()}
_STAND_INS = {np.dtype([(name, f"V{bits // 8}")]): name for name, (_, bits) in _ML_TYPES.items()}


@functools.cache
def _named(name: str) -> DType:
    if name not in _ML_TYPES:
        return np.dtype(name)
    try:
        return np.dtype(getattr(importlib.import_module("ml_dtypes"), name))  # type: ignore[no-any-return]
    except (ImportError, AttributeError):
        return next(dtype for dtype, its_name in _STAND_INS.items() if its_name == name)


def name_of(dtype: DType) -> str:
    return _STAND_INS.get(dtype) or str(dtype)


def parse(dtype: Any) -> DType:
    """The dtype that a caller means: anything that NumPy takes, a name such as "bfloat16", or one of PyTorch's."""
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.")
    parsed = check_plain(_named(dtype) if isinstance(dtype, str) else np.dtype(dtype))
    if parsed.shape:
        raise TypeError(f"the dtype {parsed} is a subarray; put its axes in the array's shape")
    return parsed


def check_plain(dtype: DType) -> DType:
    if dtype.hasobject:
        raise TypeError(f"elements of dtype {dtype} refer to Python's memory, so they cannot be moved as bytes")
    return dtype


def check_in_numpy(dtype: DType) -> None:
    if name := _STAND_INS.get(dtype):
        raise TypeError(f"NumPy has {name} only through the package ml_dtypes; install that, or use another dtype")


def native(dtype: DType) -> DType:
    # `isnative` overlooks the subarrays of a record.
    return dtype if dtype.isnative and dtype.names is None else dtype.newbyteorder("=")


@functools.cache
def from_dlpack(code: int, bits: int, lanes: int) -> DType:
    for name, known in _TYPES.items():
        if known == (code, bits, lanes):
            return _named(name)
    raise TypeError(f"no dtype matches DLPack's type with code {code}, {bits} bits and {lanes} lanes")


@functools.lru_cache
def to_dlpack(dtype: DType) -> DLDataType | None:
    """DLPack's type for a dtype of either byte order, if it has one."""
    return _TYPES.get(_STAND_INS.get(dtype) or dtype.name)


@functools.lru_cache
def check_casting(src: DType, dst: DType, casting: Any) -> None:
    """Raises what `numpy.copyto` would. A stand-in counts as a float that no other type casts to safely."""
    if src == dst or not (src in _STAND_INS or dst in _STAND_INS):
        allowed = np.can_cast(src, dst, casting)
    elif dst in _STAND_INS:
        allowed = np.can_cast("f8" if src in _STAND_INS else np.promote_types(src, "f8"), "f4", casting)
    else:
        allowed = np.can_cast("f4", dst, casting) and casting not in ("no", "equiv")
    if not allowed:
        raise TypeError(f"cannot cast from {name_of(src)} to {name_of(dst)} according to the rule {casting!r}")


def field_ranges(dtype: DType) -> list[tuple[int, int]]:
    """The ranges of a record's bytes that belong to its fields, in order, with neighbours joined."""
    ranges: list[tuple[int, int]] = []
    for start, end in sorted(_leaves(dtype, 0)):
        if ranges and start <= ranges[-1][1]:
            ranges[-1] = (ranges[-1][0], max(end, ranges[-1][1]))
        elif start < end:
            ranges.append((start, end))
    return ranges


def _leaves(dtype: DType, start: int) -> Iterator[tuple[int, int]]:
    if dtype.fields is not None:
        for field, offset, *_ in dtype.fields.values():
            yield from _leaves(field, start + offset)
    elif dtype.base.fields is not None and dtype.itemsize > 0:
        for offset in range(0, dtype.itemsize, dtype.base.itemsize):
            yield from _leaves(dtype.base, start + offset)
    else:
        yield start, start + dtype.itemsize

"""Finds how elements of one dtype become those of another. NumPy does the casts that Wharf does not have."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _dtypes, _wharf
from ._dtypes import DType
from ._wharf import Conversion, Operand


class Scale(NamedTuple):
    """A call's scale and offset, broadcast to each other."""

    shape: tuple[int, ...]
    # The axis that they vary along, counted back from the last one.
    axis: int | None
    scales: tuple[float, ...]
    offsets: tuple[float, ...]


def parse_scale(scale: ArrayLike | None, offset: ArrayLike | None) -> Scale | None:
    if scale is None and offset is None:
        return None
    # Adding -0.0 changes no value, not even the sign of a zero.
    given = (1.0 if scale is None else scale, -0.0 if offset is None else offset)
    scales, offsets = np.broadcast_arrays(*(np.asarray(it).astype(np.float64, casting="same_kind") for it in given))
    axes = [axis for axis, extent in enumerate(reversed(scales.shape)) if extent != 1]
    if len(axes) > 1:
        raise ValueError(f"scale and offset have shape {scales.shape}, but may vary along one axis only")
    return Scale(scales.shape, axes[0] if axes else None, tuple(scales.flat), tuple(offsets.flat))


def check_scale(scale: Scale, shape: tuple[int, ...]) -> None:
    if len(scale.shape) > len(shape) or (scale.axis is not None and shape[~scale.axis] != len(scale.scales)):
        raise ValueError(f"could not broadcast scale and offset from shape {scale.shape} into shape {shape}")


def prepare(src: Operand, dtype: DType, scale: Scale | None, stream: int | None) -> tuple[Operand, Conversion | None]:
    """The source to transfer so that `dtype` arrives, and the cast that it needs on the way, if any."""
    if scale is not None:
        if cast := _cast(src.dtype, dtype, scale):
            return src, cast
        raise TypeError(f"a cast from {_dtypes.name_of(src.dtype)} to {_dtypes.name_of(dtype)} takes no scale")
    if src.dtype == dtype:
        return src, None
    if cast := _plain_cast(src.dtype, dtype):
        return src, cast
    _dtypes.check_in_numpy(src.dtype)
    _dtypes.check_in_numpy(dtype)
    host = empty_ndarray(src.shape, src.dtype)
    _wharf.transfer([(_wharf.from_ndarray(host, host.dtype), src, None)], stream, False)
    host = host.astype(dtype)
    if host.dtype != dtype:
        # NumPy has completed a dtype such as "U" from the source's, and has kept that one's byte order.
        host = host.astype(_dtypes.native(host.dtype), copy=False)
    return _wharf.from_ndarray(host, host.dtype), None


def empty_ndarray(shape: Sequence[int], dtype: DType) -> np.ndarray[Any, Any]:
    """An array of exactly this dtype. `numpy.empty` would widen strings of no length, and a copy would overread."""
    return np.ndarray(shape, dtype)


def fields_only(dtype: DType) -> Conversion | None:
    """A copy that leaves a record's padding alone, since a view of some fields has the others there."""
    return None if dtype.names is None else Conversion.fields(_dtypes.field_ranges(dtype))


def _cast(src: DType, dst: DType, scale: Scale | None = None) -> Conversion | None:
    src_type, dst_type = _dtypes.to_dlpack(src), _dtypes.to_dlpack(dst)
    if src_type is None or dst_type is None:
        return None
    pairs = None if scale is None else (scale.axis, scale.scales, scale.offsets)
    return Conversion.cast((src_type, src.str[0] == ">"), (dst_type, dst.str[0] == ">"), pairs)


_plain_cast = functools.lru_cache(_cast)


def as_array(value: Any, dtype: DType, casting: Any, scale: Scale | None) -> np.ndarray[Any, Any]:
    """What `numpy.copyto` makes of a source that is no array. A Python number takes the destination's type."""
    if type(value) in (int, float, complex) and scale is None and dtype.kind in "biufc":
        array = np.empty((), dtype)
        np.copyto(array, value, casting)
        return array
    return np.asarray(value)

"""The three calls that move arrays. Each checks all its arrays before it writes to any."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _conversions, _dtypes, _protocols, _trees, _wharf
from ._arrays import DeviceArray, check_device
from ._dtypes import DType
from ._wharf import Conversion, Operand, Transfer

Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]
Order: TypeAlias = Literal["C", "F", "A", "K"]
_Key = TypeVar("_Key")
_Pair: TypeAlias = tuple[Operand, Operand, Conversion | None]
# Takes a new array's shape, its axes as `_axes` gives them, its dtype, its device and the call's stream. Returns the
# array and its operand.
_Allocator: TypeAlias = Callable[
    [tuple[int, ...], Sequence[int] | None, DType, int | None, int | None], tuple[Any, Operand]
]


# fmt: off
@overload
def copyto(dst: Any, src: Any, *, casting: Casting = ..., stream: Any = ..., non_blocking: Literal[False] = ...,
           scale: ArrayLike | None = ..., offset: ArrayLike | None = ...) -> None: ...
@overload
def copyto(dst: Any, src: Any, *, casting: Casting = ..., stream: Any = ..., non_blocking: Literal[True],
           scale: ArrayLike | None = ..., offset: ArrayLike | None = ...) -> Transfer: ...
@overload
def copyto(dst: Any, src: Any, *, casting: Casting = ..., stream: Any = ..., non_blocking: bool,
           scale: ArrayLike | None = ..., offset: ArrayLike | None = ...) -> Transfer | None: ...
# fmt: on
def copyto(
    dst: Any,
    src: Any,
    *,
    casting: Casting = "same_kind",
    stream: Any = None,
    non_blocking: bool = False,
    scale: ArrayLike | None = None,
    offset: ArrayLike | None = None,
) -> Transfer | None:
    """Copies `src` into `dst` as `numpy.copyto` does, wherever each of them is.

    Args:
        dst: An array, or a list, tuple or dict of arrays. Their small members move in batches.
        src: An array or a scalar that broadcasts to `dst`, or the same containers of them. It may overlap `dst`.
        casting: NumPy's rule for which dtypes may differ.
        stream: A stream to use in place of the current stream of the arrays' framework.
        non_blocking: Whether to return a `Transfer` at once. Both arrays then stay alive until it ends, and the
            processor must leave them alone.
        scale, offset: Each element `x` gives `x * scale + offset`, computed in float64. They broadcast to `dst`,
            and may vary along one axis of up to 16 elements.

    Raises:
        TypeError: The rule forbids the cast, an array holds objects, or `dst` is no array.
        ValueError: The shapes do not broadcast, or `dst` is read-only.
    """
    handle = None if stream is None else _protocols.stream_handle(stream)
    scaling = _conversions.parse_scale(scale, offset)
    pairs: list[_Pair] = []

    def add(dst: Any, src: Any) -> None:
        target = _protocols.destination(dst)
        dtype = target.dtype
        # Bytes are a buffer, except that NumPy fills an array of strings or of raw elements with them.
        fills = isinstance(src, bytes) and issubclass(dtype.type, np.flexible) and dtype.names is None
        source = None if fills else _protocols.source(src, handle)
        source = source or _source(_conversions.as_array(src, dtype, casting, scaling), handle)
        _dtypes.check_casting(source.dtype, dtype, casting)
        if scaling is not None:
            _conversions.check_scale(scaling, target.shape)
        source, cast = _conversions.prepare(source, dtype, scaling, handle)
        pair = target, source, cast or _conversions.fields_only(dtype)
        _wharf.check_layouts(pair)
        pairs.append(pair)

    _trees.visit_pairs(add, dst, src)
    return _wharf.transfer(pairs, handle, bool(non_blocking))


# fmt: off
@overload
def to_device(src: dict[_Key, Any], *, device: int | None = ..., dtype: Any = ..., order: Order = ...,  # type: ignore[overload-overlap]
              stream: Any = ..., scale: ArrayLike | None = ..., offset: ArrayLike | None = ...) -> dict[_Key, Any]: ...
@overload
def to_device(src: list[Any], *, device: int | None = ..., dtype: Any = ..., order: Order = ...,  # type: ignore[overload-overlap]
              stream: Any = ..., scale: ArrayLike | None = ..., offset: ArrayLike | None = ...) -> list[Any]: ...
@overload
def to_device(src: tuple[Any, ...], *, device: int | None = ..., dtype: Any = ..., order: Order = ...,  # type: ignore[overload-overlap]
              stream: Any = ..., scale: ArrayLike | None = ..., offset: ArrayLike | None = ...) -> tuple[Any, ...]: ...
@overload
def to_device(src: object, *, device: int | None = ..., dtype: Any = ..., order: Order = ...,
              stream: Any = ..., scale: ArrayLike | None = ..., offset: ArrayLike | None = ...) -> DeviceArray: ...
# fmt: on
def to_device(
    src: object,
    *,
    device: int | None = None,
    dtype: Any = None,
    order: Order = "C",
    stream: Any = None,
    scale: ArrayLike | None = None,
    offset: ArrayLike | None = None,
) -> Any:
    """Returns a new `DeviceArray` with the elements of `src`, which is ready for use on any stream.

    Args:
        src: An array, or a list, tuple or dict of arrays. Those give the same containers.
        device: The device's number. By default it is the source's, or for a source on the host the current one.
        dtype: The new type, as for `astype`. By default it is the source's. Its byte order is always native.
        order: The layout in memory, as for `astype`.
        stream, scale, offset: As for `copyto`.
    """
    device = check_device(device)
    if type(src) is np.ndarray and order == "C" and dtype is stream is scale is offset is None:
        # The general way would add a tenth to the time of a small upload.
        own = src.dtype
        if own.isnative and own.kind in "biufc":
            target = _wharf.allocate(src.shape, None, own, device, None, False)
            _wharf.transfer([(target, _wharf.from_ndarray(src, own), None)], None, False)
            return DeviceArray(target)
    return _copy_to_new(_allocate_on_device, src, device, dtype, order, stream, scale, offset)


# fmt: off
@overload
def to_host(src: dict[_Key, Any], *, dtype: Any = ..., order: Order = ..., stream: Any = ...,  # type: ignore[overload-overlap]
            scale: ArrayLike | None = ..., offset: ArrayLike | None = ...) -> dict[_Key, Any]: ...
@overload
def to_host(src: list[Any], *, dtype: Any = ..., order: Order = ..., stream: Any = ...,  # type: ignore[overload-overlap]
            scale: ArrayLike | None = ..., offset: ArrayLike | None = ...) -> list[Any]: ...
@overload
def to_host(src: tuple[Any, ...], *, dtype: Any = ..., order: Order = ..., stream: Any = ...,  # type: ignore[overload-overlap]
            scale: ArrayLike | None = ..., offset: ArrayLike | None = ...) -> tuple[Any, ...]: ...
@overload
def to_host(src: object, *, dtype: Any = ..., order: Order = ..., stream: Any = ...,
            scale: ArrayLike | None = ..., offset: ArrayLike | None = ...) -> NDArray[Any]: ...
# fmt: on
def to_host(
    src: object,
    *,
    dtype: Any = None,
    order: Order = "C",
    stream: Any = None,
    scale: ArrayLike | None = None,
    offset: ArrayLike | None = None,
) -> Any:
    """Returns a new `numpy.ndarray` with the elements of `src`. The arguments are as for `to_device`."""
    return _copy_to_new(_allocate_on_host, src, None, dtype, order, stream, scale, offset)


def _allocate_on_device(
    shape: tuple[int, ...], axes: Sequence[int] | None, dtype: DType, device: int | None, stream: int | None
) -> tuple[DeviceArray, Operand]:
    operand = _wharf.allocate(shape, axes, dtype, device, stream, False)
    return DeviceArray(operand), operand


def _allocate_on_host(
    shape: tuple[int, ...], axes: Sequence[int] | None, dtype: DType, device: int | None, stream: int | None
) -> tuple[NDArray[Any], Operand]:
    if dtype.names is not None:
        _dtypes.check_in_numpy(dtype)
    if axes is None:
        array = _conversions.empty_ndarray(shape, dtype)
    else:
        array = _conversions.empty_ndarray([shape[axis] for axis in axes], dtype).transpose(np.argsort(axes).tolist())
    operand = _wharf.from_ndarray(array, dtype)
    _wharf.touch_pages(operand)
    return array, operand


def _copy_to_new(
    allocate: _Allocator,
    src: Any,
    device: int | None,
    dtype: Any,
    order: Order,
    stream: Any,
    scale: ArrayLike | None,
    offset: ArrayLike | None,
) -> Any:
    if order not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be 'C', 'F', 'A' or 'K', not {order!r}")
    handle = None if stream is None else _protocols.stream_handle(stream)
    scaling = _conversions.parse_scale(scale, offset)
    asked = None if dtype is None else _dtypes.parse(dtype)
    pairs: list[_Pair] = []

    def add(src: Any) -> Any:
        original = _source(src, handle)
        dtype = _dtypes.native(original.dtype if asked is None else asked)
        if scaling is not None:
            _conversions.check_scale(scaling, original.shape)
        source, cast = _conversions.prepare(original, dtype, scaling, handle)
        axes = None if order == "C" else _axes(original, order)
        where = original.device if device is None else device
        # NumPy's own casts may complete the dtype, as with the length of a string.
        array, target = allocate(source.shape, axes, dtype if cast else source.dtype, where, handle)
        pairs.append((target, source, cast))
        return array

    result = _trees.map_leaves(add, src)
    _wharf.transfer(pairs, handle, False)
    return result


def _source(array: Any, stream: int | None) -> Operand:
    if (operand := _protocols.source(array, stream)) is None:
        raise _protocols.not_an_array("the source", array)
    return operand


def _axes(source: Operand, order: Order) -> Sequence[int] | None:
    """The axes of a new array from the slowest to the fastest, or None for C order."""
    shape, strides = source.shape, source.strides
    if order == "K":
        return sorted(range(len(shape)), key=lambda axis: -abs(strides[axis]))
    if order == "A":
        step = source.dtype.itemsize
        for extent, stride in zip(shape, strides, strict=True):
            if extent != 1 and stride != step:
                return None
            step *= extent
    return range(len(shape))[::-1]

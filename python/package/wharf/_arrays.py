"""The package's own arrays, on a device or in pinned memory."""

import math
import operator
from collections.abc import Sequence
from typing import Any, Literal, NoReturn, SupportsIndex, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from . import _dtypes, _wharf
from ._dtypes import DType

Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

# Values of DLDeviceType.
_CPU, _CUDA = 1, 2


@final
class DeviceArray:
    """A dense array in a device's memory, made by `to_device` or `empty`.

    It computes nothing. `torch.from_dlpack`, `cupy.from_dlpack`, `jax.numpy.from_dlpack` and whatever reads
    `__cuda_array_interface__` share its memory, and keep that alive.
    """

    __module__ = "wharf"
    __slots__ = ("__weakref__", "_operand")

    def __init__(self, operand: _wharf.Operand) -> None:
        if type(operand) is not _wharf.Operand:
            raise TypeError("a DeviceArray is made by wharf.to_device or wharf.empty")
        self._operand = operand

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of elements along each axis."""
        return self._operand.shape

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._operand.dtype

    @property
    def strides(self) -> tuple[int, ...]:
        """The step along each axis, in bytes."""
        return self._operand.strides

    @property
    def device(self) -> int:
        """The number of the device that holds the array."""
        return self._operand.device or 0

    def __repr__(self) -> str:
        dtype = _dtypes.name_of(self.dtype)
        return f"DeviceArray(shape={self.shape}, dtype={dtype}, strides={self.strides}, device={self.device})"

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError("a DeviceArray does not become a NumPy array implicitly; use wharf.to_host")

    def __dlpack_device__(self) -> tuple[int, int]:
        return _wharf.dlpack_device(self.device)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Exports the array, as the array API standard defines it."""
        dtype = _dtypes.to_dlpack(self.dtype)
        if dtype is None:
            raise BufferError(f"DLPack has no type for {self.dtype}")
        moves = dl_device is not None and tuple(dl_device) != self.__dlpack_device__()
        if moves and (copy is False or dl_device != (_CPU, 0)):
            raise BufferError(f"the array can be exported to its own device, or copied to the CPU, not to {dl_device}")
        array = self
        if moves or copy:
            from ._transfers import to_device, to_host  # That module needs this class.

            if moves:
                return to_host(self, order="K").__dlpack__(max_version=max_version)
            array = to_device(self, order="K")
        versioned = max_version is not None and max_version[0] >= 1
        consumer = None if stream == -1 else stream or 0
        return _wharf.to_dlpack(array._operand, dtype, consumer, versioned, bool(copy))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """Exports the array, after waiting for its transfers."""
        if self.__dlpack_device__()[0] != _CUDA:
            raise AttributeError("only an array on a CUDA device has __cuda_array_interface__")
        return {
            "version": 3,
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "data": (_wharf.export_address(self._operand), False),
            "stream": None,
        }


def empty(
    shape: Shape, dtype: Any = "float64", *, device: int | None = None, order: Literal["C", "F"] = "C"
) -> DeviceArray:
    """Returns a `DeviceArray` whose elements are not set, on the current device by default."""
    extents, dtype = _layout(shape, dtype, order)
    axes = range(len(extents))[::-1] if order == "F" else None
    return DeviceArray(_wharf.allocate(extents, axes, dtype, check_device(device), None, True))


def empty_pinned(shape: Shape, dtype: Any = "float64", *, order: Literal["C", "F"] = "C") -> NDArray[Any]:
    """Returns a NumPy array in page-locked memory, which a device reads and writes with no help from the processor.

    Pinning is slow and freeing waits for the device, so keep such an array and reuse it.
    """
    extents, dtype = _layout(shape, dtype, order)
    _dtypes.check_in_numpy(dtype)
    memory: Any = _wharf.PinnedMemory(math.prod(extents) * dtype.itemsize)
    return np.ndarray(extents, dtype, memory, order=order)


def _layout(shape: Any, dtype: Any, order: str) -> tuple[tuple[int, ...], DType]:
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    # An array without elements settles what NumPy makes of a string with no size.
    probe = np.empty(0, _dtypes.native(_dtypes.parse(dtype)))
    extents = tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))
    if min(extents, default=0) < 0 or math.prod(filter(None, extents)) * max(probe.itemsize, 1) >= 2**63:
        raise ValueError(f"the shape {extents} has a negative extent, or is too large")
    return extents, probe.dtype


def check_device(device: Any) -> int | None:
    if device is None:
        return None
    if not hasattr(device, "__index__"):
        raise TypeError(f"device must be a device's number, not {device!r}")
    if not 0 <= (number := operator.index(device)) < 2**32:
        raise ValueError(f"there is no device {number}")
    return number

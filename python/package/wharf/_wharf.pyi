from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, final

import numpy as np

_DType: TypeAlias = np.dtype[Any]
_DLDataType: TypeAlias = tuple[int, int, int]
_DTypeOf: TypeAlias = Callable[[int, int, int], _DType]

VERSION: str

@final
class Operand:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> _DType: ...
    @property
    def read_only(self) -> bool: ...
    @property
    def device(self) -> int | None: ...

@final
class Conversion:
    @staticmethod
    def fields(ranges: Sequence[tuple[int, int]]) -> Conversion: ...
    @staticmethod
    def cast(
        src: tuple[_DLDataType, bool],
        dst: tuple[_DLDataType, bool],
        scale: tuple[int | None, Sequence[float], Sequence[float]] | None,
    ) -> Conversion | None: ...

@final
class PinnedMemory:
    def __new__(cls, bytes: int) -> PinnedMemory: ...

@final
class Transfer:
    """The handle of a non-blocking transfer. Dropping it neither waits nor cancels."""

    def wait(self) -> None:
        """Returns when the destination holds the data, or raises the error that stopped the transfer."""

    def done(self) -> bool:
        """Returns whether the transfer has ended, without waiting for it."""

def device_count() -> int:
    """The number of devices, which is 0 on a machine without a GPU."""

def empty_cache() -> None:
    """Gives the pools' idle memory back to the devices, so that other libraries can allocate it."""

def allocate(
    shape: Sequence[int], axes: Sequence[int] | None, dtype: _DType, device: int | None, stream: int | None, wait: bool
) -> Operand: ...
def check_layouts(pair: tuple[Operand, Operand, Conversion | None]) -> None: ...
def dlpack_device(device: int) -> tuple[int, int]: ...
def export_address(array: Operand) -> int: ...
def from_capsule(capsule: object, dtype_of: _DTypeOf, current_stream: Callable[[int], int]) -> Operand: ...
def from_cuda_interface(
    array: object,
    data: tuple[int, bool],
    shape: Sequence[int],
    strides: Sequence[int] | None,
    dtype: _DType,
    itemsize: int,
    stream: int | None,
) -> Operand: ...
def from_dlpack(array: object, dtype_of: _DTypeOf) -> Operand: ...
def from_exchange_api(array: object, api: object, dtype_of: _DTypeOf) -> Operand | None: ...
def from_ndarray(array: np.ndarray[Any, Any], dtype: _DType) -> Operand: ...
def pool_bytes() -> tuple[int, int]: ...
def to_dlpack(array: Operand, dtype: _DLDataType, stream: int | None, versioned: bool, copied: bool) -> Any: ...
def touch_pages(array: Operand) -> None: ...
def transfer(
    pairs: Sequence[tuple[Operand, Operand, Conversion | None]], stream: int | None, non_blocking: bool
) -> Transfer | None: ...
def wait_for_all() -> None: ...

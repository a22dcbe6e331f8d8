"""Chooses the protocol by which an array or a stream is read, and covers what the protocols leave unsaid."""

from typing import Any

import numpy as np

from . import _dtypes, _frameworks, _wharf
from ._arrays import DeviceArray
from ._frameworks import is_instance
from ._wharf import Operand


def source(array: Any, stream: int | None = None) -> Operand | None:
    """An array to read from, or None if the object has none of the protocols. `stream` is the call's own, if any."""
    if isinstance(array, np.ndarray):
        return _wharf.from_ndarray(array, _dtypes.check_plain(array.dtype))
    if isinstance(array, DeviceArray):
        return array._operand
    if isinstance(array, np.generic):
        return source(np.asarray(array))
    if is_instance(array, "torch", "Tensor"):
        array = array.detach() if array.requires_grad else array
        if array.is_conj() or array.is_neg():
            # PyTorch keeps these two as flags, which DLPack would lose.
            array = _frameworks.resolved(array, stream)
    return _foreign(array)


def destination(array: Any) -> Operand:
    """An array to write to."""
    if is_instance(array, "jax", "Array"):
        raise ValueError("the destination is read-only, as every JAX array is")
    if is_instance(array, "torch", "Tensor"):
        if array.requires_grad:
            raise ValueError("the destination requires grad, and autograd would not see the copy; pass its detach()")
        if array.is_conj() or array.is_neg():
            raise ValueError("the destination is a lazily conjugated or negated view, which is read-only here")
    operand = None if isinstance(array, np.generic) else source(array)
    if operand is None:
        raise not_an_array("the destination", array)
    if operand.read_only:
        raise ValueError("the destination is read-only")
    return operand


def not_an_array(role: str, array: object) -> TypeError:
    protocols = "DLPack, __cuda_array_interface__ or the buffer protocol"
    return TypeError(f"{role} must be an array, with {protocols}, not {type(array).__name__}")


def _foreign(array: Any) -> Operand | None:
    """Prefers the protocols that name the framework's current stream."""
    api = getattr(type(array), "__dlpack_c_exchange_api__", None)
    if api is not None and (operand := _wharf.from_exchange_api(array, api, _dtypes.from_dlpack)):
        return operand
    if is_instance(array, "torch", "Tensor"):
        return _frameworks.from_tensor(array)
    has_dlpack = hasattr(array, "__dlpack__")
    # JAX names no stream in its interface, and waits for the array before it gives one.
    if not is_instance(array, "jax", "Array"):
        interface = getattr(array, "__cuda_array_interface__", None)
        if interface is not None and (interface.get("stream") is not None or not has_dlpack):
            return _from_cuda_interface(array, interface)
    if has_dlpack:
        return _wharf.from_dlpack(array, _dtypes.from_dlpack)
    try:
        return source(np.asarray(memoryview(array)))
    except TypeError:
        if hasattr(array, "__array_interface__") or hasattr(array, "__array__"):
            # The result may be a copy, so writing to it could be lost.
            view = np.asarray(array).view()
            view.flags.writeable = False
            return source(view)
        return None


def _from_cuda_interface(array: Any, interface: dict[str, Any]) -> Operand:
    if interface.get("mask") is not None:
        raise TypeError("an array with a mask in its __cuda_array_interface__ cannot be moved")
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V":
        # The interface has no name for types such as bfloat16, but the array may have one.
        own = getattr(array, "dtype", None)
        if isinstance(own, np.dtype) and own.itemsize == dtype.itemsize:
            dtype = own
        elif any(field[0] for field in interface.get("descr", ())):
            dtype = np.lib.format.descr_to_dtype(interface["descr"])
    address, read_only = interface["data"]
    return _wharf.from_cuda_interface(
        array,
        (address or 0, bool(read_only)),
        interface["shape"],
        interface.get("strides"),
        _dtypes.check_plain(dtype),
        dtype.itemsize,
        interface.get("stream"),
    )


def stream_handle(stream: Any) -> int:
    """The driver's handle of a stream: an integer, or an object of PyTorch, CuPy or `cuda.core`."""
    if hasattr(stream, "__cuda_stream__"):
        handle = stream.__cuda_stream__()[1]
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or isinstance(handle, bool):
        raise TypeError(f"stream must be a framework's stream or its handle, not {type(stream).__name__}")
    if not 0 <= handle < 2**64:
        raise ValueError(f"{handle} is not the handle of a stream")
    return handle

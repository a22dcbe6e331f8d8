"""What must be asked of PyTorch and CuPy themselves, because no protocol covers it. This imports neither."""

import contextlib
import sys
from typing import Any

from . import _dtypes, _wharf
from ._wharf import Operand

# The two handles of CUDA's null stream.
_NULL_STREAMS = (0, 1)


def is_instance(array: object, module: str, name: str) -> bool:
    """Whether the array is of a framework's class."""
    return isinstance(array, getattr(sys.modules.get(module), name, ()))


def current_streams(device: int) -> list[int]:
    """The handles of the frameworks' current streams on a device. The extension asks before it waits for the device."""
    streams = [_torch_stream(device)]
    if cuda := getattr(sys.modules.get("cupy"), "cuda", None):
        # Another library may have imported a CuPy that does not suit the driver. That one has no streams.
        with contextlib.suppress(RuntimeError):
            streams.append(cuda.get_current_stream(device).ptr)
    return streams


def _torch_stream(device: int) -> int:
    """The handle of PyTorch's current stream. Until PyTorch uses a GPU, that is the null stream."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda.current_stream(device).cuda_stream if cuda and cuda.is_initialized() else 0


def from_tensor(tensor: Any) -> Operand:
    """Reads a tensor as DLPack's C exchange API would, for a PyTorch that lacks it."""
    # Unlike `__dlpack__`, this makes no stream wait for another.
    capsule = sys.modules["torch"].utils.dlpack.to_dlpack(tensor)
    return _wharf.from_capsule(capsule, _dtypes.from_dlpack, _torch_stream)


def resolved(tensor: Any, stream: int | None) -> Any:
    """A new tensor with the values of a lazily conjugated or negated one, computed in the order of its transfer."""
    cuda = sys.modules["torch"].cuda
    if not cuda.is_initialized() or not (tensor.is_cuda or tensor.is_pinned()):
        return tensor.resolve_conj().resolve_neg()
    device = tensor.device if tensor.is_cuda else None
    if stream is None:
        ordered = cuda.current_stream(device)
    elif stream in _NULL_STREAMS:
        # `ExternalStream` would take 0 as a request for a new stream.
        ordered = cuda.default_stream(device)
    else:
        ordered = cuda.ExternalStream(stream, device)
    with cuda.stream(ordered):
        if cuda.is_current_stream_capturing():
            raise RuntimeError("the stream is capturing, and a graph cannot hold this call")
        if not tensor.is_cuda:
            # The processor is about to read pinned memory that the stream may still be writing.
            ordered.synchronize()
        values = tensor.resolve_conj().resolve_neg()
    if stream is not None:
        # Once the caller drops the original, PyTorch reuses its memory without waiting for this stream.
        ordered.synchronize()
    return values

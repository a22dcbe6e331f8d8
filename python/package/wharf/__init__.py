"""Moves strided arrays between host and GPU at the speed of the link.

    x = wharf.to_device(images.transpose(0, 3, 1, 2), dtype="float32")  # a DeviceArray
    t = torch.from_dlpack(x)                                            # no copy
    wharf.copyto(t[:, :, :100], other[::-1])                            # any two arrays, anywhere
    a = wharf.to_host(t)                                                # a numpy.ndarray

An array is anything with DLPack, `__cuda_array_interface__` or the buffer protocol. Importing the package
opens no device. With `WHARF_BACKEND=host` in the environment, everything runs without a GPU.
"""

import atexit as _atexit

from . import _wharf
from ._arrays import DeviceArray, empty, empty_pinned
from ._transfers import copyto, to_device, to_host
from ._wharf import Transfer, device_count, empty_cache

__all__ = [
    "DeviceArray",
    "Transfer",
    "copyto",
    "device_count",
    "empty",
    "empty_cache",
    "empty_pinned",
    "to_device",
    "to_host",
]
__version__: str = _wharf.VERSION

_atexit.register(_wharf.wait_for_all)

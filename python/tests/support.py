"""Arrays of any layout on either side of the link, and one interface to the frameworks."""

import math
import os
import subprocess
import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pytest
from hypothesis import strategies as st

import wharf

ON_CUDA = hasattr(wharf.empty(0), "__cuda_array_interface__")
ON_HOST = wharf.empty(0).__dlpack_device__()[0] == 1
needs_cuda = pytest.mark.skipif(not ON_CUDA, reason="needs a CUDA device")

NUMBERS = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def assert_same(got: np.ndarray, want: np.ndarray) -> None:
    np.testing.assert_array_equal(got, want, strict=True)


def counting(*shape: int, dtype: Any = "f4") -> np.ndarray:
    return (np.arange(math.prod(shape)) % 101).astype(dtype).reshape(shape)


class CudaInterface:
    """An array with nothing but `__cuda_array_interface__`."""

    def __init__(self, owner: Any, **changes: Any) -> None:
        self.owner = owner
        self.__cuda_array_interface__ = owner.__cuda_array_interface__ | changes


class DLPackOnly:
    """An array with nothing but `__dlpack__`."""

    def __init__(self, owner: Any) -> None:
        self.__dlpack__, self.__dlpack_device__ = owner.__dlpack__, owner.__dlpack_device__


class Memory:
    """A copy of a 1-D array in pageable, pinned or device memory, in which any view of that array can be made."""

    def __init__(self, place: str, base: np.ndarray) -> None:
        self.base = base
        self.bytes: Any = wharf.to_device(base.view("u1")) if place == "device" else base.view("u1").copy()
        if place == "pinned":
            self.bytes = wharf.empty_pinned(base.nbytes, "u1")
            self.bytes[...] = base.view("u1")

    def like(self, view: np.ndarray) -> Any:
        offset = view.ctypes.data - self.base.ctypes.data if view.size else 0
        if isinstance(self.bytes, np.ndarray) or ON_HOST:
            # The host back end knows its devices' memory by its address.
            buffer = self.bytes if isinstance(self.bytes, np.ndarray) else np.from_dlpack(self.bytes)
            return np.ndarray(view.shape, view.dtype, buffer, offset, view.strides)
        data = (self.bytes.__cuda_array_interface__["data"][0] + offset, False)
        layout = {"shape": view.shape, "strides": view.strides, "typestr": view.dtype.str, "descr": view.dtype.descr}
        return CudaInterface(self.bytes, data=data, **layout)

    def read(self) -> np.ndarray:
        return (self.bytes if isinstance(self.bytes, np.ndarray) else wharf.to_host(self.bytes)).view(self.base.dtype)


places = st.sampled_from(["pageable", "pinned", "device"])
shapes = st.one_of(
    st.lists(st.integers(0, 6), max_size=4),
    st.lists(st.integers(1, 70), min_size=1, max_size=2),
    st.lists(st.integers(1, 2), min_size=9, max_size=12),
).map(tuple)


@st.composite
def dtypes(draw: st.DrawFn) -> np.dtype:
    return np.dtype(draw(st.sampled_from(NUMBERS))).newbyteorder(draw(st.sampled_from(["<", ">"])))


@st.composite
def layouts(draw: st.DrawFn, shape: tuple[int, ...]) -> tuple[int, Callable[[np.ndarray], np.ndarray]]:
    """A number of elements, and how to make a stepped, reversed and permuted view of this shape from that many."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, -1, 2, -3] if len(shape) < 5 else [1, -1])) for _ in shape]
    whole = [max(shape[axis], 1) * abs(step) for axis, step in zip(order, steps, strict=True)]
    start = draw(st.integers(0, 3))

    def view(base: np.ndarray) -> np.ndarray:
        stepped = base[start : start + math.prod(whole)].reshape(whole)[*(slice(None, None, it) for it in steps), ...]
        return stepped.transpose(np.argsort(order).tolist())[*map(slice, shape), ...]

    return start + math.prod(whole), view


@dataclass(frozen=True)
class Framework:
    """Makes and reads a library's arrays by that library's own means."""

    make: Callable[[np.ndarray], Any]
    read: Callable[[Any], np.ndarray]
    from_dlpack: Callable[[Any], Any]
    # Whether its arrays are where Wharf's device is, so that it can consume a DeviceArray.
    shares_device: bool
    mutable: bool = True


def _torch(device: str) -> Framework:
    torch = pytest.importorskip("torch")
    if device == "cuda" and ON_HOST:
        pytest.skip("needs a GPU")
    shares = ON_HOST == (device == "cpu")
    return Framework(lambda a: torch.tensor(a, device=device), lambda t: t.cpu().numpy(), torch.from_dlpack, shares)


def hide_exchange_api(monkeypatch: pytest.MonkeyPatch) -> None:
    """Makes PyTorch look like the versions before DLPack's C exchange API."""
    monkeypatch.setattr(pytest.importorskip("torch").Tensor, "__dlpack_c_exchange_api__", None, raising=False)


def _cupy() -> Framework:
    if ON_HOST:
        pytest.skip("needs a GPU")
    cupy = pytest.importorskip("cupy")
    return Framework(cupy.array, cupy.asnumpy, cupy.from_dlpack, True)


def _jax(platform: str) -> Framework:
    jax = pytest.importorskip("jax")
    if platform == "gpu" and ON_HOST:
        pytest.skip("needs a GPU")
    jax.config.update("jax_enable_x64", True)
    make = partial(jax.device_put, device=jax.devices(platform)[0])
    return Framework(make, np.asarray, jax.numpy.from_dlpack, ON_HOST == (platform == "cpu"), mutable=False)


FRAMEWORKS: dict[str, Callable[[], Framework]] = {
    "torch-cpu": partial(_torch, "cpu"),
    "torch-gpu": partial(_torch, "cuda"),
    "cupy": _cupy,
    "jax-cpu": partial(_jax, "cpu"),
    "jax-gpu": partial(_jax, "gpu"),
}


def run(program: str, **variables: str) -> str:
    """What a program prints in a new interpreter, which must exit cleanly and in silence."""
    command = [sys.executable, "-Wignore", "-c", "import numpy as np, wharf\n" + textwrap.dedent(program)]
    ended = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=120, check=False
    )
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout

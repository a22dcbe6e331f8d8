"""Order, captures and waits on a stand-in for CUDA's driver, with a model of a PyTorch that lacks the exchange API.

`test_standin.py` runs this file. The stand-in's streams are threads, so a test can stall or capture one without a GPU.
"""

import contextlib
import ctypes
import re
import sys
import threading
from collections.abc import Iterator
from ctypes import byref, c_size_t, c_void_p
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import wharf
from wharf._wharf import pool_bytes

COUNT = 1000
PER_THREAD_STREAM = 2

driver = ctypes.CDLL("libcuda.so.1")


def call(name: str, *arguments: object) -> None:
    assert getattr(driver, name)(*arguments) == 0


def filled(value: float) -> np.ndarray:
    return np.full(COUNT, value, "f4")


def address(array: wharf.DeviceArray | np.ndarray) -> c_void_p:
    return c_void_p(array.ctypes.data if isinstance(array, np.ndarray) else array.__cuda_array_interface__["data"][0])


@pytest.fixture(scope="module", autouse=True)
def _context() -> None:
    context = c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)
    # Loading the kernels would wait for a stalled stream.
    wharf.to_device(wharf.to_device([filled(0), filled(0)]), dtype="f2")


class Stream:
    def __init__(self, handle: int | None = None) -> None:
        self.handle = c_void_p(handle)
        if handle is None:
            call("cuStreamCreateWithPriority", byref(self.handle), 1, 0)
        self.cuda_stream = self.ptr = self.handle.value or 0
        self.flag, self.stalls = wharf.empty_pinned(1, "u4"), 0
        self.flag[0] = 0

    def copy(self, dst: wharf.DeviceArray | np.ndarray, src: wharf.DeviceArray) -> None:
        call("cuMemcpyAsync", address(dst), address(src), c_size_t(4 * COUNT), self.handle)

    def stall(self) -> None:
        """Holds the stream's later work until the matching `resume`."""
        self.stalls += 1
        call("cuStreamWaitValue32_v2", self.handle, address(self.flag), self.stalls, 0)

    def resume(self) -> None:
        self.flag[0] += 1

    def stall_briefly(self) -> None:
        self.stall()
        threading.Timer(0.05, self.resume).start()

    def is_busy(self) -> bool:
        return driver.cuStreamQuery(self.handle) != 0

    def synchronize(self) -> None:
        call("cuStreamSynchronize", self.handle)

    @contextlib.contextmanager
    def capturing(self) -> Iterator[None]:
        """Captures a graph, which must stay valid and empty."""
        driver.standin_begin_capture(self.handle)
        try:
            yield
        finally:
            steps = driver.standin_end_capture(self.handle)
        assert steps == 0


class Cuda:
    """The part of `torch.cuda` that the package uses."""

    def __init__(self) -> None:
        self.current, self.named = Stream(), Stream()

    def is_initialized(self) -> bool:
        return True

    def current_stream(self, device: int | None) -> Stream:
        return self.current

    def is_current_stream_capturing(self) -> bool:
        status = ctypes.c_int()
        call("cuStreamIsCapturing", self.current.handle, byref(status))
        return status.value != 0

    def ExternalStream(self, handle: int, device: int | None) -> Stream:
        return {it.cuda_stream: it for it in (self.current, self.named)}[handle]

    @contextlib.contextmanager
    def stream(self, stream: Stream) -> Iterator[None]:
        before, self.current = self.current, stream
        yield
        self.current = before


class Tensor:
    """A tensor on a `DeviceArray` or a pinned array. Its elements are real, so resolving a conjugate copies them."""

    requires_grad, device = False, 0

    def __init__(self, memory: wharf.DeviceArray | np.ndarray, conjugated: bool = False) -> None:
        self.memory, self.is_cuda = memory, isinstance(memory, wharf.DeviceArray)
        self.is_conj, self.is_neg, self.is_pinned = lambda: conjugated, lambda: False, lambda: not self.is_cuda

    def resolve_neg(self) -> "Tensor":
        return self

    def resolve_conj(self) -> "Tensor":
        if not self.is_cuda:
            return Tensor(self.memory.copy())
        resolved = wharf.to_device(filled(-1))
        sys.modules["torch"].cuda.current.copy(resolved, self.memory)
        return Tensor(resolved)


@pytest.fixture
def cuda(monkeypatch: pytest.MonkeyPatch) -> Iterator[Cuda]:
    dlpack = SimpleNamespace(to_dlpack=lambda tensor: tensor.memory.__dlpack__())
    torch = SimpleNamespace(Tensor=Tensor, cuda=Cuda(), utils=SimpleNamespace(dlpack=dlpack))
    monkeypatch.setitem(sys.modules, "torch", torch)
    # An allocation that reclaimed the memory of earlier tests would wait for a stalled stream.
    wharf.empty_cache()
    yield torch.cuda
    call("cuCtxSynchronize")


def memory_in(place: str) -> wharf.DeviceArray | np.ndarray:
    memory = wharf.empty_pinned(COUNT, "f4") if place == "pinned" else wharf.empty(COUNT, "f4")
    wharf.copyto(memory, 0)
    return memory


@pytest.mark.parametrize("place", ["device", "pinned"])
@pytest.mark.parametrize("conjugated", [False, True])
def test_a_tensor_is_read_after_the_current_streams_work(cuda, place, conjugated):
    memory, ones = memory_in(place), wharf.to_device(filled(1))
    cuda.current.stall_briefly()
    cuda.current.copy(memory, ones)
    assert_array_equal(wharf.to_host(Tensor(memory, conjugated)), filled(1))


@pytest.mark.parametrize("place", ["device", "pinned"])
def test_the_current_streams_later_work_follows_a_non_blocking_copy(cuda, place):
    memory, source = memory_in(place), wharf.empty(COUNT, "f4")
    cuda.named.stall()
    wharf.copyto(source, filled(2), stream=cuda.named, non_blocking=True)
    wharf.copyto(Tensor(memory), source, non_blocking=True)
    is_held = cuda.current.is_busy()
    cuda.named.resume()
    assert is_held
    assert_array_equal(wharf.to_host(Tensor(memory)), filled(2))


@pytest.mark.parametrize("place", ["device", "pinned"])
def test_a_lazy_view_is_resolved_in_the_order_of_the_named_stream(cuda, place):
    memory, ones = memory_in(place), wharf.to_device(filled(1))
    cuda.named.stall_briefly()
    cuda.named.copy(memory, ones)
    assert_array_equal(wharf.to_host(Tensor(memory, conjugated=True), stream=cuda.named), filled(1))


def test_a_lazy_view_on_a_named_stream_is_not_held_up_by_the_current_one(cuda):
    tensor = Tensor(wharf.to_device(filled(1)), conjugated=True)
    cuda.current.stall()
    got = wharf.to_host(tensor, stream=cuda.named)
    cuda.current.resume()
    assert_array_equal(got, filled(1))


def test_a_lazy_view_has_been_read_when_a_non_blocking_call_on_a_named_stream_returns(cuda):
    memory, target, twos = wharf.to_device(filled(1)), wharf.empty(COUNT, "f4"), wharf.to_device(filled(2))
    cuda.named.stall_briefly()
    wharf.copyto(target, Tensor(memory, conjugated=True), stream=cuda.named, non_blocking=True)
    # PyTorch has given the original's memory to a new tensor.
    cuda.current.copy(memory, twos)
    assert_array_equal(wharf.to_host(target), filled(1))


@pytest.mark.parametrize("place", ["device", "pinned"])
def test_a_lazy_view_is_refused_before_it_touches_a_capture(cuda, place):
    tensor = Tensor(memory_in(place), conjugated=True)
    with cuda.current.capturing(), pytest.raises(RuntimeError, match="capturing"):
        wharf.to_host(tensor)


def test_an_export_to_a_capturing_stream_waits_on_the_host(cuda):
    array = wharf.empty(COUNT, "f4")
    cuda.named.stall_briefly()
    transfer = wharf.copyto(array, filled(1), stream=cuda.named, non_blocking=True)
    with cuda.current.capturing():
        array.__dlpack__(stream=cuda.current.cuda_stream)
    assert transfer.done()


def retire(size: int) -> None:
    wharf.empty(size, "u1").__dlpack__()


@pytest.mark.parametrize("framework", ["torch", "cupy"])
def test_exported_memory_is_reclaimed_only_after_a_capture(cuda, monkeypatch, framework):
    cupy = SimpleNamespace(cuda=SimpleNamespace(get_current_stream=lambda device: cuda.named))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    before = pool_bytes()[0]
    retire(16 << 20)
    with (cuda.current if framework == "torch" else cuda.named).capturing():
        wharf.empty(1)
        with pytest.raises(MemoryError):
            wharf.empty(2**50, "u1")
        with pytest.raises(RuntimeError, match="capturing"):
            wharf.empty_cache()
        assert pool_bytes()[0] == before + (16 << 20)
    wharf.empty(1)
    assert pool_bytes()[0] == before


def test_exported_memory_is_reclaimed_beside_a_cupy_that_cannot_start(cuda, monkeypatch):
    def fail(device):
        raise RuntimeError("cudaErrorInsufficientDriver")

    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(get_current_stream=fail)))
    before = pool_bytes()[0]
    retire(16 << 20)
    wharf.empty_cache()
    assert pool_bytes()[0] == before


def test_a_call_that_is_refused_leaves_the_capture_valid(cuda):
    exported, pair = wharf.empty(COUNT), [wharf.empty(COUNT), wharf.empty(COUNT)]
    exported.__dlpack__()
    with cuda.current.capturing(), pytest.raises(RuntimeError, match="capturing"):
        wharf.to_host(exported)
    retire(16 << 20)
    with cuda.named.capturing():
        for source in filled(0), pair:
            with pytest.raises(RuntimeError, match="capturing"):
                wharf.to_device(source, dtype="f2", stream=cuda.named)


def test_other_threads_run_while_a_dropped_queue_waits():
    # Each call on the per-thread stream has a queue of its own, which goes with its finished transfer.
    stream, target, transfers = Stream(PER_THREAD_STREAM), wharf.empty(COUNT, "f4"), []
    for value in 1, 2:
        stream.stall()
        transfers.append(wharf.copyto(target, filled(value), stream=stream, non_blocking=True))
    stream.resume()
    # This thread needs the GIL, so the wait would never end if it kept that.
    threading.Timer(0.05, stream.resume).start()
    transfers[0].wait()
    assert_array_equal(wharf.to_host(target), filled(2))


@pytest.mark.parametrize("count", [COUNT, 20 * COUNT])
def test_the_casts_of_a_tree_read_their_sources_after_earlier_work(count):
    stream, ones = Stream(), wharf.to_device(np.ones(count, "f4"))
    source, targets = np.zeros(count, "f4"), [wharf.empty(count, "f2") for _ in range(4)]
    stream.stall_briefly()
    wharf.copyto(source, ones, stream=stream, non_blocking=True)
    wharf.copyto(targets, [source] * 4, stream=stream)
    assert not stream.is_busy()
    for target in targets:
        assert_array_equal(wharf.to_host(target), np.ones(count))


def members(count: int, size: int) -> list[np.ndarray]:
    return [np.full(size + index, index, "f4") for index in range(count)]


def on_device(arrays: list[np.ndarray], dtype: str) -> list[wharf.DeviceArray]:
    return [wharf.empty(array.shape, dtype) for array in arrays]


def on_host(arrays: list[np.ndarray], dtype: str) -> list[np.ndarray]:
    return [np.zeros(array.shape, dtype) for array in arrays]


SMALL, MEDIUM, LARGE = members(20, 100), members(3, 1 << 16), members(2, 4 << 20)
TREES = {
    "small casts up": (lambda: (on_device(SMALL, "f2"), SMALL), 1),
    "small casts down": (lambda: (on_host(SMALL, "f2"), wharf.to_device(SMALL)), 1),
    "medium casts up": (lambda: (on_device(MEDIUM, "f2"), MEDIUM), 1),
    "casts within the device": (lambda: (on_device(SMALL, "f2"), wharf.to_device(SMALL)), 1),
    "large copies within the device": (lambda: (on_device(LARGE, "f4"), wharf.to_device(LARGE)), 1),
    "two kinds of memory": (lambda: (on_device(SMALL * 2, "f4"), SMALL + wharf.to_device(SMALL)), 2),
    "tied weights": (lambda: ((targets := on_device(SMALL, "f4")) + targets[:1], SMALL + SMALL[:1]), 2),
}


@pytest.mark.parametrize("name", TREES)
def test_a_tree_shares_its_waits(capfd, name):
    make, expected = TREES[name]
    targets, sources = make()
    capfd.readouterr()
    wharf.copyto(targets, sources)
    trace = capfd.readouterr().err
    # Each blocking transfer waits. The copy of single bytes before a batch is only its table.
    waits = re.findall(r"trace: copy (?!.* elem_bytes=1 )|queue \d+: wait$", trace, re.MULTILINE)
    assert len(waits) == expected
    for target, source in zip(targets, sources, strict=True):
        assert_array_equal(wharf.to_host(target), wharf.to_host(source).astype(target.dtype))

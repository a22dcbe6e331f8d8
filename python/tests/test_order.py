"""Transfers follow the work that is queued on their arrays, and later work follows them."""

import numpy as np
import pytest
from support import DLPackOnly, assert_same, counting, hide_exchange_api, needs_cuda

import wharf

# Its transpose takes long enough to move that a call which did not wait would overtake it.
SLOW = counting(2048, 2048).T
COUNT = 1 << 22


@pytest.mark.parametrize(("first", "second"), [(None, None), (0, None), (None, 0)])
def test_a_device_array_orders_its_transfers_on_any_streams(first, second):
    x, before = wharf.to_device(np.zeros_like(SLOW)), np.empty_like(SLOW)
    wharf.copyto(x, SLOW, stream=first, non_blocking=True)
    read = wharf.copyto(before, x, stream=second, non_blocking=True)
    wharf.copyto(x, -1, stream=first)
    assert read.done()
    assert_same(before, SLOW)


def test_a_consumer_follows_a_transfer_in_flight(framework):
    if not framework.shares_device:
        pytest.skip("its arrays are on another device")
    x = wharf.to_device(np.zeros_like(SLOW))
    wharf.copyto(x, SLOW, non_blocking=True)
    assert_same(framework.read(framework.from_dlpack(x)[-1]), SLOW[-1])


def test_a_result_that_jax_is_still_computing_is_waited_for():
    jax = pytest.importorskip("jax")
    slow = jax.jit(lambda m: jax.lax.fori_loop(0, 50, lambda _, it: it @ m, m) + 1)
    m = jax.numpy.eye(4096 if jax.default_backend() == "gpu" else 256, dtype="float32")
    slow(m).block_until_ready()
    assert_same(wharf.to_host(slow(2 * m - m)), np.eye(len(m), dtype="f4") + 1)


class Torch:
    """A side stream, on which `stall` runs a kernel for about 0.2 s."""

    def __init__(self):
        self.module = torch = pytest.importorskip("torch")
        self.stream, self.from_dlpack = torch.cuda.Stream(), torch.from_dlpack
        self.zeros = lambda: torch.zeros(COUNT, device="cuda")
        self.current = lambda: torch.cuda.stream(self.stream)
        self.stall = lambda: torch.cuda._sleep(400_000_000)
        self.is_busy = lambda: not self.stream.query()


class OldTorch(Torch):
    """The same, for which `side` hides DLPack's C exchange API."""


class CuPy:
    SOURCE = 'extern "C" __global__ void f() { for (long long t = clock64(); clock64() - t < 400000000;); }'

    def __init__(self):
        self.module = cupy = pytest.importorskip("cupy")
        self.stream, self.from_dlpack = cupy.cuda.Stream(non_blocking=True), cupy.from_dlpack
        self.zeros = lambda: cupy.zeros(COUNT, "f4")
        self.current = lambda: self.stream
        kernel = cupy.RawKernel(self.SOURCE, "f")
        self.stall = lambda: kernel((1,), (1,), ())
        self.is_busy = lambda: not self.stream.done


@pytest.fixture(params=[Torch, OldTorch, CuPy])
def side(request, monkeypatch):
    """A framework whose kernels and memory are ready, since loading or allocating would wait for the device."""
    if request.param is OldTorch:
        hide_exchange_api(monkeypatch)
    side = request.param()
    with side.current():
        warm = [side.zeros() for _ in range(3)]
        side.stall()
        warm[0] += 1
        warm[1][...] = warm[0]
        wharf.copyto(warm[2], wharf.to_host(wharf.to_device(warm[0])), non_blocking=True).wait()
        del warm
    return side


only_torch = pytest.mark.parametrize("side", [Torch, OldTorch], indirect=True)


def assert_all(array, value):
    assert_same(wharf.to_host(array), np.full(COUNT, value, "f4"))


@needs_cuda
@pytest.mark.parametrize("how", ["current stream", "named stream", "__dlpack__", "to_device"])
def test_a_source_that_a_slow_kernel_is_still_writing_is_waited_for(side, how):
    with side.current():
        array = side.zeros()
        side.stall()
        array += 1
        assert side.is_busy()
        if how != "named stream":
            assert_all({"__dlpack__": DLPackOnly, "to_device": wharf.to_device}.get(how, lambda it: it)(array), 1)
    if how == "named stream":
        assert_all(wharf.to_host(array, stream=side.stream), 1)


@needs_cuda
def test_a_non_blocking_call_takes_its_place_on_the_current_stream(side):
    with side.current():
        array, earlier = side.zeros(), side.zeros()
        side.stall()
        earlier[...] = array
        transfer = wharf.copyto(array, np.full(COUNT, 2, "f4"), non_blocking=True)
        array += 1
        assert not transfer.done()
        assert_all(array, 3)
        assert_all(earlier, 0)


@needs_cuda
def test_a_copy_between_frameworks_is_ordered_on_both_their_streams(side):
    other = CuPy() if isinstance(side, Torch) else Torch()
    with side.current(), other.current():
        source, target = side.zeros(), other.zeros()
        side.stall()
        source += 1
        other.stall()
        wharf.copyto(target, source, non_blocking=True)
        source += 1
        assert_all(target, 1)


@needs_cuda
def test_a_device_array_follows_what_a_consumer_does_on_another_stream(side):
    x = wharf.to_device(np.zeros(COUNT, "f4"))
    shared = side.from_dlpack(x)
    with side.current():
        side.stall()
        shared += 1
    assert_all(x, 1)


@needs_cuda
def test_memory_is_not_reused_while_a_consumers_stream_may_read_it(side):
    wharf.empty_cache()
    shared, twos = side.from_dlpack(wharf.to_device(np.ones(COUNT, "f4"))), np.full(COUNT, 2, "f4")
    with side.current():
        result = side.zeros()
        side.stall()
        result[...] = shared
    del shared
    assert side.is_busy()
    _others = [wharf.to_device(twos) for _ in range(3)]
    with side.current():
        assert_all(result, 1)


@needs_cuda
@only_torch
def test_a_pinned_tensor_that_pytorch_is_still_filling_is_waited_for(side):
    pinned = side.module.zeros(COUNT, pin_memory=True)
    with side.current():
        ones = side.zeros() + 1
        side.stall()
        pinned.copy_(ones, non_blocking=True)
        assert_all(pinned, 1)


@needs_cuda
@only_torch
@pytest.mark.parametrize("stalled", ["current", "named"])
def test_a_lazy_view_is_resolved_in_the_order_of_the_named_stream(side, stalled):
    torch = side.module
    named = side.stream if stalled == "named" else torch.cuda.default_stream()
    array = torch.zeros(COUNT, dtype=torch.complex64, device="cuda")
    # This loads the kernels, which would wait for the stall.
    wharf.to_host(array.add_(1j).conj(), stream=named)
    torch.cuda.synchronize()
    with side.current():
        side.stall()
        with torch.cuda.stream(named):
            array += 1j
    with torch.cuda.stream(side.stream if stalled == "current" else None):
        assert_same(wharf.to_host(array.conj(), stream=named), np.full(COUNT, -2j, "c8"))


@needs_cuda
def test_a_stream_may_be_destroyed_after_its_transfer():
    cupy = pytest.importorskip("cupy")
    x = wharf.empty(COUNT, "f4")
    for batch in 1, 1, 20, 1:
        streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(batch)]
        for value in range(batch):
            wharf.copyto(x, np.full(COUNT, value, "f4"), stream=streams.pop(), non_blocking=True)
        assert_all(x, batch - 1)


@needs_cuda
def test_a_capturing_stream_is_refused_and_its_graph_stays_valid():
    torch = pytest.importorskip("torch")
    array, graph = torch.zeros(COUNT, device="cuda"), torch.cuda.CUDAGraph()
    dropped, exported = wharf.empty(COUNT), wharf.empty(COUNT, "f4")
    shared, capsule = torch.from_dlpack(exported), wharf.empty(COUNT).__dlpack__()
    with torch.cuda.graph(graph):
        array += 1
        with pytest.raises(RuntimeError, match="captur"):
            wharf.copyto(array, exported)
        del dropped, exported, shared, capsule
        # The capsule's memory is now due to be reclaimed.
        wharf.empty(1)
        with pytest.raises(RuntimeError, match="captur"):
            wharf.empty_cache()
        for non_blocking in False, True:
            with pytest.raises(RuntimeError, match="captur"):
                wharf.copyto(array, 5, non_blocking=non_blocking)
    graph.replay()
    assert_all(array, 1)

"""PyTorch, CuPy and JAX as producers and consumers. Those that are not installed are skipped."""

import gc

import numpy as np
import pytest
from support import FRAMEWORKS, NUMBERS, ON_HOST, CudaInterface, DLPackOnly, assert_same, counting, needs_cuda

import wharf

DEVICE = "cpu" if ON_HOST else "cuda"


@pytest.mark.parametrize("dtype", NUMBERS)
def test_each_type_passes_both_ways(framework, dtype):
    want = counting(5, 7, dtype=dtype)
    assert_same(wharf.to_host(framework.make(want)), want)
    if framework.shares_device:
        assert_same(framework.read(framework.from_dlpack(wharf.to_device(want))), want)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1, 1), (600, 700), (2,) * 10])
@pytest.mark.parametrize("order", "CF")
def test_each_shape_passes_both_ways(framework, shape, order):
    want = counting(*shape)
    assert_same(wharf.to_host(wharf.to_device(framework.make(want), order=order)), want)
    if framework.shares_device:
        assert_same(framework.read(framework.from_dlpack(wharf.to_device(want, order=order))), want)


@pytest.mark.parametrize("wrap", [lambda array: array, DLPackOnly], ids=["itself", "by __dlpack__"])
def test_a_view_is_written_in_place(framework, wrap):
    want, source = counting(4, 50, 300), counting(4, 50, 100, dtype="f8")[::-1]
    array = framework.make(want)
    if framework.mutable:
        wharf.copyto(wrap(array[:, :, 5:205:2]), source)
        want[:, :, 5:205:2] = source
    else:
        with pytest.raises(ValueError, match="read-only"):
            wharf.copyto(array, 0)
    assert_same(framework.read(array), want)
    assert_same(wharf.to_host(wrap(array[1:, 7])), want[1:, 7])


def test_a_consumer_shares_the_memory_and_keeps_it_alive(framework):
    if not framework.shares_device:
        pytest.skip("its arrays are on another device")
    x = wharf.to_device(np.zeros(1 << 23, "f4"))
    shared = framework.from_dlpack(x)
    wharf.copyto(x, 3)
    del x
    gc.collect()
    _others = [wharf.to_device(np.ones(1 << 23, "f4")) for _ in range(2)]
    assert_same(framework.read(shared), np.full(1 << 23, 3, "f4"))


def test_bfloat16_passes_both_ways(framework):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    if not framework.shares_device:
        pytest.skip("its arrays are on another device")
    shared = framework.from_dlpack(wharf.to_device(counting(50) / 7, dtype="bfloat16"))
    assert "bfloat16" in str(shared.dtype)
    assert_same(wharf.to_host(shared), (counting(50) / 7).astype(ml_dtypes.bfloat16))


def test_a_models_weights_load_and_save():
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential(torch.nn.Linear(30, 40), torch.nn.BatchNorm1d(40)).to(DEVICE)
    weights = {name: counting(*tensor.shape, dtype="i8") + 1 for name, tensor in model.state_dict().items()}
    wharf.copyto(model.state_dict(), weights)
    assert model[0].weight[1, 2].item() == 33
    for name, got in wharf.to_host(dict(model.named_parameters()), dtype=torch.float16).items():
        assert_same(got, weights[name].astype("f2"))
    with pytest.raises(ValueError, match="detach"):
        wharf.copyto(model[0].weight, 0)


def test_pytorchs_lazy_views_give_their_values():
    torch = pytest.importorskip("torch")
    conjugate = torch.tensor([1 + 2j], device=DEVICE).conj()
    assert wharf.to_host(conjugate).tolist() == [1 - 2j]
    assert wharf.to_host(conjugate.imag).tolist() == [-2]
    assert wharf.to_host(torch.ones(1, device=DEVICE).expand(3)).tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="conjugated"):
        wharf.copyto(conjugate, 0)
    for unreadable in torch.ones(2).to_sparse(), torch.ones(2, device="meta"):
        with pytest.raises((BufferError, RuntimeError)):
            wharf.to_host(unreadable)


@needs_cuda
def test_cupys_reversed_views_and_managed_arrays_are_read():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        managed = cupy.array(counting(60, 70))
    for array in cupy.array(counting(60, 70)), managed:
        for view in array[::-1, ::-2], DLPackOnly(array[::-1, ::-2]):
            assert_same(wharf.to_host(view), counting(60, 70)[::-1, ::-2])


@needs_cuda
def test_the_cuda_interface_is_exported():
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    x = wharf.to_device(counting(6, 7), order="F")
    tensor, array = torch.as_tensor(CudaInterface(x), device="cuda"), cupy.asarray(x)
    tensor += 1
    assert_same(array.get(), counting(6, 7) + 1)


@pytest.mark.parametrize("name", ["torch-cpu", "torch-gpu", "cupy"])
def test_any_two_frameworks_copy_to_each_other(framework, name):
    other = FRAMEWORKS[name]()
    array = other.make(np.zeros((3, 40), "f2"))
    wharf.copyto(array, framework.make(counting(40)), non_blocking=True).wait()
    assert_same(other.read(array), np.tile(counting(40, dtype="f2"), (3, 1)))

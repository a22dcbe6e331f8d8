"""Random layouts, types and memory give what NumPy gives."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import NUMBERS, Memory, assert_same, counting, dtypes, layouts, places, shapes

import wharf

pytestmark = pytest.mark.filterwarnings("ignore:Casting complex values")


def numbers(count: int, dtype: np.dtype) -> np.ndarray:
    """Values with fractions that fit every type, since NumPy leaves an overflow of an integer undefined."""
    values = np.random.default_rng(count).uniform(0, 100, (2, count))
    return (values[0] + 1j * values[1] if dtype.kind == "c" else values[0] * (values[1] > 20)).astype(dtype)


@given(st.data(), shapes, dtypes(), st.sampled_from(["no", "equiv", "safe", "same_kind", "unsafe", "unsafe"]))
def test_copyto_writes_what_numpy_writes_and_no_gap(data, shape, dst_type, casting):
    src_type = data.draw(st.just(dst_type) | dtypes())
    src_shape = tuple(data.draw(st.sampled_from([n, n, n, 1])) for n in shape)
    src_shape = data.draw(st.sampled_from([src_shape, src_shape[1:], (1, *src_shape), (2, *src_shape[1:])]))
    (src_count, src_view), (dst_count, dst_view) = data.draw(layouts(src_shape)), data.draw(layouts(shape))
    src, dst = numbers(src_count, src_type), counting(dst_count, dtype=dst_type)
    source, target = Memory(data.draw(places), src), Memory(data.draw(places), dst)
    arguments = target.like(dst_view(dst)), source.like(src_view(src))
    non_blocking = data.draw(st.booleans())
    try:
        np.copyto(dst_view(dst), src_view(src), casting)
    except (TypeError, ValueError) as refusal:
        with pytest.raises(type(refusal)):
            wharf.copyto(*arguments, casting=casting, non_blocking=non_blocking)
    else:
        if transfer := wharf.copyto(*arguments, casting=casting, non_blocking=non_blocking):
            transfer.wait()
    assert_same(target.read(), dst)


@given(st.data(), shapes, dtypes(), places, st.sampled_from([None, 2]))
def test_overlapping_sides_act_as_if_the_source_were_read_first(data, shape, dtype, place, scale):
    (src_count, src_view), (dst_count, dst_view) = data.draw(layouts(shape)), data.draw(layouts(shape))
    base = counting(max(src_count, dst_count), dtype=dtype) if scale is None else counting(max(src_count, dst_count))
    memory = Memory(place, base)
    wharf.copyto(memory.like(dst_view(base)), memory.like(src_view(base)), scale=scale)
    dst_view(base)[...] = src_view(base).copy() if scale is None else src_view(base) * scale
    assert_same(memory.read(), base)


@given(st.data(), shapes, dtypes(), st.none() | dtypes(), st.sampled_from("CFAK"), places)
def test_new_arrays_are_what_astype_makes(data, shape, src_type, dtype, order, place):
    count, view = data.draw(layouts(shape))
    base = numbers(count, src_type)
    source = Memory(place, base).like(view(base))
    want = view(base).astype((src_type if dtype is None else dtype).newbyteorder("="), order)
    on_device, on_host = (make(source, dtype=dtype, order=order) for make in (wharf.to_device, wharf.to_host))
    assert_same(on_host, want)
    assert_same(wharf.to_host(on_device), want)
    for array in on_device, on_host:
        assert (array.shape, array.dtype) == (want.shape, want.dtype)
        long_axes = [axis for axis, extent in enumerate(shape) if extent > 1 and want.size]
        assert [array.strides[axis] for axis in long_axes] == [want.strides[axis] for axis in long_axes]


@given(st.data(), shapes.filter(len), st.sampled_from(["u1", ">i2", "f2", "f8"]), st.sampled_from(["f4", "f8"]), places)
def test_a_scale_and_an_offset_broadcast_along_any_axis(data, shape, src_type, dtype, place):
    count, view = data.draw(layouts(shape))
    base, axis = numbers(count, np.dtype(src_type)), data.draw(st.integers(0, len(shape) - 1))
    pairs = shape[axis] if 1 <= shape[axis] <= 16 else 1
    scale = np.linspace(0.1, 3, pairs).reshape(-1, *[1] * (len(shape) - 1 - axis))
    offset = data.draw(st.sampled_from([-7.3, scale - 1]))
    got = wharf.to_device(Memory(place, base).like(view(base)), dtype=dtype, scale=scale, offset=offset)
    assert_same(wharf.to_host(got), (view(base).astype("f8") * scale + offset).astype(dtype))


@given(st.data(), st.lists(st.tuples(shapes, dtypes()), max_size=6), st.sampled_from([None, "f4"]))
def test_a_batch_gives_what_its_members_give_alone(data, members, dtype):
    sources, wanted = [], []
    for shape, src_type in members:
        count, view = data.draw(layouts(shape))
        base = numbers(count, src_type)
        sources.append(Memory(data.draw(places), base).like(view(base)))
        wanted.append(view(base).astype(dtype or src_type.newbyteorder("=")))
    for got, want in zip(wharf.to_host(wharf.to_device(sources, dtype=dtype)), wanted, strict=True):
        assert_same(got, want)


@settings(max_examples=settings().max_examples // 4)
@given(st.data(), st.lists(st.tuples(shapes, dtypes(), dtypes()), min_size=5, max_size=8), places, places)
def test_a_tree_of_casts_writes_what_numpy_writes_and_no_gap(data, members, src_place, dst_place):
    sources, targets, checks = [], [], []
    for shape, src_type, dst_type in members:
        (src_count, src_view), (dst_count, dst_view) = data.draw(layouts(shape)), data.draw(layouts(shape))
        src, dst = numbers(src_count, src_type), counting(dst_count, dtype=dst_type)
        target = Memory(dst_place, dst)
        sources.append(Memory(src_place, src).like(src_view(src)))
        targets.append(target.like(dst_view(dst)))
        np.copyto(dst_view(dst), src_view(src), "unsafe")
        checks.append((target, dst))
    wharf.copyto(targets, sources, casting="unsafe")
    for target, want in checks:
        assert_same(target.read(), want)


def test_small_casts_that_fill_several_buffers_keep_their_scales():
    weights = [counting(3, 2000 + index)[::-1] + index for index in range(50)]
    scale = np.array([[1], [2], [4]])
    on_device = wharf.to_device(weights, dtype="f8", scale=scale)
    for got, want in zip(wharf.to_host(on_device, dtype="f4", offset=scale), weights, strict=True):
        assert_same(got, (want * scale + scale).astype("f4"))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_negative_and_extreme_values_are_cast_as_by_numpy(dtype):
    integers = np.array([0, -1, 128, -129, 256, 65_520, 2**24 + 1, -(2**31) - 1, 2**53 + 1, 2**63 - 1, -(2**63)])
    floats = np.array([-0.0, -1.5, 6e-8, 1e-40, 65_519.99, 1 + 2**-11 + 2**-40, -1e300, np.inf, np.nan])
    with np.errstate(over="ignore"):
        sources = [integers.astype(it) for it in NUMBERS if it[0] in "iu"]
        # NumPy leaves it undefined what a float gives in an integer that is too small.
        sources += [floats.astype(it) for it in ("f2", "f4", "f8") if dtype[0] not in "iu"]
        for source in sources:
            assert_same(wharf.to_host(wharf.to_device(source, dtype=dtype)), source.astype(dtype))


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "c8"])
@pytest.mark.parametrize("value", [True, 3, -1, 300, 2**70, 2.5, 1j, np.float64(2.5), np.int8(3), [1, 0, 1], "text"])
def test_scalars_and_lists_are_taken_or_refused_as_by_numpy(dtype, value):
    want, array = np.zeros((2, 3), dtype), wharf.to_device(np.zeros((2, 3), dtype))
    with warnings.catch_warnings(action="ignore"):
        try:
            np.copyto(want, value)
        except (TypeError, OverflowError) as refusal:
            with pytest.raises(type(refusal)):
                wharf.copyto(array, value)
        else:
            wharf.copyto(array, value)
    assert_same(wharf.to_host(array), want)

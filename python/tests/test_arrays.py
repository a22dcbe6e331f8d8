"""The kinds of array that a call takes and makes, and those that it refuses."""

import array
import collections
import ctypes
import mmap
import pathlib
import re

import numpy as np
import pytest
from support import ON_HOST, CudaInterface, DLPackOnly, Memory, assert_same, counting, needs_cuda, run

import wharf


def round_trip(source, **options):
    return wharf.to_host(wharf.to_device(source, **options))


def test_the_manuals_first_example_runs_without_a_gpu():
    manual = (pathlib.Path(__file__).parents[2] / "docs/python.md").read_text()
    example = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    program = f"import os; del os.environ['WHARF_BACKEND']; exec({example!r}, {{}})"
    printed = run(program, CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES="-1")
    assert printed.splitlines() == re.findall(r"^print.*# (.*)", example, re.MULTILINE) != []


def records(count: int, order: str = "<") -> np.ndarray:
    table = np.zeros(count, [("id", order + "i4"), ("flag", "u1"), ("xyz", order + "f8", (3,)), ("name", "S3")])
    table["id"], table["flag"], table["xyz"] = counting(count), 7, counting(count, 3) / 4
    table["name"] = counting(count, dtype="i4").astype("S3")
    return table


IMAGES = counting(8, 200, 300, 3, dtype="u1")
LARGE = {
    "planes": IMAGES.transpose(0, 3, 1, 2),
    "channels reversed": IMAGES[..., ::-1],
    "repeated": np.broadcast_to(IMAGES[0], (5, *IMAGES.shape[1:])),
    "windows": np.lib.stride_tricks.sliding_window_view(counting(50_000), 9),
    "unaligned": np.ndarray(100_000, "u4", IMAGES, 1),
    "17 axes reversed": counting(*[2] * 17).T,
    "over 16 MiB": counting(9 << 19)[::-1],
}


@pytest.mark.parametrize("name", LARGE)
@pytest.mark.parametrize("dtype", [None, "f8"])
def test_large_views_arrive(name, dtype):
    assert_same(round_trip(LARGE[name], dtype=dtype), LARGE[name].astype(dtype or LARGE[name].dtype))


def test_the_highest_rank_arrives():
    ones = [1] * (54 if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else 22)
    source = counting(*[2] * 5, *ones, *[3] * 5).T
    assert_same(round_trip(source), source)


def test_a_read_only_mapped_file_of_big_endian_data_arrives_in_native_order(tmp_path):
    counting(300, 500, dtype=">i2").tofile(tmp_path / "image")
    mapped = np.memmap(tmp_path / "image", ">i2", "r", shape=(300, 500))
    assert_same(round_trip(mapped[::-1, 3:]), counting(300, 500, dtype="i2")[::-1, 3:])


@pytest.mark.parametrize("order", "<>")
def test_records_and_their_fields_arrive(order):
    table, native = records(1000, order), records(1000, "=")
    assert_same(round_trip(table[::-3]), native[::-3])
    assert_same(round_trip(table["xyz"]), native["xyz"])
    assert_same(round_trip(table[["id", "name"]]), native[["id", "name"]])


@pytest.mark.parametrize("place", ["pageable", "device"])
def test_a_view_of_some_fields_keeps_the_others(place):
    table = records(100)
    memory, news = Memory(place, table), np.ones(100, [("a", "i2"), ("b", "f4", (3,))])
    some = table[["id", "xyz"]]
    wharf.copyto(memory.like(some), memory.like(some[::-1]))
    some[...] = some[::-1].copy()
    assert_same(memory.read(), table)
    wharf.copyto(memory.like(some[::2]), news[::2])
    some[::2] = news[::2]
    assert_same(memory.read(), table)


@pytest.mark.parametrize(
    ("source", "dtype"),
    [
        (np.array(["ab", "cde"], ">U3"), None),
        (np.array([1, 86_400], ">M8[s]"), None),
        (np.array([1, 86_400], "M8[s]"), "M8[D]"),
        (np.array([1.5, 2], np.longdouble), "f4"),
        (np.array([12, 345]), "U"),
        (np.zeros(3, []), None),
        (np.float32(2.5), None),
    ],
)
def test_types_that_only_numpy_knows_arrive(source, dtype):
    want = np.asarray(source).astype(dtype or source.dtype.newbyteorder("="))
    assert_same(round_trip(source, dtype=dtype), want)
    assert_same(wharf.to_host(wharf.to_device(source), dtype=dtype), want)


@pytest.mark.parametrize(("dtype", "completed"), [("U", "U2"), ("M8", "M8[s]")])
def test_a_dtype_that_the_source_completes_is_native(dtype, completed):
    want = np.array([1, 23]).astype(completed)
    source = want.astype(want.dtype.newbyteorder())
    assert_same(wharf.to_host(source, dtype=dtype), want)
    assert wharf.to_device(source, dtype=dtype).dtype == want.dtype


@pytest.mark.parametrize("dtype", [None, "U1"])
@pytest.mark.parametrize("order", "CF")
def test_strings_of_no_length_stay_empty(dtype, order):
    source = np.ndarray(3, "S0", b"abc", strides=(1,))
    assert [len(it) for it in wharf.to_host(source, dtype=dtype, order=order).tolist()] == [0, 0, 0]


def test_floats_saturate_as_integers():
    assert_same(round_trip(np.array([-1e9, np.nan, 1.9, 1e9]), dtype="i1"), np.array([-128, 0, 1, 127], "i1"))


def test_bfloat16_and_float8_reach_numpy_through_ml_dtypes():
    ml_dtypes = pytest.importorskip("ml_dtypes")
    source = counting(1000) / 7
    for name in "bfloat16", "float8_e4m3fn":
        want = source.astype(getattr(ml_dtypes, name))
        assert_same(round_trip(source, dtype=name), want)
        assert_same(round_trip(want[::-1], dtype="f4"), want[::-1].astype("f4"))


def test_bfloat16_stays_on_the_device_without_ml_dtypes():
    printed = run("""
        import sys
        sys.modules["ml_dtypes"] = None
        x = wharf.to_device(np.array([1, 257.0]), dtype="bfloat16")
        wharf.copyto(x, np.array([3, 259.0]))
        print(x, wharf.to_host(x, dtype="f4"))
        try:
            wharf.to_host(x)
        except TypeError as error:
            print(error)
    """)
    assert printed.startswith("DeviceArray(shape=(2,), dtype=bfloat16, strides=(2,), device=0) [  3. 260.]\n")
    assert "ml_dtypes" in printed


def test_buffers_are_sources_and_destinations():
    assert_same(round_trip(b"\1\2"), np.array([1, 2], "u1"))
    assert_same(round_trip(memoryview(array.array("h", [1, 2, 3]))[::-2]), np.array([3, 1], "i2"))
    for buffer in bytearray(3), mmap.mmap(-1, 3), (ctypes.c_uint8 * 3)():
        wharf.copyto(buffer, wharf.to_device(b"abc"))
        assert bytes(buffer) == b"abc"


@pytest.mark.parametrize("dtype", ["S4", "V3"])
def test_bytes_fill_an_array_of_strings_or_raw_elements(dtype):
    names = wharf.empty(3, dtype)
    wharf.copyto(names, b"abc")
    assert wharf.to_host(names).tolist() == [b"abc"] * 3


def test_an_object_that_numpy_converts_is_a_source_only():
    class Image:
        def __array__(self, dtype=None, copy=None):
            return counting(2, 3)

    assert_same(round_trip(Image()), counting(2, 3))
    with pytest.raises(ValueError, match="read-only"):
        wharf.copyto(Image(), 0)


def test_a_producer_that_exports_a_copy_is_a_source_only():
    class Copying(DLPackOnly):
        def __init__(self, owner):
            super().__init__(owner)
            self.__dlpack__ = lambda **options: owner.__dlpack__(copy=True, **options)

    producer = Copying(wharf.to_device(counting(2, 3)))
    assert_same(wharf.to_host(producer), counting(2, 3))
    with pytest.raises(ValueError, match="read-only"):
        wharf.copyto(producer, 0)


def test_a_producer_from_before_dlpack_1_is_read():
    class Legacy(DLPackOnly):
        def __init__(self, owner):
            super().__init__(owner)
            self.__dlpack__ = lambda stream=None: owner.__dlpack__(stream=stream)

    for owner in counting(4, 6)[::-1, ::2], wharf.to_device(counting(4, 6)[::-1, ::2]):
        assert_same(wharf.to_host(Legacy(owner)), counting(4, 6)[::-1, ::2])


def test_containers_keep_their_types():
    Pair = collections.namedtuple("Pair", "left right")
    tree = collections.OrderedDict(a=[counting(3), (counting(),)], b=Pair(counting(0), {"c": records(2)}))
    tree.note = "kept"
    back = round_trip(tree)
    assert repr(back) == repr(tree)
    assert back.note == "kept"
    assert round_trip([]) == []


def test_containers_are_paired_by_key_and_a_destination_may_repeat():
    tied, bias = wharf.empty((4, 5), "f4"), np.zeros(5, "f2")
    weights = {"bias": 2, "in": counting(4, 5), "out": counting(4, 5)}
    wharf.copyto({"in": tied, "out": tied, "bias": bias}, weights)
    assert_same(wharf.to_host(tied), counting(4, 5))
    assert_same(bias, np.full(5, 2, "f2"))


def test_many_small_arrays_are_one_transfer():
    trace = run("import os; os.dup2(1, 2); wharf.to_device([np.ones(n) for n in range(1, 200)])", WHARF_LOG="trace")
    routes = [line for line in trace.splitlines() if "route" in line]
    assert len(routes) in (1, 2)  # The batch's table may be a transfer of its own.


def test_a_refused_member_is_named_and_no_other_is_written():
    first = np.zeros(3)
    with pytest.raises(ValueError, match=r"broadcast.*\nin the member 1"):
        wharf.copyto([first, np.zeros(2)], [np.ones(3), np.ones(3)])
    with pytest.raises(ValueError, match=r"strides.*\nin the member 1"):
        wharf.copyto([first, np.ndarray(3, "f8", np.zeros(1), 0, (0,))], [1, 1])
    with pytest.raises(TypeError, match="in the member 'b'"):
        wharf.copyto({"a": first, "b": np.zeros(2, int)}, {"a": np.ones(3), "b": np.ones(2)})
    assert not first.any()


def read_only():
    return np.frombuffer(bytes(24))


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: wharf.to_device(np.array([None])), TypeError, "dtype object"),
        (lambda: wharf.to_device(np.zeros(1, [("a", "O")])), TypeError, "Python's memory"),
        (lambda: wharf.to_host(np.zeros(1), dtype=object), TypeError, "dtype object"),
        (lambda: wharf.copyto(np.array([None]), 1), TypeError, "dtype object"),
        (lambda: wharf.to_device([1, 2]), TypeError, "must be an array.*not int"),
        (lambda: wharf.copyto(np.float64(1), 1), TypeError, "must be an array"),
        (lambda: wharf.copyto(read_only(), 1), ValueError, "read-only"),
        (lambda: wharf.copyto(b"abc", b"def"), ValueError, "read-only"),
        (lambda: wharf.copyto(np.ndarray(3, "f8", np.zeros(1), 0, (0,)), 1), ValueError, "strides"),
        (lambda: wharf.copyto(np.zeros(3), np.zeros((2, 3))), ValueError, r"\(2, 3\) into shape \(3,\)"),
        (lambda: wharf.copyto(np.zeros(3), np.zeros(3), casting="any"), ValueError, "casting"),
        (lambda: wharf.copyto([np.zeros(3)], np.zeros((1, 3))), TypeError, "is a list"),
        (lambda: wharf.copyto([np.zeros(3)], []), ValueError, "1 members"),
        (lambda: wharf.copyto({"a": np.zeros(3)}, {"b": 1}), ValueError, r"\['a', 'b'\]"),
        (lambda: wharf.to_device(np.zeros(3), order="Z"), ValueError, "order"),
        (lambda: wharf.to_device(np.zeros(3), dtype="real"), TypeError, "real"),
        (lambda: wharf.to_device(np.zeros(3), dtype="(2,)f4"), TypeError, "subarray"),
        (lambda: wharf.to_device(np.zeros(3), device=99), ValueError, "99"),
        (lambda: wharf.to_device(np.zeros(3), device=-1), ValueError, "-1"),
        (lambda: wharf.to_device(np.zeros(3), device="cuda"), TypeError, "device's number"),
        (lambda: wharf.to_device(np.zeros(3), stream="main"), TypeError, "stream"),
        (lambda: wharf.to_device(np.zeros(3), stream=-1), ValueError, "stream"),
        (lambda: wharf.to_device(np.zeros(3), scale=[1, 2]), ValueError, "broadcast"),
        (lambda: wharf.to_device(np.zeros((2, 2)), scale=np.ones((2, 2))), ValueError, "one axis"),
        (lambda: wharf.to_device(np.zeros(17), scale=np.ones(17)), ValueError, "16"),
        (lambda: wharf.to_device(np.zeros(3), offset=np.inf), ValueError, "finite"),
        (lambda: wharf.to_device(np.zeros(3), scale=1j), TypeError, "complex"),
        (lambda: wharf.to_device(records(3), scale=2), TypeError, "takes no scale"),
        (lambda: wharf.empty((2, -1)), ValueError, "negative"),
        (lambda: wharf.empty_pinned((2**40, 2**40)), ValueError, "too large"),
        (lambda: wharf.empty(2**50, "u1"), MemoryError, "room|memory|MEMORY"),
        (lambda: wharf.DeviceArray((2, 3)), TypeError, "to_device"),
        (lambda: np.asarray(wharf.empty(3)), TypeError, "to_host"),
        (lambda: wharf.to_device(records(3)).__dlpack__(), BufferError, "no type"),
        (lambda: wharf.empty(3).__dlpack__(dl_device=(8, 0)), BufferError, "own device"),
    ],
)
def test_a_bad_argument_is_named(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


def test_a_device_array_describes_itself():
    x = wharf.empty((2, 3), "float16", order="F")
    assert (x.shape, x.dtype, x.strides, x.device) == ((2, 3), np.float16, (2, 4), 0)
    assert repr(x) == "DeviceArray(shape=(2, 3), dtype=float16, strides=(2, 4), device=0)"


def test_an_export_shares_memory_unless_a_copy_is_asked_for():
    x = wharf.to_device(counting(2, 3))
    copied = np.from_dlpack(x, device="cpu", copy=True)
    wharf.copyto(DLPackOnly(x), 5)
    assert_same(wharf.to_host(x), np.full((2, 3), 5, "f4"))
    assert_same(copied, counting(2, 3))


def test_a_pinned_array_is_a_numpy_array_that_its_views_keep_alive():
    view = wharf.empty_pinned((300, 400), "i4", order="F")[::2]
    assert view.strides == (8, 1200)
    wharf.copyto(view, wharf.to_device(counting(150, 400, dtype="i4")))
    assert_same(view, counting(150, 400, dtype="i4"))
    assert wharf.empty_pinned((0, 3)).shape == (0, 3)


@pytest.mark.skipif(wharf.device_count() < 2, reason="needs two devices")
def test_arrays_move_between_devices():
    first = wharf.to_device(counting(30, 40), device=1)
    second = wharf.to_device(first, device=0, dtype="f8")
    assert (first.device, wharf.to_device(first).device, second.device) == (1, 1, 0)
    wharf.copyto(first, second, scale=2, non_blocking=True)
    assert_same(wharf.to_host([second, first])[1], counting(30, 40) * 2)


@needs_cuda
def test_the_cuda_interface_has_defaults_and_limits():
    x = wharf.to_device(counting(2, 3))
    assert_same(wharf.to_host(CudaInterface(x, strides=None, stream=2)), counting(2, 3))
    with pytest.raises(ValueError, match="read-only"):
        wharf.copyto(CudaInterface(x, data=(x.__cuda_array_interface__["data"][0], True)), 0)
    with pytest.raises(TypeError, match="mask"):
        wharf.to_host(CudaInterface(x, mask=x))
    with pytest.raises(ValueError, match="strides"):
        wharf.to_host(CudaInterface(x, strides=(4,)))


@pytest.mark.skipif(not ON_HOST, reason="needs the host back end")
def test_the_host_back_end_refuses_an_array_on_a_gpu():
    class OnGpu:
        @property
        def __cuda_array_interface__(self):
            return {"version": 3, "shape": (1,), "typestr": "<f4", "data": (4096, False)}

    with pytest.raises(BufferError, match="back end is not CUDA"):
        wharf.to_host(OnGpu())

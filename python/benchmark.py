"""Times Wharf, PyTorch, CuPy and JAX on the same jobs, between pageable memory and a GPU, and prints a table.

Each library is called as its users would call it. A time is the median of several calls, after one that warms up
and whose result is checked against NumPy. It includes allocating the result and waiting for the device.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import cupy
import jax
import numpy as np
import torch

import wharf

# Each way is timed at least this often, and for at least this long.
CALLS, SECONDS = 3, 0.05

Way = Callable[[], Any]


class Job(NamedTuple):
    name: str
    expected: list[np.ndarray]
    # The ways to do it with Wharf, PyTorch, CuPy and JAX. The quickest of each library counts.
    ways: tuple[list[Way], list[Way], list[Way], list[Way]]


def upload(name: str, a: np.ndarray, dtype: str | None = None) -> Job:
    def as_tensor() -> Any:
        # PyTorch refuses negative strides, so its users copy first.
        return torch.from_numpy(a.copy() if min(a.strides) < 0 else a)

    if dtype is None:
        by_torch: list[Way] = [lambda: as_tensor().cuda().contiguous()]
        by_cupy: list[Way] = [lambda: cupy.ascontiguousarray(cupy.asarray(a))]
        by_jax: list[Way] = [lambda: jax.device_put(a).block_until_ready()]
    else:
        to = getattr(torch, dtype)
        by_torch = [lambda: as_tensor().to("cuda", to).contiguous(), lambda: as_tensor().cuda().to(to).contiguous()]
        by_cupy = [lambda: cupy.asarray(a, dtype, order="C"), lambda: cupy.asarray(a).astype(dtype, order="C")]
        by_jax = [lambda: jax.device_put(a).astype(dtype).block_until_ready()]
    by_wharf: list[Way] = [lambda: wharf.to_device(a, dtype=dtype)]
    return Job(f"Up: {name}", [a.astype(dtype or a.dtype)], (by_wharf, by_torch, by_cupy, by_jax))


def upload_all(name: str, arrays: list[np.ndarray]) -> Job:
    return Job(
        f"Up: {name}",
        arrays,
        (
            [lambda: wharf.to_device(arrays)],
            [lambda: [torch.from_numpy(a).cuda() for a in arrays]],
            [lambda: [cupy.asarray(a) for a in arrays]],
            [lambda: [j.block_until_ready() for j in jax.device_put(arrays)]],
        ),
    )


def upload_all_as_halves(name: str, arrays: list[np.ndarray]) -> Job:
    return Job(
        f"Up: {name}, to halves",
        [a.astype("float16") for a in arrays],
        (
            [lambda: wharf.to_device(arrays, dtype="float16")],
            [
                lambda: [torch.from_numpy(a).to("cuda", torch.float16) for a in arrays],
                lambda: [torch.from_numpy(a).cuda().half() for a in arrays],
            ],
            [lambda: [cupy.asarray(a).astype("float16") for a in arrays]],
            [lambda: [h.block_until_ready() for h in [j.astype("float16") for j in jax.device_put(arrays)]]],
        ),
    )


def download(name: str, a: np.ndarray) -> Job:
    t, c, j = torch.from_numpy(a).cuda(), cupy.asarray(a), jax.device_put(a)
    # JAX keeps an array's copy on the host, so each call needs a new array. That takes a few percent of the time.
    return Job(f"Down: {name}", [a], ([lambda: wharf.to_host(t)], [t.cpu], [c.get], [lambda: np.asarray(j.copy())]))


def download_into(name: str, view: np.ndarray) -> Job:
    a = np.ascontiguousarray(view)
    t, c, j = torch.from_numpy(a).cuda(), cupy.asarray(a), jax.device_put(a)

    def checked(write: Callable[[], object]) -> list[Way]:
        def way() -> np.ndarray:
            view[-1] = 0
            write()
            return view

        return [way]

    ways = (
        checked(lambda: wharf.copyto(view, t)),
        checked(lambda: torch.from_numpy(view).copy_(t)),
        checked(lambda: np.copyto(view, c.get())),
        checked(lambda: np.copyto(view, j.copy())),
    )
    return Job(f"Down: {name}", [a], ways)


def jobs() -> Iterator[Job]:
    rng = np.random.default_rng(0)
    matrix = rng.random((4096, 4096), np.float32)
    images = rng.integers(0, 256, (256, 256, 256, 3), np.uint8)
    yield upload("contiguous, 4 KiB", matrix[0, :1024])
    yield upload("contiguous, 1 MiB", matrix[:64])
    yield upload("contiguous, 64 MiB", matrix)
    yield upload("`[:, :2048]` of 4096² floats", matrix[:, :2048])
    yield upload("`[:, ::2]` of those", matrix[:, ::2])
    yield upload("`[::-1]` of those", matrix[::-1])
    yield upload("their transpose", matrix.T)
    yield upload("48 MiB of images, NHWC to NCHW", images.transpose(0, 3, 1, 2))
    yield upload("the same, BGR to RGB", images[..., ::-1])
    yield upload("the same, to NCHW floats", images.transpose(0, 3, 1, 2), "float32")
    yield upload("4096² doubles to floats", matrix.astype(np.float64), "float32")
    yield upload("4096² floats to halves", matrix, "float16")
    yield upload_all("256 arrays of 256 KiB", np.split(matrix, 256))
    yield upload_all_as_halves("the same", np.split(matrix, 256))
    yield upload_all_as_halves("256 arrays of 16 KiB", np.split(matrix[:256], 256))
    yield download("contiguous, 16 MiB", matrix[:1024])
    yield download("contiguous, 64 MiB", matrix)
    yield download_into("into `[:, ::2]` of 4096² floats", matrix[:, ::2])


def to_numpy(array: Any) -> Any:
    if isinstance(array, np.ndarray | jax.Array):
        return np.asarray(array)
    return torch.from_dlpack(array).cpu().numpy()


def is_right(results: list[Any], expected: list[np.ndarray]) -> bool:
    return all(np.array_equal(to_numpy(got), want) for got, want in zip(results, expected, strict=True))


def seconds(job: Job, way: Way) -> float:
    result = way()
    if not is_right(result if isinstance(result, list) else [result], job.expected):
        sys.exit(f"{job.name}: wrong elements")
    times: list[float] = []
    while len(times) < CALLS or sum(times) < SECONDS:
        del result  # Freeing it is not timed.
        start = time.perf_counter()
        result = way()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    versions = f"PyTorch {torch.__version__}, CuPy {cupy.__version__}, JAX {jax.__version__}"
    print(f"{torch.cuda.get_device_name()}, {len(os.sched_getaffinity(0))} cores, {versions}. Times are in ms.\n")
    print("| Job | Wharf | PyTorch | CuPy | JAX | Against the best |\n|---|--:|--:|--:|--:|--:|")
    for job in jobs():
        own, *others = (min(seconds(job, way) for way in ways) for ways in job.ways)
        cells = (np.format_float_positional(elapsed * 1e3, 3, fractional=False, trim="-") for elapsed in (own, *others))
        print("|", " | ".join((job.name, *cells, f"{min(others) / own:.1f}")), "|", flush=True)


if __name__ == "__main__":
    main()

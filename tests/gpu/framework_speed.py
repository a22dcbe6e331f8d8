"""Times the copies of PyTorch and CuPy, alone and under `wharf run`, and prints the table of docs/run.md.

Usage: python3 framework_speed.py WHARF

WHARF is the path of the command. The jobs run twice, each time in a new process that knows nothing of Wharf.
"""

import json
import statistics
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from typing import Any

REPEATS = 5
LARGE_BYTES = 256 << 20


def jobs() -> Iterator[tuple[str, Callable[[], list[Any]]]]:
    """Each job's name, and a function that does it and returns the arrays that it made."""
    import cupy
    import torch

    torch.manual_seed(0)
    large = torch.rand(LARGE_BYTES // 4)
    on_device, on_cupy, pinned = large.cuda(), cupy.asarray(large.numpy()), large.pin_memory()
    layers = [torch.nn.TransformerEncoderLayer(1024, 16, 4096) for _ in range(12)]
    weights = [weight.detach() for layer in layers for weight in layer.parameters()]
    uploaded = [weight.cuda() for weight in weights]
    scalars = list(torch.arange(1000.0))

    def set_cupy() -> list[Any]:
        array = cupy.empty_like(on_cupy)
        array.set(large.numpy())
        return [array]

    yield "PyTorch's `cuda()`, 256 MiB", lambda: [large.cuda()]
    yield "PyTorch's `cpu()`, 256 MiB", lambda: [on_device.cpu()]
    yield "CuPy's `set()`, 256 MiB", set_cupy
    yield "CuPy's `get()`, 256 MiB", lambda: [on_cupy.get()]
    yield "The weights of 12 transformer layers of width 1024, uploaded", lambda: [it.cuda() for it in weights]
    yield "The same, downloaded", lambda: [it.cpu() for it in uploaded]
    yield "`cuda()` of 256 MiB that is pinned", lambda: [pinned.cuda()]
    yield "`cuda()` of 1,000 scalars, one by one", lambda: [it.cuda() for it in scalars]


def measure(job: Callable[[], list[Any]]) -> tuple[float, int]:
    """The job's median time in milliseconds, and a checksum of its last arrays."""
    import torch

    times = []
    arrays: list[Any] = []
    for _ in range(1 + REPEATS):
        # The next arrays may get this memory from a pool, where the right bytes would hide a lost piece.
        while arrays:
            torch.from_dlpack(arrays.pop()).zero_()
        torch.cuda.synchronize()
        start = time.perf_counter()
        arrays = job()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(torch.from_dlpack(array).cpu().numpy().tobytes(), checksum)
    return statistics.median(times[1:]) * 1e3, checksum


def compare(wharf: str) -> None:
    command = [sys.executable, __file__, "--measure"]
    alone, through_wharf = (
        json.loads(subprocess.check_output(prefix + command)) for prefix in ([], [wharf, "run", "--"])
    )
    print("| Work | Alone | `wharf run` | Speed-up |\n|---|--:|--:|--:|")
    for name, (before, expected) in alone.items():
        after, checksum = through_wharf[name]
        if checksum != expected:
            sys.exit(f"{name} gave other bytes under wharf run")
        print(f"| {name} | {before:.1f} ms | {after:.1f} ms | {before / after:.2f} |")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--measure"]:
            print(json.dumps({name: measure(job) for name, job in jobs()}))
        case [wharf]:
            compare(wharf)
        case _:
            sys.exit(__doc__)

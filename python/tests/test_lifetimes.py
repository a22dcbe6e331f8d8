"""Arrays live as long as they are needed and no longer, whatever the process does."""

import gc
import pathlib
import re
import resource
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import ON_HOST, DLPackOnly, assert_same, counting, run

import wharf
from wharf._wharf import pool_bytes


def test_a_dropped_handle_keeps_both_arrays_until_the_transfer_ends():
    source, target = counting(2048, 2048).T, np.zeros((2048, 2048), "f4")
    references = weakref.ref(source), weakref.ref(target)
    wharf.copyto(target, source, non_blocking=True)
    del source, target
    assert all(reference() is not None for reference in references)
    target = references[1]()
    wharf.copyto(np.zeros(1), 1, non_blocking=True).wait()
    assert references[0]() is None
    assert_same(target, counting(2048, 2048).T)


def test_an_allocation_releases_the_arrays_of_finished_transfers():
    source = counting(100)
    reference, deadline = weakref.ref(source), time.monotonic() + 30
    wharf.copyto(wharf.empty(100), source, non_blocking=True)
    del source
    while reference() is not None and time.monotonic() < deadline:
        wharf.empty(1)
    assert reference() is None


def test_a_finished_handle_holds_no_array():
    source = counting(100)
    reference, transfer = weakref.ref(source), wharf.copyto(wharf.empty(100), DLPackOnly(source), non_blocking=True)
    del source
    transfer.wait()
    transfer.wait()
    assert transfer.done()
    assert reference() is None


def test_empty_cache_gives_back_even_what_was_exported():
    def emptied() -> tuple[int, int]:
        gc.collect()
        wharf.empty_cache()
        return pool_bytes()

    before = emptied()
    capsules = [wharf.empty(1 << 23).__dlpack__(max_version=version) for version in (None, (1, 0))]
    assert emptied()[0] == before[0] + (2 << 26)
    del capsules
    used, reserved = emptied()
    assert used == before[0]
    assert reserved < before[1] + (1 << 26)


def resident_bytes() -> int:
    return int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def test_many_round_trips_leave_memory_flat(framework):
    if not framework.shares_device:
        pytest.skip("its arrays are on another device")
    source, target = counting(64, 64).T, np.empty((64, 64), "f4")

    def trips(count: int) -> tuple[int, int, int]:
        for _ in range(count):
            shared = framework.from_dlpack(wharf.to_device(source))
            wharf.copyto(target, shared, non_blocking=True)
            back = wharf.to_host(shared)
        assert_same(back, source)
        wharf.copyto(target, shared, non_blocking=True).wait()
        gc.collect()
        return *pool_bytes(), resident_bytes()

    before, after = trips(100 if ON_HOST else 1000), trips(1000 if ON_HOST else 10_000)
    # Keeping the arrays would take 16 MiB for each 1000 trips.
    assert after[0] - before[0] <= 128 * source.nbytes
    assert after[1] - before[1] <= 32 << 20
    assert after[2] - before[2] <= 8 << 20


def test_other_threads_run_while_bytes_move():
    source, target, ticks, stop = counting(2048, 2048).T, wharf.empty((2048, 2048), "f4"), [0], threading.Event()

    def tick():
        while not stop.is_set():
            ticks[0] += 1
            time.sleep(1e-5)

    # With this interval, the other thread runs only if this one gives the GIL up.
    interval, thread = sys.getswitchinterval(), threading.Thread(target=tick)
    sys.setswitchinterval(1000)
    try:
        thread.start()
        before = ticks[0]
        for _ in range(3):
            wharf.copyto(target, source)
        assert ticks[0] > before
    finally:
        stop.set()
        thread.join()
        sys.setswitchinterval(interval)


def test_threads_share_the_package():
    def work(number: int) -> None:
        want = counting(200, 100 + number).T + number
        for _ in range(30):
            x = wharf.empty(want.shape, "f4")
            wharf.copyto(x, want, non_blocking=True, stream=0 if number % 2 else None)
            assert_same(wharf.to_host(DLPackOnly(x)), want)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))


def test_a_missing_gpu_is_an_exception_at_the_first_call():
    program = """
        print(wharf.device_count())
        try:
            wharf.to_device(np.zeros(3))
        except RuntimeError as error:
            print(error)
    """
    printed = run(program, WHARF_BACKEND="auto", CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES="-1")
    assert re.fullmatch(r"0\n.*CUDA.*WHARF_BACKEND=host.*\n", printed)


def test_a_child_that_is_forked_after_first_use_gets_an_error_and_exits_cleanly():
    printed = run("""
        import os, sys
        if os.fork() == 0:
            print(wharf.to_host(wharf.to_device(np.ones(1))))
            sys.exit()
        os.wait()
        x, exported, pinned = wharf.empty(1 << 22), wharf.empty(9).__dlpack__(), wharf.empty_pinned(9)
        transfer = wharf.copyto(x, np.ones(1 << 22), non_blocking=True)
        if os.fork() == 0:
            for call in lambda: wharf.to_host(x), x.__dlpack__, transfer.wait, transfer.done, wharf.empty_cache:
                try:
                    call()
                except RuntimeError as error:
                    print("forked" in str(error))
            del x, exported, pinned, transfer
            sys.exit()
        print(os.wait()[1], wharf.to_host(x).sum())
    """)
    assert printed.split() == ["[1.]", *["True"] * 5, "0", "4194304.0"]


def test_exit_finishes_the_transfers_in_flight(tmp_path):
    run(f"""
        import threading
        def forever():
            while True:
                wharf.to_host(wharf.to_device(np.ones(1 << 16)))
        threading.Thread(target=forever, daemon=True).start()
        kept = wharf.empty(5).__dlpack__(), wharf.empty_pinned(5)
        file = np.memmap({str(tmp_path / "out")!r}, "f4", "w+", shape=(2048, 2048))
        wharf.copyto(file.T, wharf.to_device(np.ones((2048, 2048), "f4")), non_blocking=True)
    """)
    assert np.fromfile(tmp_path / "out", "f4").all()

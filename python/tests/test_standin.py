"""Runs `standin_cases.py` in a process that has the repository's stand-in for CUDA's driver."""

import os
import pathlib
import subprocess
import sys

import pytest

HERE = pathlib.Path(__file__).parent


def build_driver(folder: pathlib.Path) -> None:
    root = HERE.parent.parent
    standin, kernels = root / "tests/standin", root / "kernels/src"
    cc = ["cc", "-fPIC", "-pthread", f"-I{kernels}", f"-I{standin}/engine"]
    # The gateway's kernels have a `device.h` of their own.
    gateway = ["-c", "-iquote", standin / "gateway", standin / "gateway/blocks.c"]
    subprocess.run([*cc, *gateway], cwd=folder, check=True)
    front = [standin / f"cuda/{name}.c" for name in ("contexts", "devices", "memory", "modules", "pools", "streams")]
    inputs = ["blocks.o", kernels / "copy.c", kernels / "cast.c", *standin.glob("engine/*.c"), *front]
    library = ["-DVERSION=12080", "-shared", "-Wl,-Bsymbolic", "-o", "libcuda.so.1"]
    subprocess.run([*cc, *library, *inputs], cwd=folder, check=True)


@pytest.fixture(scope="module")
def run_python(tmp_path_factory):
    """Runs Python with these arguments on the stand-in, and returns Wharf's trace."""
    folder = tmp_path_factory.mktemp("driver")
    build_driver(folder)
    libraries = os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))
    variables = {"LD_LIBRARY_PATH": libraries, "WHARF_BACKEND": "cuda", "WHARF_LOG": "trace"}
    variables |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def run(*arguments, **more_variables):
        command, environment = [sys.executable, *arguments], os.environ | variables | more_variables
        ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=False)
        assert ended.returncode == 0, ended.stdout + ended.stderr[-2000:]
        return ended.stderr

    return run


def test_the_cases_on_a_standin_driver(run_python):
    run_python("-m", "pytest", "--noconftest", "--show-capture=no", HERE / "standin_cases.py")


@pytest.mark.parametrize(
    ("call", "is_streamed"),
    [("wharf.to_device(a)", True), ("wharf.to_device(a[1:])", False), ("wharf.to_device(a, stream=0)", False)],
)
def test_a_large_allocation_on_no_named_stream_loads_the_kernels_for_streaming(run_python, call, is_streamed):
    upload = "wharf.copyto(wharf.to_device(a, stream=0), a)"
    program = f"import numpy, wharf; a = numpy.ones(8 << 20, 'u1'); {call}; {upload}"
    assert ("streaming" in run_python("-c", program, WHARF_THREADS="3")) == is_streamed

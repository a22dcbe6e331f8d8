"""Runs `standin_cases.py` in a process that has the repository's stand-in for CUDA's driver."""

import os
import pathlib
import subprocess
import sys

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


def test_the_cases_on_a_standin_driver(tmp_path):
    build_driver(tmp_path)
    libraries = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("LD_LIBRARY_PATH")]))
    variables = {"LD_LIBRARY_PATH": libraries, "WHARF_BACKEND": "cuda", "WHARF_LOG": "trace"}
    variables |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "--noconftest", "--show-capture=no", HERE / "standin_cases.py"]
    ended = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=120, check=False
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr[-2000:]

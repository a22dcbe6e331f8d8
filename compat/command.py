"""Lists the command's subcommands, flags, exit codes and JSON keys, and what the `WHARF_*` variables do.

The command runs on the stand-in CUDA driver or on no driver.
"""

import json
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CASES = "group,name,elem_bytes,shape,host_strides,device_strides\nmine,odd,8,100,16,8\nmine,repeated,4,4,0,4\n"
FOREVER = 2**64 - 1

# Each run is a driver, any variables and the arguments. Its exit code is listed, and with --json its keys.
RUNS = (
    "absent --version",
    "absent",
    "absent nonsense",
    "absent info --json",
    "cuda --json info",
    "absent WHARF_BACKEND=cuda info",
    "absent plan",
    "absent plan --json --shape 4096,4096 --host-strides 8,32800 --device-strides 8,32768 --elem-bytes 8",
    "absent plan --json --shape 64x64 --direction down --memory pinned --async --all-steps",
    "absent plan --json --cases cases.csv",
    "absent plan --cases missing.csv",
    "absent bench --json --quick --cases cases.csv --memory pageable",
    "cuda bench --json --quick --cases cases.csv --memory pageable,pinned,device --device 0 --plot plot.svg",
    "cuda bench --json --quick band_32",
    "absent bench --field --json --quick 256K",
    "cuda bench --field --json --quick --device 0 4K",
    "absent bench --field --memory pinned",
    "absent bench nothing_is_called_this",
    "absent bench scalar --device 1",
    f"cuda 'STANDIN_FAIL=cuMemcpy2D* 999 0 {FOREVER}' bench --quick tile_64",
    "absent check --json --list --small",
    "absent check --json --small --seed 7 refusals/",
    f"cuda 'STANDIN_FAIL=cuMemAlloc* 999 0 {FOREVER}' check --json --small random/",
    "absent check nothing_is_called_this",
    "absent check --json --soak 0 --seed 3",
    f"cuda 'STANDIN_FAIL=cuLaunchKernel 999 0 {FOREVER}' check --json --soak 0",
)

# Each variable, the key of `wharf info --json` that shows its effect, and values within and beyond its limits.
VARIABLES = (
    ("WHARF_BACKEND", "backend", ("", "auto", "cuda", "hip", " HOST ", "gpu-or-host", "other")),
    ("WHARF_THREADS", "threads", ("0", "3", "1024", "many")),
    ("WHARF_STAGING_MB", "staging_bytes", ("", "1", "65536", "0")),
    ("WHARF_HOST_DEVICES", "devices", ("", "1", "32", "0")),
    ("WHARF_WAIT", "wait", ("", "spin", "sleep", "yield")),
    ("WHARF_LOG", "backend", ("off", "warn", "trace", "loud")),
)

# The soak prints these under `early` and `late` only after 20 rounds, which take most of a minute.
LONG_SOAK_KEYS = ("heap_bytes", "resident_bytes", "device_bytes", "threads")


class Command:
    def __init__(self, build: Path, standins: Path, folder: Path) -> None:
        self.program, self.standins, self.folder = build / "wharf", standins, folder
        Path(folder, "cases.csv").write_text(CASES)

    def run(self, driver: str, *words: str) -> subprocess.CompletedProcess[str]:
        variables = dict(word.split("=") for word in words if "=" in word)
        variables["LD_LIBRARY_PATH"] = ":".join(str(self.standins / name) for name in (driver, "libraries", "absent"))
        command = [str(self.program), *(word for word in words if "=" not in word)]
        return subprocess.run(command, check=False, cwd=self.folder, env=variables, capture_output=True, text=True)

    def flags(self, *subcommand: str) -> Iterator[str]:
        name, text = " ".join(["wharf", *subcommand]), self.run("absent", *subcommand, "-h").stdout
        yield name
        for line in re.sub(r"\n {10,}", " ", text).splitlines():
            if argument := re.match(r" +(?:(-\w), )?(--[\w-]+|\[\w+\])( <)?", line):
                short, flag, value = argument.groups()
                yield f"{name} {flag if flag.startswith('-') else '[ARGUMENT]'}{' VALUE' if value else ''}"
                yield from [f"{name} {short}"] * bool(short)
                for choices in re.findall(r"\[possible values: (.*?)\]", line):
                    yield from (f"{name} {flag} {choice}" for choice in choices.split(", "))
                yield from (f"{name} {flag} is {each} by default" for each in re.findall(r"\[default: (\S+)\]", line))
        commands = text.partition("Commands:\n")[2].partition("\n\n")[0]
        for word in re.findall(r"^  (?!help)(\w+)", commands, re.MULTILINE):
            yield from self.flags(*subcommand, word)

    def runs(self) -> Iterator[str]:
        for run in RUNS:
            words = shlex.split(run)
            done = self.run(*words)
            yield f"exit code {done.returncode} from: {run}"
            if "--json" in words and done.stdout:
                subcommand = next(word for word in words[1:] if word.isalpha())
                document = " ".join([subcommand, *{"--field", "--list", "--soak"}.intersection(words)])
                yield from keys(f"JSON of {document}: ", json.loads(done.stdout))
        program = self.program.read_bytes()
        yield from (f"the program has the soak's key {key}" for key in LONG_SOAK_KEYS if key.encode() in program)

    def variables(self) -> Iterator[str]:
        for variable, key, values in VARIABLES:
            for value in values:
                driver = "cuda" if variable == "WHARF_BACKEND" else "absent"
                done = self.run(driver, f"{variable}={value}", "info", "--json")
                if done.returncode != 0:
                    yield f"{variable}='{value}' gives exit code {done.returncode}"
                else:
                    effect = json.loads(done.stdout).get(key)
                    yield f"{variable}='{value}' gives {key} {len(effect) if isinstance(effect, list) else effect}"
        quiet, traced = (
            len(self.run("absent", f"WHARF_LOG={level}", "check", "--small", "refusals/").stderr)
            for level in ("off", "trace")
        )
        yield f"WHARF_LOG='trace' logs {'more' if traced > quiet else 'no more'} than 'off'"


def keys(path: str, value: Any) -> Iterator[str]:
    """Lists each key, and the type of each value that is not null."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield f"{path}.{key}"
            yield from keys(f"{path}.{key}", member)
    elif isinstance(value, list):
        for member in value:
            yield from keys(f"{path}[]", member)
    elif value is not None:
        yield f"{path} is a " + {bool: "boolean", str: "string"}.get(type(value), "number")


def describe(build: Path, standins: Path) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        command = Command(build, standins, Path(scratch))
        yield from command.flags()
        yield from command.runs()
        yield from command.variables()

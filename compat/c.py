"""Lists what a set of C headers declares, and runs programs that are built with them against the library."""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tools import RELEASE, ROOT, output

CLANG = "clang-19"


def describe(include: Path, build: Path) -> Iterator[str]:
    """Lists the prototypes, types, constants and layouts. It fails unless the library has every function."""
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "declarations.c")
        includes = "".join(f"#include <{header.name}>\n" for header in sorted(include.glob("*.h")))
        source.write_text(includes)
        tree = json.loads(output(CLANG, f"-I{include}", "-fsyntax-only", "-Xclang", "-ast-dump=json", source))
        macros = output(CLANG, f"-I{include}", "-E", "-dM", source)

        functions = []
        numbers = [(f"{name} is", name) for name in re.findall(r"^#define (WHARF_\w+) \S", macros, re.MULTILINE)]
        for node in tree["inner"]:
            name = node.get("name", "")
            if not name.startswith("wharf_"):
                continue
            if node["kind"] == "RecordDecl":
                fields = [field for field in node.get("inner", []) if field["kind"] == "FieldDecl"]
                for field in fields:
                    text = f"struct {name} has {field['type']['qualType']} {field['name']} at offset"
                    numbers.append((text, f"offsetof(struct {name}, {field['name']})"))
                # A struct that starts with its size may grow.
                if fields and fields[0]["name"] != "size":
                    numbers.append((f"struct {name} has only {len(fields)} fields and size", f"sizeof(struct {name})"))
            else:
                yield f"{name} is {node['type']['qualType']}"
                functions += [name] * (node["kind"] == "FunctionDecl")

        addresses = "".join(f"    (void (*)(void)){name},\n" for name in functions)
        prints = "".join(f'    printf("{text} %lld\\n", (long long)({value}));\n' for text, value in numbers)
        source.write_text(
            f"#include <stdio.h>\n{includes}void (*const functions[])(void) = {{\n{addresses}}};\n"
            f"int main(void) {{\n{prints}}}\n"
        )
        yield from run(source, include, build).splitlines()


def run(source: Path, include: Path, build: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, source.stem)
        options = ("-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{include}", f"-L{build}", f"-Wl,-rpath,{build}")
        output("cc", *options, source, "-lwharf", "-o", program)
        return output(program, env={"PATH": os.environ["PATH"], "WHARF_BACKEND": "host"})


def run_old_program(build: Path) -> None:
    """Passes each of the release's structs to the library."""
    run(ROOT / "compat/program.c", RELEASE / "include", build)


def describe_dropin(build: Path) -> Iterator[str]:
    symbols = output("nm", "--dynamic", "--defined-only", "--just-symbols", build / "libwharf_dropin.so")
    return (f"libwharf_dropin.so exports {symbol}" for symbol in symbols.split())

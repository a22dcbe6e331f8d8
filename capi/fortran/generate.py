"""Prints wharf.f90: the template beside this file, with everything that wharf.h declares.

A type that is not known here stops the run, so no call is left out in silence.
"""

import re
import textwrap
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

HERE = Path(__file__).parent
CAPI = HERE.parent
INDENT = "    "

POINTER = "type(c_ptr)"
TYPES = {
    "char": "character(kind=c_char)",
    "double": "real(c_double)",
    "size_t": "integer(c_size_t)",
    "wharf_status": "integer(c_int32_t)",
    **{f"{sign}int{n}_t": f"integer(c_int{n}_t)" for sign in ("", "u") for n in (32, 64)},
}
# C's types say neither which pointers may be null, nor which results are arrays.
NULLABLE = {"settings", "size_needed", "text", "log", "devices", "src_indices", "dst_indices", "scale", "overflowed"}
ARRAY_RESULTS = {"devices"}
SINGLE_STRUCTS = {"wharf_indices", "wharf_scale"}


class Declaration(NamedTuple):
    """A C parameter or field, or a function without its parameters."""

    const: bool
    base: str
    stars: int
    name: str
    length: str | None

    @staticmethod
    def parse(text: str) -> "Declaration":
        *words, name = re.findall(r"[A-Za-z_]\w*", text)
        (base,) = (word for word in words if word not in ("const", "struct"))
        length = re.search(r"\[(\d+)\]", text)
        return Declaration("const" in words, base, text.count("*"), name, length[1] if length else None)


class Header:
    """The declarations of wharf.h, as Fortran."""

    def __init__(self, text: str) -> None:
        self.text = re.sub(r"//.*|/\*[\s\S]*?\*/", "", text)
        self.structs = dict(self.find(r"^struct (wharf_\w+) \{([^}]*)\}"))
        self.types = TYPES | {name: f"type({name})" for name in self.structs}
        self.types |= dict.fromkeys(self.find(r"^typedef struct \w+ \*(\w+);"), POINTER)
        self.types |= dict.fromkeys(self.find(r"^typedef \w+ \(\*(\w+)\)"), "type(c_funptr)")
        self.calls = [
            (Declaration.parse(head), [] if rest == "void" else list(map(self.argument, rest.split(","))))
            for head, rest in self.find(r"^(\w[\w *]*wharf_\w+)\(([^)]*)\);")
        ]

    def find(self, pattern: str) -> list[Any]:
        return re.findall(pattern, self.text, re.MULTILINE)

    def constants(self) -> Iterable[str]:
        # A macro has no type, and a Fortran argument must have the right one.
        rust = "".join(path.read_text() for path in CAPI.glob("src/**/*.rs"))
        wide = re.findall(r"pub const (\w+): [iu]64", rust)
        for name, value in self.find(r"^#define (WHARF_\w+) (\S+)"):
            yield f"integer(c_int{64 if name in wide else 32}_t), parameter :: {name} = {value}"

    def derived_types(self) -> Iterable[str]:
        for name, body in self.structs.items():
            yield block(f"type, bind(c) :: {name}", map(self.field, body.split(";")[:-1]), "end type")

    def field(self, text: str) -> str:
        field = Declaration.parse(text)
        length = f"({field.length})" if field.length else ""
        return f"{POINTER if field.stars else self.types[field.base]} :: {field.name}{length}"

    def argument(self, text: str) -> str:
        it = Declaration.parse(text)
        if it.stars and it.base not in self.types:
            # Arrays to move, and structs from other headers, pass as addresses.
            base, by_value = POINTER, it.stars == 1
        else:
            base, by_value = self.types[it.base], it.stars == 0
        if by_value:
            return f"{base}, value :: {it.name}"
        is_array = it.base == "char" or it.name in ARRAY_RESULTS or (it.const and it.base not in SINGLE_STRUCTS)
        optional = it.name in NULLABLE or (it.name == "properties" and it.const)
        return (
            f"{base}, intent({'in' if it.const else 'inout'}){', optional' * optional} :: {it.name}{'(*)' * is_array}"
        )

    def interfaces(self) -> Iterable[str]:
        for call, arguments in self.calls:
            if not call.stars:
                yield interface(call.name, self.types[call.base], arguments)

    def string_functions(self) -> Iterable[str]:
        for call, arguments in self.calls:
            if call.stars:
                inner = interface("in_c", POINTER, arguments, label=f', name="{call.name}"')
                body = [
                    *arguments,
                    "character(:), allocatable :: text",
                    block("interface", [inner], "end interface"),
                    f"call copy_string(in_c({names(arguments)}), text)",
                ]
                yield block(f"function {call.name}({names(arguments)}) result(text)", body, "end function")


def array_interfaces() -> Iterable[str]:
    """The functions of wharf_arrays.c."""
    status = TYPES["wharf_status"]
    during_call, after_call = "target", "target, asynchronous"
    queue = f"{POINTER}, intent(in), optional :: queue"

    def arrays(src: str, dst: str) -> list[str]:
        return [f"type(*), intent(in), {src} :: src(..)", f"type(*), intent(inout), {dst} :: dst(..)"]

    for suffix, attributes in (("", during_call), ("_async", after_call)):
        for verb in ("set", "get", "copy", "fill"):
            yield interface(f"wharf_{verb}_array{suffix}", status, [*arrays(attributes, attributes), queue])
    yield interface("wharf_set_array_buffered", status, [*arrays(during_call, after_call), queue])
    cast_options = [
        queue,
        "real(c_double), intent(in), optional :: scale(..)",
        "real(c_double), intent(in), optional :: offset(..)",
        *(f"integer(c_int32_t), intent(in), optional :: {name}" for name in ("dim", "src_type", "dst_type")),
    ]
    overflowed = "logical(c_bool), intent(inout), optional :: overflowed"
    yield interface("wharf_cast_array", status, [*arrays(during_call, during_call), *cast_options, overflowed])
    yield interface("wharf_cast_array_async", status, [*arrays(after_call, after_call), *cast_options])
    yield interface("wharf_cast_array_buffered", status, [*arrays(during_call, after_call), *cast_options])
    transfer = "type(wharf_transfer), intent(inout) :: transfer"
    yield interface("wharf_describe_arrays", status, [*arrays(after_call, after_call), transfer])


def names(arguments: list[str]) -> str:
    return ", ".join(re.findall(r":: (\w+)", " ".join(arguments)))


def interface(name: str, result: str, arguments: list[str], label: str = "") -> str:
    head = f"function {name}({names(arguments)}) bind(c{label})"
    head = " &\n".join(textwrap.wrap(head, 100, subsequent_indent=2 * INDENT))
    return block(head, ["import", *arguments, f"{result} :: {name}"], "end function")


def block(head: str, body: Iterable[str], end: str) -> str:
    return "\n".join([head, *(textwrap.indent(line, INDENT) for line in body), end])


def section(items: Iterable[str], depth: int, gap: str = "\n\n") -> str:
    return textwrap.indent(gap.join(items), depth * INDENT)


def main() -> None:
    header = Header((CAPI / "include/wharf.h").read_text())
    module = Template((HERE / "wharf.f90.in").read_text()).substitute(
        constants=section(header.constants(), 1, "\n"),
        types=section(header.derived_types(), 1),
        array_calls=section(array_interfaces(), 2),
        plain_calls=section(header.interfaces(), 2),
        string_calls=section(header.string_functions(), 1),
    )
    print(module, end="")


if __name__ == "__main__":
    main()

"""Lists the Fortran module's constants, types and procedures. Arguments have names, since callers may use them."""

import re
from collections.abc import Iterator

from tools import ROOT

MODULE = ROOT / "capi/fortran/wharf.f90"


def describe() -> Iterator[str]:
    # Each enclosing type or procedure, as its first line and its declarations so far.
    scopes: list[list[str]] = []
    for line in re.sub(r"\s*&\n\s*&?", " ", MODULE.read_text()).splitlines():
        line = " ".join(line.partition("!")[0].split())
        if re.match(r"function |subroutine |type, ", line):
            scopes.append([line])
        elif re.match(r"end (function|subroutine|type)", line):
            head, *declarations = scopes.pop()
            if scopes or "wharf_" not in head:
                continue
            # A type that starts with its size may grow.
            if head.startswith("type") and declarations[0].endswith(":: size"):
                yield from (f"{head}; component {place} is {each}" for place, each in enumerate(declarations))
            else:
                yield "; ".join([head, *declarations])
        elif scopes and "::" in line:
            scopes[-1].append(line)
        elif "parameter ::" in line:
            yield line

"""Fails if the working tree lacks anything that the last release promised. `.ci/compat` builds Wharf and runs this.

Each part describes one interface as a set of lines, and every line of the release's description must still be there.
So an addition passes, and a removal or a change does not.
"""

import argparse
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import c
import command
import features
import fortran
import rust
from tools import RELEASE, ROOT, Failure

HEADERS = ROOT / "capi/include"


def check(part: str, released: set[str], current: set[str]) -> bool:
    if not released:
        raise Failure("the release's description is empty")
    lost = sorted(released - current)
    for line in lost:
        print(f"{part}: no longer true: {line}")
    print(f"{part}: {len(released) - len(lost)} of the release's {len(released)} lines hold.")
    return not lost


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", help="describe the working tree as the release")
    parser.add_argument("--build", type=Path, required=True, help="the folder with the command and the libraries")
    parser.add_argument("--standins", type=Path, required=True, help="the folder with the stand-in drivers")
    parser.add_argument("parts", nargs="*", help="the parts to run; the default is all")
    options = parser.parse_args()
    build, standins = options.build.resolve(), options.standins.resolve()

    def recorded(part: str) -> set[str]:
        if part == "c":
            c.run_old_program(build)
            return set(c.describe(RELEASE / "include", build))
        listing = RELEASE / f"{part}.txt"
        return set(listing.read_text().splitlines()) if listing.exists() else set()

    parts: dict[str, Callable[[], Iterable[str]]] = {
        "rust": lambda: rust.describe(recorded("rust")),
        "features": features.describe,
        "c": lambda: c.describe(HEADERS, build),
        "dropin": lambda: c.describe_dropin(build),
        "fortran": fortran.describe,
        "command": lambda: command.describe(build, standins),
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}; the parts are {', '.join(parts)}")

    passed = True
    for part in options.parts or parts:
        try:
            if not options.record:
                passed &= check(part, recorded(part), set(parts[part]()))
            elif part == "c":
                shutil.copytree(HEADERS, RELEASE / "include", dirs_exist_ok=True)
            else:
                lines = sorted(set(parts[part]()))
                (RELEASE / f"{part}.txt").write_text("".join(f"{line}\n" for line in lines))
        except Failure as failure:
            print(f"{part}: {failure}")
            passed = False
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())

#!/bin/bash
# Tests wharf.hpp against the library that pkg-config finds. Needs g++, and clang 19 with its libc++.
set -euo pipefail
source=$(dirname "$0")/header.cpp
build=$(mktemp -d)
trap 'rm -r "$build"' EXIT
read -ra include <<<"$(pkg-config --cflags wharf)"
read -ra link <<<"$(pkg-config --libs wharf) -Wl,-rpath,$(pkg-config --variable=libdir wharf)"

# check COMPILER FLAG...
check() {
    "$@" -Wall -Wextra -Wconversion -Werror -pedantic "${include[@]}" "$source" "${link[@]}" -o "$build/header"
    WHARF_BACKEND=host "$build/header"
    echo "ok: $*"
}
check g++ -std=c++17 -fno-exceptions
check clang++-19 -std=c++23 -stdlib=libc++

# Each mistake's comment has words of the error that it must give.
sed -n 's|^#.*if REFUSED == \([0-9]*\) // |\1 |p' "$source" | while read -r number words; do
    errors=$(LC_ALL=C g++ -std=c++17 -fsyntax-only -DREFUSED="$number" "${include[@]}" "$source" 2>&1) || true
    grep -q "error: .*$words" <<<"$errors" || { echo "Mistake $number gave no '$words': $errors" >&2 && exit 1; }
    echo "refused: $words"
done

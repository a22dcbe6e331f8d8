#!/usr/bin/env bash
# Tests the Fortran module of the Wharf that pkg-config finds, without and with optimisation.
# FC names another compiler than gfortran, and CFLAGS then finds its ISO_Fortran_binding.h.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

module=$(pkg-config --variable=fortrandir wharf)
read -ra fortran <<<"${FC:-gfortran -std=f2018 -Wall -Wextra -Werror}"
read -ra c_flags <<<"${CFLAGS-} $(pkg-config --cflags wharf)"
read -ra libraries <<<"$(pkg-config --libs wharf) -Wl,-rpath,$(pkg-config --variable=libdir wharf)"

cc -std=c99 -O2 -Wall -Wextra -Werror "${c_flags[@]}" -c "$module/wharf_arrays.c" "$here/spy.c"
for level in -O0 -O2; do
  "${fortran[@]}" "$level" "$module/wharf.f90" "$here/tests.f90" wharf_arrays.o spy.o "${libraries[@]}" \
    -Wl,--wrap=wharf_{set,get,copy}_strided{,_async} -Wl,--wrap=wharf_set_strided_buffered -o tests
  ./tests
done

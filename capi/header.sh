#!/bin/sh
# Regenerates the headers and the Fortran module, and adds new calls to symbols.txt. That list
# never loses a name, and CI holds the library to it. With --verify, this fails if it changed a file.
set -eu
cd "$(dirname "$0")"
export LC_ALL=C

generated() { cat include/*.h symbols.txt fortran/wharf.f90; }
before=$(generated)

# Expanding the macros that define the transfers takes an unstable flag of the compiler's.
RUSTC_BOOTSTRAP=1 cbindgen --quiet --output include/wharf.h
cbindgen --quiet --config src/gateway/cbindgen.toml --output include/wharf_gateway.h src/gateway/mod.rs
sed -n 's/^[a-z].*[ *]\(wharf_[a-z0-9_]*\)(.*/\1/p' include/*.h | sort -u -o symbols.txt - symbols.txt
python3 fortran/generate.py >fortran/wharf.f90

if [ "${1-}" = --verify ] && [ "$before" != "$(generated)" ]; then
  echo "$0: the generated files were out of date; commit them as they are now" >&2
  exit 1
fi

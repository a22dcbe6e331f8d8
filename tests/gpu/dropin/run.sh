#!/bin/bash
# Builds compare.cu, runs each of its scenarios, or the named ones, with and without Wharf, and compares
# what they print. cuBLAS's calls get LIBDIR/libwharf_dropin.so. The copies get `LIBDIR/wharf run`, in
# three builds: with a static runtime, with a shared one, and with per-thread default streams.
# The name `times` prints the speed-ups.
# Needs nvcc and a GPU. JOBS scenarios run at a time (4). KEEP names a folder for their output.
set -euo pipefail
lib=$(realpath "${1:?usage: run.sh LIBDIR [SCENARIO...]}")
shift
build=$(mktemp -d)
trap 'rm -r "$build"' EXIT
export lib build kept=${KEEP:-$build}

nvcc=(nvcc -std=c++17 -O2 -arch="${GPU_ARCH:-sm_90}")
"${nvcc[@]}" --default-stream per-thread "$(dirname "$0")/compare.cu" -lcublas -lcuda -o "$build/per-thread" &
"${nvcc[@]}" -c "$(dirname "$0")/compare.cu" -o "$build/compare.o"
for runtime in static shared; do
    "${nvcc[@]}" --cudart "$runtime" "$build/compare.o" -lcublas -lcuda -o "$build/$runtime"
done
wait $!

# under WAY COMMAND..., where WAY is dropin or run.
under() {
    if [[ $1 == run ]]; then timeout -k 2 60 "$lib/wharf" run -- "${@:2}"
    else timeout -k 2 60 env LD_PRELOAD="$lib/libwharf_dropin.so" "${@:2}"
    fi
}

# compare SCENARIO BY WAY BUILD, where BY says whether the trace must show calls that Wharf did, or none.
# shellcheck disable=SC2317  # xargs calls it.
compare() {
    local out=$kept/$1.$4 verdict=ok by=vendor calls
    timeout -k 2 60 "$build/$4" "$1" >"$out.alone" || verdict="FAILED alone ($?)"
    WHARF_LOG=trace under "$3" "$build/$4" "$1" >"$out.preloaded" 2>"$out.trace" || verdict="FAILED preloaded ($?)"
    calls=$(grep -c 'went through Wharf$' "$out.trace") && by=wharf
    [[ $by == "$2" ]] || verdict="FAILED, not by the $2"
    if grep -v '^wharf trace' "$out.trace" >"$out.diff" || ! diff "$out.alone" "$out.preloaded" >"$out.diff"; then
        verdict="FAILED, and differs"
    fi
    echo "$verdict $1 ($4): $(wc -l <"$out.alone") lines, $calls calls through Wharf"
    head -n 20 "$out.diff"
    [[ $verdict == ok ]]
}
export -f under compare

failed=0
wanted=$(IFS='|' && echo "^(${*:-.*})( |$)")
"$build/static" list | { grep -E "$wanted" || true; } |
    awk '{ print $0, "static" } $3 == "run" { print $0, "shared"; print $0, "per-thread" }' >"$build/list"
each() { xargs -r -L 1 -P "$1" bash -c 'compare "$@"' compare || failed=1; }
each "${JOBS:-4}" < <(grep -v '^which_' "$build/list")
# These tell a wait by a time limit, which a call may also reach while other processes hold the GPU.
each 1 < <(grep '^which_' "$build/list")

if [[ "times" =~ $wanted ]]; then
    for way in dropin run; do
        "$build/static" "times_$way" >"$kept/times_$way.alone"
        under "$way" "$build/static" "times_$way" >"$kept/times_$way.preloaded"
        paste -d ' ' "$kept/times_$way.alone" "$kept/times_$way.preloaded" | awk '{
            printf "%-30s %10.2f us alone, %9.2f preloaded: %5.2f times as fast", $1, $3, $7, $3 / $7
            printf "%s; first calls %d and %d\n", $2 ? " (target " $2 ")" : "", $4, $8 }'
    done
fi
exit $failed

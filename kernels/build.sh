#!/usr/bin/env bash
# Compiles Wharf's kernels and the gateway's for every GPU that src/lib.rs lists, into their `compiled` folders.
# The same source gives the same bytes in any folder. With --verify, this changes nothing, and fails if a committed
# file differs.
#
# It needs Debian's clang-19, lld-19, clang-22, lld-22, lz4 and python3-pip. It fetches ptxas into target/ptxas.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# A driver loads cubins from its own major version of CUDA and from earlier ones. So each architecture has the ptxas of
# the oldest major version that its drivers are likely to have.
ptxas_package() {
  case $1 in
    sm_7? | sm_8?) echo nvidia-cuda-nvcc-cu11==11.8.89 ;;
    sm_110) echo nvidia-cuda-nvcc==13.0.88 ;;
    *) echo nvidia-cuda-nvcc-cu12==12.9.86 ;;
  esac
}

# Prints the path of the ptxas for an architecture, which it fetches if need be.
ptxas_for() {
  local package folder
  package=$(ptxas_package "$1")
  folder=target/ptxas/${package##*=}
  if [[ ! -e $folder/.complete ]]; then
    python3 -m pip install --quiet --disable-pip-version-check --no-deps --upgrade --target "$folder" "$package" >&2 || return
    touch "$folder/.complete"
  fi
  find "$folder" -name ptxas -type f
}

# compress INPUT OUTPUT: writes one block, after a header that has its size, as src/image.rs expects.
compress() { lz4 --quiet -12 -B7 --content-size --no-frame-crc "$1" "$2"; }

# Starts a command in the background, with at most one for each core. `wait_for_jobs 0` must follow.
jobs=()
start_job() {
  wait_for_jobs $(($(nproc) - 1))
  "$@" &
  jobs+=($!)
}

# Waits until only this many jobs are left, and fails if a job has.
wait_for_jobs() {
  while ((${#jobs[@]} > $1)); do
    wait "${jobs[0]}"
    jobs=("${jobs[@]:1}")
  done
}

# assemble PTXAS ARCHITECTURE PTX FOLDER
assemble() {
  "$1" -arch="$2" "$3" -o "$4.$2"
  compress "$4.$2" "$4/$2.lz4"
}

# compile_for_amd ARCHITECTURE FOLDER CLANG_OPTION...
compile_for_amd() {
  local clang=clang-19
  # Clang 19 does not know this one.
  [[ $1 != gfx950 ]] || clang='clang-22'
  # Version 4 is the newest that ROCm 5 loads. The linker would sign its name in a comment, which is left out.
  "$clang" "${@:3}" --target=amdgcn-amd-amdhsa -mcpu="$1" -mcode-object-version=4 \
    -Wl,-T,<(echo 'SECTIONS { /DISCARD/ : { *(.comment) } } INSERT AFTER .text') -o "$2.$1"
  compress "$2.$1" "$2/$1.lz4"
}

# build SOURCE FOLDER [CLANG_OPTION...]
build() {
  local name architecture ptxas
  name=$(basename "$1" .c)
  local out=$scratch/$name options=(-O2 -Wall -Wextra -Werror -nogpulib -ffreestanding -fno-ident -Ikernels/src "${@:3}" "$1")
  mkdir "$out"

  # sm_53 is the oldest Jetson; the driver compiles PTX for every later device. The text is committed for people to read.
  clang-19 "${options[@]}" --target=nvptx64-nvidia-cuda -march=sm_53 -Xclang -target-feature -Xclang +ptx60 \
    -S -o "$out/$name.ptx"
  compress "$out/$name.ptx" "$out/ptx.lz4"

  for architecture in "${architectures[@]}"; do
    if [[ $architecture == sm_* ]]; then
      ptxas=$(ptxas_for "$architecture")
      start_job assemble "$ptxas" "$architecture" "$out/$name.ptx" "$out"
    else
      start_job compile_for_amd "$architecture" "$out" "${options[@]}"
    fi
  done
  wait_for_jobs 0

  if [[ $verify ]]; then
    diff -rq "$out" "$2" || { echo "$0: $2 is not what its source gives; run this without --verify" >&2 && exit 1; }
  else
    rm -rf "$2"
    cp -r "$out" "$2"
  fi
}

case ${1-} in
  "" | --verify) verify=${1-} ;;
  *) echo "Usage: $0 [--verify]" >&2 && exit 2 ;;
esac
mapfile -t architectures < <(grep -oE '"(sm_|gfx)[0-9a-f]+"' kernels/src/lib.rs | tr -d '"' | sort -u)

build kernels/src/copy.c kernels/compiled
# A fused multiply-add would round differently from the CPU.
build kernels/src/cast.c kernels/compiled-cast -ffp-contract=off
build gateway/kernels/gateway.c gateway/kernels/compiled -ffp-contract=off -fno-verbose-asm

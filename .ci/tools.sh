# shellcheck shell=bash
# Settings and installers for the scripts in this folder, and a scratch folder that goes when they end.

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# These scripts keep every core busy, so dividing a crate among threads would only add work.
export CARGO_PROFILE_DEV_CODEGEN_UNITS=1

# Runs an installer while no other of these scripts does. They may run side by side.
mkdir -p target
installer_lock=$PWD/target/installer.lock
alone() { flock --close "$installer_lock" "$@"; }

# Installs the Debian packages that are missing.
need_packages() {
  local package missing=() sudo=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  alone "${sudo[@]}" apt-get update -qq
  alone "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
}

# Installs one version of a crate's command, unless it is there. Optimising it would not earn its time back.
need_crate() {
  cargo install --list | grep -q "^$1 v$2:" || cargo install --locked --debug "$1" --version "$2"
}

# Installs Python commands, each as NAME==VERSION, under target/, and puts them on the path.
need_python() {
  local tools=$PWD/target/python-tools
  python3 -m venv "$tools" 2>/dev/null || { need_packages python3-venv && python3 -m venv --clear "$tools"; }
  "$tools/bin/pip" install -q --disable-pip-version-check "$@"
  PATH=$tools/bin:$PATH
}

# Installs a package of conda-forge into a folder of its own, unless that is complete already.
need_conda() {
  local folder=$1
  shift
  [[ -e $folder/.complete ]] && return
  rm -rf "$folder"
  alone micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "$@" || return
  touch "$folder/.complete"
}

# Runs a command with a copy of the toolchain that has the standard library's source, for -Zbuild-std.
toolchains=$PWD/target/toolchains
with_rust_source() {
  local version folder sysroot
  version=$(rustc --version | cut -d ' ' -f 2)
  folder=$toolchains/rust-$version
  if [[ ! -e $folder/lib/rustlib/src ]]; then
    need_conda "$folder-src" --no-deps "rust-src=$version"
    sysroot=$(rustc --print sysroot)
    mkdir -p "$folder"
    cp -a "$sysroot/bin" "$sysroot/lib" "$folder"
    cp -aLT "$folder-src/lib/rustlib/src" "$folder/lib/rustlib/src"
  fi
  PATH=$folder/bin:$PATH RUSTC_BOOTSTRAP=1 "$@"
}

# Builds the stand-in drivers, and prints the folder that has a folder for each of them.
standins() {
  cargo test --locked --workspace --no-run --message-format json |
    sed -n 's/.*"out_dir":"\([^"]*wharf-tests-[^"]*\)".*/\1/p'
}

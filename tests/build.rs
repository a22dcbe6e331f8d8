//! Builds the stand-in drivers, each in a folder of `OUT_DIR` that can go on `LD_LIBRARY_PATH`.
#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const KERNELS: &str = "../kernels/src";
const DRIVER: &str = "libcuda.so.1";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=standin");
    println!("cargo::rerun-if-changed={KERNELS}");
    println!("cargo::rerun-if-changed=../gateway/kernels");
    // No vendor has a driver for 32 bits, so only the tests that need none run there.
    if env::var("CARGO_CFG_TARGET_POINTER_WIDTH").is_ok_and(|bits| bits != "64") {
        return Ok(());
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));

    // A misaligned word traps, as it does on a GPU. This crate links the kernels too.
    let kernels = compiler()
        .flags(["-fsanitize=alignment", "-fsanitize-undefined-trap-on-error", "-ffp-contract=off"])
        .file(format!("{KERNELS}/copy.c"))
        .file(format!("{KERNELS}/cast.c"))
        .file("standin/engine/grid.c")
        .compile_intermediates();
    compiler().objects(&kernels).compile("kernels");

    let engine = [
        "objects", "faults", "memory", "streams", "signals", "copies", "launches", "guests",
        "pools",
    ];
    let mut build = compiler();
    // ThreadSanitizer must see the engine's waits on flags, or it takes each slot for a race.
    if let Some(sanitizer) = sanitizer() {
        build.flag(format!("-fsanitize={sanitizer}"));
        println!("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol=__?san_*");
    }
    let mut inputs = build.files(sources("engine", &engine)).compile_intermediates();
    inputs.extend(kernels);
    // Their own `device.h` is found first.
    let mut gateway = compiler();
    gateway.flags(["-iquote", "standin/gateway", "-ffp-contract=off"]).opt_level(1);
    inputs.extend(gateway.file("standin/gateway/blocks.c").compile_intermediates());
    build_hip(&out, &inputs)?;
    inputs.extend(sources(
        "cuda",
        &["contexts", "devices", "memory", "streams", "modules", "pools", "cudarc", "programs"],
    ));

    let current = out.join("cuda").join(DRIVER);
    link(&current, &inputs, &["-DVERSION=12080"])?;
    link(&out.join("cuda-10.2").join(DRIVER), &inputs, &["-DVERSION=10020"])?;
    let stub = out.join("cuda-stub").join(DRIVER);
    link(&stub, &inputs, &["-DVERSION=12080", "-DSTUB"])?;
    // As on a machine with the toolkit, the name without a version is the stub.
    fs::copy(stub, out.join("cuda/libcuda.so"))?;
    hide(&out.join("absent").join(DRIVER))?;
    for name in [DRIVER, "libcuda.so"] {
        alias(&current, &out.join("cuda-dev").join(name))?;
    }

    let libraries = ["standin/cuda/libraries.c".into(), current];
    let blas = [&sources("cuda", &["transfers"])[..], &libraries].concat();
    for (name, inputs) in [("libcublas.so", &blas[..]), ("libcusparse.so", &libraries)] {
        // As in NVIDIA's libraries, each symbol has the library's name as its version.
        link(&out.join(format!("libraries/{name}.10")), inputs, &["-Wl,--default-symver"])?;
        hide(&out.join(format!("libraries-absent/{name}.10")))?;
        for newer in 11..=13 {
            hide(&out.join(format!("libraries/{name}.{newer}")))?;
            hide(&out.join(format!("libraries-absent/{name}.{newer}")))?;
        }
    }
    Ok(())
}

/// The stand-ins for ROCm need AMD's headers, so without the feature `rocm` there are only files
/// that hide the real libraries.
fn build_hip(out: &Path, engine: &[PathBuf]) -> io::Result<()> {
    // A version, that of its headers, and its numbers for hipBLAS and hipSPARSE.
    const VERSIONS: [[u32; 4]; 3] = [[5, 5, 0, 0], [6, 7, 2, 1], [7, 7, 3, 4]];
    for number in 0..=7 {
        hide(&out.join(format!("absent/libamdhip64.so.{number}")))?;
        hide(&out.join(format!("absent/libhipblas.so.{number}")))?;
        hide(&out.join(format!("absent/libhipsparse.so.{number}")))?;
    }
    if env::var_os("CARGO_FEATURE_ROCM").is_none() {
        return Ok(());
    }
    println!("cargo::rerun-if-env-changed=WHARF_ROCM");
    let rocm = env::var("WHARF_ROCM")
        .map_err(|_| io::Error::other("the feature rocm is for .ci/hip, which sets WHARF_ROCM"))?;
    let front =
        sources("hip", &["devices", "memory", "streams", "modules", "pools", "hsa", "programs"]);
    let front = [engine, &front].concat();
    for [version, headers, blas, sparse] in VERSIONS {
        // Only ROCm 7's headers come with those of HSA.
        let mut flags = [headers, 7].map(|it| format!("-isystem{rocm}/{it}/include")).to_vec();
        flags.extend((version != headers).then(|| format!("-DPOSING_AS={version}")));
        let flags: Vec<_> = flags.iter().map(String::as_str).collect();
        let runtime = out.join(format!("hip-{version}/libamdhip64.so.{version}"));
        link(&runtime, &front, &flags)?;
        let rocblas = out.join(format!("hip-{version}/librocblas.so"));
        link(&rocblas, &["standin/hip/rocblas.c".into(), runtime.clone()], &flags)?;
        let inputs = ["standin/hip/libraries.c".into(), runtime];
        let with_transfers = [&sources("hip", &["transfers"])[..], &inputs, &[rocblas]].concat();
        link(&out.join(format!("libraries/libhipblas.so.{blas}")), &with_transfers, &flags)?;
        link(&out.join(format!("libraries/libhipsparse.so.{sparse}")), &inputs, &flags)?;
    }
    Ok(())
}

/// The sanitizer that the tests are built with, if any.
fn sanitizer() -> Option<String> {
    env::var("CARGO_CFG_SANITIZE").ok()
}

fn sources(folder: &str, names: &[&str]) -> Vec<PathBuf> {
    names.iter().map(|name| format!("standin/{folder}/{name}.c").into()).collect()
}

fn compiler() -> cc::Build {
    let mut build = cc::Build::new();
    build.std("gnu11").opt_level(2).pic(true).includes([KERNELS, "standin/engine"]);
    build.flags(["-pthread", "-fno-strict-aliasing", "-Wno-unused-parameter"]);
    build
}

fn link(library: &Path, inputs: &[PathBuf], flags: &[&str]) -> io::Result<()> {
    make_folder_of(library)?;
    let name = library.file_name().unwrap_or_default().display();
    let mut command = compiler().get_compiler().to_command();
    command.args(["-shared", &format!("-Wl,-soname,{name},-Bsymbolic,-z,nodelete")]);
    // A sanitizer's functions are the test program's, and the C compiler must not bring a second set.
    command.arg(if sanitizer().is_some() { "-fno-sanitize=all" } else { "-Wl,-z,defs" });
    let output = command.args(flags).args(inputs).arg("-o").arg(library).output()?;
    for line in String::from_utf8_lossy(&output.stderr).lines() {
        println!("cargo::warning={line}");
    }
    output.status.success().then_some(()).ok_or(io::Error::other(format!("{name} did not build")))
}

/// The loader gives up at a file that is no library, so this hides any real one of that name.
fn hide(library: &Path) -> io::Result<()> {
    make_folder_of(library)?;
    fs::write(library, "")
}

fn alias(library: &Path, name: &Path) -> io::Result<()> {
    make_folder_of(name)?;
    if name.is_symlink() {
        fs::remove_file(name)?;
    }
    std::os::unix::fs::symlink(library, name)
}

fn make_folder_of(file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)
}

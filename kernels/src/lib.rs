//! Wharf's kernels, compiled, and the way in which it and the gateway embed kernels.
//!
//! The sources are `copy.c` and `cast.c`, and `build.sh` rebuilds what is committed here, so that building Wharf
//! needs no GPU compiler. Each architecture's image is compressed separately, so a process unpacks
//! only the images that it loads. This crate is a part of Wharf, with no interface of its own.
#![forbid(unsafe_code)]

mod image;
#[cfg(test)]
mod tests;

#[doc(hidden)]
pub use image::{Cache, Image, Images, Unpacked};

/// Embeds the [`Images`] for NVIDIA's GPUs from a folder of the calling crate.
///
/// `build.sh` reads the architectures from here. The Jetson Nano and TX2 have no cubin, since
/// their drivers end at CUDA 10.2 and would refuse one from a later ptxas.
#[doc(hidden)]
#[macro_export]
macro_rules! cuda_images {
    ($folder:literal) => {
        $crate::images!($folder: "ptx", "sm_70", "sm_72", "sm_80", "sm_87", "sm_90", "sm_100", "sm_110", "sm_120")
    };
}

/// Embeds the [`Images`] for AMD's GPUs. Each code object suits any XNACK and ECC setting.
#[doc(hidden)]
#[macro_export]
macro_rules! hip_images {
    ($folder:literal) => {
        $crate::images!($folder:
            "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1101", "gfx1102",
            "gfx1103", "gfx1150", "gfx1151", "gfx1200", "gfx1201"
        )
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! images {
    ($folder:literal: $($name:literal),*) => {
        $crate::Images(&[$(
            ($name, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $folder, "/", $name, ".lz4")))
        ),*])
    };
}

/// The copy kernels for NVIDIA's GPUs.
#[doc(hidden)]
pub static CUDA: Images = cuda_images!("compiled");

/// The copy kernels for AMD's GPUs.
#[doc(hidden)]
pub static HIP: Images = hip_images!("compiled");

/// The cast kernel for NVIDIA's GPUs. It has images of its own, which only a cast loads.
#[doc(hidden)]
pub static CUDA_CAST: Images = cuda_images!("compiled-cast");

/// The cast kernel for AMD's GPUs.
#[doc(hidden)]
pub static HIP_CAST: Images = hip_images!("compiled-cast");

/// The copy kernels as PTX, ending with a NUL, for tests. The library has the compressed text.
#[doc(hidden)]
pub const PTX: &str = concat!(include_str!("../compiled/copy.ptx"), "\0");

/// The oldest compute capability that the PTX runs on.
#[doc(hidden)]
pub const OLDEST_CAPABILITY: (u32, u32) = (5, 3);

//! Binds Wharf to the HIP runtime of ROCm 5, 6 or 7, which is loaded at run time.
//!
//! This crate translates and decides nothing: it does not validate, cut or choose a route. A
//! missing function or a failed call becomes a status, never a panic. It is a part of Wharf, with
//! no interface of its own.

mod api;
mod context;
mod devices;
mod driver;
mod events;
mod hsa;
mod libraries;
mod memory;
mod modules;
mod partitions;
mod pointers;
mod pools;
mod status;
mod streams;

use wharf_core::Result;
use wharf_kernels::{Cache, HIP, HIP_CAST};

use crate::api::{Api, Hsa};
use crate::events::Waiters;
use crate::libraries::{LoadedLibraries, Rocm};

/// The HIP back end.
#[doc(hidden)]
#[derive(Debug)]
pub struct Hip {
    api: Api,
    rocm: &'static Rocm,
    version: (u32, u32),
    device_count: u32,
    libraries: LoadedLibraries,
    images: Cache,
    cast_images: Cache,
    /// HSA's functions, or the name of one that is missing.
    hsa: Result<Hsa, &'static str>,
    waiters: Waiters,
}

impl Hip {
    /// Loads the runtime and counts its devices, without using any.
    ///
    /// # Errors
    ///
    /// `NoDevice` if there is no usable runtime, or it has no device.
    pub fn open() -> Result<Self> {
        let (rocm, library) = Rocm::find()?;
        let api = Api::init(rocm.runtime, &library)?;
        let (device_count, version) = (devices::count(&api)?, devices::driver_version(&api)?);
        Ok(Self {
            api,
            rocm,
            version,
            device_count,
            libraries: LoadedLibraries::default(),
            images: Cache::new(HIP),
            cast_images: Cache::new(HIP_CAST),
            hsa: Hsa::resolve(&library),
            waiters: Waiters::default(),
        })
    }
}

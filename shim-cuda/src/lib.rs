//! Binds Wharf to the CUDA driver, which is loaded at run time.
//!
//! This crate translates and decides nothing: it does not validate, cut or choose a route. A
//! missing function or a failed call becomes a status, never a panic. It is a part of Wharf, with
//! no interface of its own.

mod api;
mod context;
mod devices;
mod driver;
mod libraries;
mod memory;
mod modules;
mod partitions;
mod pointers;
mod pools;
mod status;
mod streams;
mod sys;

use wharf_core::Result;
use wharf_kernels::{CUDA, CUDA_CAST, Cache};

use crate::api::Api;
use crate::context::Device;
use crate::libraries::LoadedLibraries;

/// The CUDA back end.
#[doc(hidden)]
#[derive(Debug)]
pub struct Cuda {
    api: Api,
    version: (u32, u32),
    devices: Box<[Device]>,
    libraries: LoadedLibraries,
    images: Cache,
    cast_images: Cache,
}

impl Cuda {
    /// Loads the driver and lists its devices, without opening any.
    ///
    /// # Errors
    ///
    /// `NoDevice` if there is no usable driver, or it has no device.
    pub fn open() -> Result<Self> {
        let api = Api::init()?;
        let (version, devices) = (devices::driver_version(&api)?, devices::list(&api)?);
        Ok(Self {
            api,
            version,
            devices,
            libraries: LoadedLibraries::default(),
            images: Cache::new(CUDA),
            cast_images: Cache::new(CUDA_CAST),
        })
    }
}

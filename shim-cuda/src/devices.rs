//! Lists the devices and describes them.

use std::ffi::CStr;
use std::fmt::Write;
use std::sync::atomic::Ordering;

use wharf_core::platform::{Devices, MemoryUsage, Properties};
use wharf_core::{Abilities, Handle, Result, ensure, error};

use crate::Cuda;
use crate::api::Api;
use crate::context::Device;
use crate::status::NO_DEVICE;
use crate::sys::CUdevice_attribute::{self, *};
use crate::sys::CUresult::*;

pub(crate) fn driver_version(api: &Api) -> Result<(u32, u32)> {
    let mut version = 0;
    // SAFETY: `version` is writable.
    unsafe { api.cuDriverGetVersion(&mut version) }.check()?;
    let version = version.cast_unsigned();
    Ok((version / 1000, version % 1000 / 10))
}

pub(crate) fn list(api: &Api) -> Result<Box<[Device]>> {
    let mut count = 0;
    // SAFETY: `count` is writable.
    unsafe { api.cuDeviceGetCount(&mut count) }.check()?;
    ensure!(count > 0, else NoDevice, "the CUDA driver lists no device"; NO_DEVICE);
    let get = |ordinal| {
        let mut id = 0;
        // SAFETY: `id` is writable.
        unsafe { api.cuDeviceGet(&mut id, ordinal) }.check().map(|()| Device::new(id))
    };
    (0..count).map(get).collect()
}

impl Cuda {
    pub(crate) fn attribute(&self, device: u32, attribute: CUdevice_attribute) -> Result<u32> {
        let (id, mut value) = (self.device(device)?.id, 0);
        // SAFETY: `value` is writable.
        unsafe { self.api.cuDeviceGetAttribute(&mut value, attribute, id) }.check()?;
        Ok(value.cast_unsigned())
    }

    pub(crate) fn capability(&self, device: u32) -> Result<(u32, u32)> {
        Ok((
            self.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            self.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ))
    }

    fn name(&self, device: u32) -> Result<String> {
        let (id, mut name) = (self.device(device)?.id, [0u8; 256]);
        // SAFETY: `name` has room for more than the length given.
        unsafe { self.api.cuDeviceGetName(name.as_mut_ptr().cast(), 255, id) }.check()?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }
}

impl Devices for Cuda {
    fn driver_version(&self) -> (u32, u32) {
        self.version
    }

    fn device_count(&self) -> u32 {
        self.devices.len() as u32
    }

    fn properties(&self, device: u32) -> Result<Properties> {
        let get = |attribute| self.attribute(device, attribute);
        let mut memory_bytes = 0;
        // SAFETY: `memory_bytes` is writable.
        unsafe { self.api.cuDeviceTotalMem_v2(&mut memory_bytes, self.device(device)?.id) }
            .check()?;

        let mut p = Properties::default();
        p.memory_bytes = memory_bytes as u64;
        p.clock_khz = get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
        p.capability = self.capability(device)?;
        p.multiprocessors = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        p.threads_per_block = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        p.threads_per_multiprocessor = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
        p.shared_bytes_per_block = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?;
        p.shared_bytes_per_block_opt_in =
            get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        p.shared_bytes_per_multiprocessor =
            get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?;
        p.integrated = get(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
        p.managed_memory = get(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY)? != 0;

        let domain = get(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?;
        let bus = get(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?;
        let slot = get(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?;
        // These writes fail only if a string is full, and it then keeps the text that fits.
        let _ = self.name(device)?.chars().try_for_each(|c| p.name.push(c));
        let _ = write!(p.architecture, "sm_{}{}", p.capability.0, p.capability.1);
        if !p.integrated {
            let _ = write!(p.pci_address, "{domain:04x}:{bus:02x}:{slot:02x}.0");
        }
        Ok(p)
    }

    fn abilities(&self, device: u32) -> Result<Abilities> {
        let get = |attribute| self.attribute(device, attribute);
        let mut abilities = Abilities::MINIMAL;
        abilities.max_pitch = get(CU_DEVICE_ATTRIBUTE_MAX_PITCH)? as usize;
        abilities.kernels = wharf_kernels::CUDA.ptx(self.capability(device)?).is_some();
        abilities.flags =
            self.api.cuStreamWaitValue32_v2.is_some() && self.api.cuStreamWriteValue32_v2.is_some();
        abilities.copies_pageable = true;
        // CUDA sends such a source along with the command.
        abilities.eager_upload_bytes = 64 << 10;
        abilities.multiprocessors = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        abilities.integrated = get(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
        abilities.host_page_tables =
            get(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES)? != 0;
        // Streaming is measured across PCI Express only. Its calls return before the driver has seen
        // their kernel end, and some devices keep the host off all managed memory until then.
        abilities.streaming = !(abilities.integrated || abilities.host_page_tables)
            && get(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)? != 0;
        Ok(abilities)
    }

    fn current_device(&self) -> Result<u32> {
        let context = self.current_context()?;
        if context.is_null() {
            return Ok(0);
        }
        if let Some(number) = self.devices.iter().position(|device| device.has_context(context)) {
            return Ok(number as u32);
        }
        let mut id = 0;
        // SAFETY: `id` is writable.
        unsafe { self.api.cuCtxGetDevice(&mut id) }.check()?;
        let number =
            (0..).zip(&self.devices).find_map(|(n, device)| (device.id == id).then_some(n));
        number.ok_or_else(|| error!(DriverError, "cuCtxGetDevice gave the unlisted device {id}"))
    }

    fn set_current_device(&self, device: u32) -> Result<()> {
        let context = self.primary_context(device)?;
        // SAFETY: the context is retained, and `made_current` keeps it retained.
        unsafe { self.api.cuCtxSetCurrent(context) }.check()?;
        self.device(device)?.made_current.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn context(&self, device: u32) -> Result<Handle> {
        self.primary_context(device).map(Handle)
    }

    fn memory_usage(&self, device: u32) -> Result<MemoryUsage> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: both places are writable.
        self.relaxed(device, |api| unsafe { api.cuMemGetInfo_v2(&mut free, &mut total) }.check())?;
        Ok(MemoryUsage { free_bytes: free as u64, total_bytes: total as u64 })
    }

    fn wait_device(&self, device: u32) -> Result<()> {
        // SAFETY: the call has no preconditions.
        self.relaxed(device, |api| unsafe { api.cuCtxSynchronize() }.check())
    }

    fn enable_peer_access(&self, device: u32, peer: u32) -> Result<bool> {
        if device == peer {
            return Ok(true);
        }
        let (id, peer_id, mut can) = (self.device(device)?.id, self.device(peer)?.id, 0);
        // SAFETY: `can` is writable.
        unsafe { self.api.cuDeviceCanAccessPeer(&mut can, id, peer_id) }.check()?;
        if can == 0 {
            return Ok(false);
        }
        let peer = self.primary_context(peer)?;
        self.relaxed(device, |api| {
            // SAFETY: the peer's context is retained, and the flags are 0, as they must be.
            let reply = unsafe { api.cuCtxEnablePeerAccess(peer, 0) };
            let refusals = [CUDA_ERROR_TOO_MANY_PEERS, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED];
            Ok(reply.is(&[CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED])
                || reply.succeeded_unless(&refusals)?)
        })
    }
}

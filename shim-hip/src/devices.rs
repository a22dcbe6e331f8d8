//! Counts the devices and describes them.

use std::fmt::Write;
use std::mem;

use cty::c_char;
use wharf_core::platform::{Devices, MemoryUsage, Properties};
use wharf_core::{Abilities, Handle, Result, error};

use crate::Hip;
use crate::api::{Api, hipDeviceProp_t, hipErrorPeerAccessAlreadyEnabled};
use crate::status::{NO_DEVICE, check_init};

pub(crate) fn driver_version(api: &Api) -> Result<(u32, u32)> {
    let mut packed = 0;
    // SAFETY: `packed` is writable.
    unsafe { api.hipDriverGetVersion(&mut packed) }.check()?;
    let without_patch = packed.cast_unsigned() / 100_000;
    Ok((without_patch / 100, without_patch % 100))
}

pub(crate) fn count(api: &Api) -> Result<u32> {
    let mut count = 0;
    // SAFETY: `count` is writable.
    check_init(unsafe { api.hipGetDeviceCount(&mut count) })?;
    let count = u32::try_from(count).ok().filter(|&count| count > 0);
    count.ok_or_else(|| error!(NoDevice, "the HIP runtime lists no device"; NO_DEVICE))
}

impl Hip {
    fn device_prop(&self, device: u32) -> Result<hipDeviceProp_t> {
        let id = self.device(device)?;
        // SAFETY: the struct is all integers, and both calls write its layout.
        unsafe {
            let mut found = mem::zeroed();
            match self.api.hipGetDevicePropertiesR0000 {
                Some(_) => self.api.hipGetDevicePropertiesR0000(&mut found, id),
                None => self.api.hipGetDeviceProperties(&mut found, id),
            }
            .check()
            .map(|()| found)
        }
    }
}

/// The text before the first NUL.
fn text(field: &[c_char]) -> String {
    let bytes: Vec<u8> = field.iter().map(|c| c.to_ne_bytes()[0]).take_while(|&b| b != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Devices for Hip {
    fn driver_version(&self) -> (u32, u32) {
        self.version
    }

    fn device_count(&self) -> u32 {
        self.device_count
    }

    fn properties(&self, device: u32) -> Result<Properties> {
        let found = self.device_prop(device)?;
        let mut p = Properties::default();
        p.memory_bytes = found.totalGlobalMem as u64;
        p.clock_khz = found.clockRate.cast_unsigned();
        p.capability = (found.major.cast_unsigned(), found.minor.cast_unsigned());
        p.multiprocessors = found.multiProcessorCount.cast_unsigned();
        p.threads_per_block = found.maxThreadsPerBlock.cast_unsigned();
        p.threads_per_multiprocessor = found.maxThreadsPerMultiProcessor.cast_unsigned();
        p.shared_bytes_per_block = found.sharedMemPerBlock as u32;
        // A kernel can use all of the shared memory without opting in.
        p.shared_bytes_per_block_opt_in = p.shared_bytes_per_block;
        p.shared_bytes_per_multiprocessor = found.maxSharedMemoryPerMultiProcessor as u32;
        p.integrated = found.integrated != 0;
        p.managed_memory = found.managedMemory != 0;

        // Target features follow the architecture, as in `gfx90a:sramecc+:xnack-`.
        let target = text(&found.gcnArchName);
        let (domain, bus, slot) = (found.pciDomainID, found.pciBusID, found.pciDeviceID);
        // These writes fail only if a string is full, and it then keeps the text that fits.
        let _ = text(&found.name).chars().try_for_each(|c| p.name.push(c));
        let _ = target.chars().take_while(|&c| c != ':').try_for_each(|c| p.architecture.push(c));
        let _ = write!(p.pci_address, "{domain:04x}:{bus:02x}:{slot:02x}.0");
        Ok(p)
    }

    fn abilities(&self, device: u32) -> Result<Abilities> {
        let found = self.device_prop(device)?;
        // `flags` stays off, because a HIP stream can wait on signal memory but not pinned memory.
        let mut abilities = Abilities::MINIMAL;
        // A 3-D copy refuses a pitch equal to the limit. Early versions report a limit above 2^31 -
        // 1, which copies refuse too.
        abilities.max_pitch = found.memPitch.min(i32::MAX as usize).saturating_sub(1);
        abilities.kernels =
            wharf_kernels::HIP.named(self.properties(device)?.architecture()).is_some();
        abilities.copies_pageable = true;
        abilities.multiprocessors = found.multiProcessorCount.cast_unsigned();
        abilities.integrated = found.integrated != 0;
        // HIP counts managed memory as host memory, and waits for any copy within host memory.
        abilities.managed_copies_block = true;
        // `host_page_tables` stays off. HIP reports that attribute for APUs, but its copies pin or
        // stage pageable memory there as they do anywhere else.
        Ok(abilities)
    }

    fn current_device(&self) -> Result<u32> {
        self.current().map(i32::cast_unsigned)
    }

    fn set_current_device(&self, device: u32) -> Result<()> {
        self.make_current(self.device(device)?)
    }

    fn context(&self, device: u32) -> Result<Handle> {
        self.device(device).map(|_| Handle::NULL)
    }

    fn memory_usage(&self, device: u32) -> Result<MemoryUsage> {
        self.relaxed(device, |api| {
            let (mut free, mut total) = (0, 0);
            // SAFETY: both places are writable.
            unsafe { api.hipMemGetInfo(&mut free, &mut total) }.check()?;
            Ok(MemoryUsage { free_bytes: free as u64, total_bytes: total as u64 })
        })
    }

    fn wait_device(&self, device: u32) -> Result<()> {
        // SAFETY: the call has no preconditions.
        self.relaxed(device, |api| unsafe { api.hipDeviceSynchronize() }.check())
    }

    fn enable_peer_access(&self, device: u32, peer: u32) -> Result<bool> {
        let (id, peer, mut can) = (self.device(device)?, self.device(peer)?, 0);
        // SAFETY: `can` is writable.
        unsafe { self.api.hipDeviceCanAccessPeer(&mut can, id, peer) }.check()?;
        if can == 0 {
            return Ok(id == peer);
        }
        self.relaxed(device, |api| {
            // SAFETY: the flags are 0, as they must be.
            let reply = unsafe { api.hipDeviceEnablePeerAccess(peer, 0) };
            Ok(reply.is(&[hipErrorPeerAccessAlreadyEnabled]) || reply.check().map(|()| true)?)
        })
    }
}

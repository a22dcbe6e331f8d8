//! Describes the emulated devices, and keeps each thread's current device and the enabled peers.

use std::collections::{HashMap, HashSet};

use wharf_core::platform::{Devices, MemoryUsage, Properties};
use wharf_core::{Abilities, Handle, Result, ensure};
use wharf_shim::{ThreadId, lock};

use crate::Host;
use crate::memory::CAPACITY_BYTES;

/// The largest pitch of a copy, which is CUDA's.
pub(crate) const MAX_PITCH: usize = i32::MAX as usize;

/// The most threads in a block.
pub(crate) const THREADS_PER_BLOCK: u32 = 1024;

/// One thread runs a whole kernel.
const MULTIPROCESSORS: u32 = 1;

/// The state that callers set.
#[derive(Debug, Default)]
pub(crate) struct DeviceState {
    /// Each thread's current device, unless that is device 0.
    current: HashMap<ThreadId, u32>,
    /// The pairs `(device, peer)` for which peer access is enabled.
    peers: HashSet<(u32, u32)>,
}

impl Host {
    pub(crate) fn check_device(&self, device: u32) -> Result<()> {
        ensure!(device < self.device_count, else InvalidDevice,
            "device is {device} of {}", self.device_count; "devices count from 0");
        Ok(())
    }

    /// Whether kernels on `device` may touch the memory of `owner`.
    pub(crate) fn can_access(&self, device: u32, owner: u32) -> bool {
        device == owner || lock(&self.devices).peers.contains(&(device, owner))
    }
}

impl Devices for Host {
    fn driver_version(&self) -> (u32, u32) {
        (1, 0)
    }

    fn device_count(&self) -> u32 {
        self.device_count
    }

    fn properties(&self, device: u32) -> Result<Properties> {
        self.check_device(device)?;
        // The limits are a typical GPU's, so that code which sizes its work by them still runs.
        let mut properties = Properties::default();
        properties.name = "Host processor (no GPU)".chars().collect();
        properties.architecture = "host".chars().collect();
        properties.memory_bytes = CAPACITY_BYTES;
        properties.clock_khz = 1_000_000;
        properties.capability = (1, 0);
        properties.multiprocessors = MULTIPROCESSORS;
        properties.threads_per_block = THREADS_PER_BLOCK;
        properties.threads_per_multiprocessor = 2 * THREADS_PER_BLOCK;
        properties.shared_bytes_per_block = 48 << 10;
        properties.shared_bytes_per_block_opt_in = 64 << 10;
        properties.shared_bytes_per_multiprocessor = 64 << 10;
        properties.managed_memory = true;
        Ok(properties)
    }

    fn abilities(&self, device: u32) -> Result<Abilities> {
        self.check_device(device)?;
        // `integrated` stays off, so that the planner treats the device as a discrete GPU.
        let mut abilities = Abilities::MINIMAL;
        abilities.max_pitch = MAX_PITCH;
        abilities.kernels = true;
        abilities.flags = true;
        abilities.copies_pageable = true;
        abilities.multiprocessors = MULTIPROCESSORS;
        Ok(abilities)
    }

    fn current_device(&self) -> Result<u32> {
        Ok(lock(&self.devices).current.get(&ThreadId::current()).copied().unwrap_or(0))
    }

    fn set_current_device(&self, device: u32) -> Result<()> {
        self.check_device(device)?;
        let (current, thread) = (&mut lock(&self.devices).current, ThreadId::current());
        match device {
            0 => current.remove(&thread),
            _ => current.insert(thread, device),
        };
        Ok(())
    }

    fn context(&self, device: u32) -> Result<Handle> {
        self.check_device(device).map(|()| Handle::NULL)
    }

    fn memory_usage(&self, device: u32) -> Result<MemoryUsage> {
        self.check_device(device)?;
        let free_bytes = lock(&self.memory).free_bytes(device);
        Ok(MemoryUsage { free_bytes, total_bytes: CAPACITY_BYTES })
    }

    fn wait_device(&self, device: u32) -> Result<()> {
        self.check_device(device)?;
        let pending = lock(&self.streams).pending_on_device(device);
        pending.iter().for_each(|point| point.wait());
        Ok(())
    }

    fn enable_peer_access(&self, device: u32, peer: u32) -> Result<bool> {
        self.check_device(device.max(peer))?;
        if device / 2 == peer / 2 {
            lock(&self.devices).peers.insert((device, peer));
        }
        Ok(self.can_access(device, peer))
    }
}

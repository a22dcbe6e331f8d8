//! A runtime for each device, which lasts until the program resets that device.
//!
//! A reset destroys Wharf's rings, kernels and events, without any notification. It also frees a
//! *sentinel*: one byte of device memory, whose allocation ID the driver never reuses. Wharf has no
//! work left once a call returns, so it is enough to check the sentinel before each call.

use std::sync::Mutex;

use wharf::{Config, Device, Wharf, raw};
use wharf_core::platform::Heap;
use wharf_core::{Result, error};

/// Holds one device's runtime. Nothing in it is freed at exit, when the driver may be gone.
#[derive(Default)]
pub(crate) struct SessionSlot(Mutex<Option<Session>>);

struct Session {
    device: Device,
    sentinel: usize,
    id: u64,
}

/// Starts a runtime that keeps no context alive, so the program's last release still destroys it.
pub(crate) fn start_runtime(config: &Config) -> Result<Wharf> {
    let wharf = Wharf::private(config)?;
    raw::platform(&wharf)?.borrow_contexts();
    Ok(wharf)
}

impl SessionSlot {
    /// Returns the device, after replacing its runtime if the device has been reset.
    pub(crate) fn device(&self, config: &Config, index: u32) -> Result<Device> {
        let mut slot = raw::lock(&self.0);
        if let Some(session) = &*slot
            && session.is_live()?
        {
            return Ok(session.device.clone());
        }
        if let Some(ended) = slot.take() {
            raw::abandon(raw::wharf_of(&ended.device));
        }
        Ok(slot.insert(Session::start(config, index)?).device.clone())
    }
}

impl Session {
    fn start(config: &Config, index: u32) -> Result<Self> {
        let wharf = start_runtime(config)?;
        let (device, platform) = (wharf.device(index)?, raw::platform(&wharf)?);
        let sentinel = platform.allocate(index, Heap::Device, 1)?;
        if let Ok(Some(id)) = platform.allocation_id(index, sentinel.addr().get()) {
            return Ok(Self { device, sentinel: sentinel.addr().get(), id });
        }
        // SAFETY: it was just allocated from that heap, and nothing uses it.
        unsafe { platform.free(index, Heap::Device, sentinel) }?;
        Err(error!(NotSupported, "the driver gives no number to an allocation";
            "a reset of the device would go unseen"))
    }

    fn is_live(&self) -> Result<bool> {
        let platform = raw::platform(raw::wharf_of(&self.device))?;
        Ok(platform.allocation_id(self.device.index(), self.sentinel)? == Some(self.id))
    }
}

//! What Wharf's C interface, drop-in, command and conformance suite need beyond the public API.
//! These items may change in any release.

use std::sync::Arc;
use std::{fmt, mem};

use wharf_core::layout::Layout;
use wharf_core::plan::{Mode, Plan};
use wharf_core::platform::{Heap, Platform};
pub use wharf_core::quantity::Counted;
use wharf_core::sides::Sides;
use wharf_core::transfer::Transfer;
use wharf_core::{Abilities, Request, Result};
pub use wharf_core::{ensure, error};
pub use wharf_shim::{default_stack_size, lock, thread_builder, with_signals_blocked};

pub use crate::api::arrays::{ArrayAxis, ArrayTransfer, Elements};
pub use crate::api::batch::Members;
pub use crate::api::queue::UsedBy;
pub use crate::engine::AllocationKind;
pub use crate::engine::config::Settings;
pub use crate::os::fork::{check as check_fork, watch as watch_forks};
pub use crate::os::heap::{HeapBlock, collect, try_collect};
use crate::submit::situation;
pub use crate::submit::{Operation, RawBatch};
use crate::{Device, Wharf};

/// The runtime's back end, or the error that explains why it has none.
pub fn platform(wharf: &Wharf) -> Result<&Arc<dyn Platform>> {
    wharf.runtime().platform()
}

/// The runtime's settings.
pub fn settings(wharf: &Wharf) -> Settings {
    wharf.runtime().settings
}

/// Adds a line to the runtime's trace.
pub fn trace(wharf: &Wharf, line: fmt::Arguments<'_>) {
    wharf.runtime().log.trace(line);
}

/// The runtime that a device belongs to.
pub const fn wharf_of(device: &Device) -> &Wharf {
    &device.wharf
}

/// The device's abilities, as far as they are known without trying them.
pub fn abilities(device: &Device) -> Result<Abilities> {
    Ok(device.gpu()?.abilities())
}

/// Whether the device's kernels have been loaded.
pub fn has_kernels(device: &Device) -> Result<bool> {
    Ok(device.gpu()?.functions().is_some())
}

/// Loads the device's kernels, if they would let an upload of this size be streamed and `may_wait`
/// agrees. Loading waits for the kernels that are running, so no copy does it unasked.
pub fn prepare_streaming(device: &Device, bytes: usize, may_wait: impl FnOnce() -> bool) {
    let (runtime, Ok(gpu)) = (device.wharf.runtime(), device.gpu()) else { return };
    let Abilities { kernels, streaming, .. } = gpu.abilities();
    let could_stream = (kernels && streaming && runtime.settings.workers(Mode::Blocking) > 0)
        && bytes >= gpu.tuning.streaming.least_cold_bytes;
    if could_stream && gpu.functions().is_none() && may_wait() {
        // Without the kernels the upload is staged, and it reports a failed device itself.
        let _ = gpu.try_load_kernels(&runtime.log);
    }
}

/// The plan that a transfer would have, if the kernels load and a ring can be pinned. This makes
/// no call to the driver.
pub fn plan(device: &Device, request: &Request, sides: Sides, mode: Mode) -> Result<Plan> {
    let situation = situation(device.wharf.runtime(), device.gpu()?, sides, mode);
    let summary = request.layout(situation.lead()).summary(situation.abilities.max_pitch);
    Plan::new(&summary, &situation)
}

/// Leaks a runtime whose driver objects a device reset has destroyed. This joins its workers, and
/// never frees or touches anything else. The runtime must have no transfer in flight, and must not
/// be given one later.
pub fn abandon(wharf: &Wharf) {
    wharf.runtime().log.trace(format_args!("abandoned after a reset"));
    wharf.runtime().join_workers();
    mem::forget(wharf.clone());
}

/// Allocates from one of a device's heaps. A size of 0 returns null.
pub fn allocate(device: &Device, heap: Heap, bytes: usize) -> Result<*mut u8> {
    device.wharf.runtime().allocate(device.index(), heap, bytes)
}

/// Allocates pageable memory, which needs no device. A size of 0 returns null.
pub fn allocate_host(wharf: &Wharf, bytes: usize, alignment: usize) -> Result<*mut u8> {
    wharf.runtime().allocate_host(bytes, alignment)
}

/// Frees an allocation of this kind, after waiting for Wharf's transfers. Null succeeds, and any
/// other pointer that is not such an allocation is an error.
///
/// # Safety
///
/// If the pointer is an allocation, it came from this module, and only those transfers still use
/// it.
pub unsafe fn free(wharf: &Wharf, kind: AllocationKind, start: *mut u8) -> Result<()> {
    // SAFETY: the caller's contract is the same.
    unsafe { wharf.runtime().release(kind, start) }
}

/// Waits for every async transfer of the runtime, and returns the first error.
pub fn drain(wharf: &Wharf) -> Result<()> {
    wharf.runtime().drain()
}

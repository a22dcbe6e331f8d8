//! Decides whether Wharf handles a call. It does so only if speed is the only difference that the
//! program can observe.

use wharf::{Backend, Device, Memory, Wharf, raw};
use wharf_core::layout::Side;
use wharf_core::plan::{Mode, Route};
use wharf_core::platform::Platform;
use wharf_core::sides::{Direction, Sides};
use wharf_core::{Error, Request, Result, Stream, error};

use crate::arguments::Arguments;
use crate::vendor::{Policy, Vendor};

/// From this size on, CUDA's async upload of pageable memory waits for its stream. A shorter one may
/// fit the driver's own staging, and return at once.
const WAITING_UPLOAD_BYTES: usize = 4 << 20;

/// How Wharf is to do a call.
pub(crate) struct Decision {
    pub(crate) stream: Stream,
    pub(crate) direction: Direction,
    pub(crate) request: Request,
    pub(crate) mode: Mode,
    /// Whether the vendor's call might return without waiting for the stream's earlier work.
    vendor_may_not_wait: bool,
    /// Whether the call is async and needs the kernels.
    launches_async: bool,
}

impl Decision {
    /// An error says why the call must go to the vendor. This only queries the driver, and changes
    /// nothing on a device.
    ///
    /// # Safety
    ///
    /// The call's stream is live.
    pub(crate) unsafe fn new(
        vendor: &Vendor,
        planner: &Wharf,
        arguments: &Arguments,
    ) -> Result<Self> {
        let platform = &**raw::platform(planner)?;
        let request = arguments.request().ok_or_else(|| declined("it is empty or invalid"))?;
        let Arguments { stream: handle, is_async, .. } = *arguments;
        let takes_per_thread = (vendor.policy, vendor.backend) == (Policy::Copies, Backend::Cuda);
        if platform.is_per_thread(handle) && !takes_per_thread {
            return Err(declined("it is on the per-thread stream"));
        }
        // SAFETY: the caller vouches for the stream.
        let Some(index) = unsafe { platform.shared_device(handle) }? else {
            return Err(declined("its thread and its stream are not both in one primary context"));
        };
        let (direction, sides) = sides(platform, vendor.backend, index, arguments)?;
        let (device, stream) = (planner.device(index)?, Stream { device: index, handle });

        // The vendors' async calls have finished with pageable memory when they return.
        let enqueued = is_async && [sides.src, sides.dst].contains(&Memory::Pinned);
        let wanted = if enqueued { Mode::Async } else { Mode::Blocking };
        let plan = raw::plan(&device, &request, sides, wanted)?;
        let mode = match plan.route {
            Route::Vendor => return Err(declined("the vendor's copy is the quickest way")),
            _ if !enqueued => Mode::Blocking,
            // The program may reset the device, so Wharf cannot keep an event for the transfer.
            Route::Kernel => Mode::DeviceOnly,
            // The program may reset the device, and so free the ring, while workers still use it.
            _ => return Err(declined("it would leave work to threads after it has returned")),
        };
        let abilities = raw::abilities(&device)?;
        if arguments.pitch() > abilities.max_pitch {
            return Err(declined("the vendor may refuse its pitch"));
        }
        // SAFETY: the caller vouches for the stream, which is this device's.
        if unsafe { platform.is_capturing(stream) }? {
            return Err(declined("its stream is capturing"));
        }
        let short_upload =
            direction == Direction::Set && arguments.payload_bytes() < WAITING_UPLOAD_BYTES;
        let vendor_may_not_wait = match vendor.policy {
            Policy::Blas => enqueued || (is_async && short_upload),
            // Some releases of HIP only enqueue a copy of pageable memory. So may CUDA, on a device
            // that can reach such memory.
            Policy::Copies => {
                let may_enqueue = vendor.backend == Backend::Hip || abilities.host_page_tables;
                short_upload || (is_async && may_enqueue)
            }
        };
        Ok(Self {
            stream,
            direction,
            request,
            mode,
            vendor_may_not_wait,
            launches_async: is_async && plan.uses_kernels(),
        })
    }

    /// Declines the call if `device` would wait for earlier work, and the vendor might not. Loading
    /// the kernels is such a wait too.
    ///
    /// # Safety
    ///
    /// The call's stream is live.
    pub(crate) unsafe fn check_waits(&self, device: &Device) -> Result<()> {
        let loads = self.launches_async && !raw::has_kernels(device)?;
        let must_be_idle = loads || (self.vendor_may_not_wait && self.mode == Mode::Blocking);
        if !must_be_idle {
            return Ok(());
        }
        // A stream counts as idle while the null stream still has work that it must follow.
        let (platform, null) =
            (raw::platform(raw::wharf_of(device))?, Stream::null(device.index()));
        // SAFETY: the caller vouches for one stream, and the other is always live.
        let idle = unsafe {
            (!self.vendor_may_not_wait || platform.poll_stream(self.stream)?)
                && !platform.is_capturing(null)?
                && platform.poll_stream(null)?
        };
        if idle {
            Ok(())
        } else {
            Err(declined("it would wait for earlier work, and the vendor might not"))
        }
    }
}

/// Locates both sides, if one is in the device's own memory and the other is all pageable or all
/// pinned. `Sides::find` would accept more, and might open another device and enable access to it.
fn sides(
    platform: &dyn Platform,
    backend: Backend,
    device: u32,
    arguments: &Arguments,
) -> Result<(Direction, Sides)> {
    let memory = |side| {
        // HIP may refuse a 3-D copy whose allocation does not hold whole planes.
        let span = arguments.span(side, backend == Backend::Hip);
        let span = span.ok_or_else(|| declined("it is empty or invalid"))?;
        let first = platform.locate(device, span.clone())?;
        let whole = match first.bounds {
            Some(bounds) => span.end <= bounds.end,
            None => platform.locate(device, span.end - 1..span.end)? == first,
        };
        if !whole {
            return Err(declined("a side is not in one allocation"));
        }
        // The planner would say the same, but such calls are common, and each further driver query
        // slows them.
        if first.memory == Memory::Pinned && arguments.is_wide() {
            return Err(declined("the vendor already copies pinned memory at full speed"));
        }
        Ok(first.memory)
    };
    let stated = arguments.direction;
    let (src, dst) = if stated == Direction::Get {
        let dst = memory(Side::Dst)?;
        (memory(Side::Src)?, dst)
    } else {
        (memory(Side::Src)?, memory(Side::Dst)?)
    };
    let crosses = |host, other| {
        matches!(host, Memory::Pageable | Memory::Pinned) && other == Memory::Device(device)
    };
    let direction = match stated {
        Direction::Set | Direction::Copy if crosses(src, dst) => Direction::Set,
        Direction::Get | Direction::Copy if crosses(dst, src) => Direction::Get,
        _ => {
            return Err(error!(
                NotSupported,
                "it is a {stated} from {src} to {dst} on device {device}"
            ));
        }
    };
    Ok((direction, Sides::on(device, src, dst)))
}

fn declined(reason: &'static str) -> Error {
    error!(NotSupported, "{reason}")
}

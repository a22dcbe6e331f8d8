//! Decides whether Wharf handles a call. It does so only if speed is the only difference that the
//! program can observe.

use wharf::{Device, Memory, Wharf, raw};
use wharf_core::layout::Side;
use wharf_core::plan::{Mode, Route};
use wharf_core::platform::Platform;
use wharf_core::sides::{Direction, Sides};
use wharf_core::transfer::Transfer;
use wharf_core::{Error, Handle, Request, Result, Stream, error};

use crate::arguments::Arguments;

/// From this size on, CUDA's async upload of pageable memory waits for its stream. A shorter one may
/// fit the driver's own staging, and return at once.
const WAITING_UPLOAD_BYTES: usize = 4 << 20;

const NO_GAIN: &str = "the vendor's copy is the quickest way";

/// How Wharf is to do a call.
pub(crate) struct Decision {
    pub(crate) stream: Stream,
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
    pub(crate) unsafe fn new(planner: &Wharf, arguments: &Arguments) -> Result<Self> {
        let platform = &**raw::platform(planner)?;
        let request = arguments.request()?.ok_or_else(|| declined("it is empty"))?;
        let handle = arguments.stream.unwrap_or(Handle::NULL);
        if platform.is_per_thread(handle) {
            return Err(declined("it is on the per-thread stream"));
        }
        // SAFETY: the caller vouches for the stream.
        let Some(index) = unsafe { platform.shared_device(handle) }? else {
            return Err(declined("its thread and its stream are not both in one primary context"));
        };
        let sides = sides(platform, index, arguments, &request)?;
        let (device, stream) = (planner.device(index)?, Stream { device: index, handle });

        // The vendors' async calls have finished with pageable memory when they return.
        let is_async = arguments.stream.is_some();
        let enqueued = is_async && [sides.src, sides.dst].contains(&Memory::Pinned);
        let wanted = if enqueued { Mode::Async } else { Mode::Blocking };
        let plan = raw::plan(&device, &request, sides, wanted)?;
        let mode = match plan.route {
            Route::Vendor => return Err(declined(NO_GAIN)),
            _ if !enqueued => Mode::Blocking,
            // The program may reset the device, so Wharf cannot keep an event for the transfer.
            Route::Kernel => Mode::DeviceOnly,
            // The program may reset the device, and so free the ring, while workers still use it.
            _ => return Err(declined("it would leave work to threads after it has returned")),
        };
        if arguments.pitch() > raw::abilities(&device)?.max_pitch {
            return Err(declined("the vendor may refuse its pitch"));
        }
        // SAFETY: the caller vouches for the stream, which is this device's.
        if unsafe { platform.is_capturing(stream) }? {
            return Err(declined("its stream is capturing"));
        }
        let short_upload =
            arguments.direction == Direction::Set && request.payload_bytes() < WAITING_UPLOAD_BYTES;
        let vendor_may_not_wait = enqueued || (is_async && short_upload);
        Ok(Self {
            stream,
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
        if idle { Ok(()) } else { Err(declined("it would wait for earlier work")) }
    }
}

/// Locates both sides, if one is in the device's own memory and the other is all pageable or all
/// pinned. `Sides::find` would accept more, and might open another device and enable access to it.
fn sides(
    platform: &dyn Platform,
    device: u32,
    arguments: &Arguments,
    request: &Request,
) -> Result<Sides> {
    let memory = |side| {
        let span = request.operands(side).next().map_or(0..1, |operand| operand.span);
        let first = platform.locate(device, span.clone())?;
        let whole = match first.bounds {
            Some(bounds) => span.end <= bounds.end,
            None => platform.locate(device, span.end - 1..span.end)? == first,
        };
        if whole { Ok(first.memory) } else { Err(declined("a side is not in one allocation")) }
    };
    let (direction, is_set) = (arguments.direction, arguments.direction == Direction::Set);
    let host = memory(if is_set { Side::Src } else { Side::Dst })?;
    // The planner would say the same, but such calls are common, and each further driver query
    // slows them.
    if host == Memory::Pinned && arguments.is_wide() {
        return Err(declined(NO_GAIN));
    }
    let on_device = memory(if is_set { Side::Dst } else { Side::Src })?;
    let (src, dst) = if is_set { (host, on_device) } else { (on_device, host) };
    if matches!(host, Memory::Pageable | Memory::Pinned) && on_device == Memory::Device(device) {
        return Ok(Sides::on(device, src, dst));
    }
    Err(error!(NotSupported, "it is a {direction} from {src} to {dst} on device {device}"))
}

fn declined(reason: &'static str) -> Error {
    error!(NotSupported, "{reason}")
}

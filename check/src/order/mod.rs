//! Ordering: async transfers, queues, events, and the devices and memory that they use.
//!
//! No case here infers an order from timing. A case that checks that work has not yet run blocks a
//! queue at a [gate](gate::hold). A case that checks an order makes the wrong order give wrong
//! bytes.

mod batches;
mod buffered;
mod compute;
mod devices;
mod events;
pub(crate) mod gate;
pub(crate) mod launches;
mod memory;
mod parts;
mod pools;
mod queues;
mod safe_api;
mod transfers;

use wharf::{Backend, Config, Queue, QueueFlags, QueueOptions};

use crate::Case;
use crate::kit::{Arena, Context, Kind, Layout, MIB, Mode, Op, Rig, Verdict};

/// The size of a ring in these cases.
const RING: usize = MIB;
/// A payload size that wraps around the ring more than once, and ends in the middle of a piece.
const STAGED: usize = 2 * RING + 12_345;

pub(crate) fn cases() -> Vec<Case> {
    let groups = [
        transfers::cases(),
        buffered::cases(),
        batches::cases(),
        safe_api::cases(),
        compute::cases(),
        queues::cases(),
        events::cases(),
        parts::cases(),
        launches::cases(),
        memory::cases(),
        pools::cases(),
        devices::cases(),
    ];
    groups.into_iter().flatten().map(Case::alone).collect()
}

/// Turns each function that takes a rig into a case with the function's name.
macro_rules! on_rigs {
    ($size:ident: $($body:ident),* $(,)?) => {
        [$($crate::Case::$size(stringify!($body), |context| {
            $crate::order::with_rigs(context, |config| config, $body)
        })),*]
    };
}
use on_rigs;

/// Runs `body` on a warmed-up rig whose queue is on the last device. The host back end gets a
/// second run, with three devices.
fn with_rigs(
    context: &Context,
    change: fn(Config) -> Config,
    body: fn(&Rig) -> Verdict,
) -> Verdict {
    for devices in [1, 3] {
        let settings = |config: Config| {
            config.with_threads(2).with_staging_bytes(RING).with_host_devices(devices)
        };
        let mut rig = context.rig_with(|config| change(settings(config)))?;
        let device = rig.wharf.device(rig.wharf.device_count() - 1)?;
        device.warm_up()?;
        rig.queue = device.queue()?;
        body(&rig).map_err(|stop| stop.during(format_args!("on device {}", device.index())))?;
        if rig.wharf.backend() != Backend::Host {
            break;
        }
    }
    Ok(())
}

/// A new queue of the rig's device.
fn queue_with(rig: &Rig, flags: QueueFlags) -> Verdict<Queue> {
    Ok(rig.queue.device().queue_with(&QueueOptions::default().with_flags(flags))?)
}

/// The memory of the rig's device.
fn near(rig: &Rig) -> Kind {
    Kind::Device(rig.queue.device().index())
}

/// Returns an arena filled with random bytes, and a copy of those bytes.
fn noisy(rig: &Rig, kind: Kind, bytes: usize) -> Verdict<(Arena, Vec<u8>)> {
    let arena = rig.arena(kind, bytes)?;
    rig.scramble(&arena).map(|noise| (arena, noise))
}

/// Copies all of one arena to another.
fn send(queue: &Queue, src: &Arena, dst: &Arena, mode: Mode) -> Verdict {
    assert!(src.bytes() <= dst.bytes());
    let request = Layout::new(src.bytes(), &[]).request(src.at(0), dst.at(0))?;
    // SAFETY: both arenas hold the element, and wait for the transfer before they are freed.
    Ok(unsafe { Op::Copy.call(queue, &request, mode) }?)
}

/// Enqueues an async copy of all of one arena to another.
fn enqueue(queue: &Queue, src: &Arena, dst: &Arena) -> Verdict {
    send(queue, src, dst, Mode::Async)
}

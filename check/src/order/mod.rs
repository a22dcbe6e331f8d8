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
use crate::kit::{Arena, Context, Fixture, Kind, Layout, MIB, Mode, Op, Verdict};

/// The size of a ring in these cases.
const RING: usize = MIB;
/// A payload size that wraps around the ring more than once, and ends in the middle of a piece.
const STAGED: usize = 2 * RING + 12_345;

/// A change to the settings of a runtime.
type Change = fn(Config) -> Config;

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

/// Turns each function that takes a fixture into a case with the function's name.
macro_rules! on_fixtures {
    ($size:ident: $($body:ident),* $(,)?) => {
        [$($crate::Case::$size(stringify!($body), |context| {
            $crate::order::with_fixtures(context, |config| config, $body)
        })),*]
    };
}
use on_fixtures;

/// Runs `body` on a warmed-up fixture whose queue is on the last device. The host back end gets a
/// second run, with three devices.
fn with_fixtures(context: &Context, change: Change, body: fn(&Fixture) -> Verdict) -> Verdict {
    for devices in [1, 3] {
        let settings = |config: Config| {
            config.with_threads(2).with_staging_bytes(RING).with_host_devices(devices)
        };
        let mut fixture = context.fixture_with(|config| change(settings(config)))?;
        let device = fixture.wharf.device(fixture.wharf.device_count() - 1)?;
        device.warm_up()?;
        fixture.queue = device.queue()?;
        body(&fixture).map_err(|stop| stop.during(format_args!("on device {}", device.index())))?;
        if fixture.wharf.backend() != Backend::Host {
            break;
        }
    }
    Ok(())
}

/// A new queue of the fixture's device.
fn queue_with(fixture: &Fixture, flags: QueueFlags) -> Verdict<Queue> {
    Ok(fixture.queue.device().queue_with(&QueueOptions::default().with_flags(flags))?)
}

/// The memory of the fixture's device.
fn device_memory(fixture: &Fixture) -> Kind {
    Kind::Device(fixture.queue.device().index())
}

/// Returns an arena filled with random bytes, and a copy of those bytes.
fn random_arena(fixture: &Fixture, kind: Kind, bytes: usize) -> Verdict<(Arena, Vec<u8>)> {
    let arena = fixture.arena(kind, bytes)?;
    fixture.scramble(&arena).map(|noise| (arena, noise))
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

//! What Wharf has made in the driver, and which of its work it has seen end.
//!
//! Work counts as in flight until a wait or a poll has told Wharf otherwise, however quickly the
//! device really did it. So a missing wait shows every time.

use std::collections::HashMap;

use wharf_check::kit::{DriverObject, Effect, Stop, Verdict};
use wharf_core::{Handle, Stream};

/// How many of each stream's steps come before some point.
type Clock = HashMap<Stream, u64>;

#[derive(Default)]
pub(crate) struct Ledger {
    /// One thread may be heard to reuse an address before another is heard to release it.
    live: Vec<DriverObject>,
    released_twice: Vec<DriverObject>,
    streams: HashMap<Stream, Clock>,
    events: HashMap<Handle, Clock>,
    seen_to_end: Clock,
}

fn merge<'a>(clock: &mut Clock, other: impl IntoIterator<Item = (&'a Stream, &'a u64)>) {
    for (&stream, &steps) in other {
        let known = clock.entry(stream).or_default();
        *known = steps.max(*known);
    }
}

impl Ledger {
    pub(crate) fn enter(&mut self, effect: Effect, succeeded: bool) {
        let Self { live, released_twice, streams, events, seen_to_end } = self;
        // A failed wait shows only that its own device has stopped.
        let mut ended = |device: u32, clock: Option<&Clock>| {
            let steps = clock.into_iter().flatten();
            merge(seen_to_end, steps.filter(|(stream, _)| succeeded || stream.device == device));
        };
        match effect {
            Effect::None | Effect::NotYet => {}
            Effect::Created(object) => live.push(object),
            Effect::Released(object) => match live.iter().position(|&it| it == object) {
                Some(place) => _ = live.swap_remove(place),
                None => released_twice.push(object),
            },
            Effect::Enqueued(on) => *streams.entry(on).or_default().entry(on).or_default() += 1,
            Effect::Recorded(stream, event) => {
                events.insert(event.handle, streams.entry(stream).or_default().clone());
            }
            Effect::WaitEnqueued(stream, event) => {
                merge(
                    streams.entry(stream).or_default(),
                    &*events.entry(event.handle).or_default(),
                );
            }
            Effect::StreamDone(stream) => ended(stream.device, streams.get(&stream)),
            Effect::EventDone(event) => ended(event.device, events.get(&event.handle)),
            Effect::DeviceDone(device) => {
                let own = streams.iter().filter(|(stream, _)| stream.device == device);
                own.for_each(|(_, clock)| ended(device, Some(clock)));
            }
        }
    }

    /// Fails if, for all that Wharf knows, some work may still touch memory.
    pub(crate) fn check_idle(&self) -> Verdict {
        let busy =
            |(stream, clock): &(_, &Clock)| clock.get(*stream) > self.seen_to_end.get(*stream);
        match self.streams.iter().find(busy) {
            Some((stream, _)) => Err(Stop::Fail(format!("work is still in flight on {stream:?}"))),
            None => Ok(()),
        }
    }

    /// Fails unless each object was released once.
    pub(crate) fn check_closed(&self) -> Verdict {
        match (&self.live, &self.released_twice) {
            (live, _) if !live.is_empty() => Err(Stop::Fail(format!("leaked {live:?}"))),
            (_, twice) if !twice.is_empty() => {
                Err(Stop::Fail(format!("released twice: {twice:?}")))
            }
            _ => self.check_idle(),
        }
    }
}

#[test]
fn an_object_must_be_released_just_once() {
    let (object, mut ledger) = (DriverObject("event", 1), Ledger::default());
    let verdicts = [Effect::Created, Effect::Released, Effect::Released].map(|effect| {
        ledger.enter(effect(object), true);
        ledger.check_closed().is_ok()
    });
    assert_eq!(verdicts, [false, true, false]);
}

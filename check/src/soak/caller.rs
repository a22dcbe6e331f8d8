//! One thread of the soak: it makes up errands, and checks every byte that they could have touched.

use std::iter;

use wharf::{Queue, raw};

use crate::kit::{Arena, KIB, Kind, MODES, Mode, Pulse, Rng, Stop, Verdict, ensure, generate};
use crate::shapes::Shape;
use crate::trips::TRIPS;

/// Managed memory moves a page at a time, and on some boards there is little of it.
const MANAGED_BYTES: usize = 64 * KIB;
/// The most transfers that an errand has in flight.
const BURST: usize = 4;

pub(super) struct Caller<'a> {
    thread: usize,
    rng: Rng,
    room: usize,
    /// Its arenas so far, each with whether it is the second of its kind.
    arenas: Vec<(bool, Arena)>,
    pulse: &'a Pulse,
}

impl<'a> Caller<'a> {
    /// One in eight has arenas of `most` bytes. The others' are small, and so quick to check.
    pub(super) fn new(thread: usize, mut rng: Rng, most: usize, pulse: &'a Pulse) -> Self {
        let room = if rng.u8(..8) == 0 { most } else { most.min((16 * KIB) << rng.u8(..5)) };
        Self { thread, rng, room, arenas: Vec::new(), pulse }
    }

    /// Does something on some of the queues, and says how many transfers that checked.
    pub(super) fn errand(&mut self, queues: &[Queue]) -> Verdict<u64> {
        let pair = [0; 2].map(|_| queues[self.rng.usize(..queues.len())].clone());
        let done = if self.rng.u8(..6) == 0 { self.trip(&pair) } else { self.burst(&pair[0]) };
        match done {
            // The machine lacks that kind of memory.
            Err(Stop::Skip(_)) => Ok(0),
            done => done,
        }
    }

    /// Lets go of everything, which for the last thread is a finalize.
    pub(super) fn finish(self, queues: Vec<Queue>) {
        self.pulse.beat(self.thread, "finalize".into());
        drop((self.arenas, queues));
        self.pulse.beat(self.thread, "done".into());
    }

    fn trip(&mut self, queues: &[Queue; 2]) -> Verdict<u64> {
        let (name, trip) = TRIPS[self.rng.usize(..TRIPS.len())];
        let len = 64 + 4 * generate::magnitude(&mut self.rng, self.room / 16);
        let what = format!("a trip of {len} words by {name}");
        self.pulse.beat(self.thread, what.clone());
        let sent = Vec::from_iter(iter::repeat_with(|| self.rng.u32(..)).take(len));
        let mut back = vec![0; len];
        trip(queues, &sent, &mut back).map_err(|error| Stop::from(error).during(&what))?;
        ensure!(back == sent, "{what} brought other words back");
        Ok(1)
    }

    /// A few transfers of any shape and mode, from one arena to another or within one.
    fn burst(&mut self, queue: &Queue) -> Verdict<u64> {
        self.pulse.beat(self.thread, "allocating".into());
        let from = self.arena(queue, false)?;
        let to = if self.rng.u8(..8) == 0 { from } else { self.arena(queue, true)? };
        let (rng, arenas @ [src, dst]) = (&mut self.rng, [from, to].map(|at| &self.arenas[at].1));
        let count = rng.usize(1..=BURST);
        let shape =
            |_| (MODES[rng.usize(..2)], Shape::random(rng, queue.device().index(), src, dst));
        let (burst, by_event) = (Vec::from_iter((0..count).map(shape)), rng.bool());
        let what = format!("{burst:?}, {src:?} to {dst:?}, on {:?}", queue.options()?);
        self.pulse.beat(self.thread, what.clone());

        let source = src.scramble(rng)?;
        let mut expected = if from == to { source.clone() } else { dst.scramble(rng)? };
        for (_, shape) in &burst {
            let own = (from == to).then(|| expected.clone());
            shape.apply(own.as_ref().unwrap_or(&source), &mut expected);
        }
        // A fill reads its value during the call, so within one arena it must find that settled.
        let settle = if from == to { Queue::wait } else { Queue::barrier };
        let run = || {
            let mut batches = Vec::new();
            for (index, (mode, shape)) in burst.iter().enumerate() {
                if index > 0 {
                    settle(queue)?;
                }
                // SAFETY: the shape was made for the arenas, which only this thread uses, and whose
                // drop waits.
                batches.push(unsafe { shape.call(queue, arenas, *mode) }?);
            }
            match (burst[count - 1].0, by_event) {
                (Mode::Blocking, _) => {}
                (_, false) => queue.wait()?,
                (_, true) => {
                    let event = queue.device().event()?;
                    queue.record(&event).and_then(|()| event.wait())?;
                }
            }
            dst.holds("the destination", &expected)?;
            while queue.next_timing()?.is_some() {}
            if from == to { Ok(()) } else { src.holds("the source", &source) }
        };
        run().map(|()| count as u64).map_err(|stop: Stop| stop.during(what))
    }

    /// The place of an arena of any kind, which is made on first use.
    fn arena(&mut self, queue: &Queue, second: bool) -> Verdict<usize> {
        let wharf = raw::wharf_of(queue.device());
        let (own, any) = (queue.device().index(), self.rng.u32(..wharf.device_count()));
        let kind = match self.rng.u8(..12) {
            0..4 => Kind::Pageable,
            4..8 => Kind::Device(own),
            8 => Kind::Device(any),
            9 => Kind::Pinned,
            10 => Kind::PartlyPinned,
            _ => Kind::Managed,
        };
        let known = self.arenas.iter().position(|it| (it.0, it.1.kind()) == (second, kind));
        if let Some(place) = known {
            return Ok(place);
        }
        let bytes = if kind == Kind::Managed { self.room.min(MANAGED_BYTES) } else { self.room };
        self.arenas.push((second, Arena::new(wharf, kind, bytes)?));
        Ok(self.arenas.len() - 1)
    }
}

//! One thread of the soak. It does random operations, and checks every byte that they could touch.

use std::iter;

use wharf::{Queue, raw};

use crate::kit::{Arena, Heartbeat, KIB, Kind, MODES, Mode, Rng, Stop, Verdict, ensure, generate};
use crate::shapes::Shape;
use crate::trips::TRIPS;

/// Managed arenas are small, because they migrate a page at a time and some boards have little
/// room.
pub(super) const MANAGED_BYTES: usize = 64 * KIB;
/// The most transfers that one operation has in flight.
const MAX_BURST: usize = 4;

pub(super) struct Client<'a> {
    thread: usize,
    rng: Rng,
    arena_bytes: usize,
    /// A managed source and destination that outlive the round, or none.
    managed: &'a [Arena],
    /// The arenas that the client has allocated, each with whether it serves as a destination.
    arenas: Vec<(bool, Arena)>,
    heartbeat: &'a Heartbeat,
}

impl<'a> Client<'a> {
    /// One client in eight has arenas of `max_bytes`. The others have small ones, which are quick
    /// to check.
    pub(super) fn new(
        thread: usize,
        mut rng: Rng,
        max_bytes: usize,
        managed: &'a [Arena],
        heartbeat: &'a Heartbeat,
    ) -> Self {
        let arena_bytes =
            if rng.u8(..8) == 0 { max_bytes } else { max_bytes.min((16 * KIB) << rng.u8(..5)) };
        Self { thread, rng, arena_bytes, managed, arenas: Vec::new(), heartbeat }
    }

    /// Does one operation on random queues, and returns the number of transfers that it checked.
    pub(super) fn operate(&mut self, queues: &[Queue]) -> Verdict<u64> {
        let pair = [0; 2].map(|_| queues[self.rng.usize(..queues.len())].clone());
        let done =
            if self.rng.u8(..6) == 0 { self.round_trip(&pair) } else { self.burst(&pair[0]) };
        match done {
            // The machine lacks that kind of memory.
            Err(Stop::Skip(_)) => Ok(0),
            done => done,
        }
    }

    /// Drops the client's arenas and queues. On the last thread, that finalizes the runtime.
    pub(super) fn finish(self, queues: Vec<Queue>) {
        self.heartbeat.beat(self.thread, "finalize".into());
        drop((self.arenas, queues));
        self.heartbeat.beat(self.thread, "done".into());
    }

    fn round_trip(&mut self, queues: &[Queue; 2]) -> Verdict<u64> {
        let (name, round_trip) = TRIPS[self.rng.usize(..TRIPS.len())];
        let len = 64 + 4 * generate::magnitude(&mut self.rng, self.arena_bytes / 16);
        let what = format!("a trip of {len} words by {name}");
        self.heartbeat.beat(self.thread, what.clone());
        let sent = Vec::from_iter(iter::repeat_with(|| self.rng.u32(..)).take(len));
        let mut back = vec![0; len];
        round_trip(queues, &sent, &mut back).map_err(|error| Stop::from(error).during(&what))?;
        ensure!(back == sent, "{what} brought other words back");
        Ok(1)
    }

    /// Does a few blocking or async transfers of any shape, between two arenas or within one.
    fn burst(&mut self, queue: &Queue) -> Verdict<u64> {
        self.heartbeat.beat(self.thread, "allocating".into());
        let from = self.arena(queue, false)?;
        let to = if self.rng.u8(..8) == 0 { from } else { self.arena(queue, true)? };
        let all = Vec::from_iter(self.managed.iter().chain(self.arenas.iter().map(|it| &it.1)));
        let (rng, arenas @ [src, dst]) = (&mut self.rng, [all[from], all[to]]);
        let count = rng.usize(1..=MAX_BURST);
        let shape =
            |_| (MODES[rng.usize(..2)], Shape::random(rng, queue.device().index(), src, dst));
        let (burst, by_event) = (Vec::from_iter((0..count).map(shape)), rng.bool());
        let what = format!("{burst:?}, {src:?} to {dst:?}, on {:?}", queue.options()?);
        self.heartbeat.beat(self.thread, what.clone());

        let source = src.scramble(rng)?;
        let mut expected = if from == to { source.clone() } else { dst.scramble(rng)? };
        for (_, shape) in &burst {
            let own = (from == to).then(|| expected.clone());
            shape.apply(own.as_ref().unwrap_or(&source), &mut expected);
        }
        // A fill reads its value during the call, so within one arena earlier transfers must be
        // complete.
        let order = if from == to { Queue::wait } else { Queue::barrier };
        let run = || {
            let mut batches = Vec::new();
            for (index, (mode, shape)) in burst.iter().enumerate() {
                if index > 0 {
                    order(queue)?;
                }
                // SAFETY: the shape was made for these arenas, which only this thread uses. Each
                // arena either waits for the runtime when it is dropped, or outlives the runtime.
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

    /// The index of an arena of a random kind, which is allocated on first use. Indices count
    /// through `managed` and then `arenas`.
    fn arena(&mut self, queue: &Queue, is_dst: bool) -> Verdict<usize> {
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
        if kind == Kind::Managed && !self.managed.is_empty() {
            return Ok(is_dst.into());
        }
        let known = self.arenas.iter().position(|it| (it.0, it.1.kind()) == (is_dst, kind));
        if let Some(index) = known {
            return Ok(self.managed.len() + index);
        }
        let bytes = if kind == Kind::Managed {
            self.arena_bytes.min(MANAGED_BYTES)
        } else {
            self.arena_bytes
        };
        self.arenas.push((is_dst, Arena::new(wharf, kind, bytes)?));
        Ok(self.managed.len() + self.arenas.len() - 1)
    }
}

//! Measures one layout: sets its memory up, times each route, and checks what each one wrote.

use std::thread;
use std::time::Duration;

use wharf::{Backend, Device, Queue, raw};
use wharf_core::plan::Mode;
use wharf_core::sides;

use super::arena::{Arena, Buffer, Stage};
use super::grid::{Grid, PlainLoop};
use super::hand::Hand;
use super::oracle::{self, BLANK};
use super::readers::Readers;
use super::report::{Row, Times, WrongByte};
use super::statistics::time_of;
use super::vendor::{self, Vendor};
use crate::cases::Case;
use crate::failure::Result;
use crate::layout::{Direction, Memory};
use crate::plan::Planner;

/// Long enough for the threads that set a buffer up to fall asleep.
const SETTLING: Duration = Duration::from_millis(5);

/// Below this size, reading the host side is no part of the limit.
const MIN_READ_BYTES: usize = 256 << 10;

/// All that stays the same from one layout to the next.
pub(super) struct Rig {
    arena: Arena,
    queue: Queue,
    vendor: Vendor,
    readers: Readers,
    planner: Planner,
    on_gpu: bool,
    budget: Duration,
}

impl Rig {
    /// A rig for these layouts, and for no others.
    pub(super) fn new(
        device: &Device,
        cases: &[Case],
        memories: &[Memory],
        budget: Duration,
    ) -> Result<Self> {
        // As in an application of the vendor's runtime, no call has to switch contexts.
        device.make_current()?;
        device.warm_up()?;
        let (wharf, queue) = (raw::wharf_of(device), device.default_queue()?);
        let vendor = Vendor::new(&queue)?;
        Ok(Self {
            arena: Arena::new(device, &vendor, cases, memories)?,
            queue,
            vendor,
            readers: Readers::new()?,
            planner: Planner {
                abilities: raw::platform(wharf)?.abilities(device.index())?,
                settings: raw::settings(wharf),
                mode: Mode::Blocking,
            },
            on_gpu: wharf.backend() != Backend::Host,
            budget,
        })
    }

    /// A row for each memory, in a direction that the layout can go. A peer that is left out gets
    /// a note.
    pub(super) fn measure<'a>(
        &mut self,
        case: &'a Case,
        direction: Direction,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Row<'a>>> {
        let Self { arena, queue, vendor, readers, planner, on_gpu, budget } = self;
        let Arena { host_sides, device_side, noise, expected, stage, scratch } = arena;
        let (layout, tidied, budget) = (&case.layout, case.layout.tidied(), *budget);
        let payload = layout.payload_bytes;
        let [src_bytes, dst_bytes] = layout.sides(direction).map(|side| side.span_bytes);
        let (noise, expected) = (&*noise.bytes(src_bytes), expected.bytes(dst_bytes));
        oracle::predict(layout, direction, noise, expected);

        let mut rows = Vec::new();
        for (memory, host_side) in host_sides {
            let memory = *memory;
            let buffers @ [host, pinned, scratch, device] = [
                host_side.start(layout.host.span_bytes),
                stage.buffer.start(payload),
                scratch.start(payload),
                device_side.start(layout.device.span_bytes),
            ];
            let ends = direction.order(host, device);
            let [src, dst] = direction.order(host_side, &mut *device_side);
            src.write(src_bytes, stage, |at, part| {
                part.copy_from_slice(&noise[at..][..part.len()])
            })?;

            let mut trials = Trials { dst, stage, expected, budget, wrong: Vec::new() };

            // Every route below rests on the same facts. The buffers are borrowed and distinct, and
            // `start` has checked that each side's holds its span, and the other two the payload. A
            // route has ended when its call returns.
            let (mut times, grid) = (Times::default(), Grid::new(&tidied, direction, ends));
            if *on_gpu {
                match vendor::copies(grid, planner.abilities.max_pitch) {
                    Ok(copies) => {
                        // SAFETY: see above.
                        times.vendor =
                            Some(trials.time("vendor", || unsafe { vendor.copy(&copies) })?);
                    }
                    Err(cause) => notes.push(format!("{case}: {cause}")),
                }
                if memory != Memory::Device {
                    let hand = Hand::new(&tidied, direction, memory, buffers)?;
                    // SAFETY: see above.
                    times.hand = Some(trials.time("hand", || unsafe { hand.run(vendor, queue) })?);
                }
            } else {
                let plain = PlainLoop::new(grid);
                times.plain_loop = Some(trials.time("loop", || {
                    // SAFETY: see above, and the host back end's device memory is the processor's.
                    unsafe { plain.run() };
                    Ok(())
                })?);
            }
            let call = match (memory, direction) {
                (Memory::Device, _) => sides::Direction::Copy,
                (_, Direction::Up) => sides::Direction::Set,
                (_, Direction::Down) => sides::Direction::Get,
            };
            // Validation is part of every call that a user makes, so it is timed too.
            times.wharf = trials.time("wharf", || {
                // SAFETY: see above.
                unsafe { queue.transfer(call, &layout.request(direction, ends)?, Mode::Blocking) }
            })?;

            if *on_gpu {
                let on_device = memory == Memory::Device;
                let link =
                    if on_device { [scratch, ends[1]] } else { direction.order(pinned, scratch) };
                // SAFETY: see above, and a destination's span is at least the payload.
                let mut limit = time_of(budget, || unsafe { vendor.copy_run(link, payload) })?;
                let lines = Grid::new(&tidied.packing(&tidied.host), Direction::Up, [host, pinned]);
                let in_place = memory == Memory::Pinned && lines.is_contiguous();
                if !on_device && !in_place && payload >= MIN_READ_BYTES {
                    // SAFETY: see above, and the host side is the processor's.
                    limit = limit.max(unsafe { readers.time(lines, budget) });
                }
                times.limit = Some(limit);
            }
            let route = planner.plan(layout, direction, memory)?.1.route.name();
            rows.push(Row { case, memory, direction, route, times, wrong: trials.wrong });
        }
        Ok(rows)
    }
}

/// The routes of one row, each of which starts from a blank destination.
pub(super) struct Trials<'a> {
    pub(super) dst: &'a mut Buffer,
    pub(super) stage: &'a mut Stage,
    pub(super) expected: &'a [u8],
    pub(super) budget: Duration,
    pub(super) wrong: Vec<WrongByte>,
}

impl Trials<'_> {
    /// Times a route, and takes note if it leaves anything but what is expected.
    pub(super) fn time(
        &mut self,
        route: &'static str,
        run: impl FnMut() -> wharf::Result<()>,
    ) -> Result<Duration> {
        self.dst.write(self.expected.len(), self.stage, |_, part| part.fill(BLANK))?;
        thread::sleep(SETTLING);
        let time = time_of(self.budget, run)?;
        let offset = self.dst.first_difference(self.expected, self.stage)?;
        self.wrong.extend(offset.map(|offset| WrongByte { route, offset }));
        Ok(time)
    }
}

#[cfg(test)]
mod tests {
    use wharf::{Config, Wharf};

    use super::*;
    use crate::bench::report::Report;
    use crate::info::Info;
    use crate::layout::Layout;

    #[test]
    fn a_route_that_misses_an_element_or_writes_a_gap_is_caught_and_named() -> Result<()> {
        // Two bytes, so far apart that a device buffer is read back in two parts.
        const LAST: usize = 17 << 20;
        let strides = Some(&[LAST as i64][..]);
        let cases = [Case::unnamed(Layout::new(1, &[2], strides, strides).unwrap())];
        let mut expected = vec![BLANK; LAST + 1];
        (expected[0], expected[LAST]) = (1, 1);

        let wharf = Wharf::private(&Config::new().with_backend(Backend::Host))?;
        let (memory, budget) = (Memory::Pageable, Duration::ZERO);
        let mut rig = Rig::new(&wharf.device(0)?, &cases, &[memory], budget)?;
        let Arena { host_sides, device_side, stage, .. } = &mut rig.arena;
        for dst in [&mut host_sides[0].1, device_side] {
            let start = dst.start(LAST + 1);
            let mut trials = Trials { dst, stage, expected: &expected, budget, wrong: Vec::new() };
            for (route, offsets) in
                [("right", &[0, LAST][..]), ("short", &[0]), ("wide", &[0, 5, LAST])]
            {
                trials.time(route, || {
                    // SAFETY: the offsets are in the buffer, which on this back end is the host's.
                    offsets.iter().for_each(|&offset| unsafe { start.add(offset).write(1) });
                    Ok(())
                })?;
            }
            let found: Vec<_> = trials.wrong.iter().map(|byte| (byte.route, byte.offset)).collect();
            assert_eq!(found, [("short", LAST), ("wide", 5)]);

            let (case, direction, times) = (&cases[0], Direction::Up, Times::default());
            let row = Row { case, memory, direction, route: "small", times, wrong: trials.wrong };
            let report =
                Report::new(Info(wharf.report()), "", false, vec![row], Vec::new(), Vec::new());
            assert!(report.to_string().contains("WRONG BYTES: wide on layout, pageable, up"));
            assert_eq!(report.verdict().unwrap_err().exit_code(), 1.into());
        }
        Ok(())
    }
}

//! Measures one strided layout: sets up its memory, times each route, and checks what each route
//! wrote.

use std::time::Duration;

use wharf::{Backend, Device, Queue, raw};
use wharf_core::plan::Mode;
use wharf_core::sides;

use super::arena::Arena;
use super::coverage;
use super::grid::{Grid, PlainLoop};
use super::manual::ManualCopy;
use super::oracle;
use super::readers::Readers;
use super::report::{Row, Times};
use super::statistics::time_of;
use super::trials::Trials;
use super::vendor::{self, Vendor};
use crate::cases::Case;
use crate::failure::Result;
use crate::layout::{Direction, Memory};
use crate::plan::Planner;

/// For a smaller payload, the limit does not include reading the host side.
const MIN_READ_BYTES: usize = 256 << 10;

/// The buffers, queue and threads that all layouts share.
pub(super) struct LayoutBench {
    arena: Arena,
    queue: Queue,
    vendor: Vendor,
    readers: Readers,
    planner: Planner,
    on_gpu: bool,
    budget: Duration,
}

impl LayoutBench {
    /// Allocates buffers that are large enough for these layouts only.
    pub(super) fn new(
        device: &Device,
        cases: &[Case],
        memories: &[Memory],
        budget: Duration,
    ) -> Result<Self> {
        // With the device current, as under the vendor's runtime, no call has to switch contexts.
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

    /// Measures a row for each memory, in a direction that the layout allows. If a baseline is
    /// skipped, a note says why.
    pub(super) fn measure<'a>(
        &mut self,
        case: &'a Case,
        direction: Direction,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Row<'a>>> {
        let Self { arena, queue, vendor, readers, planner, on_gpu, budget } = self;
        let Arena { host_sides, device_side, noise, expected, staging, scratch } = arena;
        let (layout, normalized, budget) = (&case.layout, case.layout.normalized(), *budget);
        let (payload, unique) = (layout.payload_bytes, coverage::source_bytes(layout, direction));
        let [src_bytes, dst_bytes] = layout.sides(direction).map(|side| side.span_bytes);
        let (noise, expected) = (&*noise.bytes(src_bytes), expected.bytes(dst_bytes));
        oracle::predict(layout, direction, noise, expected);

        let mut rows = Vec::new();
        for (memory, host_side) in host_sides {
            let memory = *memory;
            let buffers @ [host, pinned, scratch, device] = [
                host_side.start(layout.host.span_bytes),
                staging.buffer.start(payload),
                scratch.start(payload),
                device_side.start(layout.device.span_bytes),
            ];
            let ends = direction.order(host, device);
            let [src, dst] = direction.order(&mut *host_side, &mut *device_side);
            src.write(src_bytes, staging, |at, part| {
                part.copy_from_slice(&noise[at..][..part.len()])
            })?;

            let mut trials = Trials { dst, staging, expected, budget, wrong: Vec::new() };

            // The same facts make every route below safe. The buffers are borrowed and distinct.
            // `start` has checked that each side's buffer holds its span, and that the other two
            // hold the payload. Each route is complete when its call returns.
            let (mut times, grid) = (Times::default(), Grid::new(&normalized, direction, ends));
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
                    let hand = ManualCopy::new(&normalized, direction, memory, buffers)?;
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
            let wrong = trials.wrong;

            if *on_gpu {
                let (mut limit, repeats) = (Duration::ZERO, unique < payload);
                let copy = |ends, bytes| {
                    // SAFETY: see above. No copy is longer than the payload, and a destination's
                    // span is at least that long.
                    time_of(budget, || unsafe { vendor.copy_contiguous(ends, bytes) })
                };
                if memory == Memory::Device || (repeats && direction == Direction::Up) {
                    // This copy has as much traffic as reading the source and writing the payload.
                    limit = copy([scratch, ends[1]], unique.midpoint(payload))?;
                }
                if memory != Memory::Device {
                    limit = limit.max(copy(direction.order(pinned, scratch), unique)?);
                    let dense = !repeats && layout.host.span_bytes == payload;
                    if payload >= MIN_READ_BYTES && !(memory == Memory::Pinned && dense) {
                        let span = host_side.bytes(layout.host.span_bytes);
                        limit = limit.max(readers.time(layout, span, budget));
                    }
                }
                times.limit = Some(limit);
            }
            let route = planner.plan(layout, direction, memory)?.1.route;
            rows.push(Row { case, memory, direction, route, times, wrong });
        }
        Ok(rows)
    }
}

#[cfg(test)]
mod tests {
    use wharf::{Config, Wharf};
    use wharf_core::plan::Route;

    use super::*;
    use crate::bench::oracle::BLANK;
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
        let mut bench = LayoutBench::new(&wharf.device(0)?, &cases, &[memory], budget)?;
        let Arena { host_sides, device_side, staging, .. } = &mut bench.arena;
        for dst in [&mut host_sides[0].1, device_side] {
            let start = dst.start(LAST + 1);
            let mut trials =
                Trials { dst, staging, expected: &expected, budget, wrong: Vec::new() };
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
            let row =
                Row { case, memory, direction, route: Route::Small, times, wrong: trials.wrong };
            let report = Report::new(Info::of(&wharf), "", vec![row], Vec::new(), Vec::new());
            let text = report.to_string();
            assert!(text.contains("WRONG BYTES: wide on layout, pageable, up"), "{text}");
            assert!(text.contains("  WRONG\n") && !text.contains("Every byte arrived"), "{text}");
            assert_eq!(report.verdict().unwrap_err().exit_code(), 1.into());
        }
        Ok(())
    }
}

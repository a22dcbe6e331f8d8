//! Measures rows for the conditions, and collects them with the notes on what was left out.

use std::fmt::Display;
use std::time::Duration;

use wharf::{Backend, Device, raw};

use super::fixture::{Call, Fixture, Mistake};
use super::layouts::Columns;
use super::report::{Directions, Report, Row};
use super::sampling::Sampling;
use super::transfer::{Route, Stream, Transfer};
use crate::bench::arena::{self, FreeMemory};
use crate::bench::report::WrongByte;
use crate::failure::Result;
use crate::info::Info;
use crate::layout::Memory;

/// Why a sample is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Timing,
    /// The sample must leave its result in the fixture's destination.
    Checking,
}

pub(super) struct Recorder {
    pub(super) device: Device,
    pub(super) quick: bool,
    /// The condition that the next rows and notes belong to.
    pub(super) condition: &'static str,
    null_stream: Option<Stream>,
    rows: Vec<Row>,
    notes: Vec<String>,
}

impl Recorder {
    pub(super) fn new(device: &Device, quick: bool) -> Self {
        let (rows, notes) = (Vec::new(), Vec::new());
        Self { device: device.clone(), quick, condition: "", null_stream: None, rows, notes }
    }

    /// The default queue. The first call opens the device and warms Wharf up.
    pub(super) fn null_stream(&mut self) -> Result<Stream> {
        if let Some(stream) = &self.null_stream {
            return Ok(stream.clone());
        }
        // With the device current, as under the vendor's runtime, no call has to switch contexts.
        self.device.make_current()?;
        self.device.warm_up()?;
        Ok(self.null_stream.insert(Stream::new(self.device.default_queue()?)?).clone())
    }

    /// Notes why the condition, or a part of it, is not measured.
    pub(super) fn leave_out(&mut self, cause: impl Display) {
        self.notes.push(format!("{}: {cause}", self.condition));
    }

    /// Whether there is room for this many fixtures of a layout. If there is not, a note says so.
    pub(super) fn has_room(
        &mut self,
        columns: &Columns,
        memories: &[Memory],
        fixtures: usize,
    ) -> Result<bool> {
        let bytes = arena::total_bytes(&columns.sizes.case(), memories).map(|one| one * fixtures);
        let room = FreeMemory::of(&self.device)?.check(columns.name, bytes);
        Ok(room.map_err(|cause| self.leave_out(cause)).is_ok())
    }

    /// Calls `measure` with a fixture for each of the layouts that fit in memory.
    pub(super) fn for_each_layout(
        &mut self,
        stream: &Stream,
        layouts: &[Columns],
        memories: &[Memory],
        mut measure: impl FnMut(&mut LayoutRows<'_>) -> Result<()>,
    ) -> Result<()> {
        for columns in layouts {
            // The second fixture's room is for Wharf's rings and a condition's own mappings.
            if self.has_room(columns, memories, 2)? {
                let fixture = Fixture::new(stream, columns.sizes, memories)?;
                measure(&mut LayoutRows { recorder: self, name: columns.name, fixture })?;
            }
        }
        Ok(())
    }

    /// Adds a row with the figures of the baseline and of Wharf.
    pub(super) fn record(
        &mut self,
        name: &'static str,
        (memory, direction, variant): (Memory, Directions, &'static str),
        [baseline, wharf]: [Duration; 2],
        mistakes: Vec<Mistake>,
    ) {
        let (condition, on_gpu) = (self.condition, self.on_gpu());
        let wrong = mistakes.into_iter().map(|(route, offset)| {
            let route = match route {
                Route::Baseline if on_gpu => "vendor",
                Route::Baseline => "loop",
                Route::Wharf => "wharf",
            };
            WrongByte { route, offset }
        });
        let (vendor, plain_loop) = (on_gpu.then_some(baseline), (!on_gpu).then_some(baseline));
        let wrong = wrong.collect();
        let row =
            Row { condition, name, memory, direction, variant, vendor, plain_loop, wharf, wrong };
        self.rows.push(row);
    }

    pub(super) fn into_report(self) -> Report {
        let (machine, name) =
            (Info::of(raw::wharf_of(&self.device)), self.device.properties().name());
        Report::new(machine, name, self.rows, self.notes)
    }

    fn on_gpu(&self) -> bool {
        self.device.backend() != Backend::Host
    }
}

/// The rows of one condition and layout.
pub(super) struct LayoutRows<'a> {
    recorder: &'a mut Recorder,
    name: &'static str,
    fixture: Fixture,
}

impl LayoutRows<'_> {
    pub(super) const fn host_span_bytes(&self) -> usize {
        self.fixture.layout.host.span_bytes
    }

    /// Measures one row. `sample` sets up the condition and times one route. Each route has a
    /// plain call first, which warms it up, and one more sample last, whose bytes are checked.
    pub(super) fn measure(
        &mut self,
        call: Call,
        sampling: Sampling,
        mut sample: impl FnMut(&Transfer<'_>, Route, Purpose) -> Result<Duration>,
    ) -> Result<()> {
        let Self { recorder, name, fixture } = self;
        let transfer = fixture.transfer(call)?;
        Route::BOTH.into_iter().try_for_each(|route| transfer.time(route).map(drop))?;
        let sampling = sampling.shortened_if(recorder.quick);
        let times = sampling.run(|route| sample(&transfer, route, Purpose::Timing))?;
        let mistakes = fixture.check(call, |it, route| sample(it, route, Purpose::Checking))?;
        recorder.record(name, (call.memory, call.direction.into(), call.variant), times, mistakes);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wharf::{Config, Wharf};

    use super::*;
    use crate::bench::field::layouts::K4;
    use crate::bench::field::sampling::Statistic;
    use crate::layout::Direction;

    fn recorder() -> Result<Recorder> {
        let device = Wharf::private(&Config::new().with_backend(Backend::Host))?.device(0)?;
        Ok(Recorder { condition: "test", ..Recorder::new(&device, false) })
    }

    #[test]
    fn a_route_that_writes_nothing_is_caught_although_the_other_wrote_the_bytes() -> Result<()> {
        let sampling = Sampling { statistic: Statistic::Mean, turn: 1, rounds: 1, short_rounds: 1 };
        let mut recorder = recorder()?;
        let stream = recorder.null_stream()?;
        recorder.for_each_layout(&stream, &[K4], &[Memory::Pageable], |rows| {
            [Direction::Up, Direction::Down].into_iter().try_for_each(|direction| {
                rows.measure(
                    Call::blocking(direction),
                    sampling,
                    |transfer, route, _| match route {
                        Route::Baseline => transfer.time(route),
                        Route::Wharf => Ok(Duration::ZERO),
                    },
                )
            })
        })?;
        let report = recorder.into_report();
        let text = report.to_string();
        assert!(text.contains("WRONG BYTES: wharf on test 4K up blocking, pageable"), "{text}");
        assert!(!text.contains("WRONG BYTES: loop") && !text.contains("right bytes"), "{text}");
        let failure = report.verdict().unwrap_err();
        assert_eq!(failure.to_string(), "wrong bytes in 2 rows");
        assert_eq!(failure.exit_code(), 1.into());
        Ok(())
    }

    #[test]
    fn pageable_and_pinned_rows_are_summed_up_apart() -> Result<()> {
        let mut recorder = recorder()?;
        for (name, memory, seconds) in [
            ("a", Memory::Pageable, [2, 1]),
            ("b", Memory::Pinned, [1, 1]),
            ("c", Memory::Pageable, [1, 2]),
        ] {
            let times = seconds.map(Duration::from_secs);
            recorder.record(name, (memory, Directions::Both, "async"), times, Vec::new());
        }
        let line = |memory, worst, row| json!({"condition": "test", "memory": memory, "geometric_mean": 1.0, "worst": worst, "worst_row": row});
        let expected = [line("pageable", 0.5, "c both async"), line("pinned", 1.0, "b both async")];
        assert_eq!(json!(recorder.into_report())["summary"], json!(expected));
        Ok(())
    }
}

//! Runs one cast, and checks every byte of both arenas against the oracle.

use std::{fmt, ptr};

use wharf::{ByteOrder, ElementType, Format, Queue, Result, Scale};
use wharf_core::cast::{CastRequest, MAX_SCALES, Rule};
use wharf_core::sides::Direction;

use super::oracle::{self, Encoding, is_complex, part_bytes};
use super::values;
use crate::kit::{
    Arena, Axis, Fixture, Layout, Mode, Rng, Side, Stop, Verdict, ensure_eq, generate, same_bytes,
};

/// A cast between two arenas, or within one.
#[derive(Clone, Debug)]
pub struct CastTrial {
    /// The source's format, and the destination's.
    pub(super) formats: [Format; 2],
    pub(super) axes: Vec<Axis>,
    /// The offset of each side's lowest byte in its arena.
    pub(super) starts: [usize; 2],
    /// The scales and offsets, if there are any.
    pub(super) pairs: Vec<[f64; 2]>,
    /// The axis whose index chooses among them.
    pub(super) scaled_axis: Option<usize>,
    /// Whether a blocking call is asked about overflow.
    pub(super) reports: bool,
}

impl CastTrial {
    /// A cast of `count` elements, at increments in elements, between the starts of the arenas.
    pub fn vector(
        from: ElementType,
        to: ElementType,
        count: usize,
        increments: [usize; 2],
    ) -> Self {
        let [src, dst] = [from.bytes() * increments[0], to.bytes() * increments[1]];
        Self {
            formats: [from.into(), to.into()],
            axes: vec![Axis { extent: count, src: src as isize, dst: dst as isize }],
            starts: [0; 2],
            pairs: Vec::new(),
            scaled_axis: None,
            reports: true,
        }
    }

    /// Any cast whose sides each fit `room` bytes.
    pub fn random(rng: &mut Rng, room: usize) -> Self {
        let mut format = |complex_only: bool| {
            let types = ElementType::ALL.into_iter().filter(|&it| is_complex(it) || !complex_only);
            let element = rng.choice(Vec::from_iter(types)).expect("there are complex types");
            let orders = [ByteOrder::Little, ByteOrder::Big, ByteOrder::NATIVE, ByteOrder::NATIVE];
            Format::new(element, orders[rng.usize(..orders.len())])
        };
        let from = format(false);
        let formats = [from, format(is_complex(from.element()))];
        let sizes = formats.map(|format| format.element().bytes());
        let axes = loop {
            if let Some(axes) = generate::axes(rng, sizes, room) {
                break axes;
            }
        };

        let short = (0..axes.len()).filter(|&axis| axes[axis].extent <= MAX_SCALES);
        let scaled_axis = rng.choice(Vec::from_iter(short)).filter(|_| rng.bool());
        let count = scaled_axis.map_or(usize::from(rng.u8(..4) == 0), |axis| axes[axis].extent);
        let pairs = (0..count).map(|_| [1.2 * rng.f64() - 0.1, 9.0 * rng.f64()]).collect();
        let mut trial =
            Self { formats, axes, starts: [0; 2], pairs, scaled_axis, reports: rng.bool() };
        trial.starts =
            [Side::Src, Side::Dst].map(|side| generate::place(rng, trial.span(side), room));
        trial
    }

    fn layout(&self, side: Side) -> Layout {
        Layout {
            elem_bytes: self.formats[side as usize].element().bytes(),
            axes: self.axes.clone(),
        }
    }

    pub(super) fn span(&self, side: Side) -> usize {
        self.layout(side).span(side)
    }

    /// The offset of each of a side's elements in its arena. Axis 0 varies fastest.
    fn offsets(&self, side: Side) -> impl Iterator<Item = usize> + use<> {
        let (layout, start) = (self.layout(side), self.starts[side as usize]);
        (0..layout.count()).map(move |index| start + layout.offset(side, index))
    }

    /// The offset of each of a side's numbers. A complex element has two.
    fn numbers(&self, side: Side) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let element = self.formats[side as usize].element();
        let bytes = part_bytes(element);
        let starts =
            self.offsets(side).flat_map(move |at| (at..at + element.bytes()).step_by(bytes));
        starts.map(move |at| at..at + bytes)
    }

    fn pair(&self, index: usize) -> Option<[f64; 2]> {
        let inner = &self.axes[..self.scaled_axis.unwrap_or(0)];
        let position = inner.iter().fold(index, |index, axis| index / axis.extent);
        self.pairs.get(position % self.pairs.len().max(1)).copied()
    }

    /// The oracle: applies the cast to `dst`, and says whether a value overflowed. Each slice is a
    /// whole arena.
    pub fn apply(&self, src: &[u8], dst: &mut [u8]) -> bool {
        let ([from, to], mut overflowed) = (self.formats, false);
        for (index, (at, place)) in self.offsets(Side::Src).zip(self.offsets(Side::Dst)).enumerate()
        {
            overflowed |=
                oracle::convert((from, &src[at..]), (to, &mut dst[place..]), self.pair(index));
        }
        overflowed
    }

    fn request(&self, src: &Arena, dst: &Arena) -> Result<CastRequest> {
        let start = |side: Side, arena: &Arena| {
            assert!(self.starts[side as usize] + self.span(side) <= arena.bytes());
            arena.at(self.starts[side as usize] + self.layout(side).origin(side))
        };
        let (scales, offsets): (Vec<_>, Vec<_>) = self.pairs.iter().map(|&[a, b]| (a, b)).unzip();
        let scale = self.pairs.first().map(|&[scale, offset]| match self.scaled_axis {
            Some(axis) => Scale::along(axis, &scales, &offsets),
            None => Scale::new(scale, offset),
        });
        let each = |field: fn(&Axis) -> i64| Vec::from_iter(self.axes.iter().map(field));
        let request = CastRequest::strided(
            &Rule::new(self.formats[0], self.formats[1], scale.transpose()?)?,
            &each(|axis| axis.extent as i64),
            start(Side::Src, src),
            &each(|axis| axis.src as i64),
            start(Side::Dst, dst),
            &each(|axis| axis.dst as i64),
        )?;
        Ok(request.expect("no extent is 0"))
    }

    /// Makes the call, and does not wait for an async one. Returns its report on overflow, if any.
    ///
    /// # Safety
    ///
    /// The arenas are as `Queue::transfer` demands.
    pub unsafe fn call(
        &self,
        queue: &Queue,
        [src, dst]: [&Arena; 2],
        mode: Mode,
    ) -> Result<Option<bool>> {
        let request = self.request(src, dst)?;
        let direction = if mode == Mode::Buffered { Direction::Set } else { Direction::Copy };
        // SAFETY: the caller's contract is the same.
        unsafe {
            if self.reports && mode == Mode::Blocking {
                queue.transfer_overflowing(request).map(Some)
            } else {
                queue.transfer(direction, &request, mode).map(|()| None)
            }
        }
    }

    /// Runs the cast on random values, and checks it. Returns the lines that it logged.
    pub fn verify(
        &self,
        fixture: &Fixture,
        arenas: [&Arena; 2],
        mode: Mode,
    ) -> Verdict<Vec<String>> {
        let (mut rng, element) = (fixture.rng(), self.formats[0].element());
        let wild = rng.bool();
        let numbers = std::iter::repeat_with(|| values::ordinary(element, wild, &mut rng));
        self.verify_on(numbers, fixture, arenas, mode)
    }

    /// As [`verify`](Self::verify), on a source that holds these numbers.
    pub(super) fn verify_on(
        &self,
        numbers: impl Iterator<Item = u64>,
        fixture: &Fixture,
        [src, dst]: [&Arena; 2],
        mode: Mode,
    ) -> Verdict<Vec<String>> {
        let (mut source, apart) = (fixture.noise(src.bytes()), !ptr::eq(src, dst));
        for (bytes, number) in self.numbers(Side::Src).zip(numbers) {
            oracle::write(number, &mut source[bytes], self.formats[0].order());
        }
        src.write(0, &source)?;
        let mut expected = if apart { fixture.scramble(dst)? } else { source.clone() };
        let overflowed = self.apply(&source, &mut expected);

        fixture.take_log();
        fixture.spy.take();
        let mut check = || {
            // SAFETY: the arenas are borrowed, and wait for their transfers when they are dropped.
            let report = unsafe { self.call(&fixture.queue, [src, dst], mode) }?;
            // A wait after a blocking call would hide that it had returned too early.
            if mode != Mode::Blocking {
                fixture.queue.wait()?;
            }
            let found = dst.read(0..dst.bytes())?;
            if found != expected {
                self.accept_any_nan(&found, &mut expected);
            }
            same_bytes("the destination", &found, &expected)?;
            ensure_eq!(report, report.map(|_| overflowed));
            if apart { src.holds("the source", &source) } else { Ok(()) }
        };
        let (verdict, log) = (check(), fixture.take_log());
        let explain =
            |stop: Stop| stop.during(format_args!("{mode:?} {self}, {src:?} to {dst:?}, {log:?}"));
        verdict.map_err(explain).map(|()| log)
    }

    /// Where both have a NaN, gives the expected one the payload of the one that was found.
    fn accept_any_nan(&self, found: &[u8], expected: &mut [u8]) {
        let (encoding, order) = (Encoding::of(self.formats[1].element()), self.formats[1].order());
        let is_nan = |bytes: &[u8]| encoding.is_nan(oracle::read(bytes, order));
        for bytes in self.numbers(Side::Dst) {
            if is_nan(&expected[bytes.clone()]) && is_nan(&found[bytes.clone()]) {
                expected[bytes.clone()].copy_from_slice(&found[bytes]);
            }
        }
    }
}

impl fmt::Display for CastTrial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { formats: [from, to], starts: [src_at, dst_at], pairs, scaled_axis, .. } = self;
        write!(f, "cast of {from} to {to} in {}", self.layout(Side::Src))?;
        write!(f, ", from byte {src_at} to byte {dst_at}, with {pairs:?} along {scaled_axis:?}")
    }
}

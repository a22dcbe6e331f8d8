//! Seeded random conversions. Every byte is checked against an oracle that applies LAPACK's
//! definitions one element at a time.

use std::ptr;

use wharf::matrix::{Band, Conversion, Uplo};
use wharf_core::matrix::{Converted, Stored};
use wharf_core::sides::Direction;

use crate::Case;
use crate::kit::{
    Arena, Fixture, KIB, Kind, MIB, MODES, Mode, Op, Rng, Setup, Verdict, ensure, generate,
};

const COMMON: [Kind; 3] = [Kind::Pageable, Kind::Pinned, Kind::DEVICE];

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::small("a_sample_of_conversions_matches_the_oracle", |context| {
            between(&context.fixture()?, &COMMON, 64 * KIB, 4)
        }),
        Case::small("transposes_of_every_word_match_the_oracle", |context| {
            transposes(&context.fixture()?, Kind::DEVICE, &[(70, 33), (65, 65)])
        }),
        Case::large("transposes_in_every_memory_match_the_oracle", |context| {
            let sizes = [(16, 300), (129, 64), (1, 1), (2, 2), (32, 32), (257, 257)];
            let fixture = Setup::TINY.fixture(context)?;
            Kind::ALL.into_iter().try_for_each(|kind| transposes(&fixture, kind, &sizes))
        }),
        Case::large("conversions_in_every_memory_match_the_oracle", |context| {
            between(&context.fixture()?, &Kind::ALL, 64 * KIB, 4)
        }),
        Case::large("megabytes_of_conversions_match_the_oracle", |context| {
            between(&context.fixture()?, &COMMON, 6 * MIB, 2)
        }),
        Case::large("conversions_between_devices_match_the_oracle", |context| {
            between(&context.fixture_of(3)?, &[Kind::Device(1), Kind::Device(2)], 64 * KIB, 8)
        }),
    ];
    cases.extend(Setup::ALL.map(|setup| {
        Case::large(format!("conversions_match_the_oracle_{}", setup.name), move |context| {
            between(&setup.fixture(context)?, &COMMON, 64 * KIB, 8)
        })
    }));
    cases
}

/// A conversion between two arenas, or within one. Each pair has the source's value first.
#[derive(Debug)]
pub(crate) struct Trial {
    pub(crate) conversion: Conversion,
    pub(crate) size: (usize, usize),
    pub(crate) elem_bytes: usize,
    pub(crate) lds: [usize; 2],
    pub(crate) starts: [usize; 2],
}

impl Trial {
    /// A trial each of whose sides fits `room`.
    pub(crate) fn new(rng: &mut Rng, room: usize) -> Self {
        use Conversion::*;
        let elem_bytes = [1, 2, 3, 4, 8, 8, 8, 12, 16, 40][rng.usize(..10)];
        let most = (room / elem_bytes).isqrt() * 2 / 3;
        let extent = |rng: &mut Rng| if rng.bool() { rng.usize(..=most) } else { rng.usize(..4) };
        let (rows, other) = (extent(rng).max(extent(rng)), extent(rng).max(extent(rng)));
        let uplo = if rng.bool() { Uplo::Upper } else { Uplo::Lower };
        let band = Band { kl: extent(rng) / 2, ku: extent(rng) };
        let band = if rng.bool() { band } else { Band { kl: band.ku, ku: band.kl } };
        let (conversion, cols, heights) = match rng.u8(..8) {
            0 => (Triangle(uplo), other, [rows; 2]),
            1 => (StrictTriangle(uplo), other, [rows; 2]),
            2 => (ToPacked(uplo), rows, [rows; 2]),
            3 => (FromPacked(uplo), rows, [rows; 2]),
            4 => (ToBanded(band), other, [rows, band.height()]),
            5 => (FromBanded(band), other, [band.height(), rows]),
            6 => (Transpose, other, [rows, other]),
            _ => (Transpose, rows, [rows; 2]),
        };
        let lds = heights.map(|height| height + rng.usize(..2) * rng.usize(..4));
        let spans = lds.map(|ld| (ld * rows.max(cols) * elem_bytes).max(1));
        let starts = spans.map(|span| generate::place(rng, span, room));
        Self { conversion, size: (rows, cols), elem_bytes, lds, starts }
    }

    /// The index of element (i, j) on each side, or `None` if the conversion does not copy it.
    fn places(&self, i: usize, j: usize) -> Option<[usize; 2]> {
        use Conversion::*;
        let (n, [src_ld, dst_ld]) = (self.size.1, self.lds);
        let within = |uplo| if uplo == Uplo::Upper { i <= j } else { i >= j };
        let packed = |uplo| {
            let column = if uplo == Uplo::Upper { j * (j + 1) } else { j * (2 * n - j - 1) };
            within(uplo).then_some(i + column / 2)
        };
        let banded =
            |Band { kl, ku }, ld| (i + ku >= j && i <= j + kl).then(|| ku + i - j + j * ld);
        let full @ [src, dst] = self.lds.map(|ld| i + j * ld);
        match self.conversion {
            Triangle(uplo) => within(uplo).then_some(full),
            StrictTriangle(uplo) => (within(uplo) && i != j).then_some(full),
            ToPacked(uplo) => Some([src, packed(uplo)?]),
            FromPacked(uplo) => Some([packed(uplo)?, dst]),
            ToBanded(band) => Some([src, banded(band, dst_ld)?]),
            FromBanded(band) => Some([banded(band, src_ld)?, dst]),
            _ => Some([src, j + i * dst_ld]),
        }
    }

    /// The oracle: applies the conversion to `dst`. Each slice is a whole arena.
    pub(crate) fn apply(&self, src: &[u8], dst: &mut [u8]) {
        let Self { size: (rows, cols), elem_bytes, starts, .. } = *self;
        for places in (0..cols).flat_map(|j| (0..rows).filter_map(move |i| self.places(i, j))) {
            let [from, to] = [0, 1].map(|side| starts[side] + places[side] * elem_bytes);
            dst[to..][..elem_bytes].copy_from_slice(&src[from..][..elem_bytes]);
        }
    }

    /// Wharf's conversion between two arenas, unless it is empty.
    pub(crate) fn converted(&self, arenas: [&Arena; 2]) -> wharf::Result<Option<Converted>> {
        let sides = [0, 1].map(|side| Stored {
            names: [["a", "lda"], ["b", "ldb"]][side],
            start: arenas[side].at(self.starts[side]),
            ld: self.lds[side] as i64,
        });
        self.conversion.check(
            (self.size.0 as i64, self.size.1 as i64),
            self.elem_bytes as i64,
            sides,
        )
    }

    /// Runs the trial between arenas of random bytes, checks both in full, and returns the routes.
    fn verify(
        &self,
        fixture: &Fixture,
        call: Direction,
        mode: Mode,
        [src, dst]: [&Arena; 2],
    ) -> Verdict<Vec<String>> {
        let run = || {
            let converted = self.converted([src, dst])?;
            // SAFETY: the arenas are borrowed, and the oracle has found every element in them.
            unsafe { fixture.queue.transfer(call, &converted, mode) }?;
            if mode == Mode::Blocking { Ok(()) } else { fixture.queue.wait() }
        };
        fixture.compare(
            format!("{mode:?} {self:?}"),
            [src, dst],
            |src, dst| self.apply(src, dst),
            run,
        )
    }
}

/// Runs `rounds` trials in each mode, for each pair of kinds and within one arena of each kind.
fn between(fixture: &Fixture, kinds: &[Kind], room: usize, rounds: usize) -> Verdict {
    let arenas =
        || kinds.iter().map(|&kind| fixture.arena(kind, room)).collect::<Verdict<Vec<_>>>();
    let (sources, destinations, mut rng) = (arenas()?, arenas()?, fixture.rng());
    for src in &sources {
        for dst in destinations.iter().chain([src]) {
            for mode in MODES.repeat(rounds) {
                let mut trial = Trial::new(&mut rng, room);
                if ptr::eq(src, dst) && rng.bool() {
                    let lowest = trial.starts[0].min(trial.starts[1]);
                    trial.starts =
                        [0; 2].map(|_| lowest.saturating_sub(rng.usize(..2) * rng.usize(..99)));
                }
                let calls = [(Op::Set, Direction::Set), (Op::Get, Direction::Get)];
                let call = calls
                    .into_iter()
                    .find(|(op, _)| op.suits(src.kind(), dst.kind()) && rng.bool());
                trial.verify(
                    fixture,
                    call.map_or(Direction::Copy, |(_, call)| call),
                    mode,
                    [src, dst],
                )?;
            }
        }
    }
    Ok(())
}

/// Transposes within one kind of memory, with the square ones in place.
fn transposes(fixture: &Fixture, kind: Kind, sizes: &[(usize, usize)]) -> Verdict {
    let mut modes = MODES.into_iter().cycle();
    for &size @ (rows, cols) in sizes {
        for (elem_bytes, mode) in [1, 2, 4, 8, 12, 16, 40].into_iter().zip(&mut modes) {
            let (lds, starts) = ([rows + 1, cols + 1], [16; 2]);
            let trial = Trial { conversion: Conversion::Transpose, size, elem_bytes, lds, starts };
            let arena = || fixture.arena(kind, 32 + (rows + 1) * (cols + 1) * elem_bytes);
            let (src, other) = (arena()?, arena()?);
            let routes = trial.verify(
                fixture,
                Direction::Copy,
                mode,
                [&src, if rows == cols { &src } else { &other }],
            )?;
            ensure!(routes.len() == 1 && routes[0] != "temporary", "{trial:?} took {routes:?}");
        }
    }
    Ok(())
}

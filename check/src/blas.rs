//! The sizes that rocBLAS and hipBLAS test their own vector and matrix transfers with.
//!
//! Those suites compare only the elements, after a round trip. These cases check each direction
//! separately, and check the gaps too.

use std::{fs, ptr};

use wharf::{Backend, Status};
use wharf_core::{Request, Result};

use crate::Case;
use crate::kit::{
    Arena, Context, Fixture, KIB, Kind, Layout, MODES, Mode, Op, Side, Stop, Trial, Verdict,
    ensure_eq,
};

/// Float counts that just overflow 32 bits: `P` as a stride in bytes, `Q` as a span at a stride of
/// 32, and `W` as a signed count.
const P: i64 = (1 << 30) + 1;
const Q: i64 = (1 << 26) + 1;
const W: i64 = (1 << 31) + 1;

/// The size of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Size {
    Vector(i64),
    Matrix(i64, i64),
}
use Size::{Matrix, Vector};

/// A round trip, with the increments or leading dimensions of the host's source, the host's
/// destination and the device.
type Row = (Size, [i64; 3]);

/// One direction of a round trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Leg {
    op: Op,
    size: Size,
    elem_bytes: i64,
    src: i64,
    dst: i64,
}

impl Leg {
    fn both(&(size, [from, to, device]): &Row, elem_bytes: i64) -> [Self; 2] {
        [
            Self { op: Op::Set, size, elem_bytes, src: from, dst: device },
            Self { op: Op::Get, size, elem_bytes, src: device, dst: to },
        ]
    }

    /// The distinct legs of these rows, for each element width.
    fn all(rows: &[Row], widths: &[i64]) -> Vec<Self> {
        let mut legs = Vec::new();
        for &width in widths {
            for leg in rows.iter().flat_map(|row| Self::both(row, width)) {
                if !legs.contains(&leg) {
                    legs.push(leg);
                }
            }
        }
        legs
    }

    fn request(&self, src: *const u8, dst: *mut u8) -> Result<Option<Request>> {
        match self.size {
            Vector(n) => Request::vector(n, self.elem_bytes, src, self.src, dst, self.dst),
            Matrix(m, n) => Request::matrix((m, n), self.elem_bytes, src, self.src, dst, self.dst),
        }
    }

    /// The equivalent trial, for the oracle.
    fn trial(&self, mode: Mode) -> Trial {
        let (rows, cols) = match self.size {
            Vector(n) => (1, n),
            Matrix(rows, cols) => (rows, cols),
        };
        let axes = [(rows as usize, 1, 1), (cols as usize, self.src as isize, self.dst as isize)];
        Trial::new(self.op, mode, Layout::new(self.elem_bytes as usize, &axes))
    }

    /// Orders a host value and a device value as (source, destination).
    fn sides<T>(&self, host: T, device: T) -> (T, T) {
        if self.op == Op::Set { (host, device) } else { (device, host) }
    }

    fn request_for(&self, trial: &Trial, src: &Arena, dst: &Arena) -> Verdict<Request> {
        let request = self.request(src.at(trial.src_at), dst.at(trial.dst_at))?;
        request.ok_or_else(|| Stop::Fail(format!("{self:?} was taken for empty")))
    }
}

pub(crate) fn cases() -> Vec<Case> {
    let whole =
        |name, rows: Vec<Row>| Case::large(name, move |context| exact(context, &rows, &[4, 8]));
    let short = [(Matrix(3, 3), [3, 3, 3])].into_iter().chain(
        [Matrix(3, 3), Matrix(30, 5)]
            .into_iter()
            .flat_map(|size| [[30, 45, 30], [45, 30, 30], [31, 32, 33]].map(|lds| (size, lds))),
    );
    let squares = [(48, [48, 48, 64]), (56, [56, 64, 56]), (64, [64; 3]), (72, [72; 3])];
    vec![
        whole("short_vectors_are_exact", vectors(&[4, 601], &[1, 8], &[1, 3], &[1, 2, 3])),
        whole(
            "long_vectors_are_exact",
            vectors(&[50_003, 100_000, 600_000], &[1, 2], &[1, 2], &[1, 3]),
        ),
        whole(
            "small_matrices_are_exact",
            short.chain(squares.map(|(n, lds)| (Matrix(n, n), lds))).collect(),
        ),
        whole(
            "large_matrices_are_exact",
            vec![(Matrix(52_441, 1), [52_441; 3]), (Matrix(4011, 4012), [4014, 4015, 4016])],
        ),
        Case::small("real_and_complex_elements_are_exact", |context| {
            exact(context, &[(Matrix(3, 30), [4, 5, 6]), (Vector(100), [2, 1, 3])], &[4, 8, 16])
        }),
        Case::large("strides_of_gigabytes_are_exact", strides_of_gigabytes),
        Case::large("payloads_across_gigabytes_are_exact", payloads_across_gigabytes),
        Case::small("bad_arguments_get_the_contracts_status", bad_arguments),
    ]
}

/// A row for every combination of these lengths and increments.
fn vectors(lengths: &[i64], incxs: &[i64], incys: &[i64], incds: &[i64]) -> Vec<Row> {
    let mut rows = Vec::new();
    for &n in lengths {
        for (&incx, &incy) in incxs.iter().flat_map(|x| incys.iter().map(move |y| (x, y))) {
            rows.extend(incds.iter().map(|&incd| (Vector(n), [incx, incy, incd])));
        }
    }
    rows
}

/// Runs each leg blocking with pageable memory and async with pinned, as the vendors' suites do.
fn exact(context: &Context, rows: &[Row], widths: &[i64]) -> Verdict {
    let fixture = context.fixture()?;
    for leg in Leg::all(rows, widths) {
        for (mode, host) in [(Mode::Blocking, Kind::Pageable), (Mode::Async, Kind::Pinned)] {
            let (trial, (src, dst)) = (leg.trial(mode), leg.sides(host, Kind::DEVICE));
            let src = fixture.arena(src, trial.room(Side::Src))?;
            let dst = fixture.arena(dst, trial.room(Side::Dst))?;
            fixture.verify_request(&trial, &leg.request_for(&trial, &src, &dst)?, &src, &dst)?;
        }
    }
    Ok(())
}

/// Runs legs between two arenas of a little over 8 GiB.
fn probed(fixture: &Fixture, legs: &[Leg]) -> Verdict {
    let bytes = usize::try_from(4 * W + 4 * KIB as i64)
        .map_err(|_| Stop::Skip("needs 64-bit addresses".into()))?;
    let (host, device) =
        (fixture.arena(Kind::Pageable, bytes)?, fixture.arena(Kind::DEVICE, bytes)?);
    for leg in legs {
        for mode in MODES {
            let (trial, (src, dst)) = (leg.trial(mode), leg.sides(&host, &device));
            fixture.probe(&trial, &leg.request_for(&trial, src, dst)?, src, dst)?;
        }
    }
    Ok(())
}

/// Each transfer has only a few elements, so nearly all of the memory stays untouched.
fn strides_of_gigabytes(context: &Context) -> Verdict {
    let mut rows =
        [vectors(&[3], &[P], &[1], &[3, P]), vectors(&[3], &[1], &[P], &[3, P])].concat();
    rows.extend([[W, W, 1], [1, W, W], [1, 1, W]].map(|increments| (Vector(2), increments)));
    rows.extend([[P, 1, 1], [1, P, 1], [1, 1, P]].map(|lds| (Matrix(1, 3), lds)));
    probed(&context.fixture()?, &Leg::all(&rows, &[4]))
}

/// These transfers write to every page of 8 GiB, on the host and on the device.
fn payloads_across_gigabytes(context: &Context) -> Verdict {
    const NEEDED: u64 = 12 << 30;
    let fixture = context.fixture()?;
    let device = fixture.queue.device();
    let own_memory = fixture.wharf.backend() != Backend::Host && !device.properties().integrated;
    if !own_memory || device.memory_usage()?.free_bytes.min(available_host_bytes()) < NEEDED {
        return Err(Stop::Skip("needs 12 GiB free on the host, and 12 GiB of a GPU's own".into()));
    }
    let mut rows =
        [vectors(&[Q], &[32], &[1], &[1, 32]), vectors(&[Q], &[1], &[32], &[1, 32])].concat();
    rows.push((Vector(W), [1; 3]));
    rows.extend([[32, 1, 1], [1, 32, 1], [1, 1, 32]].map(|lds| (Matrix(1, Q), lds)));
    probed(&fixture, &[Leg::all(&rows, &[4]), Leg::all(&[(Matrix(W, 1), [W; 3])], &[2])].concat())
}

/// The memory that Linux can provide without swapping, or 0 if Linux does not report it.
fn available_host_bytes() -> u64 {
    let text = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let mut words = text.split_whitespace().skip_while(|&word| word != "MemAvailable:");
    words.nth(1).and_then(|kib| kib.parse::<u64>().ok()).map_or(0, |kib| kib << 10)
}

fn bad_arguments(context: &Context) -> Verdict {
    use Status::{InvalidPointer, InvalidSize, Success};
    let fixture = context.fixture()?;
    let statuses = |row: Row, address: *mut u8| {
        MODES.map(|mode| {
            Leg::both(&row, 4).map(|leg| {
                // SAFETY: `address` is either null or points to one element.
                let call = |request| unsafe { fixture.complete(leg.op, &request, mode) };
                let result = leg.request(address, address).and_then(|r| r.map_or(Ok(()), call));
                result.map_or_else(|error| error.status(), |()| Success)
            })
        })
    };
    let empty = [Vector(0), Matrix(0, 0), Matrix(0, 1), Matrix(1, 0), Matrix(-1, 0), Matrix(0, -1)];
    let negative = [Vector(-1), Matrix(-1, 1), Matrix(1, -1)];
    let others = [
        ((Vector(1), [0, 1, 0]), [InvalidSize; 2]),
        ((Vector(1), [1, 0, 0]), [InvalidSize; 2]),
        ((Matrix(30, 5), [3, 3, 3]), [InvalidSize; 2]),
        ((Matrix(1, 1), [0, 1, 1]), [InvalidSize, InvalidPointer]),
        ((Matrix(1, 1), [1, 0, 1]), [InvalidPointer, InvalidSize]),
        ((Matrix(1, 1), [1, 1, 0]), [InvalidSize; 2]),
    ];
    let empty = empty.map(|size| ((size, [1; 3]), [Success; 2]));
    let negative = negative.map(|size| ((size, [1; 3]), [InvalidSize; 2]));
    for (row, expected) in empty.into_iter().chain(negative).chain(others) {
        ensure_eq!((row, statuses(row, ptr::null_mut())), (row, [expected; 2]));
    }

    // rocBLAS reports a host pointer on the device side as an internal error. Wharf's contract
    // reports an invalid pointer.
    let mut element = 0f32;
    for size in [Vector(1), Matrix(1, 1)] {
        ensure_eq!(statuses((size, [1; 3]), (&raw mut element).cast()), [[InvalidPointer; 2]; 2]);
    }
    Ok(())
}

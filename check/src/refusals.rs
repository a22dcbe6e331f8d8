//! The contract's table of checks: each row's status, its message, and its place in the order.
//!
//! Rust cannot reach rows 9 and 10, since a queue keeps its runtime alive.

use std::ptr;

use wharf::Status::{self, InvalidPointer, InvalidSize, InvalidValue, Success};
use wharf_core::{Request, Result};

use crate::Case;
use crate::kit::{
    Arena, Context, Fixture, KIB, Kind, Layout, MODES, Mode, Op, Trial, Verdict, ensure, ensure_eq,
    refused,
};

const ROOM: usize = 4 * KIB;

/// Where a side's pointer points.
#[derive(Clone, Copy, Debug)]
enum Place {
    Home,
    Null,
    /// Into the memory that the other side should be in.
    Across,
}

/// The arguments of a vector (axis 0), a matrix (axes 0 and 1) or a strided call.
#[derive(Clone, Copy, Debug)]
struct Arguments {
    rank: i32,
    shape: Option<[i64; 3]>,
    elem_bytes: i64,
    strides: [Option<[i64; 3]>; 2],
    places: [Place; 2],
    /// Whether the device side starts at its allocation's last element, and so overruns it.
    overhangs: bool,
}

impl Arguments {
    const VALID: Self = Self {
        rank: 3,
        shape: Some([4, 3, 2]),
        elem_bytes: 8,
        strides: [Some([8, 40, 160]); 2],
        places: [Place::Home; 2],
        overhangs: false,
    };

    fn extent(&mut self, axis: usize, extent: i64) {
        self.shape.iter_mut().for_each(|shape| shape[axis] = extent);
    }

    fn stride(&mut self, side: usize, axis: usize, stride: i64) {
        self.strides[side].iter_mut().for_each(|strides| strides[axis] = stride);
    }
}

/// A row of the table, its status, text from its message, and a function that triggers it. In the
/// text, `SRC`, `DST` and `DEVICE` stand for the names of those sides.
type Fault = (u8, Status, &'static str, fn(&mut Arguments));

/// One form of call (vector, matrix or strided), with the faults that are specific to it.
struct Form {
    names: [&'static str; 2],
    request: fn(&Arguments, *const u8, *mut u8) -> Result<Option<Request>>,
    faults: &'static [Fault],
}

const SHARED: [Fault; 8] = [
    (4, InvalidSize, "elem_bytes is 0", |a| a.elem_bytes = 0),
    (4, InvalidSize, "elem_bytes is -8", |a| a.elem_bytes = -8),
    (6, InvalidSize, "the payload is", |a| a.elem_bytes = 1 << 62),
    (7, InvalidPointer, "SRC is null", |a| a.places[0] = Place::Null),
    (7, InvalidPointer, "DST is null", |a| a.places[1] = Place::Null),
    (11, InvalidPointer, "SRC is 0x", |a| a.places[0] = Place::Across),
    (11, InvalidPointer, "DST is 0x", |a| a.places[1] = Place::Across),
    (12, InvalidSize, "DEVICE is 0x", |a| a.overhangs = true),
];

const VECTOR: Form = Form {
    names: ["x", "y"],
    request: |a, x, y| {
        let [shape, incx, incy] =
            [a.shape, a.strides[0], a.strides[1]].map(Option::unwrap_or_default);
        Request::vector(shape[0], a.elem_bytes, x, incx[0], y, incy[0])
    },
    faults: &[
        (3, Success, "", |a| a.extent(0, 0)),
        (4, InvalidSize, "n is -1", |a| a.extent(0, -1)),
        (4, InvalidSize, "incx is 0", |a| a.stride(0, 0, 0)),
        (4, InvalidSize, "incy is -1", |a| a.stride(1, 0, -1)),
        (6, InvalidSize, "must fit isize", |a| a.stride(0, 0, 1 << 62)),
        (6, InvalidSize, "must fit isize", |a| a.stride(1, 0, i64::MAX)),
    ],
};

const MATRIX: Form = Form {
    names: ["a", "b"],
    request: |m, a, b| {
        let [shape, lda, ldb] =
            [m.shape, m.strides[0], m.strides[1]].map(Option::unwrap_or_default);
        Request::matrix((shape[0], shape[1]), m.elem_bytes, a, lda[1], b, ldb[1])
    },
    faults: &[
        (3, Success, "", |a| a.extent(0, 0)),
        (3, Success, "", |a| a.extent(1, 0)),
        (4, InvalidSize, "rows is -1", |a| a.extent(0, -1)),
        (4, InvalidSize, "cols is -1", |a| a.extent(1, -1)),
        (4, InvalidSize, "lda is 3", |a| a.stride(0, 1, 3)),
        (4, InvalidSize, "ldb is 0", |a| a.stride(1, 1, 0)),
        (6, InvalidSize, "must fit isize", |a| a.stride(1, 1, 1 << 59)),
    ],
};

const STRIDED: Form = Form {
    names: ["src", "dst"],
    request: |a, src, dst| {
        let array = |array: &Option<[i64; 3]>| array.as_ref().map_or(ptr::null(), |a| a.as_ptr());
        let strides = a.strides.each_ref().map(array);
        // SAFETY: the rank is 3, which is each array's length, or else is outside 1 to 8.
        unsafe { Request::strided_raw(a.rank, array(&a.shape), a.elem_bytes, src, dst, strides) }
    },
    faults: &[
        (1, InvalidSize, "rank is 9", |a| a.rank = 9),
        (1, InvalidSize, "rank is -1", |a| a.rank = -1),
        (2, InvalidPointer, "shape is null", |a| a.shape = None),
        (3, Success, "", |a| a.extent(2, 0)),
        (4, InvalidSize, "shape[1] is -1", |a| a.extent(1, -1)),
        (5, InvalidPointer, "src_strides is null", |a| a.strides[0] = None),
        (5, InvalidPointer, "dst_strides is null", |a| a.strides[1] = None),
        (6, InvalidSize, "SRC has 4 elements", |a| a.stride(0, 0, i64::MIN)),
        (6, InvalidSize, "DST has 2 elements", |a| a.stride(1, 2, i64::MAX)),
        (8, InvalidValue, "dst_strides", |a| a.stride(1, 1, 0)),
        (8, InvalidValue, "dst_strides", |a| a.stride(1, 1, 31)),
    ],
};

pub(crate) fn cases() -> Vec<Case> {
    vec![
        Case::small("a_vector_is_checked_in_order", |context| in_order(context, &VECTOR)),
        Case::small("a_matrix_is_checked_in_order", |context| in_order(context, &MATRIX)),
        Case::small("a_strided_array_is_checked_in_order", |context| in_order(context, &STRIDED)),
        Case::small("rank_0_needs_no_arrays", rank_0_needs_no_arrays),
        Case::small("a_device_side_cannot_leave_its_allocation", a_side_leaves_its_allocation),
        Case::large("a_device_side_must_be_within_reach", a_device_side_is_out_of_reach),
    ]
}

/// Tries each fault alone, and combined with each fault of a later row.
fn in_order(context: &Context, form: &Form) -> Verdict {
    let fixture = context.fixture()?;
    let (host, device) = (fixture.arena(Kind::Pageable, ROOM)?, fixture.arena(Kind::DEVICE, ROOM)?);
    let faults = || form.faults.iter().chain(&SHARED);
    for (op, mode) in [Op::Set, Op::Get].into_iter().flat_map(|op| MODES.map(|t| (op, t))) {
        let call = |arguments: &Arguments| {
            let on_device = device.at(if arguments.overhangs { ROOM - 8 } else { 0 });
            let homes =
                if op == Op::Set { [host.at(0), on_device] } else { [on_device, host.at(0)] };
            let [src, dst] = [0, 1].map(|side| match arguments.places[side] {
                Place::Home => homes[side],
                Place::Null => ptr::null_mut(),
                Place::Across => homes[1 - side],
            });
            let request = (form.request)(arguments, src, dst)?;
            // SAFETY: a call that is not refused lies within the arenas.
            request.map_or(Ok(()), |request| unsafe { fixture.complete(op, &request, mode) })
        };
        call(&Arguments::VALID)?;

        let [src, dst] = form.names;
        changing_nothing(&fixture, [&host, &device], || {
            for &(row, status, words, spoil) in faults() {
                let words = words.replace("DEVICE", if op == Op::Set { dst } else { src });
                let words = words.replace("SRC", src).replace("DST", dst);
                for later in faults().filter(|later| later.0 > row).map(Some).chain([None]) {
                    let mut arguments = Arguments::VALID;
                    later.into_iter().for_each(|later| later.3(&mut arguments));
                    spoil(&mut arguments);
                    match status {
                        Success => call(&arguments).map_err(Into::into),
                        _ => refused(call(&arguments), status, &words),
                    }
                    .map_err(|stop| stop.during(format_args!("row {row}, {op:?} {arguments:?}")))?;
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Fails if `calls` give the device any work, or change a byte of these arenas.
fn changing_nothing(
    fixture: &Fixture,
    arenas: [&Arena; 2],
    calls: impl FnOnce() -> Verdict,
) -> Verdict {
    let before = [fixture.scramble(arenas[0])?, fixture.scramble(arenas[1])?];
    fixture.spy.take();
    calls()?;
    for work in ["copy", "launch", "call_back", "allocate"] {
        ensure!(fixture.spy.count(work) == 0, "a refused call reached the driver's {work}");
    }
    fixture.queue.wait()?;
    arenas.iter().zip(&before).try_for_each(|(arena, before)| arena.holds("a side", before))
}

fn rank_0_needs_no_arrays(context: &Context) -> Verdict {
    let fixture = context.fixture()?;
    let (src, dst) = (fixture.arena(Kind::Pageable, ROOM)?, fixture.arena(Kind::DEVICE, ROOM)?);
    let trial = Trial::new(Op::Set, Mode::Blocking, Layout::new(8, &[]));
    let arguments = Arguments { rank: 0, shape: None, strides: [None; 2], ..Arguments::VALID };
    let request = (STRIDED.request)(&arguments, src.at(trial.src_at), dst.at(trial.dst_at))?;
    ensure_eq!(request.as_ref().map(Request::payload_bytes), Some(8));
    request
        .iter()
        .try_for_each(|request| fixture.verify_request(&trial, request, &src, &dst).map(drop))
}

/// The device side overruns its allocation by one byte, at either end.
fn a_side_leaves_its_allocation(context: &Context) -> Verdict {
    let fixture = context.fixture()?;
    let (host, device) = (fixture.arena(Kind::Pageable, ROOM)?, fixture.arena(Kind::DEVICE, ROOM)?);
    changing_nothing(&fixture, [&host, &device], || {
        for (stride, lowest) in [(1, device.at(1)), (-1, device.at(0).wrapping_sub(1))] {
            let layout = Layout::new(1, &[(ROOM, 1, stride)]);
            let (up, down) = (
                layout.request(host.at(0), lowest)?,
                layout.reversed().request(lowest, host.at(0))?,
            );
            let calls = [
                (Op::Set, &up, "dst"),
                (Op::Copy, &up, "dst"),
                (Op::Fill, &up, "dst"),
                (Op::Get, &down, "src"),
                (Op::Copy, &down, "src"),
            ];
            for (op, request, name) in calls {
                for mode in MODES {
                    // SAFETY: by the contract, the call is refused before it touches memory.
                    let result = unsafe { fixture.complete(op, request, mode) };
                    refused(result, InvalidSize, &format!("{name} is 0x"))?;
                }
            }
        }
        Ok(())
    })
}

fn a_device_side_is_out_of_reach(context: &Context) -> Verdict {
    let fixture = context.fixture_of(3)?;
    let (host, far) = (fixture.arena(Kind::Pageable, ROOM)?, fixture.arena(Kind::Device(2), ROOM)?);
    let trial = Trial::new(Op::Set, Mode::Blocking, Layout::new(8, &[(100, 2, 3)]));
    if fixture.spy.behind().enable_peer_access(0, 2)? {
        return fixture.verify(&trial, &host, &far).map(drop);
    }
    let request = trial.request(&host, &far)?;
    changing_nothing(&fixture, [&host, &far], || {
        // SAFETY: the arenas hold the elements.
        refused(
            unsafe { fixture.complete(Op::Set, &request, trial.mode) },
            InvalidPointer,
            "dst is 0x",
        )
    })
}

//! The safe API, on examples that are small enough to check by eye.

use std::ptr;

use wharf::{Status, View, ViewMut};
use wharf_core::Request;

use crate::Case;
use crate::kit::{Context, Kind, Layout, MODES, Op, Verdict, ensure_eq, refused};

pub(crate) fn cases() -> Vec<Case> {
    vec![
        Case::small("buffers_start_as_zeros_or_as_their_source", new_buffers),
        Case::small("derived_views_move_the_right_elements", derived_views),
        Case::small("gaps_keep_their_values", gaps_keep_their_values),
        Case::small("a_repeated_source_is_read_again", a_repeated_source),
        Case::small("the_source_is_read_before_its_array_is_written", within_one_array),
        Case::small("an_empty_transfer_makes_no_driver_call", empty_transfers),
        Case::small("views_that_do_not_fit_are_refused", views_that_do_not_fit),
    ]
}

fn new_buffers(context: &Context) -> Verdict {
    let queue = context.fixture()?.queue;
    // Free a nonzero buffer first, since the allocator is likely to reuse its memory.
    drop(queue.upload(&[u64::MAX; 1000])?);
    ensure_eq!(queue.download(&queue.zeros::<u64>(1000)?)?, [0; 1000]);
    ensure_eq!(*queue.pinned_zeros::<u16>(1000)?, [0; 1000]);

    let triples: Vec<_> = (0..100_000u32).map(|i| [i, !i, i * 7]).collect();
    let back = queue.download(&queue.upload(&triples)?)?;
    ensure_eq!(back.len(), triples.len());
    ensure_eq!(back.iter().zip(&triples).position(|(found, sent)| found != sent), None);
    Ok(())
}

fn derived_views(context: &Context) -> Verdict {
    let queue = context.fixture()?.queue;
    // Element (i, j) is 10 i + j, counting from 1, and each column ends with a gap.
    let host: [u16; 15] = [11, 21, 31, 0, 12, 22, 32, 0, 13, 23, 33, 0, 14, 24, 34];
    let device = queue.upload(&host)?;
    for matrix in [View::matrix(&host, 3, 4, 4)?, device.matrix(3, 4, 4)?] {
        let through_device = |view| queue.download(&queue.upload::<u16>(view)?);
        let examples: [(_, &[u16]); 6] = [
            (matrix.block(&[1, 2], &[2, 2])?, &[23, 33, 24, 34]),
            (matrix.range(1, ..2)?.transpose(), &[11, 12, 21, 22, 31, 32]),
            (matrix.step(0, 2)?.step(1, 3)?, &[11, 31, 14, 34]),
            (matrix.pick(0, 1)?.reverse(0)?, &[24, 23, 22, 21]),
            (matrix.pick(1, 0)?.repeat(0, 2)?, &[11, 11, 21, 21, 31, 31]),
            (matrix.pick(1, 3)?.pick(0, 2)?, &[34]),
        ];
        for (view, expected) in examples {
            ensure_eq!(queue.download(view)?, expected);
            ensure_eq!(through_device(view)?, expected);
        }
    }

    let mut halves = queue.zeros::<u16>(6)?;
    let (top, mut bottom) = halves.matrix_mut(3, 2, 3)?.split_at(0, 1)?;
    queue.set(&[1, 2, 3, 4], &mut bottom)?;
    queue.copy(bottom.as_view().pick(0, 1)?, top)?;
    ensure_eq!(queue.download(&halves)?, [2, 1, 2, 4, 3, 4]);
    Ok(())
}

fn gaps_keep_their_values(context: &Context) -> Verdict {
    let queue = context.fixture()?.queue;
    let (mut host, mut device) = ([9; 8], queue.upload(&[9; 8])?);
    queue.set(&[1, 2, 3, 4], device.matrix_mut(2, 2, 4)?)?;
    ensure_eq!(queue.download(&device)?, [1, 2, 9, 9, 3, 4, 9, 9]);
    queue.get(&queue.upload(&[1, 2, 3, 4])?, ViewMut::matrix(&mut host, 2, 2, 4)?)?;
    ensure_eq!(host, [1, 2, 9, 9, 3, 4, 9, 9]);
    queue.fill(ViewMut::vector(&mut device, 3, 3)?, 7)?;
    ensure_eq!(queue.download(&device)?, [7, 2, 9, 7, 3, 4, 7, 9]);
    Ok(())
}

fn a_repeated_source(context: &Context) -> Verdict {
    let queue = context.fixture()?.queue;
    let (mut row, mut device) = ([0, 1, 2, 3], queue.zeros::<i32>(8)?);
    let row_major = ViewMut::strided(&mut device, 0, &[2, 4], &[4, 1])?;
    queue.set(View::strided(&row, 0, &[2, 4], &[0, 1])?, row_major)?;
    ensure_eq!(queue.download(&device)?, [0, 1, 2, 3, 0, 1, 2, 3]);
    refused(ViewMut::strided(&mut row, 0, &[2, 4], &[0, 1]), Status::InvalidValue, "overlap")
}

/// The borrow checker forbids these overlapping copies, so they use a raw request.
fn within_one_array(context: &Context) -> Verdict {
    let fixture = context.fixture()?;
    let examples = [
        ("a shift", (8, 1, 1), (0, 1), [0, 0, 1, 2, 3, 4, 5, 6, 7]),
        ("a column onto another", (3, 3, 3), (2, 0), [2, 1, 2, 5, 4, 5, 8, 7, 8]),
        ("a reversal", (9, 1, -1), (0, 0), [8, 7, 6, 5, 4, 3, 2, 1, 0]),
    ];
    for kind in [Kind::Pageable, Kind::Pinned, Kind::DEVICE] {
        let array = fixture.arena(kind, 9)?;
        for (what, axis, (from, to), expected) in examples {
            let request = Layout::new(1, &[axis]).request(array.at(from), array.at(to))?;
            for mode in MODES {
                array.write(0, &[0, 1, 2, 3, 4, 5, 6, 7, 8])?;
                // SAFETY: the arena holds both sides.
                unsafe { fixture.complete(Op::Copy, &request, mode) }?;
                array
                    .holds(what, &expected)
                    .map_err(|stop| stop.during(format_args!("{array:?}")))?;
            }
        }
    }
    Ok(())
}

fn empty_transfers(context: &Context) -> Verdict {
    let fixture = context.fixture()?;
    let (shape, strides) = ([3, 0, 2], [isize::MIN, 0, isize::MAX]);
    fixture.spy.take();
    // SAFETY: neither view has an element.
    unsafe {
        let src = View::<f64>::from_raw_parts(ptr::null(), &shape, &strides)?;
        fixture.queue.copy(src, ViewMut::from_raw_parts(ptr::null_mut(), &shape, &strides)?)?;
    }
    ensure_eq!(fixture.queue.download(&fixture.queue.upload::<f64>(&[])?)?, []);
    ensure_eq!(fixture.spy.take(), []);

    let strides = [i64::MIN, 0, i64::MAX];
    ensure_eq!(
        Request::strided(&[3, 0, 2], 8, ptr::null(), &strides, ptr::null_mut(), &strides)?,
        None
    );
    Ok(())
}

fn views_that_do_not_fit(context: &Context) -> Verdict {
    let queue = context.fixture()?.queue;
    let (short, mut device) = (queue.zeros::<f64>(8)?, queue.zeros::<f64>(14)?);
    refused(View::matrix(&[0.0; 8], 2, 4, 4), Status::InvalidSize, "needs 14")?;
    refused(short.matrix(2, 4, 4), Status::InvalidSize, "needs 14")?;
    queue.set(View::matrix(&[1.0; 14], 2, 4, 4)?, device.matrix_mut(2, 4, 4)?)?;

    refused(queue.copy(&[2.0; 13], &mut device), Status::InvalidSize, "src has shape [13]")?;
    refused(queue.get(&[2.0; 14], &mut device), Status::InvalidPointer, "dst is")?;
    refused(queue.set(&short, device.matrix_mut(2, 4, 4)?), Status::InvalidPointer, "src is")?;
    ensure_eq!(queue.download(&device)?, [1.0, 1.0, 0.0, 0.0].repeat(4)[..14]);
    Ok(())
}

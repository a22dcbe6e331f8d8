//! The safe API, on matrices that are small enough to check by eye.

use wharf::matrix::{Band, Conversion, Printer, Uplo};
use wharf::{Status, View, ViewMut};

use crate::Case;
use crate::kit::{Context, Detail, Verdict, ensure, ensure_eq, refused};

/// Rows [1 2 3], [4 5 6] and [7 8 9].
const A: [i32; 9] = [1, 4, 7, 2, 5, 8, 3, 6, 9];

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::small("views_convert_as_lapack_says", views_convert),
        Case::small("tokens_order_conversions_across_queues", tokens_order_conversions),
        Case::small("conversions_that_do_not_fit_are_refused", conversions_that_do_not_fit),
        Case::small("a_triangle_takes_no_copy_for_each_column", no_copy_for_each_column),
        Case::small("matrices_print_from_any_memory", matrices_print),
    ]
}

fn views_convert(context: &Context) -> Verdict {
    let (queue, a) = (context.fixture()?.queue, View::matrix(&A, 3, 3, 3)?);
    let (mut stored, mut back) = (queue.upload(&[-1; 6])?, [0; 9]);
    let band = Band::half(Uplo::Upper, 1);
    queue.set_as(Conversion::ToBanded(band), a, stored.matrix_mut(2, 3, 2)?)?;
    ensure_eq!(queue.download(&stored)?, [-1, 1, 2, 5, 6, 9]);
    queue.get_as(
        Conversion::FromBanded(band),
        stored.matrix(2, 3, 2)?,
        ViewMut::matrix(&mut back, 3, 3, 3)?,
    )?;
    ensure_eq!(back, [1, 0, 0, 2, 5, 0, 0, 6, 9]);

    queue.copy_as(
        Conversion::StrictTriangle(Uplo::Lower),
        a.range(1, ..2)?,
        stored.matrix_mut(3, 2, 3)?,
    )?;
    ensure_eq!(queue.download(&stored)?, [-1, 4, 7, 5, 6, 8]);
    // SAFETY: both sides are left alone until the wait.
    unsafe {
        queue.copy_as_async(
            Conversion::Transpose,
            a.range(1, 1..)?,
            stored.matrix_mut(2, 3, 2)?,
        )?;
        queue.transpose_in_place_async(stored.matrix_mut(2, 2, 2)?)?;
    }
    ensure_eq!(queue.download(&stored)?, [2, 5, 3, 6, 8, 9]);
    queue.transpose_in_place(ViewMut::matrix(&mut back, 3, 3, 3)?.reverse(0)?)?;
    ensure_eq!(back, [9, 0, 0, 6, 5, 0, 0, 2, 1]);
    Ok(())
}

fn tokens_order_conversions(context: &Context) -> Verdict {
    let fixture = context.fixture()?;
    let (up, down) = (&fixture.queue, &fixture.wharf.device(0)?.queue()?);
    let (mut host, mut packed) = (A, up.zeros(6)?);
    wharf::scope(|scope| {
        let host = ViewMut::matrix(&mut host, 3, 3, 3)?;
        let (host, packed) =
            scope.copy_as(up, Conversion::ToPacked(Uplo::Upper), host, &mut packed)?;
        let (_, host) = scope.copy_as(down, Conversion::FromPacked(Uplo::Lower), packed, host)?;
        scope.transpose_in_place(up, host).map(drop)
    })?;
    ensure_eq!(host, [1, 2, 3, 2, 3, 6, 5, 6, 9]);
    Ok(())
}

fn conversions_that_do_not_fit(context: &Context) -> Verdict {
    use Status::{InvalidPointer, InvalidSize, InvalidValue};
    let (queue, a) = (context.fixture()?.queue, View::matrix(&A, 3, 3, 3)?);
    let (mut b, packing) = (queue.zeros::<i32>(9)?, Conversion::ToPacked(Uplo::Lower));
    let (upper, band) =
        (Conversion::Triangle(Uplo::Upper), Conversion::ToBanded(Band { kl: 1, ku: 1 }));
    refused(queue.copy_as(packing, a, &mut b), InvalidSize, "needs [6]")?;
    refused(queue.copy_as(packing, &A, &mut b), InvalidSize, "two axes")?;
    refused(
        queue.copy_as(packing, a.range(1, ..2)?, ViewMut::vector(&mut b, 3, 1)?),
        InvalidSize,
        "square",
    )?;
    refused(queue.copy_as(band, a, b.matrix_mut(2, 3, 3)?), InvalidSize, "needs [3, 3]")?;
    refused(
        queue.copy_as(upper, a.transpose(), b.matrix_mut(3, 3, 3)?),
        InvalidValue,
        "contiguous",
    )?;
    refused(queue.copy_as(upper, a.reverse(1)?, b.matrix_mut(3, 3, 3)?), InvalidSize, "leading")?;
    refused(queue.get_as(upper, a, b.matrix_mut(3, 3, 3)?), InvalidPointer, "dst is")?;
    refused(queue.transpose_in_place(b.matrix_mut(2, 3, 3)?), InvalidSize, "square")?;
    ensure_eq!(queue.download(&b)?, [0; 9]);
    Ok(())
}

fn no_copy_for_each_column(context: &Context) -> Verdict {
    const N: usize = 400;
    let fixture = context.fixture()?;
    let (host, mut device) = (vec![1.0f64; N * N], fixture.queue.zeros(N * N)?);
    let upper = Conversion::Triangle(Uplo::Upper);
    fixture.spy.take();
    fixture.queue.set_as(upper, View::matrix(&host, N, N, N)?, device.matrix_mut(N, N, N)?)?;
    let moves = |seen: &&crate::kit::DriverCall| {
        seen.call == "launch" || matches!(seen.detail, Detail::Rows(_))
    };
    let steps = fixture.spy.take().iter().filter(moves).count();
    ensure!((1..N / 20).contains(&steps), "it took {steps} steps");
    ensure_eq!(fixture.queue.download(&device)?.iter().sum::<f64>(), (N * (N + 1) / 2) as f64);
    Ok(())
}

fn matrices_print(context: &Context) -> Verdict {
    let queue = context.fixture()?.queue;
    let (device, printer) = (queue.upload(&A)?, Printer::new().on(&queue).limit(2));
    let a = device.matrix(3, 3, 3)?;
    ensure_eq!(printer.matrix(a)?, "3 x 3\n1 2 ...\n4 5 ...\n...\n");
    refused(Printer::new().matrix(a), Status::InvalidPointer, "needs a queue")?;

    let batch = "matrix 0 of 3: 1 x 2\n1 4\nmatrix 1 of 3: 1 x 2\n2 5\n...\n";
    let strided = View::strided(&device, 0, &[1, 2, 3], &[1, 1, 3])?;
    ensure_eq!(printer.matrix(strided)?, batch);
    ensure_eq!(printer.batch(&[strided.pick(2, 0)?, strided.pick(2, 1)?, a])?, batch);
    ensure_eq!(Printer::new().matrix(View::matrix(&[0; 81], 9, 9, 9)?)?.matches('0').count(), 64);

    let b = View::matrix(&[1, 4, 7, 2, 5, 8, 3, 0, 0], 3, 3, 3)?;
    let lines = "3 x 3   | 3 x 3\n1 2 ... | 1 2 ...\n4 5 ... | 4 5 ...\n...     | ...\n";
    ensure_eq!(
        printer.side_by_side(a, b)?,
        format!("{lines}first difference at (1, 2): 6 and 0\n")
    );
    ensure_eq!(printer.side_by_side(a, a)?, format!("{lines}no difference\n"));

    // These matrices are large enough to be compared in several blocks.
    let (zeros, mut last) = (queue.zeros::<u8>(200_000)?, vec![0; 200_000]);
    last[199_999] = 1;
    for (rows, cols) in [(100_000, 2), (100, 2000)] {
        let text = printer.side_by_side(
            zeros.matrix(rows, cols, rows)?,
            View::matrix(&last, rows, cols, rows)?,
        )?;
        ensure!(text.ends_with(&format!("({}, {}): 0 and 1\n", rows - 1, cols - 1)), "{text}");
    }
    Ok(())
}

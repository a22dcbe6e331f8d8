//! Block-cyclic matrices. If the machine has fewer devices than a grid, a device fills several of
//! the grid's positions.

use wharf::matrix::{Cyclic, DeviceGrid, Distribution};
use wharf::{DeviceBuffer, Queue, Status, View, ViewMut};

use crate::Case;
use crate::kit::{Context, Fixture, Setup, Verdict, ensure, ensure_eq, refused};
use crate::order::gate::{hold, needs_overtaking};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::small("each_device_holds_the_columns_that_magma_gives_it", as_magma_says),
        Case::small("a_grid_with_one_bad_share_writes_none", one_bad_share),
        Case::small("a_held_device_delays_no_other_share", a_held_device).alone(),
        Case::large("distributions_match_the_oracle", |context| {
            let fixtures = [
                three(context)?,
                context.fixture_with(|config| (Setup::TINY.change)(config).with_host_devices(3))?,
            ];
            fixtures
                .iter()
                .try_for_each(|fixture| (0..60).try_for_each(|round| at_random(fixture, round % 3)))
        }),
    ]
}

fn three(context: &Context) -> Verdict<Fixture> {
    context.fixture_with(|config| config.with_host_devices(3))
}

fn grid_of(fixture: &Fixture, distribution: Distribution) -> Verdict<DeviceGrid> {
    let queue = |place| fixture.wharf.device(place as u32 % fixture.wharf.device_count())?.queue();
    let queues: Vec<_> = (0..distribution.devices()).map(queue).collect::<Result<_, _>>()?;
    Ok(DeviceGrid::new(distribution, &queues)?)
}

fn buffers<T: wharf::Pod>(grid: &DeviceGrid, len: usize) -> Verdict<Vec<DeviceBuffer<T>>> {
    Ok(grid.queues().iter().map(|queue| queue.zeros(len)).collect::<Result<_, _>>()?)
}

/// The whole of each buffer, as a matrix of one row.
fn rows(buffers: &mut [DeviceBuffer<u32>], lens: [usize; 3]) -> Verdict<Vec<ViewMut<'_, u32>>> {
    Ok(buffers
        .iter_mut()
        .zip(lens)
        .map(|(buffer, n)| buffer.matrix_mut(1, n, 1))
        .collect::<Result<_, _>>()?)
}

/// The 12 cases of MAGMA's `testing_auxiliary`.
fn as_magma_says(context: &Context) -> Verdict {
    let grid = grid_of(&three(context)?, Distribution::by_columns(10, 3)?)?;
    let (columns, mut locals) = (Vec::from_iter(0..75), buffers(&grid, 30)?);
    grid.set(View::matrix(&columns, 1, 75, 1)?, rows(&mut locals, [30, 25, 20])?)?;
    for (end, ranges) in [
        (69, [10..29, 3..20, 0..20]),
        (70, [10..30, 3..20, 0..20]),
        (71, [10..30, 3..21, 0..20]),
        (72, [10..30, 3..22, 0..20]),
    ] {
        let mut held = Vec::<u32>::new();
        for (device, range) in ranges.into_iter().enumerate() {
            ensure_eq!(grid.distribution().cols.local_range(device, 13..end), range);
            held.extend(&grid.queues()[device].download(&locals[device])?[range]);
        }
        held.sort_unstable();
        ensure_eq!(held, columns[13..end]);
    }
    Ok(())
}

fn one_bad_share(context: &Context) -> Verdict {
    let grid = grid_of(&three(context)?, Distribution::by_columns(1, 3)?)?;
    let (whole, mut locals, mut host) = (View::matrix(&[1; 3], 1, 3, 1)?, buffers(&grid, 2)?, [0]);
    refused(grid.set(whole, rows(&mut locals, [1, 1, 2])?), Status::InvalidSize, "needs [1, 1]")?;
    let mut shares = rows(&mut locals[..2], [1; 3])?;
    refused(
        grid.set(whole, shares.iter_mut().map(ViewMut::reborrow)),
        Status::InvalidSize,
        "2 shares",
    )?;
    shares.push(ViewMut::matrix(&mut host, 1, 1, 1)?);
    refused(grid.set(whole, shares), Status::InvalidPointer, "a share is")?;
    ensure_eq!(grid.queues()[0].download(&locals[0])?, [0, 0]);
    refused(DeviceGrid::new(grid.distribution(), &[]), Status::InvalidSize, "0 queues")?;
    refused(Cyclic::new(0, 3), Status::InvalidSize, "above 0")
}

fn a_held_device(context: &Context) -> Verdict {
    needs_overtaking()?;
    let fixture = three(context)?;
    let grid = grid_of(&fixture, Distribution::by_columns(2, 3)?)?;
    let (mut locals, mut whole) = (buffers(&grid, 2)?, fixture.queue.pinned_zeros::<u32>(6)?);
    whole.copy_from_slice(&[1, 2, 3, 4, 5, 6]);
    let (whole, shares) = (View::matrix(&whole, 1, 6, 1)?, rows(&mut locals, [2; 3])?);
    wharf::scope(|scope| {
        hold(&fixture, &grid.queues()[0], || {
            let (whole, mut shares) = scope.set_cyclic(&grid, whole, shares)?;
            shares.drain(1..).try_for_each(|share| share.wait().map(drop))?;
            ensure!(!whole.poll()? && !shares[0].poll()?, "the held share has ended");
            Ok(())
        })
    })?;
    ensure_eq!(grid.queues()[2].download(&locals[2])?, [5, 6]);
    Ok(())
}

/// Distributes a matrix and gathers it again: blocking, async or in a scope, for `way` 0, 1 or 2.
fn at_random(fixture: &Fixture, way: usize) -> Verdict {
    let mut rng = fixture.rng();
    let [(rows, mb, p), (cols, nb, q)] = [0; 2].map(|_| {
        let most = [2, 20, 150][rng.usize(..3)];
        (rng.usize(..=most), rng.usize(1..12), rng.usize(1..=3))
    });
    let distribution = match (p, q) {
        (1, _) => Distribution::by_columns(nb, q)?,
        (_, 1) => Distribution::by_rows(mb, p)?,
        _ => Distribution { rows: Cyclic::new(mb, p)?, cols: Cyclic::new(nb, q)? },
    };
    let (grid, ld) = (grid_of(fixture, distribution)?, rows + rng.usize(..3));
    let mut noise = || Vec::from_iter((0..ld * cols).map(|_| rng.u32(..)));
    let (whole, mut back, blank) = (noise(), noise(), noise());
    let (mut expected, mut collected) = (vec![blank.clone(); p * q], back.clone());
    for (i, j) in (0..cols).flat_map(|j| (0..rows).map(move |i| (i, j))) {
        let (device, at) = (i / mb % p + j / nb % q * p, i + j * ld);
        ensure_eq!(distribution.owner(i, j), device);
        expected[device][i / (mb * p) * mb + i % mb + (j / (nb * q) * nb + j % nb) * ld] =
            whole[at];
        collected[at] = whole[at];
    }

    let mut locals = Vec::new();
    for queue in grid.queues() {
        locals.push(queue.upload(&blank)?);
    }
    let mut shares = Vec::new();
    for (device, local) in locals.iter_mut().enumerate() {
        let [rows, cols] = distribution.local_shape(device, rows, cols);
        shares.push(local.matrix_mut(rows, cols, ld)?);
    }
    let (src, dst) =
        (View::matrix(&whole, rows, cols, ld)?, ViewMut::matrix(&mut back, rows, cols, ld)?);
    match way {
        0 => {
            grid.set(src, shares.iter_mut().map(ViewMut::reborrow))?;
            grid.get(shares.iter().map(ViewMut::as_view), dst)?;
        }
        // SAFETY: nothing else touches the matrices or the shares until the waits.
        1 => unsafe {
            let enqueued = grid
                .set_async(src, shares.iter_mut().map(ViewMut::reborrow))
                .and_then(|()| grid.get_async(shares.iter().map(ViewMut::as_view), dst));
            grid.queues().iter().map(Queue::wait).fold(enqueued, Result::and)?;
        },
        _ => wharf::scope(|scope| {
            let (_, shares) = scope.set_cyclic(&grid, src, shares)?;
            scope.get_cyclic(&grid, shares, dst)?.1.wait().map(drop)
        })?,
    }
    let what = format!("{rows} x {cols} under {distribution:?}, way {way}");
    for ((queue, local), expected) in grid.queues().iter().zip(&locals).zip(expected) {
        ensure!(queue.download(local)? == expected, "a share is wrong for {what}");
    }
    ensure!(back == collected, "the collected matrix is wrong for {what}");
    Ok(())
}

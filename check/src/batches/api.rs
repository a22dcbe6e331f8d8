//! Batches through the public API: the driver calls that they make, and the input that they refuse.

use wharf::{Batch, Status, View, ViewMut, scope};

use crate::Case;
use crate::kit::{Context, Kind, Verdict, ensure, ensure_eq, refused};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::small("a_prepared_halo_is_packed_and_unpacked_in_one_launch_each", halo),
        Case::small("rows_and_columns_are_picked_by_indices_of_every_width", widths),
        Case::small("a_bad_index_is_refused_with_its_place", bad_indices),
        Case::small("a_member_in_the_wrong_memory_is_refused_with_its_index", wrong_memory),
        Case::small("preparing_refuses_a_destination_that_overlaps_another_member", overlapping),
        Case::small("an_empty_batch_moves_nothing", empty),
        Case::large("a_hundred_thousand_members_share_a_few_launches", many),
    ]
}

/// The corner and the shape of each piece next to a cube's faces, `depth` cells in from them.
fn pieces(side: usize, depth: usize) -> impl Iterator<Item = ([usize; 3], [usize; 3])> {
    (0..27).filter(|&piece| piece != 13).map(move |piece| {
        let ways = [piece % 3, piece / 3 % 3, piece / 9];
        (ways.map(|way| [depth, 1, side - 1 - depth][way]), ways.map(|way| [1, side - 2, 1][way]))
    })
}

fn halo(context: &Context) -> Verdict {
    const SIDE: usize = 12;
    let (fixture, cells) = (context.fixture()?, (0..(SIDE as u64).pow(3)).collect::<Vec<_>>());
    let (queue, strides) = (&fixture.queue, [1, SIDE as isize, (SIDE * SIDE) as isize]);
    let mut grid = queue.upload(&cells)?;
    let buffers = pieces(SIDE, 1).map(|(_, shape)| queue.zeros::<u64>(shape.iter().product()));
    let mut buffers = buffers.collect::<Result<Vec<_>, _>>()?;

    let (mut pack, mut unpack) = (Batch::new(), Batch::new());
    let cube = View::strided(&grid, 0, &[SIDE; 3], &strides)?;
    for ((corner, shape), buffer) in pieces(SIDE, 1).zip(&mut buffers) {
        pack.push(cube.block(&corner, &shape)?, buffer)?;
    }
    pack.prepare(queue)?;
    // SAFETY: the grid and the buffers outlive both batches, and only the queue touches them.
    let mut pack = unsafe { pack.detach() };
    // Each piece goes to the ghost cells on the opposite side.
    for ((corner, shape), buffer) in pieces(SIDE, 0).zip(buffers.iter().rev()) {
        let start =
            grid.as_mut_ptr().wrapping_add(corner[0] + SIDE * (corner[1] + SIDE * corner[2]));
        // SAFETY: as above, and the pieces are disjoint.
        unpack.push(buffer, unsafe {
            ViewMut::from_raw_parts(start, &shape, &strides.map(|s| 8 * s))
        }?)?;
    }
    unpack.prepare(queue)?;

    fixture.spy.take();
    scope(|scope| {
        let packed = scope.copy_batch(queue, &mut pack)?;
        scope.copy_batch(queue, packed).map(drop)
    })?;
    queue.copy_batch(&mut unpack)?;
    let calls = ["launch", "copy", "allocate", "locate"].map(|call| fixture.spy.count(call));
    ensure_eq!(calls, [3, 0, 0, 0]);

    let wrapped = |index: usize| (index + SIDE - 3) % (SIDE - 2) + 1;
    let periodic = |cell: usize| {
        wrapped(cell % SIDE)
            + SIDE * (wrapped(cell / SIDE % SIDE) + SIDE * wrapped(cell / SIDE / SIDE))
    };
    ensure!(
        queue.download(&grid)?.into_iter().eq((0..cells.len()).map(|cell| periodic(cell) as u64)),
        "the halo is not periodic"
    );
    Ok(())
}

fn widths(context: &Context) -> Verdict {
    let (fixture, host) = (context.fixture()?, [11u16, 21, 31, 0, 12, 22, 32, 0, 13, 23, 33]);
    let (queue, matrix) = (&fixture.queue, View::matrix(&host, 3, 3, 4)?);
    let (mut device, mut back) = (queue.zeros::<u16>(9)?, [9; 9]);

    queue.set_batch(&mut Batch::gather(matrix, 0, &[2u32, 2, 0], device.matrix_mut(3, 3, 3)?)?)?;
    ensure_eq!(queue.download(&device)?, [31, 31, 11, 32, 32, 12, 33, 33, 13]);
    let columns = ViewMut::matrix(&mut back, 3, 3, 3)?;
    queue.get_batch(&mut Batch::scatter(device.matrix(3, 2, 3)?, 1, &vec![2i64, 0], columns)?)?;
    ensure_eq!(back, [32, 32, 12, 9, 9, 9, 31, 31, 11]);
    queue.copy_batch(&mut Batch::indexed(&host, 0, &[10i32, 0], &[0usize, 8], &mut device)?)?;
    queue.copy_batch(&mut Batch::gather(&device, 0, &[8u64, 1, 0], &mut back[..3])?)?;
    ensure_eq!(back[..3], [11, 31, 33]);
    Ok(())
}

fn bad_indices(_: &Context) -> Verdict {
    let (src, mut dst, invalid) = ([1u8; 4], vec![0u8; 5000], Status::InvalidValue);
    refused(
        Batch::gather(&src, 0, &[0, 4], &mut dst[..2]),
        invalid,
        "src_indices[1] is 4 for an extent of 4",
    )?;
    refused(Batch::gather(&src, 0, &[-1, 0], &mut dst[..2]), invalid, "src_indices[0] is -1")?;
    refused(Batch::gather(&src, 0, &[i64::MIN], &mut dst[..1]), invalid, "src_indices[0]")?;
    refused(Batch::gather(&src[..0], 0, &[0], &mut dst[..1]), invalid, "for an extent of 0")?;
    refused(Batch::scatter(&src, 0, &[0, 1, 2, u64::MAX], &mut dst), invalid, "dst_indices[3]")?;
    // The search for duplicates differs between dense and sparse indices, so test both.
    for extent in [8, 5000] {
        let batch = Batch::scatter(&src, 0, &[1, 7, 2, 7], &mut dst[..extent]);
        refused(batch, invalid, "dst_indices[1] and dst_indices[3] are both 7")?;
    }
    refused(Batch::gather(&src, 0, &[0, 1], &mut dst), Status::InvalidSize, "one shape")?;
    refused(Batch::gather(&src, 1, &[0], &mut dst), invalid, "axis is 1")?;
    let (mut batch, mut more) = (Batch::gather(&src, 0, &[0], &mut dst[..1])?, [0; 4]);
    refused(batch.push(&src, &mut more), invalid, "made from indices")
}

fn wrong_memory(context: &Context) -> Verdict {
    let fixture = context.fixture()?;
    let (queue, host) = (&fixture.queue, [1u8; 8]);
    let (stray, pinned) = (queue.upload(&[2u8; 8])?, fixture.arena(Kind::Pinned, 8)?);
    pinned.write(0, &[3; 8])?;
    // SAFETY: the arena holds the elements, and outlives the view.
    let pinned = unsafe { View::from_raw_parts(pinned.at(0), &[8], &[1]) }?;
    let mut device = [queue.zeros::<u8>(8)?, queue.zeros(8)?, queue.zeros(8)?];
    let mut run = |sources: [View<'_, u8>; 3]| {
        let mut batch = Batch::new();
        sources.into_iter().zip(&mut device).try_for_each(|(src, dst)| batch.push(src, dst))?;
        let done = queue.set_batch(&mut batch);
        Ok::<_, wharf::Error>((
            done,
            [0, 1, 2].map(|member| queue.download(&device[member]).map(|bytes| bytes[7])),
        ))
    };
    let (done, last_bytes) = run([(&host).into(), pinned, stray.view()])?;
    refused(done, Status::InvalidPointer, "src[2] is in memory of device 0")?;
    ensure_eq!(last_bytes, [Ok(0), Ok(0), Ok(0)]);
    // Kinds of host memory may mix.
    ensure_eq!(run([pinned, (&host).into(), pinned])?, (Ok(()), [Ok(3), Ok(1), Ok(3)]));
    Ok(())
}

fn overlapping(context: &Context) -> Verdict {
    let (fixture, mut cells) = (context.fixture()?, [0u8; 64]);
    let start = cells.as_mut_ptr();
    // Each member is four bytes, as `(first, step)` on each side.
    let prepare = |members: &[[(usize, isize); 2]]| {
        let mut batch = Batch::new();
        for &[src, dst] in members {
            // SAFETY: the bytes are in the array, and the batch is never run.
            unsafe {
                let src = View::from_raw_parts(start.add(src.0), &[4], &[src.1])?;
                batch.push(src, ViewMut::from_raw_parts(start.add(dst.0), &[4], &[dst.1])?)?;
            }
        }
        batch.prepare(&fixture.queue)
    };
    prepare(&[[(32, 1), (0, 2)], [(32, 1), (1, 2)], [(40, 1), (41, 1)]])?;
    let invalid = Status::InvalidValue;
    refused(prepare(&[[(32, 1), (0, 2)], [(32, 1), (6, 2)]]), invalid, "which member 1 uses")?;
    refused(prepare(&[[(9, -3), (32, 1)], [(40, 1), (3, 1)]]), invalid, "member 1 writes")
}

fn empty(context: &Context) -> Verdict {
    let (fixture, mut host) = (context.fixture()?, [7u8; 2]);
    let mut batch = Batch::new();
    fixture.queue.copy_batch(&mut batch)?;
    batch.push(&[0u8; 0], &mut host[..0])?;
    batch.prepare(&fixture.queue)?;
    scope(|scope| scope.copy_batch(&fixture.queue, &mut batch)?.wait().map(drop))?;
    fixture.queue.set_batch(&mut Batch::scatter(&[0u8; 0], 0, &[0u32; 0], &mut host)?)?;
    ensure_eq!((host, fixture.take_routes().len()), ([7; 2], 0));
    Ok(())
}

fn many(context: &Context) -> Verdict {
    const COUNT: usize = 100_000;
    let fixture = context.fixture()?;
    let (queue, host) = (&fixture.queue, fixture.noise(COUNT * 16));
    let mut device = queue.zeros::<u8>(host.len())?;
    let (mut batch, mut rest) = (Batch::new(), device.view_mut());
    for member in host.rchunks(16) {
        let (first, others) = rest.split_at(0, 16)?;
        batch.push(member, first)?;
        rest = others;
    }
    queue.set_batch(&mut batch)?;
    fixture.spy.take();
    queue.set_batch(&mut batch)?;
    let steps = fixture.spy.count("launch") + fixture.spy.count("copy");
    ensure!(steps <= 32, "the members took {steps} copies and launches");
    ensure_eq!(fixture.spy.count("allocate") + fixture.spy.count("free"), 0);
    ensure!(queue.download(&device)?.chunks(16).eq(host.rchunks(16)), "a member is wrong");
    Ok(())
}

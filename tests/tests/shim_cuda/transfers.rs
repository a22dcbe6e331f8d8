//! Copies and launches.

use wharf_core::kernel::{Arguments, Axis, Carried, Kernel, Walk};
use wharf_core::platform::{Devices, Heap, Modules};
use wharf_core::{BoxCopy, Driver, Launch, Pitched, Status, Stream};
use wharf_tests::{Object, Setting, Standin};

use crate::{Block, assert_fails, load_kernel, new_stream, on};

const GAP: u8 = 0xEE;

fn counting(len: usize) -> Vec<u8> {
    (0..len).map(|i| (i % 233) as u8).collect()
}

#[test]
fn a_box_takes_the_call_of_its_rank_and_leaves_its_gaps_alone() {
    for standin in [Standin::cuda(), Standin::old_cuda()] {
        on(standin, |cuda, controls| {
            let bytes = counting(200);
            for (height, depth, call) in [
                (1, 1, "cuMemcpyAsync"),
                (3, 1, "cuMemcpy2DAsync_v2"),
                (1, 2, "cuMemcpy3DAsync_v2"),
                (3, 4, "cuMemcpy3DAsync_v2"),
            ] {
                let from = Block::new(cuda, 0, Heap::Pinned, &bytes)?;
                let to = Block::new(cuda, 0, Heap::Device, &[GAP; 200])?;
                let src = Pitched { start: from.start(), pitch: 7, rows: 5 };
                let dst = Pitched { start: to.start(), pitch: 9, rows: 4 };
                let (stream, before) = (new_stream(cuda, 0)?, controls.calls(call));
                // SAFETY: both blocks hold the box, and outlive `read`, which waits for it.
                unsafe { cuda.copy(stream, &BoxCopy { src, dst, width: 6, height, depth }) }?;
                assert_eq!(controls.calls(call), before + 1);

                let mut expected = [GAP; 200];
                for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
                    expected[(z * 4 + y) * 9..][..6]
                        .copy_from_slice(&bytes[(z * 5 + y) * 7..][..6]);
                }
                assert_eq!(to.read()?, expected);
            }
            Ok(())
        });
    }
}

#[test]
fn the_largest_pitch_is_the_one_that_the_driver_takes() {
    on(Standin::cuda().set(Setting::MaxPitch(64)), |cuda, _| {
        let largest = cuda.abilities(0)?.max_pitch;
        let from = Block::new(cuda, 0, Heap::Device, &counting(200))?;
        let to = Block::new(cuda, 0, Heap::Pinned, &[GAP; 4])?;
        let two_rows = |pitch| {
            let src = Pitched { start: from.start(), pitch, rows: 2 };
            let dst = Pitched { start: to.start(), pitch: 2, rows: 2 };
            // SAFETY: both blocks hold the rows, and outlive `read`, which waits for them.
            unsafe {
                cuda.copy(Stream::null(0), &BoxCopy { src, dst, width: 2, height: 2, depth: 1 })
            }
        };
        two_rows(largest)?;
        assert_fails(two_rows(largest + 1), Status::DriverError, "cuMemcpy2DAsync_v2");
        assert_eq!(to.read()?, [0, 1, 64, 65]);
        Ok(())
    });
}

#[test]
fn every_kernel_is_loaded_in_full_and_gets_its_arguments() {
    for (standin, loads) in [(Standin::cuda(), Kernel::COUNT), (Standin::old_cuda(), 0)] {
        on(standin.set(Setting::Devices(2)), |cuda, controls| {
            let stream = new_stream(cuda, 1)?;
            for kernel in Kernel::all() {
                if !kernel.is_plain() {
                    load_kernel(cuda, 1, kernel)?;
                    continue;
                }
                // Words 1 to 4 of a 2 × 3 array, transposed on one side.
                let (word, bytes) = (kernel.word_bytes(), counting(6 * kernel.word_bytes()));
                let from = Block::new(cuda, 1, Heap::Pinned, &bytes)?;
                let to = Block::new(cuda, 1, Heap::Device, &vec![GAP; bytes.len()])?;
                let [src, dst] = match kernel.walk() {
                    Walk::Gather => [[3, 1], [1, 2]],
                    _ => [[1, 2], [3, 1]],
                };
                let mut arguments =
                    Arguments { first: 1, count: 4, rank: 2, ..Arguments::default() };
                (arguments.src, arguments.dst) = (from.start() as u64, to.start() as u64);
                for (d, extent) in [2, 3].into_iter().enumerate() {
                    let [src, dst] = [src[d], dst[d]].map(|stride| (stride * word) as isize);
                    arguments.axes[d] = Axis::new(extent, src, dst);
                }
                let mut carried =
                    Carried { arguments: Arguments { src: 0, ..arguments }, ..Carried::default() };
                carried.bytes[..bytes.len()].copy_from_slice(&bytes);
                let arguments = match kernel.walk() {
                    Walk::Carry => carried.as_bytes(),
                    _ => arguments.as_bytes(),
                };
                let function = load_kernel(cuda, 1, kernel)?;
                // SAFETY: both blocks hold the array, and outlive `read`, which waits for it.
                unsafe {
                    cuda.launch(stream, &Launch { function, blocks: 2, threads: 3, arguments })
                }?;

                let mut expected = vec![GAP; bytes.len()];
                for i in 1..5 {
                    let [from, to] = [src, dst].map(|s| (i % 2 * s[0] + i / 2 * s[1]) * word);
                    expected[to..][..word].copy_from_slice(&bytes[from..][..word]);
                }
                assert_eq!(to.read()?, expected, "{:?}", kernel.name());
            }
            assert_eq!(controls.calls("cuFuncLoad"), loads as u64);
            Ok(())
        });
    }
}

#[test]
fn a_bad_image_or_an_unknown_kernel_is_a_driver_error() {
    on(Standin::cuda(), |cuda, controls| {
        // SAFETY: both images end with a NUL, and the module is unloaded once, unused.
        unsafe {
            assert_fails(cuda.load(0, b"no PTX\0"), Status::InvalidValue, "INVALID_PTX");
            let module = cuda.load(0, wharf_kernels::PTX.as_bytes())?;
            assert_fails(cuda.function(module, c"absent"), Status::InvalidValue, "NOT_FOUND");
            cuda.unload(module)?;
        }
        assert_eq!(controls.live(Object::Module), 0);
        Ok(())
    });
}

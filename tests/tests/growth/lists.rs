//! The host memory that a list takes for each member, and the lists that preparing accepts.

use std::ptr::null_mut;

use wharf::{Batch, View};
use wharf_capi::*;

use crate::allocator::peak_bytes;
use crate::{in_c, in_rust, list};

const COUNT: usize = 10_000;
/// What `docs/batches.md` allows a small member that has one axis, and what preparing adds to that.
const MEMBER_BYTES: usize = 140;
const PREPARING_BYTES: usize = 32;

#[test]
fn a_list_in_c_peaks_below_its_documented_size() {
    // SAFETY: the members are within the device's memory, and do not overlap.
    in_c(|device| unsafe {
        // Contiguous members need no axis, so they stay within the figure even while they are prepared.
        for (stride, extra) in [(4, 0), (8, PREPARING_BYTES)] {
            let (members, count) = (list(device, COUNT, stride), COUNT as i64);
            let run = || assert_eq!(wharf_copy_list(count, members.as_ptr(), null_mut()), 0);
            let prepare = || {
                let list = Some(&mut null_mut());
                assert_eq!(wharf_list_create(count, members.as_ptr(), null_mut(), list), 0);
            };
            let peaks = [peak_bytes(run) / COUNT, peak_bytes(prepare) / COUNT];
            assert!(peaks[0] <= MEMBER_BYTES && peaks[1] <= MEMBER_BYTES + extra, "{peaks:?}");
        }
    });
}

#[test]
fn a_batch_in_rust_peaks_below_its_documented_size() {
    in_rust(|queue, _| {
        let (src, mut dst) = (vec![1u32; 2 * COUNT], vec![0; 2 * COUNT]);
        let peak = peak_bytes(|| {
            let mut batch = Batch::new();
            for (index, (src, dst)) in src.chunks(2).zip(dst.chunks_mut(2)).enumerate() {
                batch.push(&src[index % 2..], &mut dst[index % 2..]).unwrap();
            }
            batch.prepare(queue).and_then(|()| queue.copy_batch(&mut batch)).unwrap();
        });
        assert!(peak / COUNT <= MEMBER_BYTES, "{} bytes", peak / COUNT);
        assert!(dst.chunks(4).all(|words| words == [1, 1, 0, 1]));
        Ok(())
    });
}

#[test]
fn a_destination_may_lie_in_a_gap_of_a_sliding_window() {
    in_rust(|queue, _| {
        let (mut words, mut windows) = (Vec::from_iter(0..103u32), [0; 8]);
        let start = words.as_mut_ptr();
        let mut batch = Batch::new();
        // SAFETY: the first member reads words 0 to 2 and 100 to 102, and the second writes word 50.
        unsafe {
            batch.push(View::from_raw_parts(start, &[2, 2, 2], &[4, 4, 400])?, &mut windows)?;
            batch.push(&[7], &mut *start.add(50).cast::<[u32; 1]>())?;
        }
        batch.prepare(queue)?;
        queue.copy_batch(&mut batch)?;
        assert_eq!((windows, words[50]), ([0, 1, 1, 2, 100, 101, 101, 102], 7));
        Ok(())
    });
}

//! Batches that another device than the queue's has to do, from a table in pinned memory.

use wharf::{Batch, Status};
use wharf_tests::{Fault, Object, Setting, Standin};

use crate::{assert_fails, on, stream_of, words};

fn two_strangers() -> Standin {
    Standin::cuda().set(Setting::Devices(2)).set(Setting::Peers(false))
}

#[test]
fn the_other_device_gets_its_table_though_the_queues_has_no_kernels() {
    const NO_BINARY_FOR_GPU: u32 = 209;
    // The driver refuses the first device's cubin, and then its PTX.
    let refusal = Fault::once("cuModuleLoad*", NO_BINARY_FOR_GPU);
    let standin = two_strangers().fail(refusal).fail(refusal);
    on(standin, |wharf, queue, controls| {
        queue.device().warm_up()?;
        assert_eq!(controls.live(Object::Module), 0);
        let other = wharf.device(1)?.queue()?;
        let (src, mut dst) = (other.upload(&words(3))?, other.zeros(3)?);
        let launches = controls.calls("cuLaunchKernel");
        queue.copy_batch(&mut Batch::gather(&src, 0, &[2, 0, 1], &mut dst)?)?;
        // One launch carries the table, which is tiny, and the other gathers.
        assert_eq!(controls.calls("cuLaunchKernel"), launches + 2);
        assert_eq!(other.download(&dst)?, [3, 1, 2]);
        Ok(())
    });
}

#[test]
fn a_refused_capture_pins_no_table() {
    on(two_strangers(), |wharf, queue, controls| {
        let other = wharf.device(1)?.queue()?;
        let (src, mut dst) = (other.upload(&words(3))?, other.zeros(3)?);
        let (stream, pinned) = (stream_of(queue)?, controls.live(Object::PinnedMemory));
        controls.begin_capture(stream);
        let mut batch = Batch::gather(&src, 0, &[2, 0, 1], &mut dst)?;
        // SAFETY: the graph never runs.
        let refused = unsafe { queue.copy_batch_async(&mut batch) };
        assert_fails(refused, Status::NotSupported, "capturing");
        assert_eq!(controls.end_capture(stream), Some(0));
        assert_eq!(controls.live(Object::PinnedMemory), pinned);
        Ok(())
    });
}

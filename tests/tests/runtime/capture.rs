//! Streams that are being captured into a graph.

use wharf::{Batch, Cast, Grid, QueueFlags, QueueOptions, Scale, Status, View};
use wharf_tests::{Object, Standin};

use crate::{STAGED, assert_fails, on, stream_of, words};

#[test]
fn a_capture_takes_what_the_device_does_alone_and_survives_the_refusal_of_the_rest() {
    for flags in [QueueFlags::empty(), QueueFlags::OUT_OF_ORDER | QueueFlags::PROFILING] {
        on(Standin::cuda(), |_, maker, controls| {
            let queue = maker.device().queue_with(&QueueOptions::default().with_flags(flags))?;
            let (pinned, pageable) = (maker.pinned_zeros::<u32>(6)?, words(3));
            let (mut first, mut second) = (maker.upload(&[0u32; 3])?, maker.upload(&[0u32; 3])?);
            let stream = stream_of(&queue)?;
            controls.begin_capture(stream);
            // SAFETY: the graph never runs.
            let staged = unsafe {
                queue.copy_async(View::vector(&pinned, 3, 2)?, &mut first)?;
                queue.copy_async(&first, &mut second)?;
                queue.fill_async(&mut first, 7)?;
                queue.copy_async(&pageable, &mut first)
            };
            let borrowed = wharf::scope(|scope| scope.copy(&queue, &first, &mut second).map(drop));
            for refused in [staged, borrowed, queue.copy(&first, &mut second), queue.wait()] {
                assert_fails(refused, Status::NotSupported, "capturing");
            }
            assert_eq!(controls.end_capture(stream), Some(3));
            assert_eq!(queue.download(&first)?, [0; 3]);
            Ok(())
        });
    }
}

#[test]
fn a_captured_fill_waits_for_the_kernels_to_compile() {
    on(Standin::old_cuda(), |_, queue, controls| {
        let (mut device, stream) = (queue.upload(&[0u32; 3])?, stream_of(queue)?);
        controls.begin_capture(stream);
        // SAFETY: the graph never runs.
        unsafe { queue.fill_async(&mut device, 7) }?;
        assert_eq!(controls.end_capture(stream), Some(1));
        Ok(())
    });
}

#[test]
fn a_first_staged_transfer_leaves_a_capture_on_another_stream_valid() {
    on(Standin::cuda(), |_, captured, controls| {
        let stream = stream_of(captured)?;
        controls.begin_capture(stream);
        let queue = captured.device().queue()?;
        let (_, device) = queue.copy_owned(words(STAGED), queue.zeros(STAGED)?).wait()?;
        assert!(queue.download(&device)? == words(STAGED));
        drop((device, queue));
        assert_eq!(controls.end_capture(stream), Some(0));
        Ok(())
    });
}

#[test]
fn a_captured_batch_is_one_launch_whose_table_outlives_it() {
    on(Standin::cuda(), |_, queue, controls| {
        let (first, mut second, pageable) = (queue.upload(&words(3))?, queue.zeros(2)?, words(3));
        let (mut third, stream) = (queue.zeros(2)?, stream_of(queue)?);
        let mut prepared = Batch::gather(&first, 0, &[2, 0], &mut third)?;
        prepared.prepare(queue)?;
        controls.begin_capture(stream);
        // SAFETY: the graph never runs.
        let staged = unsafe {
            queue.copy_batch_async(&mut prepared)?;
            queue.copy_batch_async(&mut Batch::gather(&first, 0, &[1, 1], &mut second)?)?;
            queue.copy_batch_async(&mut Batch::gather(&pageable, 0, &[1, 1], &mut second)?)
        };
        assert_fails(staged, Status::NotSupported, "capturing");
        assert_eq!(controls.end_capture(stream), Some(2));
        drop(prepared);
        assert_eq!(controls.calls("cuMemFree*"), 0);
        Ok(())
    });
}

#[test]
fn an_empty_batch_in_a_scope_leaves_a_capture_valid() {
    on(Standin::cuda(), |_, queue, controls| {
        let (mut empty, stream) = (Batch::new(), stream_of(queue)?);
        controls.begin_capture(stream);
        wharf::scope(|scope| scope.copy_batch(queue, &mut empty).map(drop))?;
        assert_eq!(controls.end_capture(stream), Some(0));
        Ok(())
    });
}

#[test]
fn a_captured_launch_keeps_its_module_loaded_until_finalize() {
    on(Standin::cuda(), |_, queue, controls| {
        let (stream, mut word) = (stream_of(queue)?, queue.upload(&[0u32])?);
        let modules = controls.live(Object::Module);
        controls.begin_capture(stream);
        // SAFETY: the image is text, and the graph never runs.
        unsafe {
            let kernel = queue.device().load(b".target sm_53 check_grid")?.kernel("check_grid")?;
            queue.launch(&kernel, Grid::linear(1, 1), &[&1u8, &word.as_mut_ptr(), &1u32])?;
        }
        assert_eq!(controls.end_capture(stream), Some(1));
        assert_eq!(controls.live(Object::Module), modules + 1);
        Ok(())
    });
}

#[test]
fn a_capture_refuses_the_applications_scoped_work_before_it_is_called() {
    on(Standin::cuda(), |_, queue, controls| {
        let (mut device, stream) = (queue.upload(&[0u32; 3])?, stream_of(queue)?);
        controls.begin_capture(stream);
        let token = wharf::InFlight::from(device.view_mut());
        let work = |_: &_| -> wharf::Result<()> { panic!("the work was called") };
        let refused = wharf::scope(|scope| scope.enqueue(queue, token, work).map(drop));
        assert_fails(refused, Status::NotSupported, "capturing");
        assert_eq!(controls.end_capture(stream), Some(0));
        Ok(())
    });
}

#[test]
fn scoped_work_that_leaves_its_stream_capturing_is_refused_and_does_not_hang() {
    on(Standin::cuda(), |_, queue, controls| {
        let (mut device, stream) = (queue.upload(&[0u32; 3])?, stream_of(queue)?);
        let own = wharf::Error::new(Status::InvalidValue, format_args!("on purpose"), "");
        for (ending, status) in [(Ok(()), Status::NotSupported), (Err(own), Status::InvalidValue)] {
            let token = wharf::InFlight::from(device.view_mut());
            let work = |_: &_| {
                controls.begin_capture(stream);
                ending
            };
            assert_fails(
                wharf::scope(|scope| scope.enqueue(queue, token, work).map(drop)),
                status,
                "",
            );
            assert_eq!(controls.end_capture(stream), Some(0));
        }
        Ok(())
    });
}

#[test]
fn a_captured_cast_is_one_launch_unless_it_needs_the_host() {
    on(Standin::cuda(), |_, queue, controls| {
        let (pinned, mut floats) = (queue.pinned_zeros::<u32>(3)?, queue.zeros::<f32>(3)?);
        let stream = stream_of(queue)?;
        let cast = |src: &[u32], floats: &mut wharf::DeviceBuffer<f32>| {
            // SAFETY: the graph never runs.
            unsafe { queue.cast_async(Cast::new(), src, floats) }
        };
        controls.begin_capture(stream);
        cast(&pinned, &mut floats)?;
        assert_fails(cast(&words(3), &mut floats), Status::NotSupported, "pageable");
        assert_eq!(controls.end_capture(stream), Some(1));

        queue.switch_flags(QueueFlags::COPY_ENGINES_ONLY, true)?;
        controls.begin_capture(stream);
        assert_fails(cast(&pinned, &mut floats), Status::NotSupported, "launch Wharf's kernels");
        assert_eq!(controls.end_capture(stream), Some(0));
        Ok(())
    });
}

#[test]
fn a_graph_of_casts_converts_what_its_sources_hold_when_it_is_launched() {
    on(Standin::cuda(), |_, queue, controls| {
        let (mut pinned, mut floats) = (queue.pinned_zeros::<u32>(4)?, queue.zeros::<f32>(4)?);
        let (mut shorts, stream) = (queue.upload(&[9i16; 6])?, stream_of(queue)?);
        let halve = Cast::new().with_scale(Scale::new(0.5, 0.0)?);
        controls.begin_capture(stream);
        // SAFETY: the buffers outlive the graph's run, and nothing else uses them during it.
        let refused = unsafe {
            queue.cast_async(halve, &pinned[..], &mut floats)?;
            queue.cast_async(Cast::new(), floats.matrix(2, 2, 2)?, shorts.matrix_mut(2, 2, 3)?)?;
            queue.cast_async(Cast::new(), &words(4)[..], &mut floats)
        };
        assert_fails(refused, Status::NotSupported, "pageable");
        assert_eq!(controls.end_capture(stream), Some(2));
        assert_eq!(queue.download(&shorts)?, [9; 6]);

        pinned.copy_from_slice(&[3, 4, 7, 100_000]);
        controls.launch_graph(stream);
        assert_eq!(queue.download(&floats)?, [1.5, 2.0, 3.5, 50_000.0]);
        assert_eq!(queue.download(&shorts)?, [1, 2, 9, 3, i16::MAX, 9]);
        Ok(())
    });
}

//! The application's own kernels: loading, grids, arguments, and ordering on a queue.
//!
//! The ordering cases load Wharf's own image as an application would, since every GPU has one.

use wharf::{Backend, Device, Grid, Kernel, Queue, QueueFlags, Status, raw};
use wharf_core::kernel::{Arguments, Axis};
use wharf_core::platform::ImageKind;

use super::gate::{delay, hold, waits_for_queue};
use super::{STAGED, on_fixtures, queue_with};
use crate::Case;
use crate::kit::{Fixture, Stop, Verdict, ensure, ensure_eq, refused, same_bytes};

const PTX: &str = include_str!("launches.ptx");

pub(super) fn cases() -> Vec<Case> {
    on_fixtures![small:
        a_launch_takes_its_turn_among_async_transfers,
        a_launch_neither_waits_nor_loads,
        dropping_a_module_waits_for_its_launches,
        dropping_a_buffer_waits_for_the_launches_on_it,
        a_kernel_gets_its_grid_its_shared_memory_and_its_arguments,
        a_refused_launch_leaves_the_queue_working,
        a_broken_image_is_refused_with_the_drivers_log,
    ]
    .into()
}

/// Loads a byte-copy kernel for [`launch_copy`], if the device is a GPU that Wharf has kernels for.
pub(crate) fn copier_on(device: &Device) -> wharf::Result<Option<Kernel>> {
    let kind = match device.backend() {
        Backend::Host => return Ok(None),
        // A driver may refuse a cubin, but every driver compiles the PTX.
        Backend::Cuda => ImageKind::Portable,
        _ => ImageKind::Machine,
    };
    let platform = raw::platform(raw::wharf_of(device))?;
    let image = platform.kernel_image(device.index(), kind)?;
    // SAFETY: the image is complete.
    image.map(|image| unsafe { device.load(image) }?.kernel("wharf_copy_1")).transpose()
}

pub(super) fn copier(fixture: &Fixture) -> Verdict<Kernel> {
    copier_on(fixture.queue.device())?
        .ok_or_else(|| Stop::Skip("needs a GPU that Wharf has kernels for".into()))
}

/// # Safety
///
/// Both sides are device memory for `bytes`, as [`Queue::launch`] demands.
pub(crate) unsafe fn launch_copy(
    queue: &Queue,
    copier: &Kernel,
    src: *const u8,
    dst: *mut u8,
    bytes: usize,
) -> wharf::Result<()> {
    let mut arguments = Arguments { count: bytes as u64, rank: 1, ..Arguments::default() };
    (arguments.src, arguments.dst) = (src as u64, dst as u64);
    arguments.axes[0] = Axis::new(bytes, 1, 1);
    // SAFETY: this is the kernel's one parameter, and the caller vouches for the memory.
    unsafe { queue.launch(copier, Grid::linear(8, 256), &[&arguments]) }
}

fn a_launch_takes_its_turn_among_async_transfers(fixture: &Fixture) -> Verdict {
    let copier = copier(fixture)?;
    for flags in [QueueFlags::empty(), QueueFlags::OUT_OF_ORDER] {
        let (sent, mut back, queue) =
            (fixture.noise(STAGED), vec![0; STAGED], queue_with(fixture, flags)?);
        let (mut first, mut second) = (queue.zeros(STAGED)?, queue.zeros(STAGED)?);
        // SAFETY: the vectors outlive the queue. The queue and the buffers wait when dropped.
        delay(fixture, &queue, || unsafe {
            queue.barrier()?;
            queue.copy_async(&sent, &mut first)?;
            launch_copy(&queue, &copier, first.as_ptr(), second.as_mut_ptr(), STAGED)?;
            queue.barrier()?;
            Ok(queue.copy_async(&second, &mut back)?)
        })?;
        queue.wait()?;
        same_bytes(format_args!("the download with {flags:?}"), &back, &sent)?;
    }
    Ok(())
}

fn a_launch_neither_waits_nor_loads(fixture: &Fixture) -> Verdict {
    let (copier, queue) = (copier(fixture)?, &fixture.queue);
    let (src, mut dst) = (queue.upload(&[7; 100])?, queue.zeros(100)?);
    fixture.spy.take();
    hold(fixture, queue, || {
        // SAFETY: both buffers hold 100 bytes, and wait for the launch when dropped.
        Ok(unsafe { launch_copy(queue, &copier, src.as_ptr(), dst.as_mut_ptr(), 100) }?)
    })?;
    ensure_eq!(["load", "function", "launch_grid"].map(|call| fixture.spy.count(call)), [0, 0, 1]);
    same_bytes("the copy", &queue.download(&dst)?, &[7; 100])
}

/// Launches a copy behind a gate, and checks that `end` does not return before the copy has run.
fn waits_for_launch(
    fixture: &Fixture,
    end: fn(Kernel, wharf::DeviceBuffer<u8>, &mut Rest),
) -> Verdict {
    let (copier, queue, mut rest) = (copier(fixture)?, &fixture.queue, Rest::default());
    let (src, mut dst) = (queue.upload(&[7; 100])?, queue.zeros(100)?);
    waits_for_queue(fixture, "the drop", || {
        // SAFETY: both buffers hold 100 bytes, and wait for the launch when dropped.
        unsafe { launch_copy(queue, &copier, src.as_ptr(), dst.as_mut_ptr(), 100) }?;
        end(copier, src, &mut rest);
        Ok(())
    })?;
    same_bytes("the copy", &queue.download(&dst)?, &[7; 100])
}

/// The objects that a case keeps alive while it drops the other one.
type Rest = (Option<Kernel>, Option<wharf::DeviceBuffer<u8>>);

fn dropping_a_module_waits_for_its_launches(fixture: &Fixture) -> Verdict {
    waits_for_launch(fixture, |_kernel, buffer, rest| rest.1 = Some(buffer))?;
    ensure_eq!(fixture.spy.count("unload"), 1);
    Ok(())
}

fn dropping_a_buffer_waits_for_the_launches_on_it(fixture: &Fixture) -> Verdict {
    waits_for_launch(fixture, |kernel, _buffer, rest| rest.0 = Some(kernel))
}

fn a_kernel_gets_its_grid_its_shared_memory_and_its_arguments(fixture: &Fixture) -> Verdict {
    let (queue, device) = (&fixture.queue, fixture.queue.device());
    if device.backend() != Backend::Cuda {
        return Err(Stop::Skip("needs a device that runs PTX".into()));
    }
    // SAFETY: the image is PTX.
    let module = unsafe { device.load(PTX.as_bytes()) }.map_err(wharf::Error::from)?;
    let (kernel, threads) = (module.kernel("check_grid")?, 2 * 3 * 4 * 5 * 6 * 7);
    for shared in [4 * 5 * 6 * 7, device.properties().most_shared_bytes()] {
        let mut words = queue.upload(&(0..threads).collect::<Vec<u32>>())?;
        let grid = Grid::new([2, 3, 4], [5, 6, 7]).with_shared_bytes(shared);
        // SAFETY: these are the kernel's parameters, and each thread has a word in both global and
        // shared memory.
        unsafe { queue.launch(&kernel, grid, &[&200u8, &words.as_mut_ptr(), &1000u32]) }?;
        let expected = (0..threads).map(|index| index * 1000 + 200 + index + shared);
        ensure!(queue.download(&words)?.into_iter().eq(expected), "{grid:?} gave wrong words");
    }
    Ok(())
}

fn a_refused_launch_leaves_the_queue_working(fixture: &Fixture) -> Verdict {
    let (copier, queue) = (copier(fixture)?, &fixture.queue);
    refused(copier.module().kernel("absent"), Status::InvalidValue, "absent")?;
    refused(copier.module().kernel("a\0b"), Status::InvalidValue, "NUL")?;
    let stranger = wharf::Wharf::private(&wharf::Config::new().with_backend(Backend::Host))?;
    // SAFETY: the default arguments copy no bytes.
    let launch =
        |queue: &Queue, grid| unsafe { queue.launch(&copier, grid, &[&Arguments::default()]) };
    refused(
        launch(&stranger.device(0)?.queue()?, Grid::linear(1, 1)),
        Status::InvalidDevice,
        "its own device",
    )?;
    refused(launch(queue, Grid::linear(1, 1 << 20)), Status::InvalidSize, "threads")?;
    refused(
        launch(queue, Grid::linear(1, 1).with_shared_bytes(1 << 30)),
        Status::InvalidSize,
        "shared_bytes",
    )?;
    launch(queue, Grid::linear(0, 1))?;
    ensure_eq!(fixture.spy.count("launch_grid"), 0);
    same_bytes("a later upload", &queue.download(&queue.upload(&[1, 2])?)?, &[1, 2])
}

fn a_broken_image_is_refused_with_the_drivers_log(fixture: &Fixture) -> Verdict {
    let device = fixture.queue.device();
    // SAFETY: the images are text.
    let load = |text: &str| unsafe { device.load(text.as_bytes()) };
    refused(load("").map_err(Into::into), Status::InvalidValue, "empty")?;
    let Err(failure) = load(".version 6.0\n.target sm_53\n.address_size 64\n.gibberish") else {
        return Err(Stop::Fail("gibberish was loaded".into()));
    };
    let (status, words) = match device.backend() {
        Backend::Cuda => (Status::InvalidValue, "gibberish"),
        Backend::Hip => (Status::InvalidValue, "code object"),
        _ => (Status::NotSupported, "host back end"),
    };
    ensure!(failure.to_string().contains(words), "{failure:?} does not say {words:?}");
    refused(Err::<(), _>(failure.into()), status, "")?;
    same_bytes("a later upload", &fixture.queue.download(&fixture.queue.upload(&[1, 2])?)?, &[1, 2])
}

//! Round trips through the rest of the API, for the soak and the fault sweep. To add a new part of
//! Wharf to both, add a line to [`TRIPS`].

use std::any::Any;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use wharf::matrix::{DeviceGrid, Distribution};
use wharf::{Queue, Result, View, ViewMut};

use crate::order::launches::{copier_on, launch_copy};

/// The objects that a trip created. The caller drops them, since a drop cannot report an error.
pub type LiveObjects = Box<dyn Any>;

/// Sends words through the devices of two queues, and back into a slice of the same length. The
/// length is at least 64, and a multiple of 4. On return, even with an error, nothing is in flight.
pub type Trip = fn(&[Queue; 2], &[u32], &mut [u32]) -> Result<LiveObjects>;

/// Every trip, with its name.
pub const TRIPS: &[(&str, Trip)] = &[
    ("buffers", buffers),
    ("tokens", tokens),
    ("buffered", buffered),
    ("events", events),
    ("futures", futures),
    ("pooled", pooled),
    ("block_cyclic", block_cyclic),
    ("user_kernel", user_kernel),
];

fn buffers([first, second]: &[Queue; 2], sent: &[u32], back: &mut [u32]) -> Result<LiveObjects> {
    let (device, mut pinned) = (first.upload(sent)?, second.pinned_zeros(sent.len())?);
    second.copy(&device, &mut pinned)?;
    back.copy_from_slice(&pinned);
    Ok(Box::new((device, pinned)))
}

fn tokens([first, second]: &[Queue; 2], sent: &[u32], back: &mut [u32]) -> Result<LiveObjects> {
    let mut device = first.zeros::<u32>(2 * sent.len())?;
    let spread = ViewMut::vector(&mut device, sent.len(), 2)?;
    wharf::scope(|scope| {
        let (_, spread) = scope.copy(first, sent, spread)?;
        scope.copy(second, spread, back).map(drop)
    })?;
    Ok(Box::new(device))
}

fn buffered([first, second]: &[Queue; 2], sent: &[u32], back: &mut [u32]) -> Result<LiveObjects> {
    let mut device = first.zeros::<u32>(2 * sent.len())?;
    let spread = ViewMut::vector(&mut device, sent.len(), 2)?;
    wharf::scope(|scope| {
        let spread = scope.set_buffered(first, &vec![0; sent.len()], spread)?;
        let spread = scope.set_buffered(first, &sent.to_vec(), spread)?;
        scope.copy(second, spread, back).map(drop)
    })?;
    Ok(Box::new(device))
}

fn events([first, second]: &[Queue; 2], sent: &[u32], back: &mut [u32]) -> Result<LiveObjects> {
    let (arrived, returned) = (first.device().event()?, second.device().event()?);
    let mut device = first.zeros::<u32>(sent.len())?;
    // SAFETY: the last wait covers both transfers, and after an error the buffer's drop does.
    unsafe {
        first.copy_async(sent, &mut device)?;
        first.record(&arrived)?;
        second.wait_for(&arrived)?;
        second.copy_async(&device, back)?;
    }
    second.record(&returned)?;
    returned.wait()?;
    Ok(Box::new(device))
}

fn pooled([first, second]: &[Queue; 2], sent: &[u32], back: &mut [u32]) -> Result<LiveObjects> {
    let (near, mut far) = (first.pooled_upload(sent)?, second.pooled_zeros(sent.len())?);
    wharf::scope(|scope| {
        let (_, far) = scope.copy(first, &near, &mut far)?;
        scope.copy(second, far, back).map(drop)
    })?;
    Ok(Box::new((near, far)))
}

fn futures([first, second]: &[Queue; 2], sent: &[u32], back: &mut [u32]) -> Result<LiveObjects> {
    // Dropping a device buffer waits, which would hide a transfer that an error had left in flight.
    let (_, copied) = first.copy_owned(sent.to_vec(), vec![0; sent.len()]).wait()?;
    let (_, device) = block_on(first.copy_owned(copied, first.zeros(sent.len())?))?;
    let (device, words) = second.copy_owned(device, vec![0; sent.len()]).wait()?;
    back.copy_from_slice(&words);
    Ok(Box::new(device))
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (mut future, waker) = (pin!(future), Waker::from(Arc::new(Unpark(thread::current()))));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

fn block_cyclic(queues: &[Queue; 2], sent: &[u32], back: &mut [u32]) -> Result<LiveObjects> {
    let (distribution, rows, cols) = (Distribution::by_columns(7, 2)?, 4, sent.len() / 4);
    let grid = DeviceGrid::new(distribution, queues)?;
    let mut locals = [queues[0].zeros::<u32>(sent.len())?, queues[1].zeros(sent.len())?];
    let shares = locals.iter_mut().enumerate().map(|(device, local)| {
        local.matrix_mut(rows, distribution.local_shape(device, rows, cols)[1], rows)
    });
    let mut shares = shares.collect::<Result<Vec<_>>>()?;
    grid.set(View::matrix(sent, rows, cols, rows)?, shares.iter_mut().map(ViewMut::reborrow))?;
    let whole = ViewMut::matrix(back, rows, cols, rows)?;
    wharf::scope(|scope| scope.get_cyclic(&grid, shares, whole).map(drop))?;
    Ok(Box::new(locals))
}

/// Launches an application kernel, or uses a plain copy on a device that cannot run one.
fn user_kernel([queue, _]: &[Queue; 2], sent: &[u32], back: &mut [u32]) -> Result<LiveObjects> {
    let copier = copier_on(queue.device())?;
    let (src, mut dst) = (queue.upload(sent)?, queue.zeros::<u32>(sent.len())?);
    match &copier {
        // SAFETY: both buffers hold that many bytes, and wait for the launch when dropped.
        Some(copier) => unsafe {
            launch_copy(
                queue,
                copier,
                src.as_ptr().cast(),
                dst.as_mut_ptr().cast(),
                size_of_val(sent),
            )
        },
        None => queue.copy(&src, &mut dst),
    }?;
    queue.copy(&dst, back)?;
    Ok(Box::new((copier, src, dst)))
}

//! Launches the application's kernels. A launch is tracked like an async transfer, so freeing
//! memory or unloading a module waits for it too.

use std::ffi::c_void;
use std::ptr;

use wharf_core::launch::Grid;
use wharf_core::{Result, ensure};

use super::Queue;
use crate::Kernel;
use crate::os::heap;

/// What a kernel can take as a parameter: a number, a raw pointer or a `#[repr(C)]` struct of them.
pub trait Argument: sealed::Sealed {}

impl<T: Copy + 'static> Argument for T {}

mod sealed {
    pub trait Sealed {}

    impl<T: Copy + 'static> Sealed for T {}
}

impl Queue {
    /// Enqueues a kernel behind all the queue's earlier work, and returns without waiting. The
    /// arguments are copied during the call. A fault is reported by the next wait.
    ///
    /// Dropping a buffer or the kernel's module waits for the launch. On an out-of-order queue,
    /// later async transfers follow it only after a [`barrier`](Self::barrier).
    ///
    /// ```no_run
    /// # fn scale(queue: &wharf::Queue, ptx: &str) -> wharf::Result<()> {
    /// use wharf::Grid;
    ///
    /// // SAFETY: the image is PTX.
    /// let scale = unsafe { queue.device().load(ptx.as_bytes()) }?.kernel("scale")?;
    /// let mut x = queue.upload(&[1.0f32; 1000])?;
    /// // SAFETY: the kernel is `scale(float *x, unsigned n, float by)`, and stays below `n`.
    /// unsafe { queue.launch(&scale, Grid::linear(4, 256), &[&x.as_mut_ptr(), &1000u32, &2.0f32]) }?;
    /// assert_eq!(queue.download(&x)?, [2.0; 1000]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Safety
    ///
    /// The arguments match the kernel's parameters in number, order and layout. The memory that the
    /// kernel touches is as for the sides of [`copy_async`](Self::copy_async).
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        grid: Grid,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let list = heap::collect(arguments.iter().map(|&value| ptr::from_ref(value).cast()))?;
        // SAFETY: the caller's contract is the same, and the values are borrowed for the call.
        unsafe { self.launch_list(kernel, &grid, list.as_ptr()) }
    }

    /// As [`launch`](Self::launch), with the address of each argument.
    ///
    /// # Safety
    ///
    /// As for `launch`.
    #[doc(hidden)]
    pub unsafe fn launch_list(
        &self,
        kernel: &Kernel,
        grid: &Grid,
        arguments: *const *const c_void,
    ) -> Result<()> {
        let (streams, owner) = (self.streams()?, kernel.module().device());
        ensure!(*owner == self.device, else InvalidDevice,
            "the kernel is of device {} and the queue of device {}", owner.index(),
            self.device.index(); "a queue launches only kernels of its own device and runtime");
        if !grid.check(self.device.properties())? {
            return Ok(());
        }
        self.trace(format_args!("launch {} on {grid:?}", kernel.name.to_string_lossy()));
        let stream = streams.join()?;
        // SAFETY: the stream is live while its state is in use, and the kernel stays loaded on its
        // device until the stream or the graph is done with it. The caller vouches for the rest.
        let launch = || unsafe {
            stream.platform().launch_grid(stream.stream(), kernel.function, grid, arguments)
        };
        if stream.is_capturing()? {
            stream.gpu().keep_for_graphs(kernel.code());
            return launch();
        }
        // A refused launch has enqueued nothing, so only a failure after the launch needs a wait.
        launch().and_then(|()| stream.record_after(|| Ok(())))
    }
}

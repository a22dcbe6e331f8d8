//! Async transfers of owned data.
//!
//! The buffers move to the heap, where nothing can reach them until the transfer has ended. So
//! forgetting a [`Pending`] only leaks them.

use std::future::Future;
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{error, fmt, io};

use bytemuck::Pod;
use wharf_core::plan::Mode;
use wharf_core::{Error, Result};

use crate::api::queue::request;
use crate::engine::Completion;
use crate::{Cast, Queue, View, ViewMut};

/// Transfers that take their buffers, and give them back.
impl Queue {
    /// Enqueues a copy of all of `src` to `dst`. The wait returns the buffers, and any error.
    ///
    /// Either may be a `Vec`, a boxed slice, or one of Wharf's or ndarray's arrays. The source may be
    /// in an `Arc`, so that several transfers read it at once.
    ///
    /// ```
    /// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
    /// # let queue = wharf.device(0)?.queue()?;
    /// let pending = queue.copy_owned(vec![1u8, 2], queue.zeros(2)?);
    /// let (_host, device) = pending.wait()?; // or `pending.await?`
    /// assert_eq!(queue.download(&device)?, [1, 2]);
    /// # Ok::<(), wharf::Error>(())
    /// ```
    ///
    /// Until then the buffers cannot be used:
    ///
    /// ```compile_fail,E0382
    /// # fn f(queue: &wharf::Queue, mut host: Vec<u8>, device: wharf::DeviceBuffer<u8>) {
    /// std::mem::forget(queue.copy_owned(host, device));
    /// host[9999] = 2;
    /// # }
    /// ```
    pub fn copy_owned<T: Pod, S: 'static, D: 'static>(&self, src: S, dst: D) -> Pending<S, D>
    where
        for<'a> &'a S: Into<View<'a, T>>,
        for<'a> &'a mut D: Into<ViewMut<'a, T>>,
    {
        self.copy_owned_with(src, dst, |src, dst| Ok((src.into(), dst.into())))
    }

    /// As [`copy_owned`](Self::copy_owned), between the parts of the buffers that `views` picks.
    pub fn copy_owned_with<T: Pod, S: 'static, D: 'static>(
        &self,
        src: S,
        dst: D,
        views: impl for<'a> FnOnce(&'a S, &'a mut D) -> Result<(View<'a, T>, ViewMut<'a, T>)>,
    ) -> Pending<S, D> {
        Pending::start(src, dst, |src, dst| {
            let (src, dst) = views(src, dst)?;
            let request = request::<T>(self, src.raw(), dst.raw())?;
            // SAFETY: the views borrow from the pending transfer's buffers, or from static data.
            unsafe { self.transfer_borrowed((&request).into(), Mode::Async, &[]) }
        })
    }

    /// As [`copy_owned`](Self::copy_owned), between buffers of different types.
    pub fn cast_owned<T: Pod, U: Pod, S: 'static, D: 'static>(
        &self,
        cast: Cast<T, U>,
        src: S,
        dst: D,
    ) -> Pending<S, D>
    where
        for<'a> &'a S: Into<View<'a, T>>,
        for<'a> &'a mut D: Into<ViewMut<'a, U>>,
    {
        Pending::start(src, dst, |src, dst| {
            let request = cast.request(self, src.into().raw(), dst.into().raw())?;
            // SAFETY: as for a copy.
            unsafe { self.transfer_borrowed((&request).into(), Mode::Async, &[]) }
        })
    }
}

/// A transfer in flight, which owns its buffers. [`wait`](Self::wait) for it or await it, with any
/// executor, to get them back. Dropping it waits too.
#[must_use = "dropping a pending transfer waits for it, and drops its buffers"]
pub struct Pending<S, D> {
    buffers: Option<NonNull<(S, D)>>,
    /// `Ok(None)` where there is nothing to wait for.
    completion: Result<Option<Arc<Completion>>>,
}

// SAFETY: it owns its buffers, as a box would.
unsafe impl<S: Send, D: Send> Send for Pending<S, D> {}
// SAFETY: a shared reference gives no access to the buffers.
unsafe impl<S, D> Sync for Pending<S, D> {}
impl<S, D> Unpin for Pending<S, D> {}

impl<S: 'static, D: 'static> Pending<S, D> {
    /// Moves the buffers to the heap, and lends them to the transfer that `enqueue` starts until that
    /// has ended.
    fn start(
        src: S,
        dst: D,
        enqueue: impl FnOnce(&S, &mut D) -> Result<Option<Arc<Completion>>>,
    ) -> Self {
        let mut buffers = NonNull::from(Box::leak(Box::new((src, dst))));
        let mut pending = Self { buffers: Some(buffers), completion: Ok(None) };
        // SAFETY: the box is new, and `pending` leaves it alone until the transfer has ended.
        let (src, dst) = unsafe { buffers.as_mut() };
        pending.completion = enqueue(src, dst);
        pending
    }
}

impl<S, D> Pending<S, D> {
    /// Whether the transfer has ended, successfully or not.
    pub fn is_done(&self) -> bool {
        !matches!(&self.completion, Ok(Some(completion)) if completion.poll() == Ok(false))
    }

    /// Waits for the transfer, and gives the source and the destination back.
    ///
    /// # Panics
    ///
    /// If it has already been polled to completion as a future.
    pub fn wait(mut self) -> Result<(S, D), Failed<S, D>> {
        self.wait_and_take().expect("a pending transfer ends only once")
    }

    fn wait_and_take(&mut self) -> Option<Result<(S, D), Failed<S, D>>> {
        let waited = std::mem::replace(&mut self.completion, Ok(None)).and_then(|completion| {
            let Some(completion) = completion else { return Ok(()) };
            completion.cancel_wake();
            completion.wait()
        });
        // SAFETY: the pointer comes from a leaked box, which nothing else uses after the wait.
        let (src, dst) = *unsafe { Box::from_raw(self.buffers.take()?.as_ptr()) };
        Some(match waited {
            Ok(()) => Ok((src, dst)),
            Err(error) => Err(Failed { error: Box::new(error), src, dst }),
        })
    }
}

impl<S, D> Future for Pending<S, D> {
    type Output = Result<(S, D), Failed<S, D>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let (false, Ok(Some(completion))) = (self.is_done(), &self.completion) {
            completion.wake_at_end(context.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(self.wait_and_take().expect("a pending transfer ends only once"))
    }
}

impl<S, D> Drop for Pending<S, D> {
    fn drop(&mut self) {
        self.wait_and_take();
    }
}

impl<S, D> fmt::Debug for Pending<S, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}

/// An owned transfer that was refused or failed, with its buffers. `?` turns it into its [`Error`].
pub struct Failed<S, D> {
    error: Box<Error>,
    src: S,
    dst: D,
}

impl<S, D> Failed<S, D> {
    /// What went wrong.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The source and the destination, whose elements may be partly written.
    pub fn into_buffers(self) -> (S, D) {
        (self.src, self.dst)
    }
}

impl<S, D> From<Failed<S, D>> for Error {
    fn from(failed: Failed<S, D>) -> Self {
        *failed.error
    }
}

impl<S, D> From<Failed<S, D>> for io::Error {
    fn from(failed: Failed<S, D>) -> Self {
        Error::from(failed).into()
    }
}

impl<S, D> fmt::Display for Failed<S, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl<S, D> fmt::Debug for Failed<S, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl<S, D> error::Error for Failed<S, D> {}

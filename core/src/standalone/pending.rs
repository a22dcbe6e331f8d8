//! Transfers that go on after the call that starts them.
//!
//! Their driver and buffers are `'static`, and only [`Pending::wait`] gives the buffers back. So
//! forgetting such a transfer, or dropping it, costs only the buffers.

use core::fmt;
use core::marker::PhantomData;
use core::ptr::NonNull;
use core::task::Poll;

use bytemuck::Pod;

use super::run::Run;
use super::{Channel, Region};
use crate::{Driver, Result};

/// The source of [`Channel::start`]: a `&'static [T]` or a `&'static mut [T]`. It is sealed.
pub trait Source<T>: sealed::Slice<T> {}

impl<T> Source<T> for &'static [T] {}
impl<T> Source<T> for &'static mut [T] {}

mod sealed {
    use core::ptr::NonNull;

    /// A reference that a transfer keeps as a pointer. Moving the reference itself would assert
    /// that the engine is not using the slice.
    pub trait Slice<T> {
        fn into_raw(self) -> NonNull<[T]>;

        /// # Safety
        ///
        /// The pointer is from `into_raw`, and has no other user.
        unsafe fn from_raw(slice: NonNull<[T]>) -> Self;
    }

    impl<T> Slice<T> for &'static [T] {
        fn into_raw(self) -> NonNull<[T]> {
            self.into()
        }

        unsafe fn from_raw(slice: NonNull<[T]>) -> Self {
            // SAFETY: the pointer was such a reference.
            unsafe { slice.as_ref() }
        }
    }

    impl<T> Slice<T> for &'static mut [T] {
        fn into_raw(self) -> NonNull<[T]> {
            self.into()
        }

        unsafe fn from_raw(mut slice: NonNull<[T]>) -> Self {
            // SAFETY: the pointer was such a reference, and has no other user.
            unsafe { slice.as_mut() }
        }
    }
}

impl<D: Driver + ?Sized> Channel<'static, D> {
    /// Starts a [`copy`](Self::copy), and returns once the engine is busy or the transfer has ended.
    /// [`Pending::wait`] returns any error, with the channel and both slices.
    ///
    /// The slices must outlive a transfer that is forgotten, so they cannot be local:
    ///
    /// ```compile_fail,E0597
    /// # use wharf_core::{Channel, Driver, Region};
    /// # fn f(channel: Channel<'static, dyn Driver>, region: &Region, src: &'static [u8]) {
    /// let mut dst = [0; 64];
    /// core::mem::forget(channel.start(region, src, &mut dst));
    /// # }
    /// ```
    ///
    /// And they cannot be used while it runs:
    ///
    /// ```compile_fail,E0506
    /// # use wharf_core::{Channel, Driver, Region};
    /// # fn f(channel: Channel<'static, dyn Driver>, region: &Region, src: &'static [u8], dst: &'static mut [u8]) {
    /// core::mem::forget(channel.start(region, src, dst));
    /// dst[0] = 1;
    /// # }
    /// ```
    pub fn start<T: Pod, S: Source<T>>(
        mut self,
        region: &Region,
        src: S,
        dst: &'static mut [T],
    ) -> Pending<D, T, S> {
        let (src, dst) = (src.into_raw(), NonNull::from(dst));
        // SAFETY: the slices and the channel are `'static`, and the result holds them until the
        // transfer has ended.
        let state = match unsafe { self.begin(region, src.as_ptr(), dst.as_ptr()) } {
            Ok(Some(run)) => State::Running(run),
            empty_or_refused => State::Ended(empty_or_refused.map(drop)),
        };
        let mut pending = Pending { state, channel: self, src, dst, source: PhantomData };
        let _ = pending.poll();
        pending
    }
}

/// A transfer that [`Channel::start`] has begun. It owns the channel and both slices.
///
/// It advances only within [`poll`](Self::poll) and [`wait`](Self::wait). Dropping or forgetting it
/// is harmless: the running copy ends by itself, no other starts, and the buffers are lost.
#[must_use = "only `poll` and `wait` advance the transfer, and only `wait` gives its buffers back"]
pub struct Pending<D: ?Sized + 'static, T: 'static, S> {
    state: State<D>,
    channel: Channel<'static, D>,
    src: NonNull<[T]>,
    dst: NonNull<[T]>,
    source: PhantomData<(S, &'static mut [T])>,
}

#[expect(clippy::large_enum_variant, reason = "there is no heap to move the larger one to")]
enum State<D: ?Sized + 'static> {
    Running(Run<'static, D>),
    Ended(Result<()>),
}

// SAFETY: it is a channel, an `S` and a `&mut [T]`, and its other pointers are into those.
unsafe impl<D: Sync + ?Sized, T: Send, S: Send> Send for Pending<D, T, S> {}

impl<D: Driver + ?Sized, T: Pod, S: Source<T>> Pending<D, T, S> {
    /// Takes every step that needs no waiting, and says whether the transfer has ended, successfully
    /// or not. It may pack and unpack, but it blocks only if [`Driver::is_stream_idle`] does.
    /// After an error or a panic in the driver, however, it calls [`Driver::wait_stream`].
    ///
    /// `Poll::Pending` means that a copy is running, so poll again when the engine signals its end.
    /// A transfer may end with no copy at all, so poll once before waiting for that signal.
    pub fn poll(&mut self) -> Poll<()> {
        if let State::Running(run) = &mut self.state {
            self.state = State::Ended(core::task::ready!(run.poll()));
        }
        Poll::Ready(())
    }

    /// Finishes the transfer, and returns its result, the channel, the source and the destination.
    /// It does not block once [`poll`](Self::poll) has returned `Ready`.
    #[must_use = "it holds the transfer's result"]
    pub fn wait(mut self) -> (Result<()>, Channel<'static, D>, S, &'static mut [T]) {
        let result = match self.state {
            State::Running(mut run) => run.finish(),
            State::Ended(result) => result,
        };
        // SAFETY: `start` made the pointers from such references, and the transfer has ended.
        unsafe { (result, self.channel, S::from_raw(self.src), self.dst.as_mut()) }
    }
}

impl<D: ?Sized, T, S> fmt::Debug for Pending<D, T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_running = matches!(self.state, State::Running(_));
        f.debug_struct("Pending").field("is_running", &is_running).finish_non_exhaustive()
    }
}

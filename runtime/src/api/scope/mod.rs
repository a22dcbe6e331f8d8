//! Async transfers of borrowed data.
//!
//! Safe code may forget any value, so soundness cannot rest on a destructor. It rests on the
//! function [`scope`], which does not return before every transfer that was started in it has
//! ended.

mod casts;
mod compute;
mod matrices;
mod operand;
mod token;

use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;
use wharf_core::plan::Mode;
use wharf_core::{Error, Result};

use crate::api::queue::request;
use crate::engine::{Completion, visit_all};
use crate::os::{heap, lock};
use crate::submit::Operation;
use crate::{Batch, Queue, View, ViewMut};
pub use operand::Operand;
use token::Completions;
pub use token::{InFlight, Tokens};

/// Runs `work`, which may start async transfers of anything that is borrowed from outside it, and
/// then waits for them all, even if it fails or panics. The first error is the result.
///
/// Each transfer gives a token for each of its sides. Handing a token to another transfer, or to
/// [the application's own kernel](Scope::enqueue), orders the two on any queues, without a wait on the
/// host:
///
/// ```
/// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
/// # let (up, down) = (wharf.device(0)?.queue()?, wharf.device(0)?.queue()?);
/// let (mut host, mut panel) = (vec![1.0f64, 2.0], up.zeros(2)?);
/// let factors = up.upload(&[3.0, 4.0])?;
/// wharf::scope(|scope| {
///     let (host, _panel) = scope.copy(&up, &mut host, &mut panel)?;
///     scope.copy(&down, &factors, host)?; // starts once the upload has read `host`
///     Ok::<(), wharf::Error>(())
/// })?;
/// assert_eq!((host, up.download(&panel)?), (vec![3.0, 4.0], vec![1.0, 2.0]));
/// # Ok::<(), wharf::Error>(())
/// ```
///
/// A buffer in flight cannot be written,
///
/// ```compile_fail,E0502
/// # fn f(queue: &wharf::Queue, mut host: Vec<u8>, mut device: wharf::DeviceBuffer<u8>) -> wharf::Result<()> {
/// wharf::scope(|scope| {
///     std::mem::forget(scope.copy(queue, &host, &mut device)?);
///     host[9999] = 2;
///     Ok(())
/// })
/// # }
/// ```
///
/// nor read while it is a destination,
///
/// ```compile_fail,E0502
/// # fn f(queue: &wharf::Queue, mut host: Vec<u8>, device: wharf::DeviceBuffer<u8>) -> wharf::Result<u8> {
/// wharf::scope(|scope| {
///     scope.copy(queue, &device, &mut host)?;
///     Ok(host[0])
/// })
/// # }
/// ```
///
/// nor freed:
///
/// ```compile_fail,E0597
/// # fn f(queue: &wharf::Queue, host: &mut [u8]) -> wharf::Result<()> {
/// wharf::scope(|scope| {
///     let device = queue.zeros::<u8>(4)?;
///     scope.copy(queue, &device, host)?;
///     Ok(())
/// })
/// # }
/// ```
pub fn scope<'env, R, E: From<Error>>(
    work: impl FnOnce(&Scope<'env>) -> Result<R, E>,
) -> Result<R, E> {
    // The closure has only a reference, so it cannot forget this value, whose drop also waits.
    let scope = Scope { in_flight: Mutex::default(), borrows: PhantomData };
    let (result, waited) = (work(&scope), scope.wait());
    result.and_then(|value| Ok(waited.map(|()| value)?))
}

/// Starts transfers of data that is borrowed for `'env`. See [`scope`].
pub struct Scope<'env> {
    in_flight: Mutex<VecDeque<Arc<Completion>>>,
    /// Invariant, so that `'env` cannot shrink to a borrow that ends within the scope.
    borrows: PhantomData<&'env mut &'env ()>,
}

impl<'env> Scope<'env> {
    /// Enqueues a copy, behind the transfers whose tokens it is given, and gives tokens for its
    /// source and its destination. The shapes are as for [`Queue::copy`].
    #[expect(clippy::type_complexity, reason = "an alias would hide the two tokens from the docs")]
    pub fn copy<T, S, D>(
        &self,
        queue: &Queue,
        src: S,
        dst: D,
    ) -> Result<(InFlight<S::View>, InFlight<D::View>)>
    where
        T: Pod,
        S: Operand<'env, T>,
        D: Operand<'env, T, View = ViewMut<'env, T>>,
    {
        let (mut src, mut dst) = (src.into_token(), dst.into_token());
        let request = request::<T>(queue, S::borrow(&src.view).raw(), dst.view.raw())?;
        let tokens = [&mut src.completions, &mut dst.completions];
        // SAFETY: these are the tokens of both its views.
        unsafe { self.submit(queue, &request, Mode::Async, tokens) }?;
        Ok((src, dst))
    }

    /// Enqueues an upload behind the transfer whose token it is given, and gives a token for its
    /// destination. The source is read during the call, as [`Queue::set_buffered`] describes, so it
    /// need not outlive the scope.
    ///
    /// ```
    /// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
    /// # let queue = wharf.device(0)?.queue()?;
    /// let mut parameters = queue.zeros::<f64>(2)?;
    /// wharf::scope(|scope| {
    ///     let mut token = scope.set_buffered(&queue, &[0.0, 0.0], &mut parameters)?;
    ///     for step in [1.0, 2.0] {
    ///         token = scope.set_buffered(&queue, &[step, 0.5 * step], token)?;
    ///     }
    ///     Ok::<(), wharf::Error>(())
    /// })?;
    /// assert_eq!(queue.download(&parameters)?, [2.0, 1.0]);
    /// # Ok::<(), wharf::Error>(())
    /// ```
    pub fn set_buffered<'a, T: Pod>(
        &self,
        queue: &Queue,
        src: impl Into<View<'a, T>>,
        dst: impl Operand<'env, T, View = ViewMut<'env, T>>,
    ) -> Result<InFlight<ViewMut<'env, T>>> {
        let (src, mut dst) = (src.into(), dst.into_token());
        let request = request::<T>(queue, src.raw(), dst.view.raw())?;
        // SAFETY: this is the destination's token, and the source is read only during the call.
        unsafe { self.submit(queue, &request, Mode::Buffered, [&mut dst.completions]) }?;
        Ok(dst)
    }

    /// Enqueues a batch, given by reference or as the token of its last run, and gives a token for it.
    pub fn copy_batch<'a>(
        &self,
        queue: &Queue,
        batch: impl Into<InFlight<&'env mut Batch<'a>>>,
    ) -> Result<InFlight<&'env mut Batch<'a>>> {
        let mut batch = batch.into();
        let raw = &*batch.view.raw(queue)?;
        // SAFETY: the batch borrows its members, and this is its token.
        unsafe { self.submit(queue, raw, Mode::Async, [&mut batch.completions]) }?;
        Ok(batch)
    }

    /// Enqueues an operation after the transfers that `tokens` refer to, and makes the tokens refer
    /// to the new transfer.
    ///
    /// # Safety
    ///
    /// `tokens` are this scope's tokens for all the memory that the operation touches.
    unsafe fn submit<'a, const N: usize>(
        &self,
        queue: &Queue,
        operation: impl Into<Operation<'a>>,
        mode: Mode,
        tokens: [&mut Completions; N],
    ) -> Result<()> {
        let earlier = heap::try_collect(
            tokens.iter().flat_map(|completions| completions.iter().cloned().map(Ok)),
        )?;
        // SAFETY: the memory is borrowed until the scope has waited, and only its tokens can reach it
        // meanwhile. The transfers that held those tokens come first.
        let completion = unsafe { queue.transfer_borrowed(operation.into(), mode, &earlier) }?;
        let Some(completion) = completion else { return Ok(()) };
        tokens.into_iter().for_each(|completions| *completions = vec![Arc::clone(&completion)]);
        self.keep(completion)
    }

    /// Has the scope wait for this work at its end. If this fails, the caller drops the tokens, and the
    /// last of those waits.
    fn keep(&self, completion: Arc<Completion>) -> Result<()> {
        let mut in_flight = lock(&self.in_flight);
        in_flight.try_reserve(1).map_err(|_| heap::out_of_memory::<usize>(in_flight.len()))?;
        in_flight.push_back(completion);
        while in_flight.len() > 1 && in_flight[0].poll() == Ok(true) {
            in_flight.pop_front();
        }
        Ok(())
    }

    fn wait(&self) -> Result<()> {
        visit_all(lock(&self.in_flight).drain(..), |completion| completion.wait())
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        // Transfers remain only if the closure panicked, and the panic matters more than their
        // errors.
        let _ = self.wait();
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

//! Scoped work that is not a copy: fills, and the application's own kernels and library calls.

use std::sync::Arc;

use bytemuck::Pod;
use wharf_core::plan::Mode;
use wharf_core::{Error, Result};

use super::token::sealed::Visitor;
use super::{InFlight, Operand, Scope, Tokens};
use crate::api::queue::fill_request;
use crate::submit::{Operation, submit_foreign};
use crate::{Queue, ViewMut};

impl<'env> Scope<'env> {
    /// Enqueues [`Queue::fill`], behind the work whose token it is given, and gives a token for `dst`.
    ///
    /// The destination cannot be touched until the token has been waited for, or the scope has ended:
    ///
    /// ```compile_fail,E0502
    /// # fn f(queue: &wharf::Queue, mut host: Vec<u8>) -> wharf::Result<u8> {
    /// wharf::scope(|scope| {
    ///     drop(scope.fill(queue, &mut host, 7)?);
    ///     Ok(host[0])
    /// })
    /// # }
    /// ```
    pub fn fill<T: Pod>(
        &self,
        queue: &Queue,
        dst: impl Operand<'env, T, View = ViewMut<'env, T>>,
        value: T,
    ) -> Result<InFlight<ViewMut<'env, T>>> {
        let mut dst = dst.into_token();
        let request = fill_request(queue, dst.view.raw(), &value)?;
        let operation = request.as_ref().map_or(Operation::Nothing, Operation::Fill);
        // SAFETY: this is the destination's token, and the value is read only during the call.
        unsafe { self.submit(queue, operation, Mode::Async, [&mut dst.completions]) }?;
        Ok(dst)
    }

    /// Calls `work`, which puts the application's own work on the queue's stream: a
    /// [launch](Queue::launch), say, or a call with the queue's [BLAS handle](Queue::raw_blas_handle).
    /// That work runs after the tokens' earlier work, on whichever queue. The tokens that come back
    /// order later work after it, and the scope waits for it. The host does not block.
    ///
    /// If `work` fails or panics, this waits for whatever it had enqueued. A capturing stream is
    /// `NotSupported`. So is one that `work` leaves capturing, and Wharf cannot wait for that one.
    ///
    /// This loop sends panels through two device buffers in turn, so that the upload of one overlaps
    /// the kernel and the download of the other. The last panel may be short.
    ///
    /// ```
    /// # use wharf::{InFlight, ViewMut};
    /// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
    /// # let [up, compute, down] = [(); 3].map(|()| wharf.device(0).unwrap().queue().unwrap());
    /// # let (input, mut output) = ([1u32; 10], [0u32; 10]);
    /// # let (mut a, mut b) = (up.zeros::<u32>(4)?, up.zeros::<u32>(4)?);
    /// # let launch = |panel: &InFlight<ViewMut<'_, u32>>| unsafe {
    /// #     compute.fill_async(ViewMut::from_raw_parts(panel.as_mut_ptr(), &[1], &[4])?, 9)
    /// # };
    /// wharf::scope(|scope| {
    ///     let (mut this, mut next) = (InFlight::from(a.view_mut()), InFlight::from(b.view_mut()));
    ///     for (input, output) in input.chunks(4).zip(output.chunks_mut(4)) {
    ///         let (_, panel) = scope.copy(&up, input, this.range(0, ..input.len())?)?;
    ///         let panel = scope.enqueue(&compute, panel, launch)?;
    ///         let (panel, _) = scope.copy(&down, panel, output)?;
    ///         (this, next) = (next, panel.whole());
    ///     }
    ///     Ok::<(), wharf::Error>(())
    /// })?;
    /// # assert_eq!(output, [9, 1, 1, 1, 9, 1, 1, 1, 9, 1]);
    /// # Ok::<(), wharf::Error>(())
    /// ```
    ///
    /// `work` gets addresses, and cannot take a view out of a token that may be written,
    ///
    /// ```compile_fail,E0507
    /// # fn f(queue: &wharf::Queue, host: &mut [u8]) -> wharf::Result<()> {
    /// wharf::scope(|scope| {
    ///     let token = scope.fill(queue, host, 7)?;
    ///     scope.enqueue(queue, token, |token| token.wait().map(drop)).map(drop)
    /// })
    /// # }
    /// ```
    ///
    /// nor reach the memory in another way:
    ///
    /// ```compile_fail,E0499
    /// # fn f(queue: &wharf::Queue, mut device: wharf::DeviceBuffer<u8>) -> wharf::Result<()> {
    /// wharf::scope(|scope| {
    ///     let token = wharf::InFlight::from(device.view_mut());
    ///     scope.enqueue(queue, token, |_| queue.fill(&mut device, 7)).map(drop)
    /// })
    /// # }
    /// ```
    ///
    /// The memory must outlive the scope,
    ///
    /// ```compile_fail,E0597
    /// # fn f(queue: &wharf::Queue) -> wharf::Result<()> {
    /// wharf::scope(|scope| {
    ///     let mut device = queue.zeros::<u8>(4)?;
    ///     let token = wharf::InFlight::from(device.view_mut());
    ///     std::mem::forget(scope.enqueue(queue, token, |_| wharf::Result::Ok(()))?);
    ///     Ok(())
    /// })
    /// # }
    /// ```
    ///
    /// and a token cannot be used beside the whole that it has grown back to:
    ///
    /// ```compile_fail,E0382
    /// # fn f(host: &mut [u8]) -> wharf::Result<()> {
    /// let part = wharf::InFlight::from(wharf::ViewMut::from(host)).range(0, ..2)?;
    /// let whole = part.whole();
    /// part.wait().map(drop)
    /// # }
    /// ```
    pub fn enqueue<K: Tokens<'env>, E: From<Error>>(
        &self,
        queue: &Queue,
        mut tokens: K,
        work: impl FnOnce(&K) -> Result<(), E>,
    ) -> Result<K, E> {
        let mut earlier = Vec::new();
        tokens.visit(&mut Visitor(&mut |completions| earlier.extend_from_slice(completions)));
        let completion = Arc::new(submit_foreign(queue.state(), &earlier, || work(&tokens))?);
        tokens.visit(&mut Visitor(&mut |completions| *completions = vec![Arc::clone(&completion)]));
        self.keep(completion)?;
        Ok(tokens)
    }
}

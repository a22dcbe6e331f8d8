//! Transfers between raw pointers, to and from memory that only the device can access.

use core::fmt;
use core::marker::PhantomData;

use super::cache::owns_lines;
use super::plan::{Access, Plan, Resources, addresses};
use super::run::Run;
use crate::plan::Flow;
use crate::{Abilities, Driver, Request, Result, Stream, ensure};

/// Moves strided arrays between the processor's memory and a device's, through a staging buffer.
///
/// The processor packs and unpacks, so the device needs only to copy to and from that buffer. The
/// processor never touches the device's side, and maintains no cache for it. If both sides are the
/// processor's memory, use a [`Channel`](crate::Channel), which is safe.
///
/// If the driver [`reaches`](Driver::reaches) the buffer, packing overlaps the copies. If it reaches
/// the processor's side, and the engine moves the layout well, nothing is staged. Both need the
/// stream to be `Stream::null(0)`, and the abilities to have the driver's size of a cache line.
pub struct Stager<'a> {
    driver: &'a dyn Driver,
    stream: Stream,
    resources: Resources,
    /// Whether the driver's answers to `reaches` hold for this stream and these abilities.
    knows_reach: bool,
    staging: PhantomData<&'a mut [u8]>,
}

impl<'a> Stager<'a> {
    /// A stager on one stream of a driver. The buffer may have any size above 0; a larger one means
    /// fewer copies. Only its whole cache lines and aligned words are used.
    ///
    /// # Safety
    ///
    /// The stream stays live, and its device has these abilities and can reach the buffer.
    pub unsafe fn new(
        driver: &'a dyn Driver,
        stream: Stream,
        abilities: Abilities,
        staging: &'a mut [u8],
    ) -> Result<Self> {
        ensure!(!staging.is_empty(), else InvalidSize,
            "staging is empty"; "a transfer needs some room");
        let knows_reach = stream == Stream::null(0)
            && abilities.cache_line_bytes == driver.engine_abilities().cache_line_bytes;
        // A driver that says nothing of its reach may maintain the cache within `copy`. That works
        // only if the processor does not unpack from the buffer while the engine writes it.
        let double_buffers = knows_reach && driver.reaches(addresses(staging));
        let resources = Resources::new(abilities, staging, double_buffers)?;
        Ok(Self { driver, stream, resources, knows_reach, staging: PhantomData })
    }

    /// Copies from the processor's memory to the device's, after the stream's earlier work, and
    /// returns when the destination holds the data. If the device's side is not aligned as the
    /// abilities demand, the error is `NotSupported`.
    ///
    /// # Safety
    ///
    /// The processor can read the source's elements, the device can write the destination's, the
    /// two share no byte, and nothing else writes either during the call.
    pub unsafe fn set(&mut self, request: &Request) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.run(self.plan_set(request)?) }
    }

    /// Copies from the device's memory to the processor's, as [`set`](Self::set) does the reverse.
    ///
    /// # Safety
    ///
    /// As for `set`, with the device reading and the processor writing.
    pub unsafe fn get(&mut self, request: &Request) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.run(self.plan_get(request)?) }
    }

    /// The plan that [`set`](Self::set) would follow, once the stream's earlier work is done.
    pub fn plan_set(&self, request: &Request) -> Result<Plan> {
        let src = Access::of_host(self.knows_reach && self.driver.reaches(request.src_span()));
        Plan::new(request, [src, Access::Engine], &self.resources)
    }

    /// The plan that [`get`](Self::get) would follow, once the stream's earlier work is done.
    pub fn plan_get(&self, request: &Request) -> Result<Plan> {
        let (span, line_bytes) = (request.dst_span(), self.resources.abilities.cache_line_bytes);
        // The caller lends only the elements, so a line that holds a gap is not the transfer's.
        let is_dense = span.len() == request.payload_bytes();
        let is_owned = line_bytes == 1 || (is_dense && owns_lines(&span, &span, line_bytes));
        let dst = Access::of_host(is_owned && self.knows_reach && self.driver.reaches(span));
        Plan::new(request, [Access::Engine, dst], &self.resources)
    }

    /// # Safety
    ///
    /// The plan is this stager's, and its sides are as `set` or `get` needs them.
    unsafe fn run(&mut self, plan: Plan) -> Result<()> {
        // SAFETY: the caller vouches for the sides, `new` was promised the stream and the abilities,
        // and the buffer is borrowed here.
        unsafe {
            // Earlier work may use the processor's side. Only a staged download leaves that side
            // alone until its own first wait.
            if plan.flow != Flow::Download {
                self.driver.wait_stream(self.stream)?;
            }
            Run::new(self.driver, self.stream, plan).finish()
        }
    }
}

impl fmt::Debug for Stager<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stager").field("stream", &self.stream).finish_non_exhaustive()
    }
}

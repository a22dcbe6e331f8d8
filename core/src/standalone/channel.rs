//! Safe transfers between slices.

use core::fmt;
use core::marker::PhantomData;

use bytemuck::Pod;

use super::Region;
use super::cache::owns_lines;
use super::plan::{Access, Plan, Resources, addresses};
use super::run::Run;
use crate::{Driver, Result, Stream, ensure};

/// Copies strided arrays between slices, with a [`Driver`]'s engine where that helps.
///
/// | The driver [`reaches`](Driver::reaches) | Who moves the bytes |
/// |---|---|
/// | both slices | The engine, with no staging |
/// | one slice | The engine moves that side, and the processor the other. They work at the same time, on two parts of the staging buffer |
/// | neither | The processor |
///
/// The processor also does a transfer alone if it is not aligned for the engine, if it would take
/// copies of only a few bytes each, or if it needs staging and there is none. An engine that is not
/// coherent writes only cache lines that lie wholly within the destination's slice, so align such a
/// slice to cache lines. [`plan`](Self::plan) shows the choice, which any release may change.
pub struct Channel<'a, D: ?Sized> {
    driver: &'a D,
    resources: Resources,
    staging: PhantomData<&'a mut [u8]>,
}

// SAFETY: a channel is a `&D` and a `&mut [u8]`.
unsafe impl<D: Sync + ?Sized> Send for Channel<'_, D> {}
// SAFETY: as for `Send`.
unsafe impl<D: Sync + ?Sized> Sync for Channel<'_, D> {}

impl<'a, D: Driver + ?Sized> Channel<'a, D> {
    /// A channel on the driver's `Stream::null(0)`. All channels of one driver share that stream, so
    /// a driver that serves several must go on reporting a failure until the program resets it.
    ///
    /// The driver must reach the staging buffer, which may be empty. A larger one means fewer
    /// copies. Only its whole cache lines and aligned words are used.
    pub fn new(driver: &'a D, staging: &'a mut [u8]) -> Result<Self> {
        ensure!(staging.is_empty() || driver.reaches(addresses(staging)), else InvalidPointer,
            "staging is at {:p}", staging.as_ptr();
            "Driver::reaches must be true of the staging buffer");
        let resources = Resources::new(driver.engine_abilities(), staging, true)?;
        Ok(Self { driver, resources, staging: PhantomData })
    }

    /// Copies a region of `src` to `dst`, and leaves the rest of `dst` as it was.
    ///
    /// If the region is refused, nothing is written. If the driver fails, any part of the region
    /// may have been. The engine has stopped by the time this call returns or unwinds.
    pub fn copy<T: Pod>(&mut self, region: &Region, src: &[T], dst: &mut [T]) -> Result<()> {
        // SAFETY: both slices and the channel are borrowed until `finish` returns or unwinds.
        unsafe { self.begin(region, src, dst) }?.as_mut().map_or(Ok(()), Run::finish)
    }

    /// The plan that [`copy`](Self::copy) would follow, or `None` if the region is empty.
    pub fn plan<T: Pod>(&self, region: &Region, src: &[T], dst: &[T]) -> Result<Option<Plan>> {
        self.plan_raw(region, src, core::ptr::from_ref(dst).cast_mut())
    }

    fn plan_raw<T>(&self, region: &Region, src: *const [T], dst: *mut [T]) -> Result<Option<Plan>> {
        let Some(request) = region.request(src, dst)? else { return Ok(None) };
        let line_bytes = self.resources.abilities.cache_line_bytes;
        let reads = self.driver.reaches(request.src_span());
        let writes = self.driver.reaches(request.dst_span())
            && owns_lines(&addresses(dst), &request.dst_span(), line_bytes);
        Plan::new(&request, [reads, writes].map(Access::of_host), &self.resources).map(Some)
    }

    /// A transfer that has taken no step yet, or `None` if the region is empty.
    ///
    /// # Safety
    ///
    /// Until the transfer ends, `src` is as good as a `&[T]` and `dst` as a `&mut [T]`, and the
    /// channel is not used.
    pub(super) unsafe fn begin<T: Pod>(
        &mut self,
        region: &Region,
        src: *const [T],
        dst: *mut [T],
    ) -> Result<Option<Run<'a, D>>> {
        let plan = self.plan_raw(region, src, dst)?;
        // SAFETY: a plan uses the stream only if the driver reaches some memory, and the driver then
        // vouches for this stream and its abilities. The region lies within the slices, as do the
        // lines that the engine writes, and any bytes make a valid `T`.
        Ok(plan.map(|plan| unsafe { Run::new(self.driver, Stream::null(0), plan) }))
    }
}

impl<D: ?Sized> fmt::Debug for Channel<'_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Channel")
            .field("abilities", &self.resources.abilities)
            .finish_non_exhaustive()
    }
}

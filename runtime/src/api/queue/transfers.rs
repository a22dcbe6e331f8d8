//! A queue's transfers: from views to a request, and from a request to the right lane.

use std::slice;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use wharf_core::plan::Mode;
use wharf_core::platform::{EventKind, Memory};
use wharf_core::queue::QueueFlags;
use wharf_core::sides::{Direction, Sides};
use wharf_core::transfer::Transfer;
use wharf_core::{Error, MAX_RANK, Request, Result, error};

use super::Queue;
use super::profile::Stamps;
use crate::api::view::{Origin, RawView};
use crate::engine::{KeepAlive, OwnedEvent, StreamState};
use crate::os::lock;
use crate::submit::{self, Order};
use crate::{View, ViewMut, Wharf};

/// The end of one async transfer.
pub(crate) struct Completion {
    marker: OwnedEvent,
    pub(crate) lane: Arc<StreamState>,
    /// The other lanes of the transfers that it follows, however indirectly. Its own stream goes on
    /// when a device fails under one of those, whose workers may still be at the same memory.
    followed: Vec<Arc<StreamState>>,
    wharf: Wharf,
    /// The ends of its parts, where those are on several lanes. They have no parts of their own.
    parts: Vec<Arc<Self>>,
    /// The first error of a poll, which the wait reports too: not everyone who polls can.
    failure: OnceLock<Box<Error>>,
}

impl Completion {
    /// The end of a transfer that consists of these, if there are any.
    pub(crate) fn of_all(parts: Vec<Arc<Self>>) -> Result<Option<Self>> {
        let Some(Self { lane, wharf, .. }) = parts.last().map(Arc::as_ref) else { return Ok(None) };
        let (marker, lane, wharf) =
            (OwnedEvent::new(lane.gpu(), EventKind::Awaited)?, Arc::clone(lane), wharf.clone());
        lane.record(&marker)?;
        Ok(Some(Self {
            marker,
            lane,
            followed: Vec::new(),
            wharf,
            parts,
            failure: OnceLock::new(),
        }))
    }

    pub(crate) fn poll(&self) -> Result<bool> {
        let polled = self.check_polls().and_then(|()| self.ask());
        polled.inspect_err(|error| _ = self.failure.get_or_init(|| Box::new(error.clone())))
    }

    fn check_polls(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |error| Err(Error::clone(error)))
    }

    fn ask(&self) -> Result<bool> {
        self.wharf.runtime().platform()?;
        let own = self.lane.poll_for(&self.marker)?;
        let done =
            self.parts.iter().try_fold(own, |done, part| part.poll().map(|it| it && done))?;
        if done { self.check_followed().map(|()| true) } else { Ok(false) }
    }

    /// On an error too, the transfer touches no more memory.
    pub(crate) fn wait(&self) -> Result<()> {
        self.wharf.runtime().platform()?;
        let own = self.check_polls().and(self.lane.wait_for(&self.marker));
        self.parts.iter().map(|part| part.wait()).fold(own, Result::and).and(self.check_followed())
    }

    fn check_followed(&self) -> Result<()> {
        self.followed.iter().map(|lane| lane.check()).fold(Ok(()), Result::and)
    }

    /// The lanes of this transfer, of its parts, and of all that those follow.
    fn lanes(&self) -> impl Iterator<Item = &Arc<StreamState>> {
        let ends = self.parts.iter().map(Arc::as_ref).chain([self]);
        ends.flat_map(|end| end.followed.iter().chain([&end.lane]))
    }
}

/// The request between two views, for a queue of this runtime. They must have one shape, or else
/// one is a vector, whose elements go with the other's in the order of axis 0 running fastest.
pub(crate) fn request<T: Pod>(
    queue: &Queue,
    src: &RawView,
    dst: &RawView,
) -> Result<Option<Request>> {
    queue.check_origin("src", src)?;
    queue.check_origin("dst", dst)?;
    pair::<T>(src, dst)
}

/// The same for any queue.
#[inline]
pub(crate) fn pair<T: Pod>(src: &RawView, dst: &RawView) -> Result<Option<Request>> {
    let shape = if src.shape().len() == 1 { dst.shape() } else { src.shape() };
    let strides = |view: &RawView| -> Option<heapless::Vec<i64, MAX_RANK>> {
        match *view.strides() {
            ref strides if view.shape() == shape => {
                Some(strides.iter().map(|&stride| stride as i64).collect())
            }
            [mut stride] if src.len() == dst.len() => Some(
                shape
                    .iter()
                    .map(|&extent| {
                        let next = stride.wrapping_mul(extent as isize);
                        std::mem::replace(&mut stride, next) as i64
                    })
                    .collect(),
            ),
            _ => None,
        }
    };
    let (Some(src_strides), Some(dst_strides)) = (strides(src), strides(dst)) else {
        return Err(
            error!(InvalidSize, "src has shape {:?} and dst {:?}", src.shape(), dst.shape();
            "the two must have one shape, or one must be a vector with as many elements as the other"),
        );
    };
    let shape: heapless::Vec<i64, MAX_RANK> = shape.iter().map(|&extent| extent as i64).collect();
    Request::strided(
        &shape,
        size_of::<T>() as i64,
        src.start,
        &src_strides,
        dst.start,
        &dst_strides,
    )
}

/// How a transfer is to be ordered, besides by its queue.
#[derive(Default)]
pub(super) struct Extras<'a> {
    pub(super) source: Option<&'a KeepAlive>,
    /// Where the sides are, if that is known already.
    pub(super) sides: Option<Sides>,
    pub(super) after: &'a [Option<Arc<Completion>>],
    /// Whether Rust's borrows keep the memory valid, which they cannot do for a graph.
    pub(super) borrowed: bool,
}

/// Transfers. The two sides must have one shape, or else one is a vector, whose elements go with
/// the other's in the order of axis 0 running fastest.
impl Queue {
    /// Copies from any memory to any other, after the queue's earlier work, and returns when the
    /// destination holds the data. Only the destination's elements are written, never its gaps.
    ///
    /// ```
    /// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
    /// # let queue = wharf.device(0)?.queue()?;
    /// use wharf::ViewMut;
    ///
    /// let on_device = queue.upload(&[1u32, 2, 3])?;
    /// let mut host = [9u32; 5];
    /// queue.copy(&on_device, ViewMut::vector(&mut host, 3, 2)?)?;
    /// assert_eq!(host, [1, 9, 2, 9, 3]);
    /// # Ok::<(), wharf::Error>(())
    /// ```
    pub fn copy<'a, 'b, T: Pod>(
        &self,
        src: impl Into<View<'a, T>>,
        dst: impl Into<ViewMut<'b, T>>,
    ) -> Result<()> {
        // SAFETY: both views are borrowed until the call returns.
        unsafe { self.transfer_views(Direction::Copy, src.into(), dst.into(), Mode::Blocking) }
    }

    /// As [`copy`](Self::copy), but refuses unless it goes from the host to the device.
    pub fn set<'a, 'b, T: Pod>(
        &self,
        src: impl Into<View<'a, T>>,
        dst: impl Into<ViewMut<'b, T>>,
    ) -> Result<()> {
        // SAFETY: as for `copy`.
        unsafe { self.transfer_views(Direction::Set, src.into(), dst.into(), Mode::Blocking) }
    }

    /// As [`copy`](Self::copy), but refuses unless it goes from the device to the host.
    pub fn get<'a, 'b, T: Pod>(
        &self,
        src: impl Into<View<'a, T>>,
        dst: impl Into<ViewMut<'b, T>>,
    ) -> Result<()> {
        // SAFETY: as for `copy`.
        unsafe { self.transfer_views(Direction::Get, src.into(), dst.into(), Mode::Blocking) }
    }

    /// Enqueues a copy and returns without waiting for it, whatever the memory. [`scope`](crate::scope)
    /// and [`copy_owned`](Self::copy_owned) do that safely. If this fails, none of it is in flight.
    ///
    /// # Safety
    ///
    /// The elements of both views stay valid until the queue has passed the transfer, however long
    /// the views were borrowed for. From when the queue reaches it, nothing else touches the
    /// destination's elements or writes the source's. In a graph, that holds for each run.
    pub unsafe fn copy_async<'a, 'b, T: Pod>(
        &self,
        src: impl Into<View<'a, T>>,
        dst: impl Into<ViewMut<'b, T>>,
    ) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.transfer_views(Direction::Copy, src.into(), dst.into(), Mode::Async) }
    }

    /// Writes `value` to every element of `dst`, in any memory.
    pub fn fill<'a, T: Pod>(&self, dst: impl Into<ViewMut<'a, T>>, value: T) -> Result<()> {
        // SAFETY: the view is borrowed until the call returns.
        unsafe { self.fill_view(dst.into(), value, Mode::Blocking) }
    }

    /// Enqueues a fill and returns without waiting for it.
    ///
    /// # Safety
    ///
    /// As for the destination of [`copy_async`](Self::copy_async).
    pub unsafe fn fill_async<'a, T: Pod>(
        &self,
        dst: impl Into<ViewMut<'a, T>>,
        value: T,
    ) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.fill_view(dst.into(), value, Mode::Async) }
    }

    /// # Safety
    ///
    /// As for [`transfer`](Self::transfer).
    unsafe fn transfer_views<T: Pod>(
        &self,
        direction: Direction,
        src: View<'_, T>,
        dst: ViewMut<'_, T>,
        mode: Mode,
    ) -> Result<()> {
        let Some(request) = request::<T>(self, src.raw(), dst.raw())? else { return Ok(()) };
        // SAFETY: the caller's contract is the same.
        unsafe { self.transfer(direction, &request, mode) }
    }

    /// # Safety
    ///
    /// As for the destination of [`transfer`](Self::transfer).
    unsafe fn fill_view<T: Pod>(&self, dst: ViewMut<'_, T>, value: T, mode: Mode) -> Result<()> {
        let Some(request) = request::<T>(self, dst.raw(), dst.raw())? else { return Ok(()) };
        // SAFETY: the value can be read now, and the caller vouches for the destination.
        unsafe { self.fill_from(&request.with_element((&raw const value).cast()), mode) }
    }

    /// Refuses another runtime's device memory, which this back end would take for the host's.
    #[inline]
    pub(crate) fn check_origin(&self, name: &str, view: &RawView) -> Result<()> {
        if matches!(view.origin, Origin::Runtime(other) if other != self.device.wharf.runtime().id)
        {
            return Err(error!(
                InvalidPointer,
                "{name} is device memory of another runtime than the queue's"
            ));
        }
        Ok(())
    }

    /// Does a transfer, or with `Mode::Async` enqueues it.
    ///
    /// # Safety
    ///
    /// As for [`copy_async`](Self::copy_async), of the request's elements.
    #[doc(hidden)]
    pub unsafe fn transfer(
        &self,
        direction: Direction,
        request: &impl Transfer,
        mode: Mode,
    ) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.submit(direction, request, mode, &Extras::default()) }.map(drop)
    }

    /// Fills the request's destination with its first source element, which is read during the call.
    ///
    /// # Safety
    ///
    /// That element is valid now. The destination is as for [`transfer`](Self::transfer).
    #[doc(hidden)]
    pub unsafe fn fill_from(&self, request: &Request, mode: Mode) -> Result<()> {
        // SAFETY: the caller vouches for the element.
        let value = unsafe { self.fill_value(request) }?;
        let (request, source) =
            (request.clone().with_element(value.as_ptr()), Arc::new(value) as KeepAlive);
        let extras = Extras { source: Some(&source), ..Extras::default() };
        // SAFETY: the transfer keeps the source, and the caller vouches for the destination.
        unsafe { self.submit(Direction::Copy, &request, mode, &extras) }.map(drop)
    }

    /// A copy of the request's first source element. The processor keeps off managed memory, so
    /// from there the device fetches it, behind the queue's earlier work.
    ///
    /// # Safety
    ///
    /// That element is valid now.
    unsafe fn fill_value(&self, request: &Request) -> Result<Vec<u8>> {
        let ((element, bytes), gpu) = (request.first_element(), self.device.gpu()?);
        match gpu.platform.locate(gpu.index, element.addr()..element.addr() + bytes)?.memory {
            memory if memory.is_host() => {
                // SAFETY: the caller vouches for the element, and the processor may read it.
                Ok(unsafe { slice::from_raw_parts(element, bytes) }.into())
            }
            Memory::Managed => {
                let mut value = vec![0; bytes];
                if let Some(fetch) =
                    Request::vector(1, bytes as i64, element, 1, value.as_mut_ptr(), 1)?
                {
                    // SAFETY: the caller vouches for the element, and `value` has room for it.
                    unsafe { self.transfer(Direction::Get, &fetch, Mode::Blocking) }?;
                }
                Ok(value)
            }
            memory => Err(
                error!(InvalidPointer, "the value is {element:p}, in {memory}"; "a fill takes it from the host"),
            ),
        }
    }

    /// Enqueues a copy behind these others, and gives its end.
    ///
    /// # Safety
    ///
    /// As for [`copy_async`](Self::copy_async), until the completion has been waited for.
    pub(crate) unsafe fn copy_after(
        &self,
        request: &impl Transfer,
        after: &[Option<Arc<Completion>>],
    ) -> Result<Completion> {
        // SAFETY: the caller's contract is the same.
        self.completing(after, |extras| unsafe {
            self.submit(Direction::Copy, request, Mode::Async, extras)
        })
    }

    /// Gives the end of the borrowed transfer that `submit` enqueues, behind these others.
    pub(super) fn completing(
        &self,
        after: &[Option<Arc<Completion>>],
        submit: impl FnOnce(&Extras<'_>) -> Result<Arc<StreamState>>,
    ) -> Result<Completion> {
        let marker = OwnedEvent::new(self.device.gpu()?, EventKind::Awaited)?;
        let lane = submit(&Extras { after, borrowed: true, ..Extras::default() })?;
        lane.record(&marker).or_else(|error| lane.halt(error))?;
        let mut followed = Vec::<Arc<StreamState>>::new();
        for other in after.iter().flatten().flat_map(|end| end.lanes()) {
            // A transfer of another runtime has been waited for.
            if Arc::ptr_eq(&other.runtime, &lane.runtime)
                && !followed.iter().chain([&lane]).any(|known| Arc::ptr_eq(known, other))
            {
                followed.push(Arc::clone(other));
            }
        }
        Ok(Completion {
            marker,
            lane,
            followed,
            wharf: self.device.wharf.clone(),
            parts: Vec::new(),
            failure: OnceLock::new(),
        })
    }

    /// Gives the lane that the transfer went on. An error leaves none of it in flight.
    ///
    /// # Safety
    ///
    /// As for [`transfer`](Self::transfer).
    unsafe fn submit(
        &self,
        direction: Direction,
        request: &impl Transfer,
        mode: Mode,
        extras: &Extras<'_>,
    ) -> Result<Arc<StreamState>> {
        // SAFETY: the caller's contract is the same.
        unsafe {
            self.submit_by(direction, request, mode, extras, |lane, order| submit::run(lane, order))
        }
    }

    /// As [`submit`](Self::submit), with `run` in the place of [`submit::run`].
    ///
    /// # Safety
    ///
    /// As for [`transfer`](Self::transfer).
    #[inline]
    pub(super) unsafe fn submit_by<T: Transfer>(
        &self,
        direction: Direction,
        request: &T,
        mode: Mode,
        extras: &Extras<'_>,
        run: impl FnOnce(&StreamState, &Order<'_, T>) -> Result<()>,
    ) -> Result<Arc<StreamState>> {
        let (runtime, lanes) = (self.device.wharf.runtime(), self.lanes()?);
        let find = || Sides::find(lanes.main.platform(), self.device.index(), direction, request);
        let mut sides = extras.sides.map_or_else(find, Ok)?;
        if extras.source.is_some() {
            // Even in a page that someone has pinned, only the processor is to read Wharf's copy.
            sides.src = Memory::Unknown;
        }
        let (lane, mode) = match mode {
            Mode::Blocking => {
                lanes.main.refuse_capture("a blocking transfer")?;
                (lanes.join()?, mode)
            }
            _ if !lanes.main.is_capturing()? => (lanes.choose(&sides), mode),
            _ if extras.borrowed => {
                return Err(error!(
                    NotSupported,
                    "the stream is capturing, and a graph outlives any borrow"
                ));
            }
            _ => (&lanes.main, Mode::Captured),
        };
        let (lane, profiling) = (Arc::clone(lane), lanes.flags.contains(QueueFlags::PROFILING));
        // A blocking transfer must not hold up the calls that only change the queue.
        let _lanes = (mode != Mode::Blocking).then_some(lanes);

        for earlier in extras.after.iter().flatten().flat_map(|end| end.parts.iter().chain([end])) {
            match earlier.wharf.runtime().id == runtime.id {
                true if Arc::ptr_eq(&earlier.lane, &lane) => {}
                true => lane.follow(&earlier.marker)?,
                false => earlier.wait()?,
            }
        }
        let profiled = profiling && mode != Mode::Captured;
        let stamps = profiled.then(|| Stamps::start(&lane, request.payload_bytes())).transpose()?;
        let staging_bytes =
            self.state.options.staging_bytes.unwrap_or(runtime.settings.staging_bytes);
        let order = Order { direction, request, sides, mode, staging_bytes, source: extras.source };
        run(&lane, &order)?;
        if let Some(stamps) = stamps {
            let ended = lock(&self.state.profile).end(&lane, stamps);
            let settled =
                if mode == Mode::Blocking { ended.and_then(|()| lane.wait()) } else { ended };
            settled.or_else(|error| lane.halt(error))?;
        }
        Ok(lane)
    }
}

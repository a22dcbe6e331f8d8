//! Many members in one call: by pointers, by indices, or as a list of unrelated transfers.
//!
//! This file ties batches to views and their borrows. `members` and `indices` make the tables that
//! the core describes, and `raw` makes what a queue runs.

mod indices;
mod members;
mod raw;

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use wharf_core::batch::IndexedAxis;
use wharf_core::{Request, Result, ensure, error};

pub use indices::Indices;
pub use members::Members;

use crate::api::queue::request_between;
use crate::api::view::{Origin, RawView};
use crate::submit::RawBatch;
use crate::{Queue, View, ViewMut};

/// Many transfers that run as one, and share its slots and launches.
///
/// The members are unordered. The sources are all on the host or all in one kind of one device's
/// memory, and so are the destinations. [`Queue::copy_batch`] runs a batch, any number of times.
///
/// ```
/// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
/// # let queue = wharf.device(0)?.queue()?;
/// use wharf::Batch;
///
/// // Two edges of a 3 × 3 grid on the device, each into an array of its own.
/// let grid = queue.upload(&[1, 2, 3, 4, 5, 6, 7, 8, 9])?;
/// let (mut left, mut top) = ([0; 3], [0; 3]);
/// let mut edges = Batch::new();
/// edges.push(grid.matrix(3, 3, 3)?.pick(1, 0)?, &mut left)?;
/// edges.push(grid.matrix(3, 3, 3)?.pick(0, 0)?, &mut top)?;
/// queue.copy_batch(&mut edges)?;
/// assert_eq!((left, top), ([1, 2, 3], [1, 4, 7]));
/// # Ok::<(), wharf::Error>(())
/// ```
///
/// It borrows its members for as long as it can be run:
///
/// ```compile_fail,E0506
/// # fn f(queue: &wharf::Queue, mut device: wharf::DeviceBuffer<u8>) -> wharf::Result<()> {
/// let (mut host, mut batch) = ([1], wharf::Batch::new());
/// batch.push(&host, &mut device)?;
/// host[0] = 2;
/// queue.copy_batch(&mut batch)
/// # }
/// ```
#[derive(Default)]
pub struct Batch<'a> {
    /// `None` if the batch was made from indices.
    members: Option<Members>,
    /// The element size and the views of the last push, whose layouts the next may repeat.
    last: Option<(usize, RawView, RawView)>,
    /// The runtime that owns device memory among the members.
    runtime: Option<u64>,
    /// What a queue runs. It is built when it is first needed after a push.
    raw: Option<RawBatch>,
    borrows: PhantomData<&'a mut [u8]>,
}

// SAFETY: a batch only describes borrowed bytes, and running it takes an exclusive reference.
unsafe impl Send for Batch<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Batch<'_> {}

impl<'a> Batch<'a> {
    /// A batch with no members.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a transfer, whose shapes are as for [`Queue::copy`]. This undoes [`prepare`](Self::prepare).
    /// A batch that was made from indices takes no more members. An error leaves the batch unchanged.
    pub fn push<T: Pod>(
        &mut self,
        src: impl Into<View<'a, T>>,
        dst: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        let (src, dst) = (*src.into().raw(), *dst.into().raw());
        ensure!(self.members.is_some() || self.raw.is_none(), else InvalidValue,
            "the batch was made from indices"; "it takes no more members");
        let runtime = owner(self.runtime, &src, &dst)?;
        let alike = |a: &RawView, b: &RawView| a.axes().eq(b.axes());
        let repeats = (self.last.as_ref()).is_some_and(|last| {
            last.0 == size_of::<T>() && alike(&last.1, &src) && alike(&last.2, &dst)
        });
        let members = self.members.get_or_insert_default();
        if repeats {
            members.repeat(src.start, dst.start)?;
        } else if let Some(request) = request_between::<T>(&src, &dst)? {
            members.push(request)?;
            self.last = Some((size_of::<T>(), src, dst));
        }
        (self.runtime, self.raw) = (runtime, None);
        Ok(())
    }

    /// Slice `indices[i]` of `src` along `axis` goes to slice `i` of `dst`. In a matrix, axis 0 picks
    /// rows and axis 1 columns. An index out of range is an `InvalidValue`.
    ///
    /// ```
    /// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
    /// # let queue = wharf.device(0)?.queue()?;
    /// use wharf::{Batch, View};
    ///
    /// let (table, mut picked) = ([10, 11, 20, 21, 30, 31], queue.zeros::<i32>(4)?);
    /// let table = View::matrix(&table, 2, 3, 2)?;
    /// queue.copy_batch(&mut Batch::gather(table, 1, &[2u32, 0], picked.matrix_mut(2, 2, 2)?)?)?;
    /// assert_eq!(queue.download(&picked)?, [30, 31, 10, 11]);
    /// # Ok::<(), wharf::Error>(())
    /// ```
    pub fn gather<'i, T: Pod>(
        src: impl Into<View<'a, T>>,
        axis: usize,
        indices: impl Into<Indices<'i>>,
        dst: impl Into<ViewMut<'a, T>>,
    ) -> Result<Self> {
        Self::from_indices(src.into(), dst.into(), axis, [Some(indices.into()), None])
    }

    /// Slice `i` of `src` along `axis` goes to slice `indices[i]` of `dst`. An index that is out of
    /// range or repeated is an `InvalidValue`.
    pub fn scatter<'i, T: Pod>(
        src: impl Into<View<'a, T>>,
        axis: usize,
        indices: impl Into<Indices<'i>>,
        dst: impl Into<ViewMut<'a, T>>,
    ) -> Result<Self> {
        Self::from_indices(src.into(), dst.into(), axis, [None, Some(indices.into())])
    }

    /// A gather and a scatter at once: slice `from[i]` of `src` along `axis` goes to slice `to[i]`
    /// of `dst`.
    pub fn indexed<'i, T: Pod>(
        src: impl Into<View<'a, T>>,
        axis: usize,
        from: impl Into<Indices<'i>>,
        to: impl Into<Indices<'i>>,
        dst: impl Into<ViewMut<'a, T>>,
    ) -> Result<Self> {
        Self::from_indices(src.into(), dst.into(), axis, [Some(from.into()), Some(to.into())])
    }

    fn from_indices<T: Pod>(
        src: View<'a, T>,
        dst: ViewMut<'a, T>,
        axis: usize,
        indices: [Option<Indices<'_>>; 2],
    ) -> Result<Self> {
        let (src, dst) = (src.raw(), dst.raw());
        // On a side with indices, their number replaces the extent of the axis.
        let side = |view: &RawView, indices: Option<Indices<'_>>| -> Result<_> {
            let ((extent, stride), mut shape) = (view.axis(axis)?, view.shape_i64());
            shape[axis] = indices.map_or(extent, Indices::len) as i64;
            let picked_from = indices.map(|_| extent as i64);
            Ok((shape, IndexedAxis { stride: stride as i64, picked_from }))
        };
        let ((mut shape, src_axis), (other, dst_axis)) =
            (side(src, indices[0])?, side(dst, indices[1])?);
        ensure!(shape == other, else InvalidSize,
            "with their indices, src has shape {shape:?} and dst {other:?}";
            "the two must have one shape");
        let count = shape[axis];
        shape[axis] = count.min(1);
        let (elem_bytes, from, to) = (size_of::<T>() as i64, src.strides_i64(), dst.strides_i64());
        let raw = match Request::strided(&shape, elem_bytes, src.start, &from, dst.start, &to)? {
            Some(first) => RawBatch::indexed(first, count as usize, [src_axis, dst_axis], indices)?,
            None => RawBatch::default(),
        };
        Ok(Self { runtime: owner(None, src, dst)?, raw: Some(raw), ..Self::default() })
    }

    /// Does the work that each run would otherwise repeat: it finds which memory the members are
    /// in, and uploads their table to the queue's device. The batch then runs only on that device's
    /// queues, and a copy within the device takes one launch. Dropping it waits for Wharf's
    /// transfers in flight.
    ///
    /// A destination that overlaps another member is an `InvalidValue`.
    pub fn prepare(&mut self, queue: &Queue) -> Result<()> {
        let raw = self.raw(queue)?;
        raw.check_disjoint()?;
        raw.prepare(queue)
    }

    /// The same batch without its borrows, so that a time loop can use the arrays between runs.
    ///
    /// # Safety
    ///
    /// During each run, the members' elements are valid, and nothing else touches the destinations'
    /// or writes the sources'. If the batch is prepared, they stay the same kind of memory.
    pub unsafe fn detach(self) -> Batch<'static> {
        let Self { members, last, runtime, raw, .. } = self;
        Batch { members, last, runtime, raw, borrows: PhantomData }
    }

    /// The batch in the form that a queue runs.
    pub(crate) fn raw(&mut self, queue: &Queue) -> Result<&mut RawBatch> {
        ensure!(self.runtime.is_none_or(|id| id == queue.device().wharf.runtime().id),
            else InvalidPointer,
            "a member is device memory of another runtime than the queue's");
        let raw = match self.raw.take() {
            Some(raw) => raw,
            None => self.members.get_or_insert_default().batch()?,
        };
        Ok(self.raw.insert(raw))
    }
}

/// The only runtime that owns device memory among the members so far and these two views.
fn owner(known: Option<u64>, src: &RawView, dst: &RawView) -> Result<Option<u64>> {
    [src, dst].into_iter().try_fold(known, |known, view| match view.origin {
        Origin::Runtime(id) if known.is_some_and(|known| known != id) => {
            Err(error!(InvalidPointer, "the members are device memory of two runtimes"))
        }
        Origin::Runtime(id) => Ok(Some(id)),
        _ => Ok(known),
    })
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").finish_non_exhaustive()
    }
}

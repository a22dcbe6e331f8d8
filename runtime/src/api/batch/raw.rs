//! A batch with its table and no borrows, as a queue runs it.

use std::fmt;
use std::sync::Arc;

use wharf_core::batch::{Batch, Form, IndexedAxis, Uniform};
use wharf_core::sides::{Direction, Sides};
use wharf_core::{Request, Result};

use super::indices::{Indices, check_distinct};
use crate::engine::Allocation;
use crate::os::heap;
use crate::{Device, Queue};

/// A table, which the jobs that read it share.
#[derive(Clone)]
pub(crate) struct Words(pub(crate) Arc<Vec<i64>>);

impl AsRef<[i64]> for Words {
    fn as_ref(&self) -> &[i64] {
        &self.0
    }
}

/// What a prepared batch knows ahead.
pub(crate) struct Prepared {
    pub(crate) sides: Sides,
    /// The table where kernels read it, if they need one.
    pub(crate) copy: Option<Arc<Allocation>>,
    pub(crate) device: Device,
}

impl Drop for Prepared {
    fn drop(&mut self) {
        // A run may still be reading the copy. A failure is the device's, and waits report it.
        let _ = crate::raw::drain(&self.device.wharf);
    }
}

/// A valid batch, which by default is empty. Whoever runs it vouches that no destination overlaps
/// another member.
#[derive(Default)]
pub struct RawBatch {
    pub(crate) batch: Option<Batch<Words>>,
    pub(crate) prepared: Option<Prepared>,
}

impl RawBatch {
    pub(super) fn new(form: Form, table: Arc<Vec<i64>>) -> Self {
        // SAFETY: each constructor made the form with this table, which nothing changes while it is
        // shared. The caller that runs the batch guarantees the rest.
        Self { batch: Some(unsafe { Batch::new(form, Words(table)) }), prepared: None }
    }

    /// A batch of one or more members at these addresses. `layout` has fewer than `MAX_RANK` axes.
    pub fn pointers(
        layout: &Request,
        sources: impl ExactSizeIterator<Item = usize>,
        destinations: impl ExactSizeIterator<Item = usize>,
    ) -> Result<Self> {
        assert!(Uniform::suits(layout) && sources.len() == destinations.len());
        let mut table = heap::with_capacity(sources.len().saturating_mul(2))?;
        table.extend(sources.map(|address| address as i64));
        table.extend(destinations.map(|address| address as i64));
        Ok(Self::new(Form::Uniform(Uniform::pointers(layout, &mut table)?), Arc::new(table)))
    }

    /// A batch of `count` members. `member` is the one at index 0 of both sides, and has fewer than
    /// `MAX_RANK` axes. Each side that is picked from has `count` indices, and no other has any.
    pub fn indexed(
        member: Request,
        count: usize,
        along: [IndexedAxis; 2],
        indices: [Option<Indices<'_>>; 2],
    ) -> Result<Self> {
        assert!(Uniform::suits(&member));
        assert_eq!(
            indices.map(|list| list.map(Indices::len)),
            along.map(|side| side.picked_from.and(Some(count)))
        );
        let mut table =
            heap::with_capacity(count.saturating_mul(indices.iter().flatten().count()))?;
        indices.iter().flatten().for_each(|indices| indices.append_to(&mut table));
        let uniform = Uniform::indexed(member, count, along, &table)?;
        if let Some(extent) = along[1].picked_from {
            check_distinct(&table[table.len() - count..], extent as usize)?;
        }
        Ok(Self::new(Form::Uniform(uniform), Arc::new(table)))
    }

    /// Refuses a destination that overlaps another member.
    pub fn check_disjoint(&self) -> Result<()> {
        let Some(batch) = &self.batch else { return Ok(()) };
        batch.check_disjoint(&mut heap::collect(batch.side_entries())?)
    }

    /// Refuses a member that is in the wrong memory for this queue, or that leaves its allocation.
    pub fn check_memory(&self, queue: &Queue) -> Result<()> {
        let (Some(batch), gpu) = (&self.batch, queue.device().gpu()?) else { return Ok(()) };
        Sides::find(&*gpu.platform, gpu.index, Direction::Copy, batch).map(drop)
    }

    /// Whether it moves nothing.
    pub const fn is_empty(&self) -> bool {
        self.batch.is_none()
    }
}

impl fmt::Debug for RawBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RawBatch")
            .field("prepared", &self.prepared.is_some())
            .finish_non_exhaustive()
    }
}

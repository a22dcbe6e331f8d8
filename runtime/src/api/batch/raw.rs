//! Makes and prepares batches that have no borrows.

use std::sync::Arc;

use wharf_core::batch::{Form, IndexedAxis, Uniform};
use wharf_core::layout::Layout;
use wharf_core::plan::{Mode, Plan, Situation};
use wharf_core::sides::{Direction, Sides};
use wharf_core::transfer::Transfer;
use wharf_core::{Request, Result};

use super::indices::{Indices, check_distinct};
use crate::Queue;
use crate::engine::Allocation;
use crate::os::heap;
use crate::submit::{Prepared, RawBatch, situation};

impl RawBatch {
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
        let uniform = Uniform::pointers(layout, &mut table)?;
        // SAFETY: the form was made with this table.
        Ok(unsafe { Self::new(Form::Uniform(uniform), Arc::new(table)) })
    }

    /// A batch of `count` members. `member` is the one at index 0 of both sides, and has fewer than
    /// `MAX_RANK` axes. Each indexed side has `count` indices, and a side that is not indexed has
    /// none.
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
        // SAFETY: the form was made with this table.
        Ok(unsafe { Self::new(Form::Uniform(uniform), Arc::new(table)) })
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

    /// Finds which memory the members are in, and uploads the batch's table if a kernel will read
    /// it.
    pub fn prepare(&mut self, queue: &Queue) -> Result<()> {
        // An earlier copy of the table may be for another device.
        (self.prepared, self.has_copy) = (None, false);
        let (Some(batch), device) = (&self.batch, queue.device()) else { return Ok(()) };
        let (runtime, gpu) = (device.wharf.runtime(), device.gpu()?);
        let sides = Sides::find(&*gpu.platform, gpu.index, Direction::Copy, batch)?;
        let (gpu, mut copy) = (runtime.gpu(sides.device)?, None);
        if let Some(table) = self.table(&sides) {
            let heap_in = |mode| {
                let situation =
                    Situation { has_table: true, ..situation(runtime, gpu, sides, mode) };
                let summary = batch.layout(situation.lead()).summary(situation.abilities.max_pitch);
                Plan::new(&summary, &situation).map(|plan| plan.table)
            };
            if let Some(heap) = heap_in(Mode::Blocking)?.or(heap_in(Mode::Async)?) {
                queue.refuse_capture("the preparing of a batch")?;
                gpu.load_kernels(&runtime.log)?;
                let start =
                    copy.insert(Arc::new(Allocation::new(gpu, heap, table.bytes())?)).start();
                // SAFETY: the table is borrowed, and the copy is new, for the length of the call.
                unsafe {
                    queue.transfer(Direction::Copy, &table.upload_to(start)?.0, Mode::Blocking)
                }?;
                *self = table.batch_with(start);
            }
        }
        let (runtime, _hold) = (Arc::clone(runtime), Arc::new(device.clone()));
        self.prepared = Some(Prepared { sides, copy, device: device.index(), runtime, _hold });
        Ok(())
    }
}

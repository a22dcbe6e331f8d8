//! A batch with its table and no borrows, as a queue runs it.

use std::fmt;
use std::sync::Arc;

use wharf_core::batch::{Along, Batch, Form, Uniform};
use wharf_core::sides::Sides;
use wharf_core::{Request, Result, error};

use super::indices::{Indices, check_distinct};
use crate::Device;
use crate::engine::Allocation;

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
    pub(super) fn new(form: Form, table: Vec<i64>) -> Self {
        // SAFETY: each constructor makes the form with this table, and the type passes the rest on.
        Self { batch: Some(unsafe { Batch::new(form, Words(Arc::new(table))) }), prepared: None }
    }

    /// Members with this layout, which has fewer than `MAX_RANK` axes, at one or more addresses.
    pub fn pointers(
        layout: &Request,
        sources: impl ExactSizeIterator<Item = usize>,
        destinations: impl ExactSizeIterator<Item = usize>,
    ) -> Result<Self> {
        assert!(Uniform::suits(layout) && sources.len() == destinations.len());
        let mut table = table_for(sources.len().saturating_mul(2))?;
        table.extend(sources.map(|address| address as i64));
        table.extend(destinations.map(|address| address as i64));
        Ok(Self::new(Form::Uniform(Uniform::pointers(layout, &mut table)?), table))
    }

    /// `count` members like the one at index 0 of both sides, which has fewer than `MAX_RANK` axes.
    /// A side has `count` indices exactly if it is picked from.
    pub fn indexed(
        member: Request,
        count: usize,
        along: [Along; 2],
        indices: [Option<Indices<'_>>; 2],
    ) -> Result<Self> {
        assert!(Uniform::suits(&member));
        assert_eq!(
            indices.map(|list| list.map(Indices::len)),
            along.map(|side| side.picked_from.and(Some(count)))
        );
        let mut table = table_for(count.saturating_mul(indices.iter().flatten().count()))?;
        indices.iter().flatten().for_each(|indices| indices.append_to(&mut table));
        let uniform = Uniform::indexed(member, count, along, &table)?;
        if let Some(extent) = along[1].picked_from {
            check_distinct(&table[table.len() - count..], extent as usize)?;
        }
        Ok(Self::new(Form::Uniform(uniform), table))
    }

    /// Whether it moves nothing.
    pub const fn is_empty(&self) -> bool {
        self.batch.is_none()
    }
}

fn table_for(words: usize) -> Result<Vec<i64>> {
    let mut table = Vec::new();
    let reserved = table.try_reserve_exact(words);
    reserved
        .map(|()| table)
        .map_err(|_| error!(MemoryError, "there is no room for a table of {words} entries"))
}

impl fmt::Debug for RawBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RawBatch")
            .field("prepared", &self.prepared.is_some())
            .finish_non_exhaustive()
    }
}

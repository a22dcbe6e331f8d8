//! A batch that owns its table and borrows nothing, and the upload of that table for the kernels.

use std::sync::Arc;
use std::{fmt, ptr};

use wharf_core::batch::{Batch, Form};
use wharf_core::platform::Heap;
use wharf_core::sides::Sides;
use wharf_core::{Request, Result, error};

use crate::engine::{Allocation, Gpu, KeepAlive, Runtime, StreamState};

/// A batch's table, which the jobs that read it share.
#[derive(Clone)]
pub(crate) struct Table(Arc<Vec<i64>>);

impl AsRef<[i64]> for Table {
    fn as_ref(&self) -> &[i64] {
        &self.0
    }
}

/// A validated batch, empty by default. The caller that runs it guarantees that no destination
/// overlaps another member.
#[derive(Default)]
pub struct RawBatch {
    pub(crate) batch: Option<Batch<Table>>,
    /// Whether the batch already points to a copy of the table that kernels can read.
    pub(crate) has_copy: bool,
    pub(crate) prepared: Option<Prepared>,
}

/// The state that preparing a batch computes in advance.
pub(crate) struct Prepared {
    pub(crate) sides: Sides,
    /// A copy of the table in memory that kernels can read, if they need one.
    pub(crate) copy: Option<Arc<Allocation>>,
    pub(crate) device: u32,
    pub(crate) runtime: Arc<Runtime>,
    /// The application's reference to the runtime. It is declared last, so that it is dropped last.
    pub(crate) _hold: KeepAlive,
}

impl Prepared {
    pub(super) fn check_device(&self, stream: &StreamState) -> Result<()> {
        if !Arc::ptr_eq(&self.runtime, &stream.runtime) || self.device != stream.stream().device {
            return Err(
                error!(InvalidDevice, "the batch was prepared for device {} of its runtime", self.device;
                "a prepared batch runs on that device's queues only"),
            );
        }
        Ok(())
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        // A transfer may still be reading the copy. Any error is the device's, and waits report it.
        let _ = self.runtime.drain();
    }
}

impl RawBatch {
    /// # Safety
    ///
    /// The form was made with this table, which nothing changes while it is shared.
    pub(crate) unsafe fn new(form: Form, table: Arc<Vec<i64>>) -> Self {
        // SAFETY: the caller vouches for the table, and this type passes the rest of the contract on.
        let batch = unsafe { Batch::new(form, Table(table)) };
        Self { batch: Some(batch), ..Self::default() }
    }

    /// Whether the batch moves nothing.
    pub const fn is_empty(&self) -> bool {
        self.batch.is_none()
    }

    /// The part of the table that kernels need for these sides, unless they already have a copy.
    pub(crate) fn table(&self, sides: &Sides) -> Option<TableUpload<'_>> {
        let batch = self.batch.as_ref().filter(|_| !self.has_copy)?;
        let words = batch.words_for_device(sides);
        let (first, words) = (words.start, &batch.table().0[words]);
        (!words.is_empty()).then_some(TableUpload { batch, first, words })
    }
}

impl fmt::Debug for RawBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prepared = self.prepared.is_some();
        f.debug_struct("RawBatch").field("prepared", &prepared).finish_non_exhaustive()
    }
}

/// The words of a batch's table that its kernels need.
pub(crate) struct TableUpload<'a> {
    batch: &'a Batch<Table>,
    first: usize,
    words: &'a [i64],
}

impl TableUpload<'_> {
    pub(crate) const fn bytes(&self) -> usize {
        size_of_val(self.words)
    }

    /// Returns a request that uploads the words to `copy`, and the owner of its source.
    pub(crate) fn upload_to(&self, copy: *mut u8) -> Result<(Request, KeepAlive)> {
        let request =
            Request::vector(self.bytes() as i64, 1, self.words.as_ptr().cast(), 1, copy, 1)?;
        Ok((request.expect("there is at least one word"), Arc::clone(&self.batch.table().0) as _))
    }

    /// Copies the words to pinned memory that lives until finalize, since a graph may run any time.
    pub(super) fn copy_for_graphs(&self, gpu: &Gpu) -> Result<*mut u8> {
        let copy = Arc::new(Allocation::new(gpu, Heap::Pinned, self.bytes())?);
        gpu.keep_for_graphs(&copy);
        // SAFETY: the new allocation is host memory of that size.
        unsafe { ptr::copy_nonoverlapping(self.words.as_ptr().cast(), copy.start(), self.bytes()) };
        Ok(copy.start())
    }

    /// Returns a batch whose kernels read the words from `copy`.
    pub(crate) fn batch_with(&self, copy: *mut u8) -> RawBatch {
        let batch = Some(self.batch.with_copy(self.first, copy));
        RawBatch { batch, has_copy: true, prepared: None }
    }
}

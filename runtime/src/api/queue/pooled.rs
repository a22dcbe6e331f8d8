//! Memory from the device's pool, which is allocated and freed in a queue's order.

use std::ptr::{self, NonNull};

use wharf_core::{Error, Result, Status};

use super::Queue;
use crate::engine::StreamState;

/// The work that may still be using memory when it is freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UsedBy {
    /// Only the work on the queue that frees it.
    Queue,
    /// That work, and Wharf's async transfers and launches on all other queues.
    AllQueues,
}

impl Queue {
    /// Allocates for the queue's later work. A size of 0 returns null.
    #[doc(hidden)]
    pub fn allocate_pooled(&self, bytes: usize) -> Result<*mut u8> {
        let streams = self.streams()?;
        if bytes == 0 {
            return Ok(ptr::null_mut());
        }
        let (stream, pool) = (&streams.main, &streams.main.gpu().pool);
        stream.refuse_capture("an allocation")?;
        let start = pool.lock().allocate(stream, bytes)?;
        // SAFETY: after an error the stream is done, and nothing else has seen the allocation.
        let undo = |_: &_| _ = unsafe { pool.lock().free(None, start) };
        stream.record_after(|| streams.fork()).inspect_err(undo)?;
        self.trace(format_args!("new pooled allocation of {bytes} bytes at {start:p}"));
        Ok(start.as_ptr())
    }

    /// Frees an allocation of the device's pool in stream order, after the work that `used_by`
    /// names. The host does not block. Null succeeds, and any other pointer that is not such an
    /// allocation is an error.
    ///
    /// # Safety
    ///
    /// If the pointer is an allocation, no buffer owns it, and only that work still uses it.
    #[doc(hidden)]
    pub unsafe fn free_pooled(&self, start: *mut u8, used_by: UsedBy) -> Result<()> {
        let Some(start) = NonNull::new(start) else { return Ok(()) };
        let streams = self.streams()?;
        streams.main.refuse_capture("a free")?;
        let stream = streams.join()?;
        if used_by == UsedBy::AllQueues {
            stream.enqueue_wait_for_all_transfers()?;
        }
        // SAFETY: the stream now follows every user.
        unsafe { stream.gpu().pool.lock().free(Some(stream), start) }?;
        self.trace(format_args!("end of the pooled allocation at {start:p}"));
        // The memory is no longer the caller's, so an error must not make it try again. A device
        // that has failed is reported by the next wait.
        if let Err(error) = stream.record_after(|| Ok(())) {
            self.warn_of_blocking_free(&error);
        }
        Ok(())
    }

    /// As [`free_pooled`](Self::free_pooled), for a destructor. If this thread cannot use the
    /// queue, it blocks until the memory is no longer used.
    ///
    /// # Safety
    ///
    /// As for [`free_pooled`](Self::free_pooled), and the allocation is the caller's.
    pub(crate) unsafe fn release_pooled(&self, start: NonNull<u8>, used_by: UsedBy) {
        // SAFETY: the caller's contract is the same.
        let freed = unsafe { self.free_pooled(start.as_ptr(), used_by) };
        if let Err(error) = freed
            && let Ok(gpu) = self.device.gpu()
        {
            // The work has stopped even if this wait fails, and a later wait reports the error.
            let _ = self.device.wharf.runtime().drain();
            if used_by == UsedBy::Queue {
                let _ = self.wait_for_streams();
            }
            // SAFETY: nothing uses the memory any more.
            let _ = unsafe { gpu.pool.lock().free(None, start) };
            self.warn_of_blocking_free(&error);
        }
    }

    /// Waits for the application's work on the queue too, from any thread, and leaves its errors
    /// for a later wait. A capturing stream cannot be waited for.
    fn wait_for_streams(&self) -> Result<()> {
        match self.streams() {
            Ok(streams) if streams.main.is_capturing() == Ok(true) => Ok(()),
            Ok(streams) => streams.each(StreamState::wait),
            Err(_) => self.device.wait(),
        }
    }

    /// Logs a driver error that a free cannot return to any caller.
    fn warn_of_blocking_free(&self, cause: &Error) {
        if matches!(cause.status(), Status::DriverError | Status::MemoryError) {
            let log = &self.device.wharf.runtime().log;
            log.warn(format_args!("freeing pooled memory had to wait: {cause}"));
        }
    }
}

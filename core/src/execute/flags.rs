//! Synchronises a job by flags: two counters in pinned memory, which the stream and the workers
//! write and wait for with no help from the driver's threads.
//!
//! The flags belong to a ring and only count up, wrapping. Each job that passes through that ring
//! takes the next range of numbers: one for its start, and one for each piece.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::{Exchange, Executor, Job, Synchronizer};
use crate::layout::Layout;
use crate::sync::{AtomicU32, fence};
use crate::{Result, Status};

/// A flag on a cache line of its own, since the device polls it across the link.
#[derive(Debug, Default)]
#[repr(C, align(128))]
struct Flag(AtomicU32);

/// The flags of one ring. All zeros is their state before the first job.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Flags {
    /// The pieces that the device has moved.
    moved: Flag,
    /// The pieces that the host has finished.
    finished: Flag,
    /// The end of the last range that was handed out.
    issued: Flag,
    /// Always 0, for a stream to try its calls on.
    spare: Flag,
}

/// One job's range of a ring's flags.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    base: u32,
    pieces: usize,
}

/// How far `flag` is beyond `value`, if it is.
fn beyond(flag: u32, value: u32) -> Option<usize> {
    usize::try_from(flag.wrapping_sub(value) as i32).ok().filter(|&distance| distance > 0)
}

impl Ticket {
    /// The value of a flag once the job has started, and this many of its pieces are done.
    fn number(self, pieces: usize) -> u32 {
        self.base.wrapping_add(pieces as u32 + 1)
    }
}

impl Flags {
    /// The most pieces that a job may have, so that wrapped numbers still compare.
    pub const MAX_PIECES: usize = 1 << 24;

    /// Whether the driver takes flags on this stream. Having the calls does not mean that it does,
    /// so this enqueues a wait that is met already and a write that changes nothing.
    ///
    /// # Safety
    ///
    /// The stream is live. The flags are in pinned memory, and stay there until it has passed both.
    pub unsafe fn are_taken_by(&self, executor: &Executor<'_>) -> Result<bool> {
        let (Executor { driver, stream, .. }, flag) = (*executor, &self.spare.0);
        // SAFETY: the caller vouches for the stream and the flag.
        let tried = unsafe {
            driver
                .stream_wait_value(stream, flag, 0)
                .and_then(|()| driver.stream_write_value(stream, flag, 0))
        };
        match tried {
            Err(error) if error.status() == Status::NotSupported => Ok(false),
            tried => tried.map(|()| true),
        }
    }

    /// Takes the range for the next job on the ring's stream.
    pub fn issue(&self, pieces: usize) -> Ticket {
        Ticket { base: self.issued.0.fetch_add(pieces as u32 + 1, Relaxed), pieces }
    }

    /// Whether the stream has reported that it is within the job, or beyond it.
    pub fn has_started(&self, ticket: Ticket) -> bool {
        beyond(self.moved.0.load(Relaxed), ticket.base).is_some()
    }

    /// Passes the stream's progress on to the job, does one piece if any is ready, and reports that
    /// to the stream. Returns whether it did a piece.
    ///
    /// # Safety
    ///
    /// The ticket is this job's, from these flags, and the job runs by [`ByFlags`] with both.
    pub unsafe fn work<S: Layout + ?Sized>(&self, ticket: Ticket, job: &Job<S>) -> bool {
        if let Some(count) = beyond(self.moved.0.load(Acquire), ticket.base) {
            device_fence();
            // SAFETY: only the stream writes that flag, behind the steps that it counts.
            unsafe { job.device_reached((count - 1).min(ticket.pieces)) };
        }
        let worked = job.work();
        if worked {
            // Of two threads that finish neighbouring pieces at once, one must see both.
            fence(SeqCst);
            self.raise(ticket.number(job.finished()));
        }
        worked
    }

    /// Whether the device and the host are both done with a job, and so with its ring.
    pub fn is_done<S: Layout + ?Sized>(&self, ticket: Ticket, job: &Job<S>) -> bool {
        let moved = beyond(ticket.number(ticket.pieces), self.moved.0.load(Acquire)).is_none();
        device_fence();
        moved && job.finished() == ticket.pieces
    }

    /// Ends every wait of a job, and brings both flags to the end of its range, so that the next
    /// job starts from there however this one went. The stream has reached the job, or has stopped.
    pub fn settle(&self, ticket: Ticket) {
        let end = ticket.number(ticket.pieces);
        self.raise(end);
        // If the stream stopped within an earlier job, that one would take its pieces for moved.
        if beyond(ticket.base, self.moved.0.load(Relaxed)).is_none() {
            raise(&self.moved.0, end);
        }
    }

    fn raise(&self, finished: u32) {
        device_fence();
        raise(&self.finished.0, finished);
    }
}

/// Extends the acquiring load before it, or the releasing store after it, to the device.
///
/// Rust's orderings are promises among threads. On Arm they need hold only within the inner
/// shareable domain, and a device may be outside it. The barrier is a full one, since a raised flag
/// also says that a slot has been read, and it covers what this thread has seen of other workers.
/// x86-64 has one order for threads and devices alike.
pub(super) fn device_fence() {
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: the instruction only orders accesses to memory.
    unsafe {
        core::arch::asm!("dmb osh", options(nostack, preserves_flags));
    }
}

fn raise(flag: &AtomicU32, value: u32) {
    // An error means that another thread has raised it further.
    let _ = flag.fetch_update(Release, Relaxed, |old| beyond(value, old).map(|_| value));
}

/// Enqueues each exchange as a write and a wait. A write wakes no thread, so a worker must poll.
#[derive(Debug)]
pub struct ByFlags<'a> {
    flags: &'a Flags,
    ticket: Ticket,
    awaited: usize,
}

impl<'a> ByFlags<'a> {
    /// The synchronizer for the job that has this ticket.
    ///
    /// # Safety
    ///
    /// The flags are in pinned memory, and stay there until the stream has passed the job.
    pub const unsafe fn new(flags: &'a Flags, ticket: Ticket) -> Self {
        Self { flags, ticket, awaited: 0 }
    }
}

impl Synchronizer for ByFlags<'_> {
    unsafe fn exchange(&mut self, executor: &Executor<'_>, exchange: Exchange) -> Result<()> {
        let Executor { driver, stream, .. } = *executor;
        // The last write always comes, since it tells that the device is done with the ring.
        if let Some(moved) = if exchange.last { Some(self.ticket.pieces) } else { exchange.moved } {
            // SAFETY: the caller vouches for the stream, and `new` was promised the flags.
            unsafe {
                driver.stream_write_value(stream, &self.flags.moved.0, self.ticket.number(moved))
            }?;
        }
        if exchange.needed > self.awaited {
            self.awaited = exchange.needed;
            let number = self.ticket.number(exchange.needed);
            // SAFETY: as above.
            unsafe { driver.stream_wait_value(stream, &self.flags.finished.0, number) }?;
        }
        Ok(())
    }
}

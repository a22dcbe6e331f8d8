//! What the executor needs of a device: a way to enqueue work on a stream, and to wait for it.
//!
//! A driver translates and decides nothing. Everything that reaches it has been validated and cut
//! to its [`Abilities`]. Host and device share one address space.

use core::ops::Range;
use core::ptr;

use crate::sync::AtomicU32;
use crate::{Result, error};

/// A driver's identifier for one of its objects. Wharf never dereferences it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub *mut cty::c_void);

// SAFETY: a handle is only a name. Using it takes an unsafe call to the driver that made it.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Handle {
    /// The null handle. As a stream it is the device's default one.
    pub const NULL: Self = Self(ptr::null_mut());
}

/// A sequence of work that a device runs in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stream {
    /// The device's number.
    pub device: u32,
    /// The driver's handle.
    pub handle: Handle,
}

impl Stream {
    /// The null stream of `device`.
    pub const fn null(device: u32) -> Self {
        Self { device, handle: Handle::NULL }
    }
}

/// A point in a stream that can be waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// The device's number. An event is recorded only on streams of that device.
    pub device: u32,
    /// The driver's handle.
    pub handle: Handle,
}

/// A loaded kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function(pub Handle);

/// What a device can do. Start from [`MINIMAL`](Self::MINIMAL), and set the fields that differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Abilities {
    /// The largest pitch of a [`BoxCopy`], in bytes. At 0, every copy is a single row.
    pub max_pitch: usize,
    /// The largest width of a copy, in bytes. It is at least `alignment_bytes`.
    pub max_width: usize,
    /// The most rows in each plane of a copy. It is at least 1.
    pub max_height: usize,
    /// The most planes in a copy. It is at least 1.
    pub max_depth: usize,
    /// A power of two that must divide the addresses, the pitches and the width of every copy.
    pub alignment_bytes: usize,
    /// The size of the processor's cache lines, a power of two, if the device is not coherent with
    /// the cache. It is 1 if the device is coherent, or if there is no cache.
    pub cache_line_bytes: usize,
    /// Whether Wharf's kernels run on the device.
    #[doc(hidden)]
    pub kernels: bool,
    /// Whether streams can write flags in pinned memory, and wait for them.
    #[doc(hidden)]
    pub flags: bool,
    /// Whether a running kernel and the host see each other's writes to pinned memory, in order.
    #[doc(hidden)]
    pub streaming: bool,
    /// Whether the driver's copies take pageable memory, which they stage themselves.
    #[doc(hidden)]
    pub copies_pageable: bool,
    /// The longest contiguous upload whose source the driver may read during the call.
    #[doc(hidden)]
    pub eager_upload_bytes: usize,
    /// The number of multiprocessors, which sizes a kernel's grid.
    #[doc(hidden)]
    pub multiprocessors: u32,
    /// Whether the device and the host share their physical memory.
    #[doc(hidden)]
    pub integrated: bool,
    /// Whether the device, and the driver's copies, use pageable memory through the host's page tables.
    #[doc(hidden)]
    pub host_page_tables: bool,
    /// Whether the driver's copies between managed memory and managed or pinned memory block the host.
    #[doc(hidden)]
    pub managed_copies_block: bool,
}

impl Abilities {
    /// A coherent device that copies one contiguous run at a time, of any length and alignment.
    pub const MINIMAL: Self = Self {
        max_pitch: 0,
        max_width: usize::MAX,
        max_height: usize::MAX,
        max_depth: usize::MAX,
        alignment_bytes: 1,
        cache_line_bytes: 1,
        kernels: false,
        flags: false,
        streaming: false,
        copies_pageable: false,
        eager_upload_bytes: 0,
        multiprocessors: 1,
        integrated: false,
        host_page_tables: false,
        managed_copies_block: false,
    };
}

/// One side of a [`BoxCopy`]. Row `y` of plane `z` starts at `start + (z * rows + y) * pitch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pitched {
    /// The first byte.
    pub start: *mut u8,
    /// Bytes from one row to the next: at least the copy's width, and at most
    /// [`Abilities::max_pitch`] unless the copy is a single row.
    pub pitch: usize,
    /// Rows from one plane to the next: at least the copy's height.
    pub rows: usize,
}

/// A copy of `depth` planes of `height` rows of `width` bytes. None of the three is 0, and the
/// sides share no byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoxCopy {
    /// Where the bytes come from. It is only read.
    pub src: Pitched,
    /// Where they go.
    pub dst: Pitched,
    /// Bytes in a row.
    pub width: usize,
    /// Rows in a plane.
    pub height: usize,
    /// Planes.
    pub depth: usize,
}

impl BoxCopy {
    /// A copy of one contiguous run.
    pub const fn row(src: *const u8, dst: *mut u8, width: usize) -> Self {
        let src = Pitched { start: src.cast_mut(), pitch: width, rows: 1 };
        Self { src, dst: Pitched { start: dst, ..src }, width, height: 1, depth: 1 }
    }

    /// The bytes of all the rows.
    pub const fn bytes(&self) -> usize {
        self.width * self.height * self.depth
    }
}

/// A launch of a kernel on a one-dimensional grid.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// The kernel.
    pub function: Function,
    /// Blocks in the grid.
    pub blocks: u32,
    /// Threads in a block.
    pub threads: u32,
    /// The kernel's parameters, laid out as it expects them. They are copied during the call.
    pub arguments: &'a [u8],
}

/// A host function that runs in stream order. It makes no driver call and does not unwind.
#[derive(Clone, Copy, Debug)]
pub struct Callback {
    /// Called with `data`, and with whether the stream's earlier work succeeded.
    pub run: unsafe fn(data: *const (), succeeded: bool),
    /// The argument of `run`.
    pub data: *const (),
}

// SAFETY: whoever enqueues a callback vouches that it may run on any thread.
unsafe impl Send for Callback {}

/// A device's streams, as the executor uses them.
///
/// A driver for a plain DMA engine needs only [`copy`](Self::copy) and
/// [`wait_stream`](Self::wait_stream) to serve a [`Stager`](crate::Stager). For the safe transfers
/// of a [`Channel`](crate::Channel), it also says what memory the engine [`reaches`](Self::reaches).
///
/// # Safety
///
/// - The work of one stream takes effect in the order of the calls that enqueued it, after the
///   host's earlier writes, and touches only the bytes that it names.
/// - A call that fails has enqueued nothing.
/// - Once a wait has returned, or a poll has said yes, the work in question touches no more
///   memory and its writes are visible to the caller. That holds after a wait that *fails* too:
///   a wait may fail only when the device has stopped.
/// - If [`reaches`](Self::reaches) ever returns true, `Stream::null(0)` is always live. That stream
///   can then run any copy that keeps the limits of [`engine_abilities`](Self::engine_abilities),
///   between ranges for which `reaches` returned true.
/// - If the device is not coherent with the processor's cache, the host's writes and the device's
///   need be visible to each other only after [`clean_for_engine`](Self::clean_for_engine) and
///   [`invalidate_after_engine`](Self::invalidate_after_engine). The abilities then give the true size of a line.
pub unsafe trait Driver {
    /// Enqueues a copy.
    ///
    /// # Safety
    ///
    /// The stream is live. The source's rows stay readable, and the destination's writable, until
    /// the copy has run.
    unsafe fn copy(&self, stream: Stream, copy: &BoxCopy) -> Result<()>;

    /// Waits until the stream has done all its work.
    ///
    /// # Safety
    ///
    /// The stream is live.
    unsafe fn wait_stream(&self, stream: Stream) -> Result<()>;

    /// Whether the stream has done all its work. A transfer that is polled calls this in place of
    /// [`wait_stream`](Self::wait_stream). The default waits, and then returns true.
    ///
    /// # Safety
    ///
    /// The stream is live.
    unsafe fn is_stream_idle(&self, stream: Stream) -> Result<bool> {
        // SAFETY: the caller vouches for the stream.
        unsafe { self.wait_stream(stream) }.map(|()| true)
    }

    /// The limits that a [`Channel`](crate::Channel) keeps. The default is [`Abilities::MINIMAL`].
    fn engine_abilities(&self) -> Abilities {
        Abilities::MINIMAL
    }

    /// Whether the device can access all of these addresses of the processor's memory, so that
    /// they need no staging. The default is false.
    fn reaches(&self, _addresses: Range<usize>) -> bool {
        false
    }

    /// Writes the dirty cache lines at these addresses back to memory, and returns when that is
    /// done. The range consists of whole lines. The default does nothing.
    ///
    /// Wharf maintains the cache only if [`Abilities::cache_line_bytes`] is above 1.
    fn clean_for_engine(&self, _addresses: Range<usize>) {}

    /// Discards the cache lines at these addresses, so that the processor next reads them from
    /// memory. The range consists of whole lines. The default does nothing.
    ///
    /// # Safety
    ///
    /// The caller has exclusive access to the range, and has not written it since it was cleaned.
    unsafe fn invalidate_after_engine(&self, _addresses: Range<usize>) {}

    /// Enqueues a kernel.
    ///
    /// # Safety
    ///
    /// The stream is live, the function is loaded on its device, and the arguments meet the
    /// kernel's own contract until it has run.
    #[doc(hidden)]
    unsafe fn launch(&self, _stream: Stream, _launch: &Launch<'_>) -> Result<()> {
        unsupported("kernels")
    }

    /// Records the event, which completes when the stream's work so far is done.
    ///
    /// # Safety
    ///
    /// Both are live, and of the same device.
    #[doc(hidden)]
    unsafe fn record_event(&self, _stream: Stream, _event: Event) -> Result<()> {
        unsupported("events")
    }

    /// Whether the event's latest record has completed. An event that was never recorded has.
    ///
    /// # Safety
    ///
    /// The event is live.
    #[doc(hidden)]
    unsafe fn poll_event(&self, _event: Event) -> Result<bool> {
        unsupported("events")
    }

    /// Holds the stream's later work until the event's latest record, on any device, is done.
    ///
    /// # Safety
    ///
    /// Both are live during the call.
    #[doc(hidden)]
    unsafe fn stream_wait_event(&self, _stream: Stream, _event: Event) -> Result<()> {
        unsupported("events")
    }

    /// Enqueues a store to a flag, which releases the stream's earlier writes.
    ///
    /// # Safety
    ///
    /// The stream is live, and the flag stays in pinned memory until the store has run.
    #[doc(hidden)]
    unsafe fn stream_write_value(
        &self,
        _stream: Stream,
        _flag: &AtomicU32,
        _value: u32,
    ) -> Result<()> {
        unsupported("stream flags")
    }

    /// Holds the stream's later work until the flag has reached `value`. The counts wrap, so that
    /// means until their difference, as a signed number, is not negative.
    ///
    /// # Safety
    ///
    /// The stream is live, and the flag stays in pinned memory until the wait has ended.
    #[doc(hidden)]
    unsafe fn stream_wait_value(
        &self,
        _stream: Stream,
        _flag: &AtomicU32,
        _value: u32,
    ) -> Result<()> {
        unsupported("stream flags")
    }

    /// Enqueues a callback, which holds the stream's later work until it returns. If this call
    /// succeeds the callback runs exactly once, even if the device fails first.
    ///
    /// # Safety
    ///
    /// The stream is live, and the callback may be run once, on any thread.
    #[doc(hidden)]
    unsafe fn call_back(&self, _stream: Stream, _callback: Callback) -> Result<()> {
        unsupported("callbacks")
    }
}

fn unsupported<T>(ability: &str) -> Result<T> {
    Err(error!(NotSupported, "this driver has no {ability}"))
}

//! Makes the checks that a GPU's driver or hardware would make, and then enqueues the work.

use std::ops::Range;
use std::sync::atomic::AtomicU32;

use wharf_core::cast::CastArguments;
use wharf_core::kernel::Walk;
use wharf_core::platform::Memory;
use wharf_core::{
    BoxCopy, Callback, Driver, Event, Launch, Pitched, Result, Stream, ensure, error,
};
use wharf_shim::lock;

use crate::batch::BatchLaunch;
use crate::devices::{MAX_PITCH, THREADS_PER_BLOCK};
use crate::modules::Entry;
use crate::strided::{Axis, StridedCopy};
use crate::timeline::Command;
use crate::{Host, kernel};

/// As in CUDA, `copy` has finished with pageable memory when it returns. It takes a snapshot of a
/// source up to this size without waiting for the stream, and waits for a larger copy to run.
const SNAPSHOT_BYTES: usize = 64 << 10;

const SOURCE: &str = "the source";
const DESTINATION: &str = "the destination";

// SAFETY: a stream's work runs in order on one thread, which dequeues it under a lock, and touches
// only the memory that it names. `enqueue` is the last step of each call that can fail, and adds
// all or nothing. Waits and polls use `SyncPoint`s, which acquire the writes of the work before
// them.
unsafe impl Driver for Host {
    unsafe fn copy(&self, stream: Stream, copy: &BoxCopy) -> Result<()> {
        check_box(copy)?;
        let mut strided = strided_copy(copy);
        let [src, dst] = strided.spans()?;
        let pageable = |what, span| self.memory_of(what, span).map(|kind| kind == Memory::Pageable);
        let (from_pageable, mut wait) = (pageable(SOURCE, &src)?, pageable(DESTINATION, &dst)?);

        // The rows of a side do not overlap, so the payload is no more than its span.
        let payload = copy.bytes();
        let mut snapshot = Vec::new();
        wait |= from_pageable && payload > SNAPSHOT_BYTES;
        if from_pageable && !wait {
            snapshot.reserve_exact(payload);
            let dense =
                Pitched { start: snapshot.as_mut_ptr(), pitch: copy.width, rows: copy.height };
            // SAFETY: the caller vouches for the source, and the new buffer has room for it.
            unsafe { strided_copy(&BoxCopy { dst: dense, ..*copy }).run() };
            strided = strided_copy(&BoxCopy { src: dense, ..*copy });
        }
        let end = self.enqueue(stream, Some(Command::Copy(vec![strided], snapshot)))?;
        if wait {
            end.wait();
        }
        Ok(())
    }

    unsafe fn wait_stream(&self, stream: Stream) -> Result<()> {
        self.ahead_of(stream)?.for_each(|point| point.wait());
        Ok(())
    }

    unsafe fn launch(&self, stream: Stream, launch: &Launch<'_>) -> Result<()> {
        let &Launch { function, blocks, threads, arguments } = launch;
        ensure!(blocks.cast_signed() >= 1 && (1..=THREADS_PER_BLOCK).contains(&threads),
            else DriverError,
            "the launch has {blocks} blocks of {threads} threads";
            "a grid has 1 to 2^31 - 1 blocks of 1 to 1024 threads");
        let Entry::Copy(kernel) = lock(&self.modules).kernel(stream.device, function)? else {
            let cast = CastArguments::from_bytes(arguments)
                .ok_or_else(|| error!(DriverError, "the cast kernel's parameter is not valid"))?;
            cast.samples()
                .try_for_each(|span| self.check_access(stream.device, "a side", &span))?;
            return self.enqueue(stream, Some(Command::Cast(Box::new(cast)))).map(drop);
        };
        if let Some(batch) = BatchLaunch::decode(kernel, arguments)? {
            batch
                .spans()
                .try_for_each(|span| self.check_access(stream.device, "a table or slot", &span))?;
            return self.enqueue(stream, Some(Command::Batch(batch))).map(drop);
        }
        if kernel.walk() == Walk::Columns {
            let (columns, range) = kernel::decode_columns(kernel, arguments)?;
            let at = |offset| columns.runs(offset..offset + 1).next().unwrap_or_default().0;
            let (low, high) = (at(range.start), at(range.end.saturating_sub(1).max(range.start)));
            self.check_access(stream.device, SOURCE, &(low[0]..high[0] + 1))?;
            self.check_access(stream.device, DESTINATION, &(low[1]..high[1] + 1))?;
            return self.enqueue(stream, Some(Command::Columns(columns, range))).map(drop);
        }
        let (copies, carried) = kernel::decode(kernel, arguments)?;
        if let Some([src, dst]) = spans(&copies)? {
            match kernel.walk() {
                Walk::Carry => check_carried(&carried, &src)?,
                _ => self.check_access(stream.device, SOURCE, &src)?,
            }
            self.check_access(stream.device, DESTINATION, &dst)?;
        }
        let swap = kernel.walk() == Walk::Swap;
        let work = if swap { Command::Swap(copies) } else { Command::Copy(copies, carried) };
        self.enqueue(stream, Some(work)).map(drop)
    }

    unsafe fn record_event(&self, stream: Stream, event: Event) -> Result<()> {
        self.record(stream, event)
    }

    unsafe fn poll_event(&self, event: Event) -> Result<bool> {
        Ok(self.latest_record(event)?.is_none_or(|point| point.is_reached()))
    }

    unsafe fn stream_wait_event(&self, stream: Stream, event: Event) -> Result<()> {
        let pending = self.latest_record(event)?.filter(|point| !point.is_reached());
        self.enqueue(stream, pending.map(Command::Wait)).map(drop)
    }

    unsafe fn stream_write_value(
        &self,
        stream: Stream,
        flag: &AtomicU32,
        value: u32,
    ) -> Result<()> {
        self.check_flag(flag)?;
        self.enqueue(stream, Some(Command::WriteValue(flag, value))).map(drop)
    }

    unsafe fn stream_wait_value(&self, stream: Stream, flag: &AtomicU32, value: u32) -> Result<()> {
        self.check_flag(flag)?;
        self.enqueue(stream, Some(Command::WaitValue(flag, value))).map(drop)
    }

    unsafe fn call_back(&self, stream: Stream, callback: Callback) -> Result<()> {
        self.enqueue(stream, Some(Command::Callback(callback))).map(drop)
    }
}

impl Host {
    /// Checks that a kernel on `device` can touch all of `span`.
    fn check_access(&self, device: u32, what: &str, span: &Range<usize>) -> Result<()> {
        match self.memory_of(what, span)? {
            Memory::Pinned | Memory::Managed => Ok(()),
            Memory::Device(owner) if self.can_access(device, owner) => Ok(()),
            memory => Err(error!(
                DriverError, "{what} of a kernel on device {device} starts in {memory}";
                "a kernel reaches pinned and managed memory, its device's and an enabled peer's"
            )),
        }
    }

    fn check_flag(&self, flag: &AtomicU32) -> Result<()> {
        let address = flag.as_ptr().addr();
        match self.memory_of("the flag", &(address..address + size_of_val(flag)))? {
            Memory::Pinned => Ok(()),
            memory => Err(error!(DriverError, "the flag is in {memory}"; "flags are pinned")),
        }
    }
}

/// The addresses that the copies cover together, in the source and the destination.
fn spans(copies: &[StridedCopy]) -> Result<Option<[Range<usize>; 2]>> {
    let join = |a: Range<usize>, b: Range<usize>| a.start.min(b.start)..a.end.max(b.end);
    copies.iter().try_fold(None, |all: Option<[_; 2]>, strided| {
        let [src, dst] = strided.spans()?;
        Ok(Some(match all {
            Some([all_src, all_dst]) => [join(all_src, src), join(all_dst, dst)],
            None => [src, dst],
        }))
    })
}

fn check_carried(carried: &[u8], span: &Range<usize>) -> Result<()> {
    let bounds = carried.as_ptr_range();
    ensure!(span.start >= bounds.start.addr() && span.end <= bounds.end.addr(), else DriverError,
        "the kernel reads outside the {} bytes that it carries", carried.len());
    Ok(())
}

/// Checks the rules that [`BoxCopy`] and [`Pitched`] state.
fn check_box(copy: &BoxCopy) -> Result<()> {
    let &BoxCopy { src, dst, width, height, depth } = copy;
    ensure!(![width, height, depth].contains(&0), else DriverError,
        "the copy is {width} × {height} × {depth}"; "it is not empty");
    let single_row = (height, depth) == (1, 1);
    for (what, Pitched { pitch, rows, .. }) in [(SOURCE, src), (DESTINATION, dst)] {
        ensure!(pitch >= width && (pitch <= MAX_PITCH || single_row), else DriverError,
            "{what} has a pitch of {pitch} for a width of {width}";
            "a pitch is at least the width, and below 2^31 unless the copy is a single row");
        ensure!(rows >= height, else DriverError,
            "{what} has planes of {rows} rows for a height of {height}";
            "a plane has at least the copy's rows");
    }
    ensure!(src.start.addr().abs_diff(dst.start.addr()) >= width, else DriverError,
        "rows of {width} bytes start at {:p} and {:p}", src.start, dst.start;
        "the sides of a copy share no byte");
    Ok(())
}

fn strided_copy(&BoxCopy { src, dst, width, height, depth }: &BoxCopy) -> StridedCopy {
    // A stride that saturates is either never used, or is refused for leaving its allocation.
    let stride =
        |side: Pitched, rows| side.pitch.saturating_mul(rows).try_into().unwrap_or(isize::MAX);
    let axis = |extent, src_rows, dst_rows| Axis {
        extent,
        src_stride: stride(src, src_rows),
        dst_stride: stride(dst, dst_rows),
    };
    let axes = [axis(height, 1, 1), axis(depth, src.rows, dst.rows)];
    StridedCopy::new(src.start, dst.start, width, axes)
}

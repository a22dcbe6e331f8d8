//! The benchmark's memory, allocated and pinned once for its largest layout.
//!
//! Buffers are filled and read back with the vendor's contiguous copy, so that a bug in Wharf
//! cannot mask itself.

use std::fmt::Display;
use std::mem::MaybeUninit;
use std::slice;

use rayon::prelude::*;
use sysinfo::System;
use wharf::raw::{self, AllocationKind};
use wharf::{Backend, Device};
use wharf_core::platform::Heap;
use wharf_core::quantity::Size;

use super::oracle::{self, CHUNK_BYTES};
use super::vendor::Vendor;
use crate::cases::Case;
use crate::failure::{Failure, Result};
use crate::layout::Memory;

const PAGE_BYTES: usize = 4096;

/// With a smaller staging buffer, call overhead would dominate the filling of a device buffer.
pub(super) const MIN_STAGING_BYTES: usize = 16 << 20;

/// The buffer sizes that are enough for every layout in a set.
#[derive(Clone, Copy, Debug, Default)]
struct BufferSizes {
    host_span: usize,
    device_span: usize,
    payload: usize,
}

impl BufferSizes {
    fn with(self, Case { layout, .. }: &Case) -> Self {
        Self {
            host_span: self.host_span.max(layout.host.span_bytes),
            device_span: self.device_span.max(layout.device.span_bytes),
            payload: self.payload.max(layout.payload_bytes),
        }
    }

    fn span(self) -> usize {
        self.host_span.max(self.device_span)
    }

    fn staging(self) -> usize {
        self.payload.max(self.span().min(MIN_STAGING_BYTES))
    }

    /// The bytes that an [`Arena`] takes on the host, and on the device.
    fn totals(self, memories: &[Memory]) -> [usize; 2] {
        let on_device = memories.iter().filter(|&&memory| memory == Memory::Device).count();
        let sum = |sizes: [usize; 4]| sizes.into_iter().fold(0, usize::saturating_add);
        let host_sides = (memories.len() - on_device) * self.host_span;
        [
            sum([host_sides, self.span(), self.span(), self.staging()]),
            sum([on_device * self.host_span, self.device_span, self.payload, 0]),
        ]
    }
}

/// The free memory. Linux would overcommit beyond it, and kill the process when the pages were
/// touched.
pub(super) struct FreeMemory {
    host_free: u64,
    device_free: u64,
    shared: bool,
}

impl FreeMemory {
    pub(super) fn of(device: &Device) -> Result<Self> {
        let mut system = System::new();
        system.refresh_memory();
        let in_cgroup =
            system.cgroup_limits().map(|group| group.total_memory.saturating_sub(group.rss));
        // If the system reports nothing, as without `/proc`, every figure is 0.
        let in_system = (system.total_memory() > 0).then(|| system.available_memory());
        Ok(Self {
            host_free: in_system.into_iter().chain(in_cgroup).min().unwrap_or(u64::MAX),
            device_free: device.memory_usage()?.free_bytes,
            shared: device.properties().integrated
                || raw::wharf_of(device).backend() == Backend::Host,
        })
    }

    /// Returns an error if these host and device bytes exceed the free memory.
    pub(super) fn check(&self, what: impl Display, [on_host, on_device]: [usize; 2]) -> Result<()> {
        let on_host = on_host.saturating_add(if self.shared { on_device } else { 0 });
        for (place, needed, free) in
            [("host", on_host, self.host_free), ("device", on_device, self.device_free)]
        {
            if needed as u64 > free {
                let (needed, free) = (Size(needed), Size(free));
                return Err(Failure::Input(format!(
                    "{what} does not fit in {place} memory: timing and checking it takes {needed}, \
                     and {free} is free"
                )));
            }
        }
        Ok(())
    }
}

/// The bytes that an [`Arena`] for one layout takes on the host, and on the device.
pub(super) fn total_bytes(case: &Case, memories: &[Memory]) -> [usize; 2] {
    BufferSizes::default().with(case).totals(memories)
}

/// Returns an error for the first layout that does not fit in memory.
pub(super) fn check_fit(device: &Device, cases: &[Case], memories: &[Memory]) -> Result<()> {
    let (free, mut sizes) = (FreeMemory::of(device)?, BufferSizes::default());
    cases.iter().try_for_each(|case| {
        sizes = sizes.with(case);
        free.check(case, sizes.totals(memories))
    })
}

/// A buffer in one kind of memory. A host buffer starts as zeros, with every page touched.
#[derive(Debug)]
pub(super) struct Buffer {
    device: Device,
    memory: Memory,
    start: *mut u8,
    len: usize,
}

impl Buffer {
    pub(super) fn new(device: &Device, memory: Memory, len: usize) -> wharf::Result<Self> {
        let start = match memory {
            Memory::Pageable => raw::allocate_host(raw::wharf_of(device), len, PAGE_BYTES),
            Memory::Pinned => raw::allocate(device, Heap::Pinned, len),
            Memory::Device => raw::allocate(device, Heap::Device, len),
        }?;
        if memory != Memory::Device {
            // SAFETY: the allocation is host memory of `len` bytes, and nobody else has it yet.
            let bytes = unsafe { slice::from_raw_parts_mut(start.cast(), len) };
            bytes.par_chunks_mut(CHUNK_BYTES).for_each(|chunk| chunk.fill(MaybeUninit::new(0_u8)));
        }
        Ok(Self { device: device.clone(), memory, start, len })
    }

    /// The address of the first `len` bytes.
    pub(super) fn start(&self, len: usize) -> *mut u8 {
        assert!(len <= self.len);
        self.start
    }

    /// The first `len` bytes of a buffer on the host.
    pub(super) fn bytes(&mut self, len: usize) -> &mut [u8] {
        assert!(self.memory != Memory::Device && len <= self.len);
        // SAFETY: the bytes are the host's, were initialised, and are borrowed with `self`. Each
        // transfer that is given `start` has ended when its call returns.
        unsafe { slice::from_raw_parts_mut(self.start, len) }
    }

    /// Writes the first `len` bytes. `make` is called to fill each chunk, with the chunk's offset.
    pub(super) fn write(
        &mut self,
        len: usize,
        staging: &mut Staging,
        make: impl Fn(usize, &mut [u8]) + Sync,
    ) -> wharf::Result<()> {
        let make_all = |offset, bytes: &mut [u8]| {
            let chunks = bytes.par_chunks_mut(CHUNK_BYTES).enumerate();
            chunks.for_each(|(index, chunk)| make(offset + index * CHUNK_BYTES, chunk));
        };
        if self.memory != Memory::Device {
            make_all(0, self.bytes(len));
            return Ok(());
        }
        assert!(len <= self.len);
        for offset in (0..len).step_by(staging.buffer.len) {
            let part = staging.buffer.len.min(len - offset);
            make_all(offset, staging.buffer.bytes(part));
            // SAFETY: both buffers hold the part, and both are borrowed.
            unsafe {
                staging.vendor.copy_contiguous([staging.buffer.start, self.start.add(offset)], part)
            }?;
        }
        Ok(())
    }

    /// The offset of the first byte that differs from `expected`.
    pub(super) fn first_difference(
        &mut self,
        expected: &[u8],
        staging: &mut Staging,
    ) -> wharf::Result<Option<usize>> {
        if self.memory != Memory::Device {
            return Ok(first_difference(self.bytes(expected.len()), expected));
        }
        assert!(expected.len() <= self.len);
        let step = staging.buffer.len;
        for (offset, part) in (0..).step_by(step).zip(expected.chunks(step)) {
            // SAFETY: both buffers hold the part, and both are borrowed.
            unsafe {
                staging
                    .vendor
                    .copy_contiguous([self.start.add(offset), staging.buffer.start], part.len())
            }?;
            if let Some(place) = first_difference(staging.buffer.bytes(part.len()), part) {
                return Ok(Some(offset + place));
            }
        }
        Ok(None)
    }
}

fn first_difference(found: &[u8], expected: &[u8]) -> Option<usize> {
    let chunks = found.par_chunks(CHUNK_BYTES).zip(expected.par_chunks(CHUNK_BYTES));
    let first = chunks.position_first(|(found, expected)| found != expected)? * CHUNK_BYTES;
    (first..found.len()).find(|&i| found[i] != expected[i])
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let kind = match self.memory {
            Memory::Pageable => AllocationKind::Host,
            Memory::Pinned => Heap::Pinned.into(),
            Memory::Device => Heap::Device.into(),
        };
        // SAFETY: `new` allocated it as this kind, and no transfer is in flight. The free fails
        // only if the device has failed, and an earlier call has reported that.
        let _ = unsafe { raw::free(raw::wharf_of(&self.device), kind, self.start) };
    }
}

/// A pinned buffer that is large enough for any payload, and the vendor's copy for moving it.
pub(super) struct Staging {
    pub(super) buffer: Buffer,
    vendor: Vendor,
}

impl Staging {
    pub(super) fn new(device: &Device, vendor: &Vendor, len: usize) -> wharf::Result<Self> {
        Ok(Self { buffer: Buffer::new(device, Memory::Pinned, len)?, vendor: vendor.clone() })
    }
}

/// Every buffer that the benchmark uses.
pub(super) struct Arena {
    /// The host side, in each memory that was asked for.
    pub(super) host_sides: Vec<(Memory, Buffer)>,
    pub(super) device_side: Buffer,
    /// The random bytes that every source holds.
    pub(super) noise: Buffer,
    /// What the destination should hold.
    pub(super) expected: Buffer,
    pub(super) staging: Staging,
    /// Device memory that holds any payload.
    pub(super) scratch: Buffer,
}

impl Arena {
    pub(super) fn new(
        device: &Device,
        vendor: &Vendor,
        cases: &[Case],
        memories: &[Memory],
    ) -> wharf::Result<Self> {
        let sizes = cases.iter().fold(BufferSizes::default(), BufferSizes::with);
        let buffer = |memory, len| Buffer::new(device, memory, len);
        let host_side = |&memory: &Memory| Ok((memory, buffer(memory, sizes.host_span)?));
        let mut noise = buffer(Memory::Pageable, sizes.span())?;
        oracle::fill_random(noise.bytes(sizes.span()));
        Ok(Self {
            host_sides: memories.iter().map(host_side).collect::<wharf::Result<_>>()?,
            device_side: buffer(Memory::Device, sizes.device_span)?,
            noise,
            expected: buffer(Memory::Pageable, sizes.span())?,
            staging: Staging::new(device, vendor, sizes.staging())?,
            scratch: buffer(Memory::Device, sizes.payload)?,
        })
    }
}

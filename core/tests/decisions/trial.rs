//! A layout and a situation to plan it in, with round thresholds that no retuning moves.

use std::ptr;
use std::time::Duration;

use wharf_core::layout::{Layout as _, Strided};
use wharf_core::plan::{Mode, Plan, Situation, StreamingTuning, Tuning};
use wharf_core::platform::Memory;
use wharf_core::sides::Sides;
use wharf_core::{Abilities, Request};

use crate::model::{Axis, Layout};

pub(crate) const DEVICE: Memory = Memory::Device(0);

pub(crate) const TUNING: Tuning = Tuning {
    vendor_block_bytes: 256,
    vendor_rows: 10,
    device_word_bytes: 8,
    in_place_word_bytes: 4,
    link_threads: 3,
    in_place_block_bytes: 32,
    in_place_blocks: 20,
    packet_bytes: 12,
    vendor_upload_bytes: 5000,
    vendor_cold_upload_bytes: 1000,
    vendor_alone_bytes: 1 << 20,
    vendor_cold_bytes: 1 << 15,
    wake_bytes: 1 << 16,
    small_bytes: 4096,
    thread_bytes: 1024,
    woken_thread_bytes: 1 << 14,
    max_piece_bytes: 8192,
    piece_grain_bytes: 256,
    slot_gap_bytes: 1 << 12,
    flag_gap_bytes: 1 << 14,
    bounce_bytes: [1 << 16, 1 << 15],
    compile_wait_steps: 100,
    callback_gap_bytes: 1 << 16,
    ramp: 2,
    uncached_upload_bytes: 6000,
    cached_ring_bytes: 16_000,
    cached_sparseness: 8,
    uncached_download_bytes: 8000,
    populate_bytes: 1 << 21,
    prefetch_bytes: 3000,
    link_blocks: 5,
    blocks_per_multiprocessor: 3,
    streaming: StreamingTuning {
        least_bytes: 10_000,
        least_download_bytes: 1 << 18,
        least_pinned_bytes: 1 << 18,
        least_copied_bytes: 10_000,
        least_cold_bytes: 1 << 18,
        cached_bytes: 1 << 20,
        most_footprint_bytes: 1 << 26,
        ring_bytes: [1 << 16, 1 << 23],
        pieces_per_thread: 2,
        pieces_per_block: 8,
        least_piece_bytes: [1024, 2048],
        blocks: [6, 7],
        narrow_word_bytes: 4,
        start_timeout: Duration::from_micros(1),
        least_polls: 100,
        poll_bytes: 1000,
    },
};

/// A layout from `(extent, source's stride, destination's stride)`, with strides in bytes.
pub(crate) fn layout(elem_bytes: usize, axes: &[(usize, isize, isize)]) -> Layout {
    let axes = axes.iter().map(|&(extent, src, dst)| Axis { extent, src, dst });
    Layout { elem_bytes, axes: axes.collect() }
}

/// Its request, with the lowest bytes of its sides at these addresses.
pub(crate) fn request_at(layout: &Layout, addresses: [usize; 2]) -> Request {
    let [src, dst] = addresses.map(ptr::without_provenance_mut);
    layout.request(src, dst).unwrap()
}

/// Its request, with sides that are aligned and far apart.
pub(crate) fn request(layout: &Layout) -> Request {
    request_at(layout, [0x1000_0000, 0x4000_0000])
}

/// By default a call blocks, has 3 workers and a ring of 16 MiB, and the device can do everything.
#[derive(Clone, Copy)]
pub(crate) struct Trial(pub(crate) Situation<'static>);

impl Trial {
    pub(crate) fn new(src: Memory, dst: Memory) -> Self {
        let mut abilities = Abilities::MINIMAL;
        (abilities.kernels, abilities.flags) = (true, true);
        (abilities.max_pitch, abilities.multiprocessors) = (usize::MAX, 4);
        (abilities.copies_pageable, abilities.eager_upload_bytes) = (true, 5000);
        let alone = Situation::new(Sides::on(0, src, dst), Mode::Blocking, abilities, 1 << 24);
        Self(Situation { workers: 3, tuning: &TUNING, ..alone })
    }

    pub(crate) fn relay() -> Self {
        Self::new(Memory::Device(1), DEVICE).with(|it| it.sides.feeder = Some(1))
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut Situation<'static>)) -> Self {
        change(&mut self.0);
        self
    }

    pub(crate) fn workers(self, workers: usize) -> Self {
        self.with(|it| it.workers = workers)
    }

    pub(crate) fn ring(self, bytes: usize) -> Self {
        self.with(|it| it.ring_bytes = bytes)
    }

    pub(crate) fn mode(self, mode: Mode) -> Self {
        self.with(|it| it.mode = mode)
    }

    pub(crate) fn without_kernels(self) -> Self {
        self.with(|it| it.abilities.kernels = false)
    }

    /// The plan for `count` rows of `width` bytes, at these pitches.
    pub(crate) fn rows(self, count: usize, width: usize, [src, dst]: [isize; 2]) -> Plan {
        let shape = Strided::new(&request(&layout(width, &[(count, src, dst)])), self.0.lead());
        Plan::new(&shape.summary(self.0.abilities.max_pitch), &self.0).unwrap()
    }

    /// The plan for one run of bytes.
    pub(crate) fn run(self, bytes: usize) -> Plan {
        self.rows(1, bytes, [0, 0])
    }
}

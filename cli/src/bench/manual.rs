//! The hand-written baseline. One thread packs into a full-size pinned buffer, one DMA copies that
//! buffer, and one kernel unpacks it. A download runs the same steps in reverse.
//!
//! A dense device side, or a dense and pinned host side, is used in place. The kernel is Wharf's
//! device-to-device copy, so this route differs from Wharf's own only on the host.

use wharf::{Queue, Result};
use wharf_core::plan::Mode;
use wharf_core::sides;
use wharf_core::{BoxCopy, Request};

use super::grid::{Grid, PlainLoop};
use super::vendor::Vendor;
use crate::layout::{Direction, Layout, Memory};

/// A hand-written transfer, prepared so that it can be repeated.
#[derive(Debug)]
pub(super) struct ManualCopy {
    direction: Direction,
    on_host: Option<PlainLoop>,
    dma: BoxCopy,
    on_device: Option<Request>,
}

impl ManualCopy {
    /// The route between the buffers `host` and `device`, through the pinned buffer `staging` and
    /// the device buffer `scratch`.
    pub(super) fn new(
        layout: &Layout,
        direction: Direction,
        memory: Memory,
        [host, staging, scratch, device]: [*mut u8; 4],
    ) -> Result<Self> {
        let packer =
            Grid::new(&layout.packing(&layout.host), direction, direction.order(host, staging));
        let packs = memory == Memory::Pageable || !packer.is_contiguous();

        let (packing, way) = (layout.packing(&layout.device), direction.reversed());
        let ends = direction.order(scratch, device);
        let launches = !Grid::new(&packing, way, ends).is_contiguous();

        let [from, to] = direction
            .order(if packs { staging } else { host }, if launches { scratch } else { device });
        Ok(Self {
            direction,
            on_host: packs.then(|| PlainLoop::new(packer)),
            dma: BoxCopy::row(from, to, layout.payload_bytes),
            on_device: launches.then(|| packing.request(way, ends)).transpose()?,
        })
    }

    /// # Safety
    ///
    /// Each side's buffer holds its span, and the other two buffers hold the payload. Nothing else
    /// uses them during the call, and `vendor` uses the queue's stream.
    pub(super) unsafe fn run(&self, vendor: &Vendor, queue: &Queue) -> Result<()> {
        // SAFETY: the caller vouches for the buffers, and the loop runs only while the stream is idle.
        let on_host = || self.on_host.iter().for_each(|packer| unsafe { packer.run() });
        // SAFETY: the caller vouches for the buffers, and both directions end with a wait.
        let launch =
            |kernel, timing| unsafe { queue.transfer(sides::Direction::Copy, kernel, timing) };
        match self.direction {
            Direction::Up => {
                on_host();
                // SAFETY: as for `launch`.
                unsafe { vendor.enqueue(&[self.dma]) }?;
                match &self.on_device {
                    Some(kernel) => {
                        launch(kernel, Mode::Blocking).inspect_err(|_| drop(vendor.wait()))
                    }
                    None => vendor.wait(),
                }
            }
            Direction::Down => {
                self.on_device.iter().try_for_each(|kernel| launch(kernel, Mode::Async))?;
                // SAFETY: as for `launch`.
                unsafe { vendor.copy(&[self.dma]) }?;
                on_host();
                Ok(())
            }
        }
    }
}

//! What a careful user writes: one thread packs into a full-size pinned buffer, one DMA moves
//! that, and one kernel unpacks it. A download is the same backwards.
//!
//! A side that is dense already, and pinned if it is the host's, is used in place. The kernel is a
//! device-to-device copy by Wharf, so the route differs from Wharf's own only on the host's side.

use wharf::{Queue, Result};
use wharf_core::plan::Mode;
use wharf_core::sides;
use wharf_core::{BoxCopy, Request};

use super::grid::{Grid, PlainLoop};
use super::vendor::Vendor;
use crate::layout::{Direction, Layout, Memory};

/// One transfer by hand, ready to be repeated.
#[derive(Debug)]
pub(super) struct Hand {
    direction: Direction,
    on_host: Option<PlainLoop>,
    dma: BoxCopy,
    on_device: Option<Request>,
}

impl Hand {
    /// The route between the buffers `host` and `device`, through `stage`, which is pinned, and
    /// `scratch`, which is the device's.
    pub(super) fn new(
        layout: &Layout,
        direction: Direction,
        memory: Memory,
        [host, stage, scratch, device]: [*mut u8; 4],
    ) -> Result<Self> {
        let packer =
            Grid::new(&layout.packing(&layout.host), direction, direction.order(host, stage));
        let packs = memory == Memory::Pageable || !packer.is_contiguous();

        let (packing, way) = (layout.packing(&layout.device), direction.reversed());
        let ends = direction.order(scratch, device);
        let launches = !Grid::new(&packing, way, ends).is_contiguous();

        let [from, to] = direction
            .order(if packs { stage } else { host }, if launches { scratch } else { device });
        Ok(Self {
            direction,
            on_host: packs.then(|| PlainLoop::new(packer)),
            dma: BoxCopy::row(from, to, layout.payload_bytes),
            on_device: launches.then(|| packing.request(way, ends)).transpose()?,
        })
    }

    /// # Safety
    ///
    /// The sides' buffers hold their spans, and the other two the payload. Nothing else uses them
    /// during the call, and `vendor` has the queue's stream.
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

//! Measures the shapes that no case file can describe, each against the code that a user would
//! write.

use std::time::Duration;

use wharf::{Device, Queue};

use super::arena::{Buffer, Staging};
use super::report::{Measurement, ShapeRow};
use super::trials::Trials;
use super::vendor::Vendor;
use super::{arena, oracle};
use crate::failure::Result;
use crate::layout::Memory;

/// The group name that selects all shapes in a filter.
pub(super) const GROUP: &str = "shapes";

/// With `--quick`, each side of a matrix is this many times shorter.
const QUICK_SHRINK: usize = 16;

/// A shape to measure.
pub(super) struct Shape {
    pub(super) name: &'static str,
    /// The MiB that it needs on the host and on the device, at its full size.
    pub(super) mebibytes: [usize; 2],
    pub(super) measure: fn(&mut ShapeBench) -> Result<Measurement>,
}

/// The queue, buffers and settings with which a shape is measured.
pub(super) struct ShapeBench {
    pub(super) queue: Queue,
    pub(super) vendor: Vendor,
    /// The divisor of each matrix's numbers of rows and columns.
    pub(super) shrink: usize,
    staging: Staging,
    budget: Duration,
}

impl ShapeBench {
    pub(super) fn new(device: &Device, quick: bool, budget: Duration) -> Result<Self> {
        device.make_current()?;
        device.warm_up()?;
        let queue = device.default_queue()?;
        let vendor = Vendor::new(&queue)?;
        let staging = Staging::new(device, &vendor, arena::MIN_STAGING_BYTES)?;
        Ok(Self { queue, vendor, shrink: if quick { QUICK_SHRINK } else { 1 }, staging, budget })
    }

    /// Measures a shape, or returns an error if it does not fit in memory.
    pub(super) fn measure(&mut self, shape: &Shape) -> Result<ShapeRow> {
        let sizes = shape.mebibytes.map(|mebibytes| (mebibytes << 20) / self.shrink.pow(2));
        arena::FreeMemory::of(self.queue.device())?.check(shape.name, sizes)?;
        Ok(ShapeRow { name: shape.name, measurement: (shape.measure)(self)? })
    }

    pub(super) fn buffer(&self, memory: Memory, len: usize) -> Result<Buffer> {
        Ok(Buffer::new(self.queue.device(), memory, len)?)
    }

    /// A pageable buffer of random bytes.
    pub(super) fn noise(&self, len: usize) -> Result<Buffer> {
        let mut buffer = self.buffer(Memory::Pageable, len)?;
        oracle::fill_random(buffer.bytes(len));
        Ok(buffer)
    }

    /// The trials of routes that should each leave `expected` in a blank `dst`.
    pub(super) fn trials<'a>(&'a mut self, dst: &'a mut Buffer, expected: &'a [u8]) -> Trials<'a> {
        Trials { dst, staging: &mut self.staging, expected, budget: self.budget, wrong: Vec::new() }
    }
}

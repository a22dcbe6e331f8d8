//! The rules for launching the application's own kernels: which grids a device accepts.
//!
//! What depends on the kernel, such as its need for registers, is left to the driver.

use crate::platform::Properties;
use crate::{Result, ensure};

/// The most blocks along each axis of a grid, on every device.
const MAX_BLOCKS: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

/// The most threads along the third axis of a block. Only the total limits the other two.
const MAX_DEPTH: u32 = 64;

/// The grid and block dimensions of a kernel launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grid {
    /// Blocks along x, y and z. With none, nothing is launched.
    pub blocks: [u32; 3],
    /// Threads of a block along x, y and z.
    pub threads: [u32; 3],
    /// Bytes of dynamic shared memory for each block.
    pub shared_bytes: u32,
}

impl Grid {
    /// A one-dimensional grid of one-dimensional blocks.
    pub const fn linear(blocks: u32, threads: u32) -> Self {
        Self::new([blocks, 1, 1], [threads, 1, 1])
    }

    /// A three-dimensional grid of three-dimensional blocks.
    pub const fn new(blocks: [u32; 3], threads: [u32; 3]) -> Self {
        Self { blocks, threads, shared_bytes: 0 }
    }

    /// This grid with dynamic shared memory, of up to
    /// [`shared_bytes_per_block_opt_in`](Properties::shared_bytes_per_block_opt_in) less what the
    /// kernel declares.
    #[must_use]
    pub const fn with_shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Checks the grid against a device, and says whether it has anything to launch.
    #[doc(hidden)]
    pub fn check(&self, device: &Properties) -> Result<bool> {
        let Self { blocks, threads, shared_bytes } = *self;
        if blocks.contains(&0) {
            return Ok(false);
        }
        ensure!(blocks.iter().zip(MAX_BLOCKS).all(|(&count, most)| count <= most), else InvalidSize,
            "blocks is {blocks:?}";
            "a grid has under 2^31 blocks along x, and under 2^16 along y and z");
        let most = device.threads_per_block;
        let count = threads.into_iter().fold(1, u32::saturating_mul);
        ensure!((1..=most).contains(&count) && threads[2] <= MAX_DEPTH, else InvalidSize,
            "threads is {threads:?} and the device's limit is {most}";
            "a block has from 1 thread to that many, and at most 64 along z");
        let most = device.most_shared_bytes();
        ensure!(shared_bytes <= most, else InvalidSize,
            "shared_bytes is {shared_bytes}, and a block can have {most}");
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Status;

    fn check(grid: Grid) -> Result<bool, Status> {
        let device = Properties {
            threads_per_block: 1024,
            shared_bytes_per_block: 100,
            shared_bytes_per_block_opt_in: 200,
            ..Properties::default()
        };
        grid.check(&device).map_err(|error| error.status())
    }

    #[test]
    fn a_grid_may_reach_every_limit() {
        assert_eq!(check(Grid::new(MAX_BLOCKS, [4, 4, 64]).with_shared_bytes(200)), Ok(true));
    }

    #[test]
    fn a_grid_without_blocks_is_empty_whatever_else_it_says() {
        assert_eq!(check(Grid::new([u32::MAX, 0, 1], [0; 3])), Ok(false));
    }

    #[test]
    fn a_grid_past_any_limit_is_an_invalid_size() {
        for grid in [
            Grid::linear(1 << 31, 1),
            Grid::new([1, 1, 1 << 16], [1; 3]),
            Grid::linear(1, 0),
            Grid::linear(1, 1025),
            Grid::new([1; 3], [1, 1, 65]),
            Grid::new([1; 3], [641, 6_700_417, 1]),
            Grid::linear(1, 1).with_shared_bytes(201),
        ] {
            assert_eq!(check(grid), Err(Status::InvalidSize), "{grid:?}");
        }
    }
}

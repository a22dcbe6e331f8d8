//! Checks the limits that a driver states, and cuts copies down to them.

use crate::size::divisor;
use crate::{Abilities, BoxCopy, Pitched, Request, Result, error};

/// How many heights are tried in search of one that folds a long run with no remainder. Each try
/// is a division, and success saves only one copy.
const FOLD_TRIES: usize = 256;
/// Narrower rows would slow an engine by more than that one copy.
const MIN_ROW_BYTES: usize = 64;

impl Abilities {
    /// Refuses limits that no copy could keep.
    pub(super) fn check(&self) -> Result<()> {
        const POWER: &str = "it must be a power of two";
        const POSITIVE: &str = "it must be at least 1";
        let Self { alignment_bytes, cache_line_bytes, max_width, max_height, max_depth, .. } =
            *self;
        let (name, value, rule) = if !alignment_bytes.is_power_of_two() {
            ("alignment_bytes", alignment_bytes, POWER)
        } else if !cache_line_bytes.is_power_of_two() {
            ("cache_line_bytes", cache_line_bytes, POWER)
        } else if max_width < alignment_bytes {
            ("max_width", max_width, "it must be at least alignment_bytes")
        } else if max_height == 0 {
            ("max_height", max_height, POSITIVE)
        } else if max_depth == 0 {
            ("max_depth", max_depth, POSITIVE)
        } else {
            return Ok(());
        };
        Err(error!(InvalidValue, "{name} is {value}"; rule))
    }

    /// The widest of a request's own rows that a copy could have, or 0. A dense frame is one long run
    /// once its axes are merged, and these rows fold it again with no remainder.
    pub(super) fn frame_row_bytes(&self, request: &Request) -> usize {
        let fits = |&bytes: &usize| {
            (MIN_ROW_BYTES..=self.max_width.min(self.max_pitch)).contains(&bytes)
                && bytes & (self.alignment_bytes - 1) == 0
        };
        request.axes.iter().map(|axis| axis.dst.unsigned_abs()).filter(fits).fold(0, usize::max)
    }

    /// The start of an aligned copy, as a copy that keeps the limits on width, height and depth.
    /// `row_bytes` is from [`frame_row_bytes`](Self::frame_row_bytes).
    pub(super) fn clip(&self, copy: BoxCopy, row_bytes: usize) -> BoxCopy {
        if copy.width > self.max_width {
            self.fold_first_row(&copy, row_bytes)
        } else if copy.height > self.max_height {
            BoxCopy { height: self.max_height, depth: 1, ..copy }
        } else {
            BoxCopy { depth: copy.depth.min(self.max_depth), ..copy }
        }
    }

    /// Moves as much as possible of a row that is too wide, as adjacent rows if that moves more.
    fn fold_first_row(&self, copy: &BoxCopy, row_bytes: usize) -> BoxCopy {
        let aligned = |bytes: usize| bytes & !(self.alignment_bytes - 1);
        let (bytes, single_row) = (copy.width, aligned(self.max_width));
        let widest = aligned(self.max_width.min(self.max_pitch));
        let (width, height) = if widest.saturating_mul(self.max_height) <= single_row {
            (single_row, 1)
        } else {
            let (widest, units) = (divisor(widest), bytes / divisor(self.alignment_bytes));
            let mut heights = (bytes.div_ceil(widest)..=self.max_height).take(FOLD_TRIES);
            let divides = |&height: &usize| units % divisor(height) == 0;
            let frame_height = bytes
                .checked_div(row_bytes)
                .filter(|&height| height * row_bytes == bytes && height <= self.max_height);
            match heights.find(divides).or(frame_height) {
                Some(height) => (bytes / divisor(height), height),
                None => (widest, (bytes / widest).min(self.max_height)),
            }
        };
        let side = |side: Pitched| Pitched { pitch: width, rows: height, ..side };
        BoxCopy { src: side(copy.src), dst: side(copy.dst), width, height, depth: 1 }
    }
}

//! Stands in for the vector routines on targets that have none.

use super::{Blocks, InstructionSet, Routine, Row, Stores};

pub(super) fn available() -> &'static [InstructionSet] {
    &[]
}

pub(super) fn fence() {}

pub(super) fn prefetch(_: *const u8, _: usize, _: isize, _: usize, _: bool) {}

#[derive(Clone, Copy, Debug)]
pub(super) enum Method {}

impl Method {
    pub(super) fn choose(_: InstructionSet, _: &Blocks, _: Stores) -> Option<Self> {
        None
    }

    pub(super) unsafe fn copy(&self, _: &Blocks, _: Routine, _: Row) {
        match *self {}
    }
}

//! The members of a batch, as they are added. While they have one layout, only their addresses are kept.

use wharf_core::batch::{Form, Mixed, Uniform};
use wharf_core::{Request, Result};

use super::{RawBatch, apart};

/// Valid transfers that are to run as one.
#[derive(Debug, Default)]
pub struct Members {
    /// Every member, or only the first if there are repeats.
    requests: Vec<Request>,
    /// The source and the destination of every member, if there are several and all have one layout.
    repeats: Vec<[usize; 2]>,
}

impl Members {
    /// Adds a member.
    pub fn push(&mut self, request: Request) {
        if !self.repeats.is_empty() {
            self.requests = self.iter().collect();
            self.repeats = Vec::new();
        }
        self.requests.push(request);
    }

    /// Adds a member with the layout of the last, around addresses where that is valid too.
    pub(super) fn repeat(&mut self, src: *const u8, dst: *mut u8) {
        let [src, dst] = [src.expose_provenance(), dst.expose_provenance()];
        match &self.requests[..] {
            [first] if Uniform::suits(first) => {
                if self.repeats.is_empty() {
                    self.repeats.push(first.addresses());
                }
                self.repeats.push([src, dst]);
            }
            all => self.requests.extend(all.last().map(|last| last.at(src, dst))),
        }
    }

    fn iter(&self) -> impl Iterator<Item = Request> {
        let repeats = self.repeats.iter().map(|&[src, dst]| self.requests[0].at(src, dst));
        self.requests.iter().cloned().chain(repeats.skip(1))
    }

    /// Refuses a destination that overlaps another member.
    pub fn check_apart(&self) -> Result<()> {
        apart::check(self.iter())
    }

    /// The members so far, ready to run.
    pub fn batch(&self) -> Result<RawBatch> {
        match &self.requests[..] {
            [] => Ok(RawBatch::default()),
            [first] if !self.repeats.is_empty() => {
                let side = |side: usize| self.repeats.iter().map(move |member| member[side]);
                RawBatch::pointers(first, side(0), side(1))
            }
            all => {
                let mut table = Vec::new();
                Ok(RawBatch::new(Form::Mixed(Mixed::new(all, &mut table)?), table))
            }
        }
    }
}

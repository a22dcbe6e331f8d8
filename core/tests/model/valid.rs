//! A transfer of any shape that the core has accepted.

use std::ops::Range;
use std::sync::Arc;

use wharf_core::batch::{Batch, Form, IndexedAxis, Uniform};
use wharf_core::cast::CastRequest;
use wharf_core::matrix::{Converted, Part};
use wharf_core::transfer::Transfer;
use wharf_core::{Request, Result};

use super::SIDES;

#[derive(Debug)]
pub(super) enum Valid {
    Strided(Request),
    Part(Part),
    Cast(Box<CastRequest>),
    Batch(Box<Batch<Arc<[i64]>>>),
}

/// Evaluates an expression for whichever [`Transfer`] a [`Valid`] holds.
macro_rules! with_transfer {
    ($valid:expr, |$transfer:ident| $body:expr) => {
        match $valid {
            Valid::Strided($transfer) => $body,
            Valid::Part($transfer) => $body,
            Valid::Cast(cast) => {
                let $transfer = &**cast;
                $body
            }
            Valid::Batch(batch) => {
                let $transfer = &**batch;
                $body
            }
        }
    };
}
pub(super) use with_transfer;

impl From<Converted> for Valid {
    fn from(converted: Converted) -> Self {
        match converted {
            Converted::Part(part) => Self::Part(part),
            Converted::Whole(request) => Self::Strided(request),
        }
    }
}

impl Valid {
    pub(super) fn pointers(layout: &Request, addresses: &[[usize; 2]]) -> Result<Self> {
        let side = |side: usize| addresses.iter().map(move |pair| pair[side] as i64);
        let mut table: Vec<_> = side(0).chain(side(1)).collect();
        Ok(Self::batch(Form::Uniform(Uniform::pointers(layout, &mut table)?), table))
    }

    pub(super) fn indexed(
        member: Request,
        count: usize,
        along: [IndexedAxis; 2],
        indices: &[Option<Vec<i64>>; 2],
    ) -> Result<Self> {
        let table: Vec<_> = indices.iter().flatten().flatten().copied().collect();
        Ok(Self::batch(Form::Uniform(Uniform::indexed(member, count, along, &table)?), table))
    }

    pub(super) fn list(members: &[Request]) -> Result<Self> {
        super::list(members).map(|(form, table)| Self::batch(form, table))
    }

    fn batch(form: Form, table: Vec<i64>) -> Self {
        // SAFETY: the form was made with this table. Only samples are run, whose members are apart.
        Self::Batch(Box::new(unsafe { Batch::new(form, table.into()) }))
    }

    pub(super) fn payload_bytes(&self) -> usize {
        with_transfer!(self, |transfer| Transfer::payload_bytes(transfer))
    }

    /// The ranges that make up each side.
    pub(super) fn spans(&self) -> [Vec<Range<usize>>; 2] {
        SIDES.map(|side| with_transfer!(self, |it| it.operands(side).map(|o| o.span).collect()))
    }

    /// Gives a batch's kernels a copy of just the words that it says they read, and returns that.
    pub(super) fn ship_table(&mut self, sides: &wharf_core::sides::Sides) -> Vec<i64> {
        let Self::Batch(batch) = self else { return Vec::new() };
        let words = batch.words_for_device(sides);
        let copy = batch.table()[words.clone()].to_vec();
        **batch = batch.with_copy(words.start, copy.as_ptr().cast());
        copy
    }
}

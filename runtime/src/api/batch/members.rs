//! Builds the table of a batch as its members are added. While they all have one layout, only their
//! addresses are kept.

use std::sync::Arc;

use wharf_core::batch::{Form, List, Uniform};
use wharf_core::{Request, Result};

use crate::os::heap;
use crate::submit::RawBatch;

/// Valid transfers that are to run as one. A call that fails adds no member, and loses none.
#[derive(Debug, Default)]
pub struct Members {
    list: List,
    /// The list's table, which batches that were made from it may share.
    table: Arc<Vec<i64>>,
    /// The member that was pushed last.
    last: Option<Request>,
    /// The source and the destination of every member, if there are several and all have one layout.
    /// The list then has only the first few.
    uniform: Vec<[usize; 2]>,
}

impl Members {
    /// Adds a member.
    pub fn push(&mut self, member: Request) -> Result<()> {
        let Self { list, table, last, uniform } = self;
        let repeats = uniform.iter().skip(list.count());
        for repeat in repeats.filter_map(|&[src, dst]| Some(last.as_ref()?.at(src, dst))) {
            list.push(&repeat, |words| resize(table, words))?;
        }
        list.push(&member, |words| resize(table, words))?;
        (*last, *uniform) = (Some(member), Vec::new());
        Ok(())
    }

    /// Adds a member with the layout of the last one, at addresses where that layout is valid.
    pub(super) fn repeat(&mut self, src: *const u8, dst: *mut u8) -> Result<()> {
        let [src, dst] = [src.expose_provenance(), dst.expose_provenance()];
        let last = self.last.as_ref().expect("a member has been pushed");
        if self.list.count() > 1 || !Uniform::suits(last) {
            return self.push(last.at(src, dst));
        }
        heap::reserve(&mut self.uniform, 2)?;
        self.uniform.extend(self.uniform.is_empty().then(|| last.addresses()));
        self.uniform.push([src, dst]);
        Ok(())
    }

    /// The members so far, ready to run.
    pub fn batch(&mut self) -> Result<RawBatch> {
        let Some(last) = &self.last else { return Ok(RawBatch::default()) };
        if !self.uniform.is_empty() {
            let side = |side: usize| self.uniform.iter().map(move |member| member[side]);
            return RawBatch::pointers(last, side(0), side(1));
        }
        let list = self.list.finish(|words| resize(&mut self.table, words))?;
        // SAFETY: the list was made with this table, which `resize` copies while it is shared.
        Ok(unsafe { RawBatch::new(Form::List(list), Arc::clone(&self.table)) })
    }
}

/// Resizes a table, after copying it if a batch or a transfer in flight still reads it.
fn resize(table: &mut Arc<Vec<i64>>, words: usize) -> Result<&mut [i64]> {
    /// A short list fits the first allocation.
    const MIN_WORDS: usize = 128;
    if Arc::strong_count(table) > 1 {
        *table = Arc::new(heap::collect(table.iter().copied())?);
    }
    let table = Arc::make_mut(table);
    heap::reserve(table, words.max(MIN_WORDS).saturating_sub(table.len()))?;
    table.resize(words, 0);
    Ok(table)
}

//! Many members as one transfer: by pointers, by indices, or as a list of unrelated transfers.
//!
//! A batch has a *table* of 64-bit words. The caller owns the table, and puts a copy where kernels
//! can read it. Members are unordered. A member's own sides may overlap, but no destination may
//! overlap another member.

mod disjoint;
mod uniform;

use core::fmt;
use core::ops::Range;

pub use disjoint::SideEntry;
use disjoint::{Check, Footprint};
pub use uniform::{IndexedAxis, Uniform};

use crate::Result;
pub use crate::layout::List;
use crate::layout::{Engine, Indexed, Layout, LayoutSummary, Leg, ListLayout, Side, Step, Table};
use crate::pack::Stores;
use crate::platform::Memory;
use crate::quantity::Counted;
use crate::sides::Sides;
use crate::transfer::{Operand, Overlap, Transfer};

/// What a table's words mean.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "the core has no heap, and a batch has one")]
pub enum Form {
    /// The positions of members that have one layout.
    Uniform(Uniform),
    /// The members of a list.
    List(List),
}

/// A valid batch, with a shared owner `S` of its table.
#[derive(Clone, Debug)]
pub struct Batch<S> {
    form: Form,
    table: S,
    /// The address of word 0 in the kernels' copy of the table, which may start at a later word.
    address: u64,
}

// SAFETY: a batch only describes memory, and every access to that memory is an unsafe call.
unsafe impl<S: Send> Send for Batch<S> {}
// SAFETY: as for `Send`.
unsafe impl<S: Sync> Sync for Batch<S> {}

impl<S: AsRef<[i64]> + Clone> Batch<S> {
    /// A batch that kernels cannot run until [`with_copy`](Self::with_copy) gives them its table.
    ///
    /// # Safety
    ///
    /// The table is the one that the form was made with, and never changes. If the batch is run,
    /// no destination overlaps another member.
    pub const unsafe fn new(form: Form, table: S) -> Self {
        Self { form, table, address: 0 }
    }

    /// The table.
    pub const fn table(&self) -> &S {
        &self.table
    }

    /// The words of the table that a kernel may read, between these sides.
    pub fn words_for_device(&self, sides: &Sides) -> Range<usize> {
        let Form::Uniform(uniform) = &self.form else { return 0..self.table.as_ref().len() };
        let (src, dst) = (uniform.entries(Side::Src), uniform.entries(Side::Dst));
        let reached = |memory| !matches!(memory, Memory::Pageable | Memory::Unknown);
        let start = if reached(sides.src) { src.start } else { src.end };
        start..if reached(sides.dst) { dst.end } else { dst.start }
    }

    /// The same batch for kernels that find the table at `copy`, from its word `first` on.
    #[must_use]
    pub fn with_copy(&self, first: usize, copy: *const u8) -> Self {
        let address = copy.expose_provenance().wrapping_sub(first * size_of::<i64>()) as u64;
        Self { address, ..self.clone() }
    }

    fn words(&self, range: Range<usize>) -> Table<'_> {
        let address = self.address.wrapping_add((range.start * size_of::<i64>()) as u64);
        Table { words: &self.table.as_ref()[range], address }
    }

    fn list<'a>(&'a self, list: &'a List) -> ListLayout<'a> {
        ListLayout { list, table: self.words(0..self.table.as_ref().len()) }
    }

    /// The number of separate ranges that make up a side.
    const fn operand_count(&self) -> usize {
        match &self.form {
            Form::Uniform(uniform) => uniform.operands(),
            Form::List(list) => list.count,
        }
    }

    /// The contents of the array that [`check_disjoint`](Self::check_disjoint) works in.
    pub fn side_entries(&self) -> impl ExactSizeIterator<Item = SideEntry> {
        SideEntry::all(self.operand_count())
    }

    /// Refuses a destination that shares a byte with another member of a list or of a batch by
    /// pointers. A batch by indices counts as one member.
    pub fn check_disjoint(&self, entries: &mut [SideEntry]) -> Result<()> {
        let footprint = |entry: SideEntry| {
            let (member, side) =
                (entry.member(), if entry.is_dst() { Side::Dst } else { Side::Src });
            match &self.form {
                Form::Uniform(uniform) => uniform.footprint(self.table.as_ref(), member, side),
                Form::List(list) => {
                    let list = self.list(list);
                    let (_, starts, axes) = list.member(member);
                    let axes = axes.map(|axis| (axis.extent, axis.stride(side)));
                    Footprint::new(starts[side as usize].addr(), axes)
                }
            }
        };
        Check(&footprint).group(entries, 0)
    }
}

// SAFETY: each member's operands were computed from the axes and the entries that the layouts walk,
// and the caller of `new` guarantees that only a member's own sides can overlap.
unsafe impl<S: AsRef<[i64]> + Clone + Send + Sync + 'static> Transfer for Batch<S> {
    type Layout = BatchLayout<S>;

    fn payload_bytes(&self) -> usize {
        match &self.form {
            Form::Uniform(uniform) => uniform.payload_bytes(),
            Form::List(list) => list.payload_bytes,
        }
    }

    fn operands(&self, side: Side) -> impl Iterator<Item = Operand> {
        (0..self.operand_count()).map(move |index| match &self.form {
            Form::Uniform(uniform) => uniform.operand(self.table.as_ref(), index, side),
            Form::List(list) => self.list(list).operand(index, side),
        })
    }

    fn overlap(&self) -> Overlap {
        match &self.form {
            Form::Uniform(uniform) => uniform.overlap,
            Form::List(List { overlaps: true, .. }) => Overlap::Possible,
            Form::List(_) => Overlap::None,
        }
    }

    fn layout(&self, lead: Side) -> BatchLayout<S> {
        BatchLayout { batch: self.clone(), lead }
    }
}

impl<S> fmt::Display for Batch<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.form {
            Form::Uniform(uniform) => uniform.fmt(f),
            Form::List(list) => {
                let members = Counted(list.count, "member");
                write!(f, "a list of {members} and {}", Counted(list.payload_bytes, "byte"))
            }
        }
    }
}

/// The layout of a batch. It owns the table, and builds a layout that borrows it for each call.
#[derive(Clone, Debug)]
pub struct BatchLayout<S> {
    batch: Batch<S>,
    lead: Side,
}

impl<S: AsRef<[i64]> + Clone> BatchLayout<S> {
    fn with_layout<R>(&self, call: impl FnOnce(&dyn Layout) -> R) -> R {
        match &self.batch.form {
            Form::List(list) => call(&self.batch.list(list)),
            Form::Uniform(uniform) => {
                let axes = uniform.grid(self.lead);
                let [src, dst] = [Side::Src, Side::Dst].map(|side| {
                    Some(self.batch.words(uniform.entries(side)))
                        .filter(|table| !table.words.is_empty())
                });
                call(&Indexed { axes, src, dst })
            }
        }
    }
}

// SAFETY: every call goes to an identical layout.
unsafe impl<S: AsRef<[i64]> + Clone> Layout for BatchLayout<S> {
    fn summary(&self, max_pitch: usize) -> LayoutSummary {
        self.with_layout(|layout| layout.summary(max_pitch))
    }

    unsafe fn move_on_host(&self, leg: Leg, range: Range<usize>, stores: Stores) {
        // SAFETY: the caller's contract is the same.
        self.with_layout(|layout| unsafe { layout.move_on_host(leg, range, stores) });
    }

    fn device_step(&self, leg: Leg, range: Range<usize>, engine: Engine) -> Step {
        self.with_layout(|layout| layout.device_step(leg, range, engine))
    }
}

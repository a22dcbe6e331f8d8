//! Counts the program's copies, if `wharf run --report` has asked for that.

use std::env;
use std::fs::File;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;

use wharf_core::Result;
use wharf_interpose::tally::{self, Tally};

/// Null until the first call, and dangling if there is no tally. This takes no lock, which a forked
/// child might find held. If two threads both map the file, both mappings work.
static TALLY: AtomicPtr<Tally> = AtomicPtr::new(ptr::null_mut());

pub(crate) fn note_lookup() {
    if let Some(tally) = tally() {
        tally.note_lookup();
    }
}

#[inline]
pub(crate) fn add_small() {
    if let Some(tally) = tally() {
        tally.add_small();
    }
}

/// Counts a large copy that was offered to Wharf at `start`.
pub(crate) fn add(function: &str, outcome: &Result<()>, bytes: usize, start: Instant) {
    if let Some(tally) = tally() {
        let reason = outcome.as_ref().err().map(ToString::to_string);
        tally.add(function, reason.as_deref(), bytes, start.elapsed());
    }
}

#[inline]
fn tally() -> Option<&'static Tally> {
    let tally = NonNull::new(TALLY.load(Acquire)).unwrap_or_else(open);
    // SAFETY: any other address is that of a mapping that is never unmapped.
    if tally == NonNull::dangling() { None } else { Some(unsafe { tally.as_ref() }) }
}

/// A process that cannot open the file, on another node for example, is not counted.
#[cold]
fn open() -> NonNull<Tally> {
    let file =
        env::var_os(tally::VARIABLE).map(|path| File::options().read(true).write(true).open(path));
    let tally = file.and_then(|file| Tally::open(&file.ok()?).ok());
    let address = tally.map_or(NonNull::dangling(), NonNull::from);
    TALLY.store(address.as_ptr(), Release);
    address
}

//! Tells the user on standard error how far a benchmark has come.

use indicatif::{ProgressBar, ProgressStyle};

use crate::output::notice;

/// A progress bar on a terminal, and otherwise a line for each part. It starts no thread, which
/// could disturb a timing.
pub(super) struct Progress(ProgressBar);

impl Progress {
    /// Begins a benchmark of this many parts, with a warning if its figures will mean little.
    pub(super) fn new(parts: usize) -> Self {
        if cfg!(debug_assertions) {
            notice("note: this is a debug build, so add --release for figures that mean something");
        }
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}");
        Self(ProgressBar::new(parts as u64).with_style(style.expect("the template is valid")))
    }

    pub(super) fn start(&self, name: &str) {
        let Self(bar) = self;
        if bar.is_hidden() {
            let (number, count) = (bar.position() + 1, bar.length().unwrap_or_default());
            notice(format_args!("[{number}/{count}] {name}"));
        }
        bar.set_message(name.to_owned());
    }

    pub(super) fn advance(&self) {
        self.0.inc(1);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

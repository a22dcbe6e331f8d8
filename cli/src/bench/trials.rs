//! Times the routes of one row, and checks the bytes that each of them wrote.

use std::thread;
use std::time::Duration;

use super::arena::{Buffer, Staging};
use super::oracle::BLANK;
use super::report::WrongByte;
use super::statistics::time_of;
use crate::failure::Result;

/// The time that the threads which initialised a buffer need to go to sleep.
const SETTLE_TIME: Duration = Duration::from_millis(5);

/// The routes of one row, each of which starts from a blank destination.
pub(super) struct Trials<'a> {
    pub(super) dst: &'a mut Buffer,
    pub(super) staging: &'a mut Staging,
    pub(super) expected: &'a [u8],
    pub(super) budget: Duration,
    pub(super) wrong: Vec<WrongByte>,
}

impl Trials<'_> {
    /// Times a route, and records the first wrong byte that it leaves, if any.
    pub(super) fn time(
        &mut self,
        route: &'static str,
        run: impl FnMut() -> wharf::Result<()>,
    ) -> Result<Duration> {
        self.dst.write(self.expected.len(), self.staging, |_, part| part.fill(BLANK))?;
        thread::sleep(SETTLE_TIME);
        let time = time_of(self.budget, run)?;
        let offset = self.dst.first_difference(self.expected, self.staging)?;
        self.wrong.extend(offset.map(|offset| WrongByte { route, offset }));
        Ok(time)
    }
}

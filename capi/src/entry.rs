//! Defines the entry points of transfers, each blocking and async, and submits their operations.

use wharf::Result;
use wharf::raw::Operation;
use wharf_core::plan::Mode;
use wharf_core::sides::Direction;

use crate::handles::wharf_queue_t;
use crate::session::Session;

/// The direction and the mode that an entry point's name stands for.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(crate) direction: Direction,
    pub(crate) mode: Mode,
}

impl Call {
    /// Submits an operation whose arguments have passed their checks. By the contract, the init count
    /// and the queue are checked after those, and not at all if there is nothing to move.
    ///
    /// # Safety
    ///
    /// As for `wharf_copy_vector`, of the operation's elements.
    #[inline(never)]
    pub(crate) unsafe fn submit(
        self,
        operation: Operation<'_>,
        queue: wharf_queue_t,
    ) -> Result<()> {
        if let Operation::Nothing = operation {
            return Ok(());
        }
        // The session is held until the call ends, so that a finalize waits for the call.
        let session = Session::get()?;
        // SAFETY: the caller's contract is the same.
        unsafe { session.queue(queue)?.transfer(self.direction, operation, self.mode) }
    }
}

/// Defines entry points from their description, their safety rule, their parameters and their body.
/// Each further line names the functions of one direction: blocking, async, and any buffered one.
macro_rules! entry_points {
    (
        $doc:literal, safety: $safety:literal,
        $parameters:tt => |$call:ident| $body:expr;
        $($direction:ident: $blocking:ident, $async:ident $(, $buffered:ident)?;)+
    ) => {$(
        entry_points!(@ $direction, Blocking, $blocking, $doc, $safety, $parameters, $call, $body);
        entry_points!(@ $direction, Async, $async, $doc, $safety, $parameters, $call, $body);
        $(entry_points!(
            @ $direction, Buffered, $buffered, $doc, $safety, $parameters, $call, $body,
            " The source, however, is needed only during the call."
        );)?
    )+};
    (@doc Set) => { " The source is on the host, and the destination on the device." };
    (@doc Get) => { " The source is on the device, and the destination on the host." };
    (@doc Copy) => { " The arrays may be in any memory." };
    (@doc Blocking) => { " The call returns when the destination holds the data." };
    (@doc Async) => { " The call only enqueues the transfer, even if the memory is pageable." };
    (@doc Buffered) => {
        " The call enqueues the upload, and reads the source before it returns, ahead of the queue's
 earlier work. The caller may then change or free the source at once. The call waits for the
 device only if the queue's staging is full, or if the source is managed or overlaps the destination."
    };
    (
        @ $direction:ident, $mode:ident, $name:ident, $doc:literal, $safety:literal,
        ($($parameters:tt)*), $call:ident, $body:expr $(, $exception:literal)?
    ) => {
        #[doc = $doc]
        ///
        #[doc = entry_points!(@doc $direction)]
        #[doc = entry_points!(@doc $mode)]
        ///
        /// # Safety
        ///
        #[doc = $safety]
        $(#[doc = $exception])?
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($parameters)*) -> $crate::status::wharf_status {
            let $call = $crate::entry::Call {
                direction: wharf_core::sides::Direction::$direction,
                mode: wharf_core::plan::Mode::$mode,
            };
            // SAFETY: the body does only what the function's own safety rule allows.
            $crate::status::guard(stringify!($name), || unsafe { $body })
        }
    };
}
pub(crate) use entry_points;

//! Arithmetic on sizes that cannot trap.
//!
//! A program on bare metal links no path to a panic from this crate, and CI holds it to that. So
//! the code behind [`Channel`](crate::Channel) and [`Stager`](crate::Stager) has
//! no division or index that the compiler must check.

/// A size that is above 0 by construction, in a form that shows the compiler so.
#[inline(always)]
pub(crate) const fn divisor(size: usize) -> usize {
    debug_assert!(size > 0);
    if size == 0 { 1 } else { size }
}

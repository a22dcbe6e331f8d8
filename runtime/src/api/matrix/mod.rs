//! Matrices that are not plain rectangles: triangles, packed and band storage, transposes and
//! block-cyclic distributions, and some utilities for matrices on the host.
//!
//! A [`Conversion`] goes with [`Queue::copy_as`](crate::Queue::copy_as) and the related calls, and
//! a [`Distribution`] with a [`DeviceGrid`]. Only the stored elements cross the link.
//!
//! ```
//! # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
//! # let queue = wharf.device(0)?.queue()?;
//! use wharf::View;
//! use wharf::matrix::{Conversion, Uplo};
//!
//! let (a, mut packed) = ([1, 4, 7, 2, 5, 8, 3, 6, 9], queue.zeros(6)?);
//! queue.set_as(Conversion::ToPacked(Uplo::Upper), View::matrix(&a, 3, 3, 3)?, &mut packed)?;
//! assert_eq!(queue.download(&packed)?, [1, 2, 5, 3, 6, 9]);
//! # Ok::<(), wharf::Error>(())
//! ```

mod grid;
mod print;
pub(crate) mod views;

pub use grid::DeviceGrid;
pub use print::Printer;
#[doc(inline)]
pub use wharf_core::matrix::{
    Band, Conversion, Cyclic, Distribution, Uplo, convert, make_unit_diagonal, strided_batch_len,
    zero_outside_band,
};

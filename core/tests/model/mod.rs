//! Naive models of the core's decisions, and the properties that hold the core to them.
//!
//! Each property takes [`Dice`]. The core's tests throw them from a seed, and the fuzz targets
//! load them with their input. The layouts and their oracle are the conformance suite's, taken as
//! source because that crate would bring the whole runtime along.

mod arguments;
mod device;
mod dice;
mod dma;
#[path = "../../../check/src/kit/generate.rs"]
pub mod generate;
#[path = "../../../check/src/kit/layout.rs"]
mod layout;
mod list;
mod moves;
mod plans;
mod rules;
mod sample;
mod standalone;
mod valid;

pub use dice::{Dice, Dice as Rng};
pub use dma::{Dma, Fault};
pub use layout::{Axis, Layout};
pub use list::list;
pub use plans::{huge_plans_stay_in_bounds, steps_move_each_byte_once, tuning};
pub use rules::{casts_are_validated_as_documented, validation_follows_the_contract};
pub use sample::{Described, Sample};
pub use standalone::{Bench, Way, transfers_keep_an_engines_limits};
pub use wharf_core::layout::Side;

/// The order of every pair in these models.
pub const SIDES: [Side; 2] = [Side::Src, Side::Dst];

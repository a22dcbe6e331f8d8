//! DLPack's Python protocol, in both directions.

mod export;
mod import;

use std::ffi::CStr;

pub use export::to_dlpack;
pub use import::{from_capsule, from_dlpack, from_exchange_api};

/// The names of capsules that no consumer has taken.
const LEGACY: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";

/// The flag of a tensor that is a copy of the producer's array.
const IS_COPIED: u64 = 2;

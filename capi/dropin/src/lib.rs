//! The library that `LD_PRELOAD` puts in front of cuBLAS, rocBLAS and hipBLAS.
//!
//! Wharf does a call only if it is valid, ordinary and long enough to gain. Every other call, and
//! any that Wharf then fails at, goes to the vendor's own function. So every error status comes
//! from the vendor, and this crate need not know the vendors' rules. Nothing runs before the first
//! call.
#![cfg(target_os = "linux")]

mod exports;

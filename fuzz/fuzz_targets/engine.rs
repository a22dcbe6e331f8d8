//! Any region on a DMA engine with any limits, reach, cache and fault: the bytes are the oracle's,
//! no step breaks a limit, and no copy outlives its transfer.
#![no_main]
#![forbid(unsafe_code)]

use wharf_core::Region;
use wharf_fuzz::model::{Dice, transfers_keep_an_engines_limits};

libfuzzer_sys::fuzz_target!(|input: (Option<Region>, &[u8])| {
    let (region, choices) = input;
    transfers_keep_an_engines_limits(&mut Dice::loaded(choices), region);
});

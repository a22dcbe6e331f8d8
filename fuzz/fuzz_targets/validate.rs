//! Raw arguments of every shape, against the contract's checks worked out in 128 bits.
#![no_main]
#![forbid(unsafe_code)]

use wharf_fuzz::model::{Dice, casts_are_validated_as_documented, validation_follows_the_contract};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    validation_follows_the_contract(&mut Dice::loaded(input));
    casts_are_validated_as_documented(&mut Dice::loaded(input));
});

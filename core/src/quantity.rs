//! How sizes and counts are written in reports and messages.
//!
//! An error or a trace gives a size exactly, as a count of bytes. Reports round it with [`Size`].

use core::fmt::{self, Display};

/// A count with its noun, which is given in the singular: `1 row`, `2 rows`, `3 copies`.
#[derive(Clone, Copy, Debug)]
pub struct Counted<T>(pub T, pub &'static str);

impl<T: Display + From<u8> + PartialEq> Display for Counted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(count, noun) = self;
        let (stem, ending) = match noun.strip_suffix('y') {
            _ if *count == T::from(1) => (*noun, ""),
            Some(stem) => (stem, "ies"),
            None => (*noun, "s"),
        };
        write!(f, "{count} {stem}{ending}")
    }
}

/// A number of bytes, which prints to a tenth of the largest binary unit that it fills.
#[derive(Clone, Copy, Debug)]
pub struct Size<T>(pub T);

impl<T: Copy + TryInto<u64>> Display for Size<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = u128::from(self.0.try_into().map_err(|_| fmt::Error)?);
        let tenths_of = |power: u32| ((bytes * 20) >> (10 * power)).div_ceil(2);
        let mut units = (0..).map(tenths_of).zip(["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);
        match units.find(|&(tenths, _)| tenths < 10_240).ok_or(fmt::Error)? {
            (tenths, unit) if tenths % 10 == 0 => write!(f, "{} {unit}", tenths / 10),
            (tenths, unit) => write!(f, "{}.{} {unit}", tenths / 10, tenths % 10),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_of_a_thing_is_singular() {
        assert_eq!([0, 1, 2].map(|n| Counted(n, "row").to_string()), ["0 rows", "1 row", "2 rows"]);
        assert_eq!([1, 3].map(|n| Counted(n, "copy").to_string()), ["1 copy", "3 copies"]);
    }

    #[test]
    fn a_size_is_rounded_before_its_unit_is_chosen() {
        for (bytes, text) in [
            (0, "0 B"),
            (1023, "1023 B"),
            (1024, "1 KiB"),
            (1075, "1 KiB"),
            (1076, "1.1 KiB"),
            (1_048_524, "1023.9 KiB"),
            (1_048_575, "1 MiB"),
            (3 << 29, "1.5 GiB"),
            (u64::MAX, "16 EiB"),
        ] {
            assert_eq!(Size(bytes).to_string(), text);
        }
    }
}

//! Converts the header's constants to the gateway's enums.

use wharf::Result;
use wharf_core::error;

/// The entry of `table` that the constant `value` selects. An error names the argument and the
/// rule.
pub(super) fn constant<T: Copy>(
    name: &str,
    value: i32,
    table: &[T],
    rule: &'static str,
) -> Result<T> {
    let found = usize::try_from(value).ok().and_then(|number| table.get(number));
    found.copied().ok_or_else(|| error!(InvalidValue, "{name} is {value}"; rule))
}

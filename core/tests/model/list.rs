//! Builds a list in a `Vec`.

use wharf_core::batch::{Form, List};
use wharf_core::{Request, Result};

/// The form and the table of a list of these members.
pub fn list(members: &[Request]) -> Result<(Form, Vec<i64>)> {
    fn resize(table: &mut Vec<i64>, words: usize) -> Result<&mut [i64]> {
        table.resize(words, 0);
        Ok(table)
    }
    let (mut list, mut table) = (List::default(), Vec::new());
    members.iter().try_for_each(|member| list.push(member, |words| resize(&mut table, words)))?;
    Ok((Form::List(list.finish(|words| resize(&mut table, words))?), table))
}

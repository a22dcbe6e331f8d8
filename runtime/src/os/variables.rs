//! Reads environment variables.

use std::{env, fmt};

use wharf_core::{Result, error};

pub(crate) fn environment(name: &str) -> Option<String> {
    env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

/// A reader of variables that trims surrounding spaces, and treats an empty value as unset.
pub(crate) struct Variables<'a>(pub(crate) &'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    #[cold]
    pub(crate) fn get(&self, name: &str) -> Option<String> {
        Some(self.0(name)?.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// Returns `own` if the program set it, or else the entry of `choices` that the variable names.
    pub(crate) fn word<T: Copy + fmt::Display>(
        &self,
        own: Option<T>,
        name: &str,
        choices: &[T],
        rule: &'static str,
    ) -> Result<Option<T>> {
        let Some(value) = self.get(name).filter(|_| own.is_none()) else { return Ok(own) };
        let choice = choices.iter().find(|choice| choice.to_string().eq_ignore_ascii_case(&value));
        choice
            .map(|&choice| Some(choice))
            .ok_or_else(|| error!(InvalidValue, "{name} is {value:?}"; rule))
    }

    #[cold]
    pub(crate) fn number(
        &self,
        own: (&str, Option<u64>),
        name: &str,
        least: u64,
        most: u64,
    ) -> Result<Option<u64>> {
        let (name, value) = match (own, self.get(name)) {
            ((name, Some(value)), _) => (name, value.to_string()),
            (_, Some(value)) => (name, value),
            (_, None) => return Ok(None),
        };
        match value.parse() {
            Ok(number) if (least..=most).contains(&number) => Ok(Some(number)),
            _ => Err(error!(
                InvalidValue,
                "{name} is {value:?}, not a whole number from {least} to {most}"
            )),
        }
    }
}

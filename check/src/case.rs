//! A conformance case, and its possible outcomes.

use std::fmt;
use std::sync::RwLock;

use wharf::Backend;

use crate::kit::{Context, Stop, Verdict, catching};

/// What the cases run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// The back end, which is [`Backend::Host`] by default. If it has no device, cases fail.
    pub backend: Backend,
    /// The seed for every layout and every byte that a case generates.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { backend: Backend::Host, seed: 1 }
    }
}

/// How a case ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    /// Wharf kept its contract.
    Passed,
    /// The machine lacks something that the case needs. The text says what.
    Skipped(String),
    /// Wharf broke its contract. The text says how, and gives the seed that reproduces the failure.
    Failed(String),
}

type Body = Box<dyn Fn(&Context) -> Verdict + Send + Sync>;

/// A test of one behaviour that the contract promises. Each case has private runtimes, so cases may
/// run in any order and concurrently.
pub struct Case {
    name: String,
    small: bool,
    alone: bool,
    body: Body,
}

impl Case {
    /// A case that uses at most a few runtimes and a few dozen launches.
    pub(crate) fn small(
        name: impl Into<String>,
        body: impl Fn(&Context) -> Verdict + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), small: true, alone: false, body: Box::new(body) }
    }

    /// A case that exceeds the limits of a small one.
    pub(crate) fn large(
        name: impl Into<String>,
        body: impl Fn(&Context) -> Verdict + Send + Sync + 'static,
    ) -> Self {
        Self { small: false, ..Self::small(name, body) }
    }

    /// Gives this case exclusive use of the GPU. A queue that this case blocks would stall another
    /// case's frees, which would in turn stall this case's calls.
    pub(crate) fn alone(self) -> Self {
        Self { alone: true, ..self }
    }

    pub(crate) fn in_group(self, group: &str) -> Self {
        Self { name: format!("{group}/{}", self.name), ..self }
    }

    /// The case's name, as `group/behaviour`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the case is cheap enough to run under a tool such as `compute-sanitizer`.
    pub const fn is_small(&self) -> bool {
        self.small
    }

    /// Runs the case. A panic is caught and reported as a failure.
    pub fn run(&self, options: &Options) -> Outcome {
        static GPU: RwLock<()> = RwLock::new(());
        let alone = self.alone && options.backend != Backend::Host;
        let _turn = if alone { (None, Some(GPU.write())) } else { (Some(GPU.read()), None) };
        let context = Context::new(options, &self.name);
        match catching(|| (self.body)(&context)) {
            Ok(()) => Outcome::Passed,
            Err(Stop::Skip(reason)) => Outcome::Skipped(reason),
            Err(Stop::Fail(how)) => Outcome::Failed(format!("{how} (seed {})", options.seed)),
        }
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Case").field(&self.name).finish()
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn a_panic_is_a_failure_that_names_the_seed() {
        let case = Case::small("panics", |_| panic!("on purpose"));
        let outcome = case.run(&Options { seed: 7, ..Options::default() });
        assert_eq!(outcome, Outcome::Failed("panicked: on purpose (seed 7)".into()));
    }
}

//! How many devices an amount of work may use. `cost` decides whether they would beat the CPU.

use wharf::Result;
use wharf::raw::error;

/// When to use GPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Use one GPU for each whole chunk of work, if that is expected to beat the CPU.
    #[default]
    Auto,
    /// Use no GPU.
    Never,
    /// Use all GPUs, for any work that they can do.
    Always,
}

/// How many GPUs to use for an amount of work.
///
/// ```
/// use wharf_gateway::Policy;
///
/// assert_eq!(Policy::new().devices(5e6, 8), 2);
/// assert_eq!(Policy::new().with_chunk(1e3)?.with_cap(3).devices(5e6, 8), 3);
/// # Ok::<(), wharf::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Policy {
    mode: Mode,
    chunk: f64,
    cap: u32,
}

impl Policy {
    /// [`Mode::Auto`], with a chunk of 2,000,000 and no cap.
    pub const fn new() -> Self {
        Self { mode: Mode::Auto, chunk: 2e6, cap: u32::MAX }
    }

    /// This policy in another mode.
    pub const fn with_mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// This policy with another chunk, which must be finite and above 0.
    pub fn with_chunk(self, chunk: f64) -> Result<Self> {
        if chunk > 0.0 && chunk.is_finite() {
            Ok(Self { chunk, ..self })
        } else {
            Err(error!(InvalidValue, "chunk is {chunk:e}"; "it must be finite and above 0"))
        }
    }

    /// This policy, using at most `cap` devices in any mode.
    pub const fn with_cap(self, cap: u32) -> Self {
        Self { cap, ..self }
    }

    /// The mode.
    pub const fn mode(&self) -> Mode {
        self.mode
    }

    /// The amount of work for each device under [`Mode::Auto`].
    pub const fn chunk(&self) -> f64 {
        self.chunk
    }

    /// The most devices that are used, which is `u32::MAX` unless set.
    pub const fn cap(&self) -> u32 {
        self.cap
    }

    /// How many of the `present` devices to use. Work that is not above 0, or is NaN, gets none.
    pub fn devices(&self, work: f64, present: u32) -> u32 {
        let all = present.min(self.cap);
        match self.mode {
            Mode::Always if work > 0.0 => all,
            // The conversion rounds down and saturates.
            Mode::Auto if work > 0.0 => all.min((work / self.chunk) as u32),
            _ => 0,
        }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALWAYS: Policy = Policy::new().with_mode(Mode::Always);

    #[test]
    fn nonsense_work_gets_no_device_and_infinite_work_all() {
        for policy in [Policy::new(), ALWAYS] {
            let counts = [-1.0, 0.0, f64::NAN, f64::INFINITY].map(|work| policy.devices(work, 4));
            assert_eq!(counts, [0, 0, 0, 4]);
        }
    }

    #[test]
    fn each_whole_chunk_earns_a_device() {
        let counts = [1_999_999.0, 2e6, 5_999_999.0, 1e9].map(|it| Policy::new().devices(it, 4));
        assert_eq!(counts, [0, 1, 2, 4]);
    }

    #[test]
    fn never_the_cap_and_the_machine_each_bound_the_count() {
        assert_eq!(ALWAYS.devices(0.5, 4), 4);
        assert_eq!(ALWAYS.with_cap(3).devices(0.5, 4), 3);
        assert_eq!(ALWAYS.devices(1e9, 0), 0);
        assert_eq!(ALWAYS.with_mode(Mode::Never).devices(f64::INFINITY, 4), 0);
    }

    #[test]
    fn a_chunk_must_be_finite_and_positive() {
        for chunk in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            assert_eq!(ALWAYS.with_chunk(chunk).unwrap_err().status(), wharf::Status::InvalidValue);
        }
    }
}

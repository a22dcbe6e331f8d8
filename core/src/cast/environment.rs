//! Gives a conversion the default floating-point environment, whatever the application has set.
//!
//! C and Fortran programs often flush subnormals to zero, or trap on overflow, and Wharf's workers
//! inherit that. The caller's modes and exception flags are restored afterwards.

/// Calls `work` with rounding to nearest, subnormals kept and no traps.
pub(super) fn with_default<R>(work: impl FnOnce() -> R) -> R {
    // A call that is not inlined keeps the arithmetic between the two changes.
    #[inline(never)]
    fn call<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    let saved = arch::replace(arch::DEFAULT);
    let result = call(work);
    arch::replace(saved);
    result
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2", not(miri)))]
pub(super) mod arch {
    /// The value of MXCSR that masks every exception, and sets nothing else.
    pub(super) const DEFAULT: u32 = 0x1f80;

    pub(crate) fn replace(new: u32) -> u32 {
        let mut old = 0;
        // SAFETY: the new value is the default that Rust assumes, or the one that the caller had.
        unsafe { core::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new) };
        old
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon", not(miri)))]
pub(super) mod arch {
    /// The values of FPCR and FPSR.
    pub(super) const DEFAULT: [u64; 2] = [0; 2];

    pub(crate) fn replace([control, status]: [u64; 2]) -> [u64; 2] {
        let mut old = [0; 2];
        // SAFETY: the new values are the defaults that Rust assumes, or those that the caller had.
        unsafe {
            core::arch::asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) old[0], out(reg) old[1]);
            core::arch::asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) control, in(reg) status);
        }
        old
    }
}

#[cfg(not(all(
    any(
        all(target_arch = "x86_64", target_feature = "sse2"),
        all(target_arch = "aarch64", target_feature = "neon"),
    ),
    not(miri),
)))]
pub(super) mod arch {
    pub(super) const DEFAULT: u32 = 0;

    pub(crate) const fn replace(new: u32) -> u32 {
        new
    }
}

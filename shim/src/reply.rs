//! Turns a vendor's status codes into errors that name the call and the code.

use wharf_core::{Error, Result, Status, error};

/// What a library's status codes mean. In every library, 0 is success.
pub trait Codes {
    /// The codes that have a status of their own. Any other failure is a `DriverError`.
    const STATUSES: &[(u32, Status)];

    /// The library's own name for the code.
    fn name(&self, _code: u32) -> Option<&str> {
        None
    }

    /// Called right after a call has returned anything but 0.
    fn clear_last_error(&self, _code: u32) {}
}

/// The codes of a driver that its shim has to tell apart.
pub trait DriverCodes: Codes {
    /// The type that the shim has for a code.
    type Code: Copy;
    /// What a call returns for a bad argument.
    const INVALID_VALUE: Self::Code;
    /// What a query returns while the work is still running.
    const NOT_READY: Self::Code;
    /// What every call returns once the driver has shut down.
    const SHUT_DOWN: Self::Code;
    /// What a wait for a stream returns if a capture forbids it.
    const CAPTURING: [Self::Code; 3];

    /// The code's numeric value.
    fn number(code: Self::Code) -> u32;
}

/// The result of a call to a vendor's library.
#[derive(Debug)]
#[must_use]
pub struct Reply<'a, L> {
    library: &'a L,
    call: &'static str,
    code: Option<u32>,
}

impl<'a, L: Codes> Reply<'a, L> {
    /// The reply to a call that has just returned. It has no code if the library lacks the
    /// function.
    #[inline]
    pub fn new(library: &'a L, call: &'static str, code: Option<u32>) -> Self {
        if let Some(code @ 1..) = code {
            library.clear_last_error(code);
        }
        Self { library, call, code }
    }

    /// The status code, unless the library lacks the function.
    #[inline]
    pub const fn code(&self) -> Option<u32> {
        self.code
    }

    /// Whether the call succeeded.
    #[inline]
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// Returns an error unless the call succeeded.
    #[inline]
    pub fn check(self) -> Result<()> {
        match self.code {
            Some(0) => Ok(()),
            code => {
                let known = L::STATUSES.iter().find(|known| Some(known.0) == code);
                Err(self.error(known.map_or(Status::DriverError, |known| known.1), ""))
            }
        }
    }

    /// As [`check`](Self::check), but succeeds if the library lacks the function.
    pub fn check_if_present(self) -> Result<()> {
        if self.code.is_some() { self.check() } else { Ok(()) }
    }

    #[cold]
    fn error(&self, status: Status, rule: &'static str) -> Error {
        let call = self.call;
        let Some(code) = self.code else {
            return error!(NotSupported, "there is no {call}"; "the vendor's library is too old");
        };
        match self.library.name(code) {
            Some(name) => Error::new(status, format_args!("{call} gave {code} ({name})"), rule),
            None => Error::new(status, format_args!("{call} gave error {code}"), rule),
        }
    }
}

impl<L: DriverCodes> Reply<'_, L> {
    /// Whether the call returned one of these codes.
    #[inline]
    pub fn is(&self, codes: &[L::Code]) -> bool {
        codes.iter().any(|&code| self.code == Some(L::number(code)))
    }

    /// Whether the call succeeded. Any failure other than one of these codes is an error.
    #[inline]
    pub fn succeeded_unless(self, codes: &[L::Code]) -> Result<bool> {
        if self.is(codes) { Ok(false) } else { self.check().map(|()| true) }
    }

    /// For a query, whether the work is done.
    #[inline]
    pub fn done(self) -> Result<bool> {
        self.succeeded_unless(&[L::NOT_READY])
    }

    /// Fails with `status` and `rule` if the call returned one of `codes`.
    pub fn meaning(self, codes: &[L::Code], status: Status, rule: &'static str) -> Result<Self> {
        if self.is(codes) { Err(self.error(status, rule)) } else { Ok(self) }
    }

    /// As [`check`](Self::check), for an allocation. Its size is the only argument that can be invalid.
    pub fn check_allocated(self) -> Result<()> {
        self.meaning(&[L::INVALID_VALUE], Status::MemoryError, "the size is too large")?.check()
    }

    /// As [`check`](Self::check), for a wait on a stream. A capture makes that `NotSupported`.
    pub fn check_waited(self) -> Result<()> {
        self.meaning(&L::CAPTURING, Status::NotSupported, "the stream is capturing")?.check()
    }

    /// As [`check`](Self::check), for a call that destroys something. It succeeds if the driver has
    /// shut down, as happens at exit, because everything is destroyed by then.
    pub fn check_destroyed(self) -> Result<()> {
        if self.is(&[L::SHUT_DOWN]) { Ok(()) } else { self.check() }
    }
}

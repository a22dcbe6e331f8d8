//! Opens a shared library and builds a table of its functions.
//!
//! A library is never unloaded, because its threads and exit handlers outlive any one user.

use std::error::Error;
use std::ffi::OsStr;
use std::mem::ManuallyDrop;

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

/// One of the vendor's shared libraries.
#[derive(Debug)]
pub struct SharedLibrary(ManuallyDrop<Library>);

impl SharedLibrary {
    /// Loads the library, or returns the dynamic loader's error message.
    pub fn open(name: impl AsRef<OsStr>) -> Result<Self, String> {
        Self::open_with(name.as_ref(), 0)
            .map_err(|error| shortened(error.source().unwrap_or(&error as &dyn Error).to_string()))
    }

    /// The library, if the process has loaded it already.
    pub fn if_loaded(name: &str) -> Option<Self> {
        Self::open_with(name.as_ref(), libc::RTLD_NOLOAD).ok()
    }

    fn open_with(name: &OsStr, flags: cty::c_int) -> Result<Self, libloading::Error> {
        // SAFETY: the vendor's initialisers have no preconditions, and no finaliser runs early,
        // since the library is never closed.
        let library = unsafe { Library::open(Some(name), RTLD_LAZY | RTLD_LOCAL | flags) }?;
        Ok(Self(ManuallyDrop::new(library)))
    }

    /// The function of this name, if the library has one.
    ///
    /// # Safety
    ///
    /// `F` is the function's pointer type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type, and the library stays loaded for good.
        unsafe { self.0.get::<F>(name) }.ok().map(|symbol| *symbol)
    }
}

/// The loader's message starts with a path and ends with the cause, and an `Error` truncates long
/// text. This drops enough of the path's leading folders for the cause to fit.
fn shortened(reason: String) -> String {
    const ROOM_BYTES: usize = 90;
    let path = reason.split(": ").next().unwrap_or_default();
    let folders = || path.match_indices('/').map(|(start, _)| start);
    match folders().find(|start| reason.len() - start <= ROOM_BYTES).or(folders().next_back()) {
        Some(start @ 1..) if reason.len() > ROOM_BYTES => format!("…{}", &reason[start..]),
        _ => reason,
    }
}

/// Declares a table of C functions that return a status code, with a method that calls each and
/// returns its [`Reply`](crate::Reply).
///
/// `resolve` fails with the name of the first required function that the library lacks. Calling a
/// missing optional function returns a reply without a code. `bare` functions are required too, but
/// return no status, so they get a field and no method.
#[doc(hidden)]
#[macro_export]
macro_rules! functions {
    (
        $(#[$doc:meta])*
        struct $table:ident;
        required { $($required:ident $required_parameters:tt;)* }
        optional { $($optional:ident $optional_parameters:tt;)* }
        $(bare { $($bare:tt)* })?
    ) => {
        $crate::functions! {
            @table $(#[$doc])* $table { $($($bare)*)? }
            $(true $required $required_parameters)*
            $(false $optional $optional_parameters)*
        }
    };
    (
        @table $(#[$doc:meta])* $table:ident
        { $($bare:ident($($bare_parameter:ident: $bare_type:ty),*) -> $result:ty;)* }
        $($needed:literal $name:ident($($parameter:ident: $type:ty),* $(,)?))*
    ) => {
        $(#[$doc])*
        #[derive(Debug)]
        #[allow(non_snake_case)]
        pub(crate) struct $table {
            $(pub(crate) $name: Option<unsafe extern "C" fn($($type),*) -> u32>,)*
            $(pub(crate) $bare: unsafe extern "C" fn($($bare_type),*) -> $result,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl $table {
            pub(crate) fn resolve(library: &$crate::SharedLibrary) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: the declaration follows the vendor's header.
                    $($name: match unsafe { library.function(stringify!($name)) } {
                        None if $needed => return Err(stringify!($name)),
                        function => function,
                    },)*
                    // SAFETY: as above.
                    $($bare: unsafe { library.function(stringify!($bare)) }.ok_or(stringify!($bare))?,)*
                })
            }

            $(
                #[inline]
                pub(crate) unsafe fn $name(
                    &self,
                    $($parameter: $type),*
                ) -> $crate::Reply<'_, Self> {
                    // SAFETY: the caller keeps the vendor's contract for this function.
                    let code = self.$name.map(|function| unsafe { function($($parameter),*) });
                    $crate::Reply::new(self, stringify!($name), code)
                }
            )*
        }
    };
}

#[cfg(test)]
mod tests {
    use wharf_core::error;

    use super::*;

    #[test]
    fn the_cause_survives_a_long_path() {
        let reason =
            SharedLibrary::open(format!("{}/libabsent.so", "/folder".repeat(30))).unwrap_err();
        let message = error!(NoDevice, "{reason}").to_string();
        assert!(message.contains("/libabsent.so: ") && message.ends_with("directory"), "{message}");
    }
}

//! Turns Wharf's errors into Python's built-in exceptions.

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use wharf::Status;

/// An exception. Unlike `PyErr`, it lets `?` convert Wharf's errors as well as Python's.
pub struct Exception(PyErr);

pub type Result<T> = std::result::Result<T, Exception>;

impl From<wharf::Error> for Exception {
    fn from(error: wharf::Error) -> Self {
        use Status::*;
        let cause = error.to_string();
        Self(match error.status() {
            InvalidDevice | InvalidHandle | InvalidPointer | InvalidSize | InvalidValue => {
                PyValueError::new_err(cause)
            }
            MemoryError => PyMemoryError::new_err(cause),
            NoDevice => PyRuntimeError::new_err(format!(
                "{cause}. Set WHARF_BACKEND=host to run without a GPU"
            )),
            _ => PyRuntimeError::new_err(cause),
        })
    }
}

impl From<PyErr> for Exception {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Exception> for PyErr {
    fn from(exception: Exception) -> Self {
        exception.0
    }
}

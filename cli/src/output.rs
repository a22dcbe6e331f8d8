//! Writes documents to standard output, and everything else to standard error.
//!
//! A closed pipe is not a failure, so the exit code still reports the result of the work.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};

use serde::Serialize;

use crate::failure::{Failure, Result};

/// The form of standard output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Output {
    Text,
    Json,
}

impl Output {
    /// Prints the subcommand's document, and ends its last line.
    pub(crate) fn document(self, document: &(impl Display + Serialize)) -> Result<()> {
        to_stdout(|out| match self {
            Self::Text => writeln!(out, "{document}"),
            Self::Json => {
                serde_json::to_writer_pretty(&mut *out, document)?;
                writeln!(out)
            }
        })
    }

    /// Prints a document on standard error, where standard output is another program's.
    #[cfg(target_os = "linux")]
    pub(crate) fn aside(self, document: &(impl Display + Serialize)) {
        let text = match self {
            Self::Text => format!("{document}\n"),
            Self::Json => format!("{}\n", serde_json::json!(document)),
        };
        // A single write keeps the documents of an MPI job's ranks apart.
        let _ = io::stderr().write_all(text.as_bytes());
    }

    /// Prints a line immediately: on standard output for text, and on standard error for JSON.
    pub(crate) fn progress(self, line: impl Display) -> Result<()> {
        match self {
            Self::Text => to_stdout(|out| writeln!(out, "{line}")),
            Self::Json => {
                notice(line);
                Ok(())
            }
        }
    }
}

fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Input(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints a line on standard error. A failure is ignored, since there is nowhere to report it.
pub(crate) fn notice(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

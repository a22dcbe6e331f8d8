//! Writes warnings and trace messages, one whole line at a time.

use std::fmt;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use crate::os::lock;

/// How much a runtime logs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum LogLevel {
    /// Nothing.
    Off = 0,
    /// Leaks, and anything that makes Wharf fall back to a slower path.
    #[default]
    Warn = 1,
    /// Also each call, with its arguments and its route.
    Trace = 2,
}

impl LogLevel {
    pub(crate) const ALL: [Self; 3] = [Self::Off, Self::Warn, Self::Trace];
}

impl fmt::Display for LogLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Off => "off",
            Self::Warn => "warn",
            Self::Trace => "trace",
        })
    }
}

pub(crate) type Sink = Arc<dyn Fn(LogLevel, &str) + Send + Sync>;

pub(crate) struct Log {
    level: LogLevel,
    /// The lock gives the application's sink one line at a time.
    sink: Option<Mutex<Sink>>,
}

impl Log {
    pub(crate) fn new(level: LogLevel, sink: Option<Sink>) -> Self {
        Self { level, sink: sink.map(Mutex::new) }
    }

    pub(crate) fn writes_to(&self, sink: &Sink) -> bool {
        self.sink.as_ref().is_some_and(|own| Arc::ptr_eq(&lock(own), sink))
    }

    pub(crate) fn warn(&self, line: fmt::Arguments<'_>) {
        if self.level >= LogLevel::Warn {
            self.write(LogLevel::Warn, line);
        }
    }

    #[inline]
    pub(crate) fn trace(&self, line: fmt::Arguments<'_>) {
        if self.level >= LogLevel::Trace {
            self.write(LogLevel::Trace, line);
        }
    }

    #[cold]
    fn write(&self, level: LogLevel, line: fmt::Arguments<'_>) {
        match &self.sink {
            Some(sink) => lock(sink)(level, &line.to_string()),
            // A single write keeps the line from interleaving with other output, even that of other
            // processes. If standard error is closed, there is nowhere to report that.
            None => drop(io::stderr().write_all(format!("wharf {level}: {line}\n").as_bytes())),
        }
    }
}

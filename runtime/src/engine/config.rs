//! The settings of a runtime, from code or from the environment.

use std::fmt;
use std::sync::Arc;

use wharf_core::Result;
use wharf_core::plan::{Mode, Tuning};
use wharf_core::platform::Platform;
use wharf_core::queue::check_staging;

use crate::engine::backend::Backend;
use crate::engine::log::{Log, LogLevel, Sink};
use crate::os::variables::{Variables, environment};
use crate::os::{cpus, launcher};

/// The most devices that a runtime presents.
pub(crate) const MAX_DEVICES: u32 = 32;

/// Eight cores fill the fastest links, and more would only take cores from the application.
const DEFAULT_MAX_THREADS: usize = 8;
const MAX_THREADS: u64 = 1024;
const DEFAULT_STAGING_MIB: u64 = 32;
const MAX_STAGING_MIB: u64 = 1 << 16;

type Wrap = Arc<dyn Fn(Arc<dyn Platform>) -> Arc<dyn Platform> + Send + Sync>;

/// How Wharf's threads, and the threads that call it, wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wait {
    /// They spin for up to a few milliseconds, and then sleep. That is quickest.
    #[default]
    Spin = 0,
    /// They sleep at once. That saves power and leaves the cores to others, and adds tens of
    /// microseconds to each wait.
    Sleep = 1,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Spin { "spin" } else { "sleep" })
    }
}

/// Settings for a runtime. Whatever is not set here comes from its environment variable, or else
/// has its default.
///
/// ```
/// use wharf::{Backend, Config, Wharf};
///
/// let wharf = Wharf::private(&Config::new().with_backend(Backend::Host).with_host_devices(2))?;
/// assert_eq!(wharf.device_count(), 2);
/// # Ok::<(), wharf::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Config {
    backend: Option<Backend>,
    threads: Option<usize>,
    staging_bytes: Option<usize>,
    host_devices: Option<u32>,
    wait: Option<Wait>,
    log: Option<LogLevel>,
    pub(super) sink: Option<Sink>,
    pub(crate) overrides: Overrides,
}

/// What the conformance suite changes, to reach every route on any machine.
#[derive(Clone, Default)]
pub(crate) struct Overrides {
    pub(crate) without_flags: bool,
    pub(crate) without_streaming: bool,
    pub(crate) without_kernels: bool,
    pub(crate) without_pools: bool,
    pub(crate) waits_for_kernels: bool,
    pub(crate) tuning: Option<Tuning>,
    pub(crate) wrap: Option<Wrap>,
}

impl Config {
    /// No settings of its own.
    pub fn new() -> Self {
        Self::default()
    }

    /// The back end, as `WHARF_BACKEND` sets it. The default is [`Backend::Auto`].
    pub fn with_backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// The number of workers, as `WHARF_THREADS` sets it; 0 starts none. The default is the number
    /// of cores that the process may use, at most 8.
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// The size of a staging ring, which `WHARF_STAGING_MB` sets in MiB. The default is 32 MiB.
    pub fn with_staging_bytes(self, bytes: usize) -> Self {
        Self { staging_bytes: Some(bytes), ..self }
    }

    /// The devices that the host back end presents, as `WHARF_HOST_DEVICES` sets it. The default
    /// is 1.
    pub fn with_host_devices(self, devices: u32) -> Self {
        Self { host_devices: Some(devices), ..self }
    }

    /// Whether waits spin or sleep, as `WHARF_WAIT` sets it. The default is [`Wait::Spin`], except
    /// on the host back end, whose devices need the cores themselves.
    pub fn with_wait(self, wait: Wait) -> Self {
        Self { wait: Some(wait), ..self }
    }

    /// What is logged, as `WHARF_LOG` sets it. The default is [`LogLevel::Warn`].
    pub fn with_log(self, level: LogLevel) -> Self {
        Self { log: Some(level), ..self }
    }

    /// Gives each line of the log to `sink`, without its newline, in place of standard error. The
    /// sink gets one line at a time, on the thread that called Wharf, and must not call Wharf.
    pub fn with_log_sink(self, sink: impl Fn(LogLevel, &str) + Send + Sync + 'static) -> Self {
        Self { sink: Some(Arc::new(sink)), ..self }
    }

    /// Plans as if neither streams nor kernels could wait on flags.
    #[doc(hidden)]
    pub fn without_flags(mut self) -> Self {
        self.overrides.without_flags = true;
        self.without_streaming()
    }

    /// Plans as if kernels could not wait on flags.
    #[doc(hidden)]
    pub fn without_streaming(mut self) -> Self {
        self.overrides.without_streaming = true;
        self
    }

    /// Plans as if no kernels fitted the devices.
    #[doc(hidden)]
    pub fn without_kernels(mut self) -> Self {
        self.overrides.without_kernels = true;
        self
    }

    /// Uses Wharf's own pool, as if the driver had none.
    #[doc(hidden)]
    pub fn without_pools(mut self) -> Self {
        self.overrides.without_pools = true;
        self
    }

    /// Waits for the kernels to compile, where a transfer could use the copy engines meanwhile.
    #[doc(hidden)]
    pub fn waiting_for_kernels(mut self) -> Self {
        self.overrides.waits_for_kernels = true;
        self
    }

    /// Plans with other thresholds.
    #[doc(hidden)]
    pub fn tuning(mut self, tuning: Tuning) -> Self {
        self.overrides.tuning = Some(tuning);
        self
    }

    /// Puts something, such as a spy or a fault injector, between the runtime and its back end.
    #[doc(hidden)]
    pub fn wrap_platform(
        mut self,
        wrap: impl Fn(Arc<dyn Platform>) -> Arc<dyn Platform> + Send + Sync + 'static,
    ) -> Self {
        self.overrides.wrap = Some(Arc::new(wrap));
        self
    }

    /// Fills in what is not set from the process's environment.
    #[doc(hidden)]
    pub fn settings(&self) -> Result<Settings> {
        self.settings_from(&environment)
    }

    /// Fills in what is not set from the given variables.
    #[doc(hidden)]
    #[cold]
    pub fn settings_from(&self, variables: &dyn Fn(&str) -> Option<String>) -> Result<Settings> {
        let source = Variables(variables);
        let threads = self.threads.map(|threads| threads as u64);
        let threads = source.number(("threads", threads), "WHARF_THREADS", 0, MAX_THREADS)?;
        let devices = ("host_devices", self.host_devices.map(u64::from));
        let host_devices = source.number(devices, "WHARF_HOST_DEVICES", 1, MAX_DEVICES.into())?;
        let staging_bytes = match self.staging_bytes {
            Some(bytes) => bytes,
            None => {
                let mib = source.number(("", None), "WHARF_STAGING_MB", 1, MAX_STAGING_MIB)?;
                usize::try_from(mib.unwrap_or(DEFAULT_STAGING_MIB) << 20).unwrap_or(usize::MAX)
            }
        };
        let (threads, blocking_threads) = match threads {
            Some(threads) => (threads as usize, threads as usize),
            None => {
                let cores = cpus::own_cores(launcher::local_size(&source)?);
                // A blocking caller packs too, and so needs a core of its own.
                (cores.min(DEFAULT_MAX_THREADS), (cores - 1).min(DEFAULT_MAX_THREADS))
            }
        };
        let rule = "it must be auto, cuda, hip, host or gpu-or-host";
        let backend =
            source.word(self.backend, "WHARF_BACKEND", &Backend::ALL, rule)?.unwrap_or_default();
        let waits = [Wait::Spin, Wait::Sleep];
        let wait = source.word(self.wait, "WHARF_WAIT", &waits, "it must be spin or sleep")?;
        let log =
            source.word(self.log, "WHARF_LOG", &LogLevel::ALL, "it must be off, warn or trace")?;
        Ok(Settings {
            backend,
            threads,
            blocking_threads,
            staging_bytes: check_staging(staging_bytes)?,
            host_devices: host_devices.map_or(1, |devices| devices as u32),
            wait: wait.unwrap_or(if backend == Backend::Host { Wait::Sleep } else { Wait::Spin }),
            log: log.unwrap_or_default(),
        })
    }

    /// The names of the settings made here that differ from a running runtime's.
    pub(crate) fn conflicts(&self, running: &Settings, backend: Backend, log: &Log) -> Vec<&str> {
        fn differs<T: PartialEq>(wanted: Option<T>, actual: T) -> bool {
            wanted.is_some_and(|wanted| wanted != actual)
        }
        let all = [
            ("backend", differs(self.backend, running.backend) && differs(self.backend, backend)),
            ("threads", differs(self.threads, running.threads)),
            ("staging_bytes", differs(self.staging_bytes, running.staging_bytes)),
            ("host_devices", differs(self.host_devices, running.host_devices)),
            ("wait", differs(self.wait, running.wait)),
            ("log", differs(self.log, running.log)),
            ("log_sink", self.sink.as_ref().is_some_and(|sink| !log.writes_to(sink))),
        ];
        all.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("backend", &self.backend)
            .field("threads", &self.threads)
            .field("staging_bytes", &self.staging_bytes)
            .field("host_devices", &self.host_devices)
            .field("wait", &self.wait)
            .field("log", &self.log)
            .finish_non_exhaustive()
    }
}

/// Every setting, with its final value.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The back end that was asked for.
    pub backend: Backend,
    /// The most workers.
    pub threads: usize,
    /// The most workers that help a blocking call.
    pub blocking_threads: usize,
    /// The size of a ring.
    pub staging_bytes: usize,
    /// The devices of the host back end.
    pub host_devices: u32,
    /// Whether waits spin or sleep.
    pub wait: Wait,
    /// What is logged.
    pub log: LogLevel,
}

impl Settings {
    /// The most workers that help a transfer in this mode.
    pub const fn workers(&self, mode: Mode) -> usize {
        if mode.caller_packs() { self.blocking_threads } else { self.threads }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Status;

    fn settings(config: &Config, variables: &[(&str, &str)]) -> Result<Settings> {
        config.settings_from(&|name| variables.iter().find(|v| v.0 == name).map(|v| v.1.to_owned()))
    }

    #[test]
    fn case_and_spaces_do_not_matter_and_empty_is_unset() -> Result<()> {
        let variables = [
            ("WHARF_BACKEND", " HoSt\t"),
            ("WHARF_THREADS", " 3 "),
            ("WHARF_STAGING_MB", " "),
            ("WHARF_WAIT", "Spin "),
            ("WHARF_LOG", "TRACE"),
        ];
        let expected = Settings {
            backend: Backend::Host,
            threads: 3,
            blocking_threads: 3,
            staging_bytes: 32 << 20,
            host_devices: 1,
            wait: Wait::Spin,
            log: LogLevel::Trace,
        };
        assert_eq!(settings(&Config::new(), &variables)?, expected);
        Ok(())
    }

    #[test]
    fn a_bad_value_is_refused_by_name() {
        let bad = [
            ("WHARF_BACKEND", "opencl"),
            ("WHARF_THREADS", "-1"),
            ("WHARF_THREADS", "2junk"),
            ("WHARF_STAGING_MB", "0"),
            ("WHARF_STAGING_MB", "99999999999999999999"),
            ("WHARF_HOST_DEVICES", "33"),
            ("WHARF_WAIT", "yield"),
            ("WHARF_LOG", "1"),
        ];
        for (name, value) in bad {
            let error = settings(&Config::new(), &[(name, value)]).unwrap_err();
            assert_eq!(error.status(), Status::InvalidValue);
            assert!(error.to_string().starts_with(&format!("{name} is \"{value}\"")), "{error}");
        }
    }

    #[test]
    fn a_rank_on_a_crowded_node_has_one_worker_unless_it_is_told_otherwise() -> Result<()> {
        let crowded = settings(&Config::new(), &[("MPI_LOCALNRANKS", "9999")])?;
        assert_eq!((crowded.threads, crowded.blocking_threads), (1, 0));
        let junk = [("MPI_LOCALNRANKS", "many")];
        assert!(settings(&Config::new(), &junk).is_err());
        assert_eq!(settings(&Config::new().with_threads(3), &junk)?.threads, 3);
        Ok(())
    }

    #[test]
    fn code_wins_over_the_environment_and_is_checked_too() -> Result<()> {
        let config = Config::new().with_backend(Backend::Host).with_threads(0);
        let chosen = settings(&config, &[("WHARF_BACKEND", "junk"), ("WHARF_THREADS", "4")])?;
        assert_eq!((chosen.backend, chosen.threads), (Backend::Host, 0));
        assert!(settings(&config.clone().with_host_devices(0), &[]).is_err());
        assert!(settings(&config.with_staging_bytes(1), &[]).is_err());
        Ok(())
    }
}

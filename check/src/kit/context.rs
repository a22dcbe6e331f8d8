//! Private runtimes that show what they do.

use std::cell::RefCell;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wharf::{Backend, Config, LogLevel, Queue, Wharf};

use super::{Rng, Spy, Stop, Verdict};
use crate::Options;

/// What a running case has: the back end, and random numbers of its own.
#[derive(Debug)]
pub struct Context {
    backend: Backend,
    rng: RefCell<Rng>,
}

impl Context {
    /// The context of the case with this name.
    pub fn new(options: &Options, name: &str) -> Self {
        let stir = |seed: u64, byte: u8| Rng::with_seed(seed ^ u64::from(byte)).u64(..);
        let rng = Rng::with_seed(name.bytes().fold(options.seed, stir));
        Self { backend: options.backend, rng: RefCell::new(rng) }
    }

    /// A new generator, which depends only on the seed, the case and how many came before.
    pub fn rng(&self) -> Rng {
        self.rng.borrow_mut().fork()
    }

    /// Settings that name the back end. Transfers wait for the kernels to compile, or a short case
    /// would not test those.
    pub fn config(&self) -> Config {
        Config::new().with_backend(self.backend).waiting_for_kernels()
    }

    /// A runtime with the usual settings.
    pub fn rig(&self) -> Verdict<Rig> {
        self.rig_with(|config| config)
    }

    /// A runtime with changed settings. Its log and its platform's wrapper are the rig's own.
    pub fn rig_with(&self, change: impl FnOnce(Config) -> Config) -> Verdict<Rig> {
        let (spy, log) = (Arc::new(Spy::default()), Arc::new(Mutex::new(Vec::new())));
        let (watcher, lines) = (Arc::clone(&spy), Arc::clone(&log));
        let config = change(self.config())
            .with_log(LogLevel::Trace)
            .with_log_sink(move |_, line| lock(&lines).push(line.to_owned()))
            .wrap_platform(move |platform| watcher.watch(platform));
        let wharf = Wharf::private(&config)?;
        let queue = wharf.device(0)?.queue()?;
        Ok(Rig { queue, wharf, spy, log, rng: RefCell::new(self.rng()) })
    }

    /// A runtime with at least this many devices. With fewer, the case is skipped.
    pub fn rig_of(&self, devices: u32) -> Verdict<Rig> {
        let rig = self.rig_with(|config| config.with_host_devices(devices))?;
        match rig.wharf.device_count() {
            count if count < devices => {
                Err(Stop::Skip(format!("needs {devices} devices, and the machine has {count}")))
            }
            _ => Ok(rig),
        }
    }
}

/// A private runtime, with a queue and the means to see what it does.
#[derive(Debug)]
pub struct Rig {
    /// The queue that trials run on. It starts as a plain one of device 0.
    pub queue: Queue,
    /// The runtime.
    pub wharf: Wharf,
    /// What stands between the runtime and its back end.
    pub spy: Arc<Spy>,
    log: Arc<Mutex<Vec<String>>>,
    rng: RefCell<Rng>,
}

impl Rig {
    /// Takes the lines that were logged since the last time, warnings included.
    pub fn take_log(&self) -> Vec<String> {
        mem::take(&mut lock(&self.log))
    }

    /// Takes the log, and gives the routes in it, such as `staged by copy, slots 4, …`.
    pub fn take_routes(&self) -> Vec<String> {
        let route = |line: &String| Some(line.split_once(": route ")?.1.to_owned());
        self.take_log().iter().filter_map(route).collect()
    }

    /// A new generator.
    pub fn rng(&self) -> Rng {
        self.rng.borrow_mut().fork()
    }

    /// Random bytes.
    pub fn noise(&self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.rng.borrow_mut().fill(&mut bytes);
        bytes
    }
}

/// Takes a lock. A panic fails its case anyway, so poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

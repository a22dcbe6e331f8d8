//! Private runtimes that record their log and their driver calls.

use std::cell::RefCell;
use std::mem;
use std::sync::{Arc, Mutex};

use wharf::raw::lock;
use wharf::{Backend, Config, LogLevel, Queue, Wharf};

use super::{Rng, Spy, Stop, Verdict};
use crate::Options;

/// The environment of a running case: the back end, and the case's own random number generator.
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

    /// A new generator, determined by the seed, the case and the number of earlier generators.
    pub fn rng(&self) -> Rng {
        self.rng.borrow_mut().fork()
    }

    /// A configuration that selects the back end. Transfers wait for the kernels to compile, or a
    /// short case would never test the kernels.
    pub fn config(&self) -> Config {
        Config::new().with_backend(self.backend).waiting_for_kernels()
    }

    /// A runtime with the default settings.
    pub fn fixture(&self) -> Verdict<Fixture> {
        self.fixture_with(|config| config)
    }

    /// A runtime with changed settings. The fixture overrides the log and the platform wrapper.
    pub fn fixture_with(&self, change: impl FnOnce(Config) -> Config) -> Verdict<Fixture> {
        self.start(change(self.config()))
    }

    fn start(&self, config: Config) -> Verdict<Fixture> {
        let (spy, log) = (Arc::new(Spy::default()), Arc::new(Mutex::new(Vec::new())));
        let (watcher, lines) = (Arc::clone(&spy), Arc::clone(&log));
        let config = config
            .with_log(LogLevel::Trace)
            .with_log_sink(move |_, line| lock(&lines).push(line.to_owned()))
            .wrap_platform(move |platform| watcher.watch(platform));
        let wharf = Wharf::private(&config)?;
        let queue = wharf.device(0)?.queue()?;
        Ok(Fixture { queue, wharf, spy, log, rng: RefCell::new(self.rng()) })
    }

    /// A runtime with at least this many devices. With fewer, the case is skipped.
    pub fn fixture_of(&self, devices: u32) -> Verdict<Fixture> {
        let fixture = self.fixture_with(|config| config.with_host_devices(devices))?;
        match fixture.wharf.device_count() {
            count if count < devices => {
                Err(Stop::Skip(format!("needs {devices} devices, and the machine has {count}")))
            }
            _ => Ok(fixture),
        }
    }
}

/// A private runtime, with a queue, a captured log and a spy on its driver calls.
#[derive(Debug)]
pub struct Fixture {
    /// The queue that trials run on. Initially a queue of device 0 with default options.
    pub queue: Queue,
    /// The runtime.
    pub wharf: Wharf,
    /// The wrapper between the runtime and its back end.
    pub spy: Arc<Spy>,
    log: Arc<Mutex<Vec<String>>>,
    rng: RefCell<Rng>,
}

impl Fixture {
    /// Takes the lines that were logged since the log was last taken, warnings included.
    pub fn take_log(&self) -> Vec<String> {
        mem::take(&mut lock(&self.log))
    }

    /// Takes the log, and returns the routes in it, such as `staged by copy, 4 slots, …`.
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

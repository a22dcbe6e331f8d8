//! Chooses a stand-in driver, and starts processes that load it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;
use std::process::{self, Command, Output};
use std::{env, thread};

use wharf_core::Result;

use crate::Controls;

/// In a child, the number of the test's run that it is for.
const CHILD: &str = "STANDIN_RUN";
/// The program that runs a child, where the tests are built for another processor.
const EMULATOR: &str = "STANDIN_EMULATOR";
/// In a child, the name of the driver's library, unless that is CUDA's.
pub(crate) const DRIVER: &str = "STANDIN_DRIVER";
/// What a child prints to show that it found its test.
const STARTED: &str = "on the stand-in driver";
/// A child that has deadlocked is ended after this long.
const PATIENCE_SECONDS: u32 = 1200;

/// Something about the stand-in's machine.
#[derive(Clone, Copy, Debug)]
pub enum Setting {
    /// The number of devices: 1 unless set.
    Devices(u32),
    /// The memory of each device: 4 GiB.
    DeviceBytes(u64),
    /// The most that can be pinned, by allocating and registering together: 4 GiB.
    PinnedBytes(u64),
    /// The largest pitch of a copy: 2^31 - 1.
    MaxPitch(u32),
    /// The compute capability: 90, which is 9.0.
    Capability(u32),
    /// Whether devices can reach each other's memory: they can.
    Peers(bool),
    /// Whether there is managed memory: there is.
    Managed(bool),
    /// Whether the devices say that they share the host's memory: they do not. If they do, they
    /// report no concurrent access to managed memory, and the processor faults on it.
    Integrated(bool),
    /// Whether devices see registered memory at another address than the host: they do not.
    Aliased(bool),
    /// Whether an AMD device can fault on the host's pages: it cannot.
    Xnack(bool),
    /// Whether devices say that they use the host's page tables for pageable memory: they do not.
    HostPageTables(bool),
}

impl Setting {
    /// The environment variable, and its value.
    pub(crate) fn variable(self) -> (&'static str, u64) {
        match self {
            Self::Devices(count) => ("STANDIN_DEVICES", count.into()),
            Self::DeviceBytes(bytes) => ("STANDIN_DEVICE_BYTES", bytes),
            Self::PinnedBytes(bytes) => ("STANDIN_PINNED_BYTES", bytes),
            Self::MaxPitch(bytes) => ("STANDIN_MAX_PITCH", bytes.into()),
            Self::Capability(number) => ("STANDIN_CAPABILITY", number.into()),
            Self::Peers(on) => ("STANDIN_PEERS", on.into()),
            Self::Managed(on) => ("STANDIN_MANAGED", on.into()),
            Self::Integrated(on) => ("STANDIN_INTEGRATED", on.into()),
            Self::Aliased(on) => ("STANDIN_ALIASED", on.into()),
            Self::Xnack(on) => ("STANDIN_XNACK", on.into()),
            Self::HostPageTables(on) => ("STANDIN_HOST_PAGE_TABLES", on.into()),
        }
    }
}

/// Calls that are to do nothing and give a code. They are named as in the shell: `cuMemcpy*`.
#[derive(Clone, Copy, Debug)]
pub struct Fault<'a> {
    pub(crate) calls: &'a str,
    pub(crate) code: u32,
    pub(crate) skip: u64,
    pub(crate) times: u64,
}

impl<'a> Fault<'a> {
    /// Only the next of these calls fails.
    pub const fn once(calls: &'a str, code: u32) -> Self {
        Self { calls, code, skip: 0, times: 1 }
    }

    /// All of these calls fail.
    pub const fn always(calls: &'a str, code: u32) -> Self {
        Self { calls, code, skip: 0, times: u64::MAX }
    }

    /// The same, once `successes` of them have gone through.
    pub const fn after(self, successes: u64) -> Self {
        Self { skip: successes, ..self }
    }
}

/// A stand-in driver, and the environment of the processes that run on it. Each one hides any real
/// driver and libraries that the machine has.
#[derive(Clone, Debug)]
#[must_use]
pub struct Standin {
    driver: &'static str,
    libraries: &'static str,
    variables: BTreeMap<String, String>,
}

impl Standin {
    /// A CUDA 12.8 driver, with cuBLAS and cuSPARSE.
    pub fn cuda() -> Self {
        Self::in_folder("cuda")
    }

    /// The same driver under the name without a version too, which is the one that cudarc loads.
    pub fn cuda_for_cudarc() -> Self {
        Self::in_folder("cuda-dev")
    }

    /// A CUDA 10.2 driver, which has none of the optional functions: no stream flags, for one.
    pub fn old_cuda() -> Self {
        Self::in_folder("cuda-10.2")
    }

    /// A Jetson TX2: an integrated GPU under CUDA 10.2, which cannot register host memory.
    pub fn jetson() -> Self {
        const NOT_SUPPORTED: u32 = 801;
        Self::old_cuda()
            .set(Setting::Integrated(true))
            .set(Setting::Capability(62))
            .fail(Fault::always("cuMemHostRegister*", NOT_SUPPORTED))
    }

    /// The CUDA toolkit's stub, and no driver.
    pub fn cuda_stub() -> Self {
        Self::in_folder("cuda-stub")
    }

    /// The HIP runtime of ROCm 5, 6 or 7, with hipBLAS and hipSPARSE. Its devices are gfx90a, and a
    /// [`Setting::Capability`] of 110, say, makes them gfx1100.
    #[cfg(feature = "rocm")]
    pub fn hip(version: u32) -> Self {
        Self::in_folder(["hip-5", "hip-6", "hip-7"][version as usize - 5])
            .env(DRIVER, &format!("libamdhip64.so.{version}"))
    }

    /// No driver at all, and hence no [`Controls`] that work.
    pub fn no_driver() -> Self {
        Self::in_folder("absent")
    }

    fn in_folder(driver: &'static str) -> Self {
        Self { driver, libraries: "libraries", variables: BTreeMap::new() }
    }

    /// Takes the BLAS and sparse libraries away.
    pub fn without_libraries(self) -> Self {
        Self { libraries: "libraries-absent", ..self }
    }

    /// Makes every thread that Rust code starts fail to start, by asking for a stack that cannot fit.
    pub fn without_threads(self) -> Self {
        self.env("RUST_MIN_STACK", &(usize::MAX / 16 * 15).to_string())
    }

    /// Changes a setting from the start of the process.
    pub fn set(self, setting: Setting) -> Self {
        let (name, value) = setting.variable();
        self.env(name, &value.to_string())
    }

    /// Adds a fault from the start of the process.
    pub fn fail(mut self, Fault { calls, code, skip, times }: Fault<'_>) -> Self {
        let faults = self.variables.entry("STANDIN_FAIL".into()).or_default();
        faults.push_str(&format!("{calls} {code} {skip} {times} "));
        self
    }

    /// Sets any other environment variable.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// A command whose program will find this driver.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let ours = [self.driver, self.libraries, "absent"]
            .map(|name| Path::new(env!("OUT_DIR")).join(name));
        let inherited = env::var_os("LD_LIBRARY_PATH");
        let folders = ours.into_iter().chain(inherited.iter().flat_map(env::split_paths));
        let mut command = Command::new(program);
        command.env("LD_LIBRARY_PATH", env::join_paths(folders).expect("no folder has a colon"));
        command
            .env_remove("CUDA_VISIBLE_DEVICES")
            .env_remove("WHARF_BACKEND")
            .env("ROCM_PATH", env!("OUT_DIR"))
            .envs(&self.variables);
        command
    }

    /// Runs `body` in a new process on this driver, and fails if it does.
    ///
    /// The process runs the calling test again, so call this from the test's own thread. A test may
    /// make several runs, in an order that does not vary.
    #[track_caller]
    pub fn run(&self, body: impl FnOnce(&'static Controls) -> Result<()>) {
        if let Some(output) = self.output(body) {
            print!("{}", String::from_utf8_lossy(&output.stdout));
            let errors = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "{self:?} ended with {}:\n{errors}", output.status);
        }
    }

    /// As [`run`](Self::run), but gives how the process ended and what it printed. That is `None`
    /// in a process that only passes through on the way to a later run.
    #[track_caller]
    pub fn output(&self, body: impl FnOnce(&'static Controls) -> Result<()>) -> Option<Output> {
        thread_local!(static RUNS: Cell<u32> = const { Cell::new(0) });
        let run = RUNS.replace(RUNS.get() + 1).to_string();
        match env::var(CHILD) {
            Ok(wanted) if wanted == run => be_the_child(body),
            Ok(_) => None,
            Err(_) => Some(self.start_child(&run)),
        }
    }

    #[track_caller]
    fn start_child(&self, run: &str) -> Output {
        let thread = thread::current();
        let test = thread.name().expect("a test's thread has the test's name");
        let program = env::current_exe().expect("the test program has a path");
        let mut command = match env::var_os(EMULATOR) {
            Some(emulator) => {
                let mut command = self.command(emulator);
                command.arg(program);
                command
            }
            None => self.command(program),
        };
        command.args([test, "--exact", "--nocapture"]).env(CHILD, run);
        let output = command.output().expect("the test program starts again");
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(printed.contains(STARTED), "{test} did not reach run {run}: {output:?}");
        output
    }
}

fn be_the_child(body: impl FnOnce(&'static Controls) -> Result<()>) -> ! {
    println!("{STARTED}");
    // SAFETY: the call has no preconditions.
    unsafe { libc::alarm(PATIENCE_SECONDS) };
    static CONTROLS: Controls = Controls::new();
    if let Err(error) = body(&CONTROLS) {
        panic!("{error:?}");
    }
    process::exit(0)
}

//! Decides which call fails.
//!
//! On the host back end a spy refuses the call. On a stand-in the vendor's function itself fails,
//! under the shim, and a lasting fault also stops the devices with their work undone. A release
//! is failed by the spy everywhere, after it has taken effect, so that leaks stay Wharf's own.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread::{self, ThreadId};

use wharf_check::kit::{Detail, DriverCall, Effect, Spy};
use wharf_core::platform::{Heap, Platform};
use wharf_core::{Result, error};
use wharf_tests::Controls;

use crate::bystander;
use crate::ledger::Ledger;

/// The codes of both vendors' libraries, but for cuBLAS, which has its own for lack of memory.
const OUT_OF_MEMORY: u32 = 2;
const CUBLAS_ALLOC_FAILED: u32 = 3;
const UNKNOWN_ERROR: u32 = 999;

/// The vendors' calls around every other, which go on working when a device has stopped.
const PLUMBING: [&str; 7] = [
    "cuCtxGetCurrent",
    "cuCtxPushCurrent_v2",
    "cuCtxPopCurrent_v2",
    "cuThreadExchangeStreamCaptureMode",
    "hipGetDevice",
    "hipSetDevice",
    "hipThreadExchangeStreamCaptureMode",
];
/// Words in the names of their calls that name an error, or that clean up where no spy sees it.
const SPARED: [&str; 3] = ["Error", "Release", "Destroy"];
/// Calls that Wharf makes dozens of in one loop.
const LOOPS: [&str; 2] = ["function", "create_event"];
/// The calls by which a pool gives its idle memory back.
const TRIMMING: [&str; 6] =
    ["reserved_bytes", "poll_event", "wait_event", "destroy_event", "free", "trim_pool"];

/// The calls that a fault is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Driver,
    /// Those that take room on a device, and then find none.
    DeviceMemory,
    Pinning,
    Threads,
}

impl Target {
    pub(crate) const ALL: [Self; 4] =
        [Self::Driver, Self::DeviceMemory, Self::Pinning, Self::Threads];
}

/// After `skip` of the target's calls the next fails, and if the fault is `lasting` so do the rest.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault {
    pub(crate) target: Target,
    pub(crate) skip: usize,
    pub(crate) lasting: bool,
}

/// A call that was failed.
#[derive(Clone, Debug)]
pub(crate) struct Strike {
    /// Its name: the platform's, the vendor's, or `pthread_create`.
    pub(crate) call: &'static str,
    /// The platform's call that it was, or was a part of.
    pub(crate) within: Option<DriverCall>,
    /// Whether it was told that memory had run out.
    pub(crate) is_lack_of_room: bool,
    /// That thread's next call of the platform, other than the wait that follows an error, or the
    /// trim that follows a lack of room.
    pub(crate) next: Option<DriverCall>,
    thread: ThreadId,
}

impl Strike {
    pub(crate) fn is_plumbing(&self) -> bool {
        PLUMBING.contains(&self.call)
    }

    /// Whether it was an allocation that found no room, and Wharf made again. Only a pool's chunk
    /// may then be smaller.
    pub(crate) fn was_retried(&self) -> bool {
        use Detail::Allocation;
        match self.within.zip(self.next).map(|(first, next)| (first.detail, next.detail)) {
            Some((Allocation(heap, bytes), Allocation(next_heap, next_bytes))) => {
                let same = heap == next_heap && (heap == Heap::Device || bytes == next_bytes);
                self.is_lack_of_room && same
            }
            _ => false,
        }
    }
}

/// Which calls may be the first to fail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Reach {
    /// None, though a lasting fault goes on.
    #[default]
    Nothing,
    /// All but the plumbing and the repeats of [`LOOPS`], which are the same in every scenario.
    Usual,
    /// All.
    Thorough,
}

#[derive(Default)]
pub(crate) struct Trap {
    pub(crate) fault: Option<Fault>,
    /// `None` while the test itself uses the driver.
    reach: Option<Reach>,
    /// The calls so far of each target.
    pub(crate) calls: [usize; Target::ALL.len()],
    pub(crate) struck: bool,
    pub(crate) strikes: Vec<Strike>,
    pub(crate) ledger: Option<Ledger>,
    /// Whether the platform's latest call was a wait.
    waiting: bool,
    stopped: bool,
}

thread_local! {
    /// The platform's call under way, and whether it only repeats the last.
    static CURRENT: Cell<Option<(DriverCall, bool)>> = const { Cell::new(None) };
    /// The last call, if one more like it would be a repeat.
    static REPEATABLE: Cell<Option<&'static str>> = const { Cell::new(None) };
}

static STANDIN: OnceLock<&Controls> = OnceLock::new();

pub(crate) fn get() -> MutexGuard<'static, Trap> {
    static TRAP: OnceLock<Mutex<Trap>> = OnceLock::new();
    TRAP.get_or_init(Mutex::default).lock().expect("nothing panics under this lock")
}

/// Hears of the stand-in's calls, if there is one.
pub(crate) fn install(standin: Option<&'static Controls>) {
    extern "C" fn intercept(name: *const c_char) -> u32 {
        let mut trap = get();
        // This runs for millions of calls, so the quick tests come first.
        if trap.reach.is_none() {
            return 0;
        }
        // SAFETY: the stand-in passes `__func__`, and is never unloaded.
        let name = unsafe { CStr::from_ptr(name) }.to_str().expect("a C name is ASCII");
        let releasing = || CURRENT.get().is_some_and(|(seen, _)| seen.releases());
        let spared = !PLUMBING.contains(&name)
            && (releasing() || SPARED.iter().any(|word| name.contains(word)));
        if spared { 0 } else { trap.code_for(name).unwrap_or(0) }
    }
    if let Some(standin) = standin {
        STANDIN.get_or_init(|| standin).intercept(intercept);
    }
}

/// Runs `work` with the trap set.
pub(crate) fn armed<T>(reach: Reach, work: impl FnOnce() -> T) -> T {
    REPEATABLE.set(None);
    get().reach = Some(reach);
    let result = work();
    get().reach = None;
    let stopped = mem::take(&mut get().stopped);
    if let Some(standin) = STANDIN.get().filter(|_| stopped) {
        standin.revive_devices();
    }
    result
}

/// Puts a spy in front of a back end, which asks the trap and tells the ledger.
pub(crate) fn wrap(platform: Arc<dyn Platform>) -> Arc<dyn Platform> {
    let (spy, devices) = (Arc::new(Spy::default()), platform.device_count());
    spy.rule(move |seen| {
        bystander::before(seen);
        if bystander::is_current() {
            return Ok(());
        }
        let mut trap = get();
        let admitted = trap.admit(seen);
        let stop = trap.must_stop();
        // The stand-in takes the trap's lock within its own.
        drop(trap);
        if let Some(standin) = STANDIN.get().filter(|_| stop) {
            // They stop as one. A device that outlived another would copy what that had not
            // written.
            standin.holding(|| (0..devices).for_each(|device| standin.fail_device(device)));
        }
        admitted
    });
    spy.observe(|effect, succeeded| {
        // What the bystander has seen end tells the scenario's thread nothing.
        if bystander::is_current() && !matches!(effect, Effect::Created(_) | Effect::Released(_)) {
            return;
        }
        let mut trap = get();
        let call = CURRENT.take().map(|(seen, _)| seen.call);
        let in_loop = |call: &_| trap.reach == Some(Reach::Usual) && LOOPS.contains(call);
        REPEATABLE.set(call.filter(|call| effect == Effect::NotYet || in_loop(call)));
        trap.ledger.get_or_insert_default().enter(effect, succeeded);
    });
    spy.watch(platform)
}

/// Forgets the calls of this attempt that found no room, and says whether there were any.
pub(crate) fn excuse_lack_of_room() -> bool {
    get().strikes.extract_if(.., |strike| strike.is_lack_of_room).count() > 0
}

pub(crate) fn refuses_thread() -> bool {
    get().springs(Target::Threads, "pthread_create", true)
}

/// Whether Wharf has gone to sleep in the driver, or the test has the driver back.
pub(crate) fn is_asleep() -> bool {
    let trap = get();
    trap.waiting || trap.reach.is_none() || trap.struck
}

impl Trap {
    fn admit(&mut self, seen: &DriverCall) -> Result<()> {
        CURRENT.set(Some((*seen, REPEATABLE.get() == Some(seen.call))));
        self.waiting = seen.call.starts_with("wait_");
        if let Some(strike) =
            self.strikes.iter_mut().rfind(|it| it.thread == thread::current().id())
            && seen.call != "wait_stream"
            && !(strike.is_lack_of_room && TRIMMING.contains(&seen.call))
        {
            strike.next.get_or_insert(*seen);
        }
        let by_spy = STANDIN.get().is_none() || seen.releases();
        match by_spy.then(|| self.code_for(seen.call)).flatten() {
            None => Ok(()),
            Some(OUT_OF_MEMORY) => Err(error!(MemoryError, "{} has no memory", seen.call)),
            Some(code) => Err(error!(DriverError, "{} gave {code}", seen.call)),
        }
    }

    /// Whether a lasting fault of the driver has begun.
    pub(crate) fn has_stopped(&self) -> bool {
        self.struck && self.fault.is_some_and(|it| it.lasting && it.target == Target::Driver)
    }

    /// Whether a stand-in's devices have yet to stop for that, which the caller then sees to.
    fn must_stop(&mut self) -> bool {
        self.has_stopped() && self.reach.is_some() && !mem::replace(&mut self.stopped, true)
    }

    /// The code that a call of the driver is to fail with, if any.
    fn code_for(&mut self, call: &'static str) -> Option<u32> {
        let (seen, repeat) = CURRENT.get().unzip();
        let counts = repeat != Some(true);
        if PLUMBING.contains(&call) {
            let once =
                self.reach == Some(Reach::Thorough) && self.fault.is_some_and(|it| !it.lasting);
            return (once && self.springs(Target::Driver, call, counts)).then_some(UNKNOWN_ERROR);
        }
        let scarce = seen.as_ref().and_then(memory_taken_by);
        if scarce.is_some_and(|target| self.springs(target, call, counts)) {
            return Some(if call.starts_with("cublas") {
                CUBLAS_ALLOC_FAILED
            } else {
                OUT_OF_MEMORY
            });
        }
        self.springs(Target::Driver, call, counts).then_some(UNKNOWN_ERROR)
    }

    fn springs(&mut self, target: Target, call: &'static str, counts: bool) -> bool {
        let Some(reach) = self.reach.filter(|_| !bystander::is_current()) else { return false };
        let (counts, earlier) = (counts && reach != Reach::Nothing, self.calls[target as usize]);
        self.calls[target as usize] += usize::from(counts);
        let springs = self.fault.is_some_and(|fault| {
            let due = if self.struck { fault.lasting } else { counts && earlier == fault.skip };
            fault.target == target && due
        });
        if springs {
            self.struck = true;
            self.strikes.push(Strike {
                call,
                within: CURRENT.get().map(|(seen, _)| seen),
                is_lack_of_room: matches!(target, Target::DeviceMemory | Target::Pinning),
                next: None,
                thread: thread::current().id(),
            });
        }
        springs
    }
}

/// The kind of memory that a call may run out of. A driver also keeps its objects on the device,
/// and loads a kernel as late as its first launch.
pub(crate) fn memory_taken_by(seen: &DriverCall) -> Option<Target> {
    match (seen.call, seen.detail) {
        ("pin", _) | (_, Detail::Allocation(Heap::Pinned, _)) => Some(Target::Pinning),
        ("context" | "load" | "function" | "launch" | "launch_grid", _)
        | (_, Detail::Allocation(..)) => Some(Target::DeviceMemory),
        (call, _) => call.starts_with("create_").then_some(Target::DeviceMemory),
    }
}

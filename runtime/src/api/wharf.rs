//! The entry point: a counted reference to a runtime.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, thread};

use wharf_core::Result;
use wharf_core::init::InitCount;
use wharf_core::platform::Memory;

use crate::api::queue::{QueueChange, Registry};
use crate::engine::Runtime;
use crate::os::variables::{Variables, environment};
use crate::os::{fork, launcher};
use crate::{Backend, Config, Device, Report};

/// A runtime and the registry of its queues. The registry refers to the runtime, so the runtime
/// cannot own it.
#[derive(Clone)]
struct Instance {
    queues: Arc<Registry>,
    runtime: Arc<Runtime>,
}

impl Instance {
    fn new(config: &Config) -> Result<Self> {
        let runtime = Arc::new(Runtime::new(config)?);
        Ok(Self { queues: Arc::new(Registry::new(runtime.device_count())), runtime })
    }
}

static GLOBAL: InitCount<Instance> = InitCount::new();

/// Stands for one successful init. Dropping it finalizes.
struct InitGuard {
    instance: ManuallyDrop<Instance>,
    global: bool,
}

impl Drop for InitGuard {
    fn drop(&mut self) {
        if fork::is_child() {
            return;
        }
        // SAFETY: the field is not used again.
        drop(unsafe { ManuallyDrop::take(&mut self.instance) });
        if self.global {
            // This guard's init was counted, so the finalize cannot fail.
            let _ = GLOBAL.finalize(|_last| Ok(()));
        }
    }
}

/// A reference to Wharf's runtime: its back end, its workers and its staging memory.
///
/// Every clone, and every device, queue, event and buffer that comes from it, keeps the runtime
/// alive. When the last of them is dropped, the runtime waits for its queues, joins its workers and
/// frees its resources.
#[derive(Clone)]
pub struct Wharf(Arc<InitGuard>);

impl Wharf {
    /// Returns the process's runtime, and starts it with the environment's settings if it is not
    /// running. This opens no device, starts no thread and pins nothing.
    ///
    /// Under [`Backend::Auto`], having no device is not an error: the count is then 0.
    pub fn new() -> Result<Self> {
        Self::with_config(&Config::new())
    }

    /// As [`new`](Self::new), with settings that apply if this call is the one to start the
    /// runtime. If it is running already with other settings, its log gets a warning.
    pub fn with_config(config: &Config) -> Result<Self> {
        fork::watch()?;
        let instance = GLOBAL.init(|| Instance::new(config), Self::pause)?;
        let wharf =
            Self(Arc::new(InitGuard { instance: ManuallyDrop::new(instance), global: true }));
        wharf.warn_if_ignored(config);
        Ok(wharf)
    }

    /// Logs a warning if any setting in `config` differs from the running runtime's.
    #[doc(hidden)]
    pub fn warn_if_ignored(&self, config: &Config) {
        let runtime = self.runtime();
        let names = config.conflicts(&runtime.settings, runtime.backend, &runtime.log).join(", ");
        if !names.is_empty() {
            let cause = "Wharf is running already, so these settings are ignored";
            runtime.log.warn(format_args!("{cause}: {names}"));
        }
    }

    /// Starts a runtime that shares nothing with the process's, so its settings always apply.
    pub fn private(config: &Config) -> Result<Self> {
        fork::watch()?;
        let instance = ManuallyDrop::new(Instance::new(config)?);
        Ok(Self(Arc::new(InitGuard { instance, global: false })))
    }

    /// Sleeps briefly, while another thread starts or finalizes a runtime.
    #[doc(hidden)]
    pub fn pause() {
        thread::sleep(Duration::from_micros(200));
    }

    /// The back end in use, or [`Backend::Auto`] if no GPU was found.
    pub fn backend(&self) -> Backend {
        self.runtime().backend
    }

    /// The number of devices, at most 32.
    pub fn device_count(&self) -> u32 {
        self.runtime().device_count()
    }

    /// The device with this number. If there is no device at all, the error is a `NoDevice` that
    /// says why.
    pub fn device(&self, index: u32) -> Result<Device> {
        self.runtime().gpu(index).map(|_| Device { wharf: self.clone(), index })
    }

    /// The device that this MPI rank should use: its rank on the node, modulo the number of
    /// devices. So a rank that is shown one GPU gets that one, and a process with no launcher gets
    /// device 0.
    ///
    /// The rank is the first that is set of `OMPI_COMM_WORLD_LOCAL_RANK`,
    /// `MV2_COMM_WORLD_LOCAL_RANK`, `MPI_LOCALRANKID`, `PALS_LOCAL_RANKID`, `FLUX_TASK_LOCAL_ID`,
    /// `PMI_LOCAL_RANK` and `SLURM_LOCALID`. A value that is not a whole number is an
    /// `InvalidValue`.
    pub fn device_for_rank(&self) -> Result<Device> {
        let rank = launcher::local_rank(&Variables(&environment))?;
        self.device(rank.checked_rem(self.device_count()).unwrap_or(0))
    }

    /// Every device.
    pub fn devices(&self) -> impl Iterator<Item = Device> + use<> {
        let wharf = self.clone();
        (0..self.device_count()).filter_map(move |index| wharf.device(index).ok())
    }

    /// The calling thread's current device, which Wharf shares with the vendor's runtime.
    pub fn current_device(&self) -> Result<Device> {
        self.device(self.runtime().current_gpu()?.index)
    }

    /// The kind of memory that an address is in. With no device, all memory is pageable.
    pub fn memory_at<T>(&self, address: *const T) -> Result<Memory> {
        fork::check()?;
        if self.device_count() == 0 {
            return Ok(Memory::Pageable);
        }
        let (gpu, address) = (self.runtime().current_gpu()?, address.addr());
        Ok(gpu.platform.locate(gpu.index, address..address.saturating_add(1))?.memory)
    }

    /// Pins a range of the caller's memory, so that transfers use it in place. If any of it is
    /// pinned already, that is an `InvalidPointer` and changes nothing.
    ///
    /// A range with read-only pages, such as a mapped file, is pinned for reading and can then be a
    /// source only. A driver or device that cannot do that gives `NotSupported`.
    ///
    /// # Safety
    ///
    /// The range is host memory, and stays allocated until it is unpinned or the runtime ends.
    pub unsafe fn pin(&self, start: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.runtime().pin(start, bytes) }
    }

    /// Undoes [`pin`](Self::pin), after waiting for Wharf's transfers.
    ///
    /// # Safety
    ///
    /// No other device work uses the range, and no other thread starts a transfer of it meanwhile.
    pub unsafe fn unpin(&self, start: *mut u8) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.runtime().release(crate::raw::AllocationKind::Range, start) }
    }

    /// Calls `observer` whenever a queue is created or destroyed, on the thread that does so. It
    /// replaces any earlier observer. An observer that owns a Wharf object keeps the runtime alive
    /// until it is replaced.
    pub fn observe_queues(
        &self,
        observer: impl Fn(QueueChange) + Send + Sync + 'static,
    ) -> Result<()> {
        fork::check()?;
        self.queues().observe(Arc::new(observer));
        Ok(())
    }

    /// Describes the build, the driver, the settings and the devices.
    pub fn report(&self) -> Report {
        Report::new(self.runtime())
    }

    pub(crate) fn runtime(&self) -> &Arc<Runtime> {
        &self.0.instance.runtime
    }

    pub(crate) fn queues(&self) -> &Arc<Registry> {
        &self.0.instance.queues
    }
}

impl fmt::Debug for Wharf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wharf")
            .field("backend", &self.backend())
            .field("devices", &self.device_count())
            .finish()
    }
}

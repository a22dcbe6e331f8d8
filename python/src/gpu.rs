//! The process's runtime, which starts at first use and never ends, and the queues of each device.

use std::collections::VecDeque;
use std::ptr;
use std::sync::{Mutex, OnceLock};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use wharf::dlpack::DLDevice;
use wharf::raw::{check_fork, lock};
use wharf::{Backend, Device, Lent, Queue, QueueFlags, QueueOptions, Status, Wharf};

use crate::error::{Exception, Result};
use crate::memory::Retired;

/// CUDA's handle for the null stream, where 0 would be ambiguous.
const LEGACY_STREAM: usize = 1;
/// The handle that names another stream on each thread.
const PER_THREAD_STREAM: usize = 2;
/// How many of the frameworks' streams keep their queues, and so their scratch memory.
const CACHED_QUEUES: usize = 8;

pub struct Runtime {
    pub wharf: Wharf,
    gpus: Vec<Gpu>,
}

/// Returns the runtime. In a forked child this fails, before any lock is taken.
pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    check_fork()?;
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    let wharf = Wharf::new()?;
    Ok(RUNTIME.get_or_init(|| Runtime { gpus: wharf.devices().map(Gpu::new).collect(), wharf }))
}

impl Runtime {
    /// The device with this number, or else the thread's current one.
    pub fn gpu(&self, index: Option<u32>) -> Result<&Gpu> {
        let device = index.map_or_else(|| self.wharf.current_device(), |it| self.wharf.device(it));
        Ok(&self.gpus[device?.index() as usize])
    }

    pub fn gpus(&self) -> &[Gpu] {
        &self.gpus
    }
}

pub struct Gpu {
    pub device: Device,
    pub retired: Retired,
    own: OnceLock<Queue>,
    /// The queues on the frameworks' streams, by handle, with the oldest first.
    lent: Mutex<VecDeque<(usize, Queue)>>,
}

impl Gpu {
    fn new(device: Device) -> Self {
        let (retired, own, lent) = Default::default();
        Self { device, retired, own, lent }
    }

    /// The package's own queue, which waits for no framework's stream unless it is told to. All
    /// pooled memory is allocated and freed in its order.
    pub fn own_queue(&self) -> Result<&Queue> {
        if let Some(queue) = self.own.get() {
            return Ok(queue);
        }
        let options = QueueOptions::default().with_flags(QueueFlags::NON_BLOCKING);
        let queue = self.device.queue_with(&options)?;
        Ok(self.own.get_or_init(|| queue))
    }

    /// A queue on a stream that Python code has named. This may wait for the device.
    pub fn queue_on(&self, stream: usize) -> Result<Queue> {
        let stream = if stream == LEGACY_STREAM { 0 } else { stream };
        if let Some((_, queue)) = lock(&self.lent).iter().find(|(handle, _)| *handle == stream) {
            return Ok(queue.clone());
        }
        let lent = Lent::stream(ptr::with_exposed_provenance_mut(stream));
        // SAFETY: the protocols require a stream to be live, and of the array's device, during the
        // call that names it. Only such a call enqueues work on the queue.
        let queue = unsafe { self.device.queue_from_raw(lent) }?;
        if stream != PER_THREAD_STREAM {
            let mut cache = lock(&self.lent);
            let evicted = (cache.len() == CACHED_QUEUES).then(|| cache.pop_front());
            cache.push_back((stream, queue.clone()));
            // Dropping a queue may wait, so the lock goes first.
            drop((cache, evicted));
        }
        Ok(queue)
    }

    /// Whether a graph is being captured on `stream`, or on a framework's current stream. The
    /// driver can only be asked about a stream that is known to be live.
    pub fn is_capturing(&self, stream: Option<usize>) -> Result<bool> {
        if self.is_host() {
            return Ok(false);
        }
        let current = Python::try_attach(|py| -> PyResult<Vec<usize>> {
            let frameworks = py.import("wharf._frameworks")?;
            frameworks.call_method1("current_streams", (self.device.index(),))?.extract()
        });
        for stream in current.transpose()?.into_iter().flatten().chain(stream) {
            if is_capturing(&self.queue_on(stream)?)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Waits for all the work on the device. During a capture, which that would spoil, it fails.
    pub fn wait(&self) -> Result<()> {
        if self.is_capturing(None)? {
            return Err(cannot_wait());
        }
        Ok(self.device.wait()?)
    }

    pub fn is_host(&self) -> bool {
        self.device.backend() == Backend::Host
    }

    pub fn dlpack_device(&self) -> DLDevice {
        DLDevice::of(self.device.backend().vendor(), self.device.index())
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        self.device == other.device
    }
}

/// Makes the later work of `queue` wait for the work that `earlier` has now.
pub fn follow(queue: &Queue, earlier: &Queue) -> Result<()> {
    if queue != earlier {
        [queue, earlier].into_iter().try_for_each(refuse_capture)?;
        let event = earlier.device().event()?;
        earlier.record(&event)?;
        queue.wait_for(&event)?;
    }
    Ok(())
}

/// Whether the queue's stream is capturing a graph.
pub fn is_capturing(queue: &Queue) -> Result<bool> {
    match queue.refuse_capture("a wait") {
        Err(refusal) if refusal.status() == Status::NotSupported => Ok(true),
        asked => Ok(asked.map(|()| false)?),
    }
}

/// The error of a call that needs a wait for the device during a capture.
pub fn cannot_wait() -> Exception {
    let cause = "a stream is capturing a graph, and this call must wait for the device";
    PyRuntimeError::new_err(cause).into()
}

/// Fails if the queue's stream is capturing a graph, where an event would mark no real work.
pub fn refuse_capture(queue: &Queue) -> Result<()> {
    Ok(queue.refuse_capture("this call")?)
}

/// The number of devices, which is 0 on a machine without a GPU.
#[pyfunction]
pub fn device_count() -> Result<u32> {
    Ok(runtime()?.wharf.device_count())
}

/// DLPack's type and number of a device.
#[pyfunction]
pub fn dlpack_device(device: u32) -> Result<(i32, i32)> {
    let device = runtime()?.gpu(Some(device))?.dlpack_device();
    Ok((device.device_type, device.device_id))
}

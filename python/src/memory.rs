//! The memory of the package's own arrays: from a device's pool, or pinned.
//!
//! No protocol says which streams a consumer goes on to use, nor keeps them alive. So memory that
//! was exported returns to the pool only after a wait for its whole device. Such waits are made by
//! later allocations, and never by a destructor, which a framework may run on any thread. A wait
//! would spoil the capture of a graph, so it is put off until the capture has ended.

use std::ffi::c_int;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::prelude::*;
use pyo3::{ffi, intern};
use wharf::raw::{check_fork, lock, prepare_streaming};
use wharf::{DeviceBuffer, Event, PinnedBuffer, Status};

use crate::error::Result;
use crate::gpu::{Gpu, cannot_wait, is_capturing, runtime};
use crate::operand::{Operand, Producer, dense_strides};
use crate::pending::release_finished;

/// An allocation waits for the device once this much memory is retired, or this many arrays.
const RETIRED_BYTES: usize = 16 << 20;
const RETIRED_ARRAYS: usize = 64;

/// The memory of a `DeviceArray`. Its transfers in flight and its consumers share it.
pub struct Allocation {
    pub gpu: &'static Gpu,
    /// It is `None` only while it is dropped.
    buffer: Option<DeviceBuffer<u8>>,
    exported: AtomicBool,
    /// The end of its latest non-blocking transfer, which follows all the earlier ones.
    last_transfer: Mutex<Option<Arc<Event>>>,
}

impl Allocation {
    /// `stream` is the one that the caller has named for the array's first transfer.
    fn new(gpu: &'static Gpu, bytes: usize, stream: Option<usize>) -> Result<Self> {
        if gpu.retired.is_due() {
            gpu.retired.reclaim(gpu, stream)?;
        }
        // A caller that names a stream expects no wait for the others.
        let may_wait = || stream.is_none() && gpu.is_capturing(None).is_ok_and(|it| !it);
        prepare_streaming(&gpu.device, bytes, may_wait);
        let queue = gpu.own_queue()?;
        // SAFETY: every transfer of the array follows this queue, and an export comes after a
        // transfer or a wait. Any bytes are valid elements.
        let allocate = || unsafe { queue.pooled_async(bytes) };
        let buffer = match allocate() {
            Err(error)
                if error.status() == Status::MemoryError && gpu.retired.reclaim(gpu, stream)? =>
            {
                allocate()
            }
            other => other,
        }?;
        let (exported, last_transfer) = Default::default();
        Ok(Self { gpu, buffer: Some(buffer), exported, last_transfer })
    }

    /// The address, which the protocols want to be 0 for an array with no elements.
    fn start(&self) -> usize {
        let buffer = self.buffer.as_ref().filter(|buffer| !buffer.is_empty());
        buffer.map_or(0, |buffer| buffer.as_ptr().expose_provenance())
    }

    pub fn is_exported(&self) -> bool {
        self.exported.load(Relaxed)
    }

    pub fn last_transfer(&self) -> Option<Arc<Event>> {
        lock(&self.last_transfer).clone()
    }

    pub fn set_last_transfer(&self, end: &Arc<Event>) {
        *lock(&self.last_transfer) = Some(Arc::clone(end));
    }

    /// Notes that a consumer may use the memory from now on, and makes it wait for the transfers.
    pub fn export(&self, consumer: Consumer) -> Result<()> {
        check_fork()?;
        self.exported.store(true, Relaxed);
        match (self.last_transfer(), consumer) {
            (None, _) | (_, Consumer::Unordered) => {}
            (Some(end), Consumer::Stream(stream)) if !self.gpu.is_host() => {
                let queue = self.gpu.queue_on(stream)?;
                // A graph cannot wait for an event that was recorded outside its capture.
                if is_capturing(&queue)? { end.wait() } else { queue.wait_for(&end) }?;
            }
            (Some(end), _) => end.wait()?,
        }
        Ok(())
    }
}

/// Who must wait for an array's transfers when it is exported.
pub enum Consumer {
    Host,
    Stream(usize),
    /// The consumer has asked for no order.
    Unordered,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Some(buffer) = self.buffer.take() else { return };
        if check_fork().is_err() {
            mem::forget(buffer);
        } else if self.is_exported() {
            lock(&self.gpu.retired.0).push((buffer, lock(&self.last_transfer).take()));
        } else {
            // SAFETY: only transfers have used the memory, and each keeps it alive until its end.
            unsafe { buffer.free_in_order() };
        }
    }
}

/// Exported memory that nobody owns any more, and that a consumer's stream may still use. Each
/// buffer's event is kept with it, because destroying an event also calls the driver.
#[derive(Default)]
pub struct Retired(Mutex<Vec<RetiredBuffer>>);

type RetiredBuffer = (DeviceBuffer<u8>, Option<Arc<Event>>);

impl Retired {
    fn is_due(&self) -> bool {
        let buffers = lock(&self.0);
        let bytes = buffers.iter().map(|(buffer, _)| buffer.len());
        buffers.len() >= RETIRED_ARRAYS || bytes.sum::<usize>() >= RETIRED_BYTES
    }

    /// Waits for the device, and returns the memory to its pool. Returns false if that must be put
    /// off, because `stream` or a framework's current stream is capturing.
    fn reclaim(&self, gpu: &Gpu, stream: Option<usize>) -> Result<bool> {
        if lock(&self.0).is_empty() {
            return Ok(true);
        }
        if gpu.is_capturing(stream)? {
            return Ok(false);
        }
        let buffers = mem::take(&mut *lock(&self.0));
        if let Err(error) = gpu.device.wait() {
            lock(&self.0).extend(buffers);
            return Err(error.into());
        }
        // SAFETY: the device has finished all the work that it had when they were retired.
        buffers.into_iter().for_each(|(buffer, _)| unsafe { buffer.free_in_order() });
        Ok(true)
    }
}

/// A dense array in a device's pool. `axes` lists its axes from the slowest to the fastest, unless
/// it is in C order. It must be written by a transfer before it is exported, unless `wait` is set.
/// `stream` is that transfer's, if the caller names one.
#[pyfunction]
pub fn allocate(
    py: Python<'_>,
    shape: Vec<i64>,
    axes: Option<Vec<usize>>,
    dtype: Py<PyAny>,
    device: Option<u32>,
    stream: Option<usize>,
    wait: bool,
) -> Result<Operand> {
    let itemsize = dtype.getattr(py, intern!(py, "itemsize"))?.extract(py)?;
    let (strides, bytes) = dense_strides(&shape, axes.as_deref(), itemsize).ok_or_else(|| {
        PyValueError::new_err(format!("the shape {shape:?} has a negative extent, or is too large"))
    })?;
    let gpu = runtime()?.gpu(device)?;
    // The arrays of finished transfers may hold the room that this one needs.
    release_finished(py);
    let allocation = py.detach(|| -> Result<_> {
        let allocation = Allocation::new(gpu, bytes, stream)?;
        if wait {
            gpu.own_queue()?.wait()?;
        }
        Ok(allocation)
    })?;
    Ok(Operand {
        start: allocation.start(),
        shape,
        strides,
        itemsize,
        dtype,
        read_only: false,
        device: Some(gpu.device.index()),
        producer: Producer::Wharf(Arc::new(allocation)),
        _owner: Box::new(()),
    })
}

/// The memory of an operand that `allocate` made.
pub fn allocation_of(operand: &Operand) -> PyResult<&Arc<Allocation>> {
    match &operand.producer {
        Producer::Wharf(allocation) => Ok(allocation),
        _ => Err(PyBufferError::new_err("only a DeviceArray can be exported")),
    }
}

/// Waits for an array's transfers, and returns its address for a consumer on any stream.
#[pyfunction]
pub fn export_address(py: Python<'_>, array: &Operand) -> Result<usize> {
    let allocation = allocation_of(array)?;
    py.detach(|| allocation.export(Consumer::Host))?;
    Ok(array.start)
}

/// Gives the pools' idle memory back to the devices, so that other libraries can allocate it.
///
/// This waits for the devices that have such memory.
#[pyfunction]
pub fn empty_cache(py: Python<'_>) -> Result<()> {
    let runtime = runtime()?;
    release_finished(py);
    py.detach(|| {
        runtime.gpus().iter().try_for_each(|gpu| {
            if !gpu.retired.reclaim(gpu, None)? {
                return Err(cannot_wait());
            }
            Ok(gpu.device.trim_pool(0)?)
        })
    })
}

/// The bytes of the current device's pool that are in use, and those that it holds in all.
#[pyfunction]
pub fn pool_bytes(py: Python<'_>) -> Result<(usize, usize)> {
    let pool = py.detach(|| -> Result<_> { Ok(runtime()?.gpu(None)?.device.pool()?) })?;
    Ok((pool.used_bytes, pool.reserved_bytes))
}

/// Pinned bytes, with the buffer protocol.
#[pyclass(frozen, module = "wharf._wharf")]
pub struct PinnedMemory {
    start: usize,
    bytes: usize,
    buffer: Option<PinnedBuffer<u8>>,
}

#[pymethods]
impl PinnedMemory {
    #[new]
    fn new(py: Python<'_>, bytes: usize) -> Result<Self> {
        let mut buffer = py.detach(|| -> Result<_> {
            Ok(runtime()?.gpu(None)?.own_queue()?.pinned_zeros::<u8>(bytes)?)
        })?;
        Ok(Self { start: buffer.as_mut_ptr().expose_provenance(), bytes, buffer: Some(buffer) })
    }

    /// # Safety
    ///
    /// `view` is valid for writing.
    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let Self { start, bytes, .. } = *this.get();
        let start = std::ptr::with_exposed_provenance_mut(start);
        // SAFETY: the caller vouches for the view, which takes a reference to the bytes' owner.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, bytes as _, 0, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        // Freeing pinned memory waits for the device.
        let buffer = self.buffer.take();
        Python::try_attach(|py| py.detach(|| drop(buffer)));
    }
}

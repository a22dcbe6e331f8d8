//! A queue's resources for the application's own work: library handles, a workspace and pointer
//! arrays. Each is made on first use, unless it was lent.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use wharf_core::platform::{Heap, Library, PointerMode};
use wharf_core::queue::Owned;
use wharf_core::{Handle, Result, ensure, error};

use super::Queue;
use crate::engine::{Allocation, Runtime, StreamState};
use crate::os::lock;

/// Entries in each pointer array unless more are asked for: the largest batch of MAGMA's kernels.
const POINTER_ENTRIES: usize = 65_534;

const LIBRARIES: [(Library, Owned); 2] =
    [(Library::Blas, Owned::BLAS), (Library::Sparse, Owned::SPARSE)];

pub(super) struct QueueResources {
    owned: Owned,
    handles: [Option<Handle>; 2],
    /// The pointer mode, until there is a BLAS handle to keep it.
    pointer_mode: PointerMode,
    /// The address and the size of a lent workspace.
    lent_workspace: Option<(Handle, usize)>,
    workspace: Option<Allocation>,
    pointer_arrays: Option<Allocation>,
    device: u32,
    runtime: Arc<Runtime>,
}

impl QueueResources {
    pub(super) fn new(stream: &StreamState) -> Self {
        Self {
            owned: Owned::empty(),
            handles: [None; 2],
            pointer_mode: PointerMode::Host,
            lent_workspace: None,
            workspace: None,
            pointer_arrays: None,
            device: stream.stream().device,
            runtime: Arc::clone(&stream.runtime),
        }
    }

    /// Binds the application's BLAS and sparse handles to the stream. Null stands for no handle.
    ///
    /// # Safety
    ///
    /// Each handle is of its library and the stream's device, and outlives `self`.
    pub(super) unsafe fn lend(&mut self, stream: &StreamState, handles: [Handle; 2]) -> Result<()> {
        self.handles = handles.map(|handle| (handle != Handle::NULL).then_some(handle));
        self.bind(stream)
    }

    /// Binds the handles to the stream.
    pub(super) fn bind(&self, stream: &StreamState) -> Result<()> {
        for ((library, _), handle) in LIBRARIES.into_iter().zip(self.handles) {
            let Some(handle) = handle else { continue };
            // SAFETY: the handles live as long as the queue's resources, and the stream is in use.
            unsafe { stream.platform().bind_handle(library, handle, stream.stream()) }?;
        }
        Ok(())
    }

    fn handle(&mut self, stream: &StreamState, library: Library) -> Result<Handle> {
        if let Some(handle) = self.handles[library as usize] {
            return Ok(handle);
        }
        let (gpu, platform) = (stream.gpu(), stream.platform());
        let handle = gpu.take_handle(library)?;
        // SAFETY: the handle is new to this queue, which keeps it or gives it back.
        unsafe {
            let apply_mode = || match library {
                Library::Blas => platform.set_pointer_mode(handle, self.pointer_mode),
                Library::Sparse => Ok(()),
            };
            platform
                .bind_handle(library, handle, stream.stream())
                .and_then(|()| apply_mode())
                .inspect_err(|_| gpu.return_handle(library, handle))?;
        }
        self.owned |= LIBRARIES[library as usize].1;
        Ok(*self.handles[library as usize].insert(handle))
    }
}

impl Drop for QueueResources {
    fn drop(&mut self) {
        let Ok(gpu) = self.runtime.gpu(self.device) else { return };
        for ((library, ownership), handle) in LIBRARIES.into_iter().zip(self.handles) {
            if let Some(handle) = handle.filter(|_| self.owned.contains(ownership)) {
                // SAFETY: `handle` took it from this device, and the queue is being destroyed.
                unsafe { gpu.return_handle(library, handle) };
            }
        }
    }
}

/// Makes `allocation` at least `bytes` large. The old allocation is freed after a wait for the
/// stream, and only if the new one succeeds.
fn grow<'a>(
    allocation: &'a mut Option<Allocation>,
    stream: &StreamState,
    bytes: usize,
) -> Result<&'a Allocation> {
    let large_enough = match allocation.take_if(|allocation| allocation.bytes() >= bytes) {
        Some(allocation) => allocation,
        None => {
            let larger = Allocation::new(stream.gpu(), Heap::Device, bytes)?;
            if allocation.is_some() {
                stream.refuse_capture("a wait").and_then(|()| stream.wait())?;
            }
            larger
        }
    };
    Ok(allocation.insert(large_enough))
}

/// Resources for the application's own kernels and library calls.
impl Queue {
    fn with_resources<T>(
        &self,
        what: &str,
        work: impl FnOnce(&mut QueueResources, &StreamState) -> Result<T>,
    ) -> Result<T> {
        let streams = self.streams()?;
        self.trace(format_args!("{what}"));
        work(&mut lock(&self.state.resources), &streams.main)
    }

    /// The queue's BLAS handle (a `cublasHandle_t`), on its stream. Without the vendor's library
    /// this is `NotSupported`.
    pub fn raw_blas_handle(&self) -> Result<*mut c_void> {
        self.with_resources("blas_handle", |resources, stream| {
            Ok(resources.handle(stream, Library::Blas)?.0)
        })
    }

    /// The queue's sparse handle (a `cusparseHandle_t`), in the same way.
    pub fn raw_sparse_handle(&self) -> Result<*mut c_void> {
        self.with_resources("sparse_handle", |resources, stream| {
            Ok(resources.handle(stream, Library::Sparse)?.0)
        })
    }

    /// Where the BLAS handle takes its scalars from.
    pub fn pointer_mode(&self) -> Result<PointerMode> {
        self.with_resources("pointer_mode", |resources, stream| {
            match resources.handles[Library::Blas as usize] {
                // SAFETY: the handle lives as long as the queue's resources.
                Some(blas) => unsafe { stream.platform().pointer_mode(blas) },
                None => Ok(resources.pointer_mode),
            }
        })
    }

    /// Sets the pointer mode of the queue's BLAS handle, even if that has yet to be created.
    pub fn set_pointer_mode(&self, mode: PointerMode) -> Result<()> {
        self.with_resources("set_pointer_mode", |resources, stream| {
            if let Some(blas) = resources.handles[Library::Blas as usize] {
                // SAFETY: the handle lives as long as the queue's resources.
                unsafe { stream.platform().set_pointer_mode(blas, mode) }?;
            }
            resources.pointer_mode = mode;
            Ok(())
        })
    }

    /// Device memory of at least `bytes`, for work on the queue's stream. It is empty if `bytes` is
    /// 0 and the queue has no workspace yet.
    ///
    /// The queue's own workspace grows when it must, after a wait for the stream, and then has a
    /// new address and none of its old contents. A lent one that is too small is a `MemoryError`.
    pub fn workspace(&self, bytes: usize) -> Result<*mut [u8]> {
        self.with_resources("workspace", |resources, stream| {
            let (start, size) = match resources.lent_workspace {
                Some((_, size)) if size < bytes => {
                    return Err(error!(
                        MemoryError,
                        "bytes is {bytes} and the lent workspace has {size}"
                    ));
                }
                Some((start, size)) => (start.0.cast(), size),
                None if bytes == 0 && resources.workspace.is_none() => (ptr::null_mut(), 0),
                None => grow(&mut resources.workspace, stream, bytes)
                    .map(|allocation| (allocation.start(), allocation.bytes()))?,
            };
            Ok(ptr::slice_from_raw_parts_mut(start, size))
        })
    }

    /// Lends the application's device memory as the workspace, which frees the queue's own after a
    /// wait for the stream. A null pointer ends the loan. Wharf itself never touches a workspace.
    pub fn lend_workspace(&self, workspace: *mut [u8]) -> Result<()> {
        self.with_resources("lend_workspace", |resources, stream| {
            let start = workspace.cast::<c_void>();
            if !start.is_null() {
                let span = start.addr()..start.addr().saturating_add(workspace.len().max(1));
                let region = stream.platform().locate(resources.device, span.clone())?;
                ensure!(!region.memory.is_host(), else InvalidPointer,
                    "the workspace is {start:p}, in {}", region.memory;
                    "a workspace must be device memory");
                ensure!(region.bounds.is_none_or(|bounds| span.end <= bounds.end), else InvalidSize,
                    "the workspace has {} bytes", workspace.len();
                    "it must stay within its allocation");
                if resources.workspace.is_some() {
                    stream.refuse_capture("a wait").and_then(|()| stream.wait())?;
                    resources.workspace = None;
                }
            }
            resources.lent_workspace =
                (!start.is_null()).then_some((Handle(start), workspace.len()));
            Ok(())
        })
    }

    /// Three arrays of pointers in device memory, for batched library calls. Each has 65,534
    /// entries, or `entries` if that is more; they grow as the workspace does.
    pub fn pointer_arrays(&self, entries: usize) -> Result<[*mut [*mut c_void]; 3]> {
        const ROW_BYTES: usize = 3 * size_of::<*mut c_void>();
        let bytes = entries.max(POINTER_ENTRIES).saturating_mul(ROW_BYTES);
        ensure!(isize::try_from(bytes).is_ok(), else MemoryError,
            "entries is {entries}"; "no allocation is that large");
        self.with_resources("pointer_arrays", |resources, stream| {
            let allocation = grow(&mut resources.pointer_arrays, stream, bytes)?;
            let (first, entries) =
                (allocation.start().cast::<*mut c_void>(), allocation.bytes() / ROW_BYTES);
            Ok([0, 1, 2].map(|array| {
                ptr::slice_from_raw_parts_mut(first.wrapping_add(array * entries), entries)
            }))
        })
    }
}

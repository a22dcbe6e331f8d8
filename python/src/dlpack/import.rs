//! Reads other libraries' arrays, by DLPack's C exchange API, from a capsule or by `__dlpack__`.

use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use pyo3::{ffi, intern};
use wharf::Memory;
use wharf::dlpack::{
    DLDataType, DLDevice, DLManagedTensorVersioned, DLPackVersion, DLTensor, Tensor,
};
use wharf_core::dlpack::Layout;

use super::{IS_COPIED, LEGACY, VERSIONED};
use crate::error::Result;
use crate::gpu::runtime;
use crate::operand::{Operand, Producer, dense_strides};

/// The values of `DLDeviceType` whose arrays have streams: CUDA, ROCm and CUDA's managed memory.
const GPU_TYPES: [i32; 3] = [2, 10, 13];

/// DLPack's `DLPackExchangeAPI`. Only its first two fields are the same in every major version.
#[repr(C)]
struct ExchangeApi {
    version: DLPackVersion,
    prev_api: *const ExchangeApi,
    _managed_tensor_allocator: *const c_void,
    managed_tensor_from_py_object_no_sync:
        unsafe extern "C" fn(*mut ffi::PyObject, *mut *mut DLManagedTensorVersioned) -> c_int,
    _managed_tensor_to_py_object_no_sync: *const c_void,
    _dltensor_from_py_object_no_sync: *const c_void,
    current_work_stream: unsafe extern "C" fn(i32, i32, *mut *mut c_void) -> c_int,
}

/// A tensor that the exchange API has given away.
struct Managed(*mut DLManagedTensorVersioned);

// SAFETY: only the destructor uses the pointer, and DLPack lets any thread call a deleter.
unsafe impl Send for Managed {}
// SAFETY: as for `Send`.
unsafe impl Sync for Managed {}

impl Drop for Managed {
    fn drop(&mut self) {
        // SAFETY: the tensor is owned, and every version has its deleter in the same place.
        unsafe { (*self.0).deleter.map_or((), |deleter| deleter(self.0)) }
    }
}

/// An array by its type's `__dlpack_c_exchange_api__`, or `None` if that lacks major version 1.
/// `dtype_of` takes DLPack's code, bits and lanes.
#[pyfunction]
pub fn from_exchange_api(
    array: &Bound<'_, PyAny>,
    api: &Bound<'_, PyCapsule>,
    dtype_of: &Bound<'_, PyAny>,
) -> Result<Option<Operand>> {
    let check = |status| if status == 0 { Ok(()) } else { Err(PyErr::fetch(array.py())) };
    let mut api: *const ExchangeApi =
        api.pointer_checked(Some(c"dlpack_exchange_api"))?.cast().as_ptr();
    // SAFETY: a capsule of that name holds a chain of tables, which live as long as the process.
    let api = unsafe {
        while !api.is_null() && (*api).version.major != 1 {
            api = (*api).prev_api;
        }
        let Some(api) = api.as_ref() else { return Ok(None) };
        api
    };

    let mut managed = ptr::null_mut();
    // SAFETY: the table is that of the array's type, and the GIL is held.
    check(unsafe { (api.managed_tensor_from_py_object_no_sync)(array.as_ptr(), &mut managed) })?;
    // SAFETY: the call succeeded, so the tensor is valid until its owner is dropped.
    let operand = unsafe { read(Tensor::Versioned(managed), Managed(managed), dtype_of) }?;
    let current_stream = |DLDevice { device_type, device_id }| {
        let mut stream = ptr::null_mut();
        // SAFETY: the GIL is held.
        check(unsafe { (api.current_work_stream)(device_type, device_id, &mut stream) })?;
        Ok(stream.expose_provenance())
    };
    on_current_stream(operand, current_stream).map(Some)
}

/// An array from a capsule that was made with no synchronisation. `current_stream` takes a GPU's
/// number, and returns the handle of the framework's current stream on it.
#[pyfunction]
pub fn from_capsule(
    capsule: Bound<'_, PyCapsule>,
    dtype_of: &Bound<'_, PyAny>,
    current_stream: &Bound<'_, PyAny>,
) -> Result<Operand> {
    on_current_stream(read_capsule(capsule, dtype_of)?, |device| {
        // The framework's streams would mean nothing to the host back end.
        match GPU_TYPES.contains(&device.device_type) {
            true => current_stream.call1((device.device_id,))?.extract(),
            false => Ok(0),
        }
    })
}

/// Orders an array's transfers on its framework's current stream, if a stream can be using it.
fn on_current_stream(
    mut operand: Operand,
    current_stream: impl FnOnce(DLDevice) -> PyResult<usize>,
) -> Result<Operand> {
    // A framework's stream may also be filling or reading pinned memory.
    let (runtime, start) = (runtime()?, ptr::without_provenance::<u8>(operand.start));
    if operand.device.is_some() || runtime.wharf.memory_at(start)? == Memory::Pinned {
        let gpu = runtime.gpu(operand.device)?;
        operand.producer = Producer::Stream(gpu, current_stream(gpu.dlpack_device())?);
    }
    Ok(operand)
}

/// An array by its `__dlpack__`, which makes the package's own queue wait for it.
#[pyfunction]
pub fn from_dlpack(array: &Bound<'_, PyAny>, dtype_of: &Bound<'_, PyAny>) -> Result<Operand> {
    let (py, runtime) = (array.py(), runtime()?);
    let (device_type, index): (i32, i32) =
        array.call_method0(intern!(py, "__dlpack_device__"))?.extract()?;
    let gpu = GPU_TYPES.contains(&device_type).then(|| runtime.gpu(Some(index as u32)));
    // The host back end's streams would mean nothing to the producer. `read` refuses its array.
    let gpu = gpu.transpose()?.filter(|gpu| !gpu.is_host());

    let arguments = PyDict::new(py);
    if let Some(gpu) = gpu {
        arguments.set_item("stream", gpu.own_queue()?.raw_stream()?.expose_provenance())?;
    }
    arguments.set_item("max_version", (1, 1))?;
    let export = || array.call_method(intern!(py, "__dlpack__"), (), Some(&arguments));
    let capsule = match export() {
        // A producer from before version 1.0 does not know that argument.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            arguments.del_item("max_version").and_then(|()| export())
        }
        other => other,
    }?;
    let operand = read_capsule(capsule.cast_into().map_err(PyErr::from)?, dtype_of)?;
    Ok(Operand { producer: gpu.map_or(Producer::Ready, Producer::OwnQueue), ..operand })
}

fn read_capsule(capsule: Bound<'_, PyCapsule>, dtype_of: &Bound<'_, PyAny>) -> Result<Operand> {
    let tensor = match capsule.is_valid_checked(Some(VERSIONED)) {
        true => Tensor::Versioned(capsule.pointer_checked(Some(VERSIONED))?.cast().as_ptr()),
        false => Tensor::Plain(capsule.pointer_checked(Some(LEGACY))?.cast().as_ptr()),
    };
    // SAFETY: the capsule keeps its name, so it owns the tensor and calls the deleter when it goes.
    unsafe { read(tensor, capsule.unbind(), dtype_of) }
}

/// # Safety
///
/// The tensor is valid for as long as `owner` lives.
unsafe fn read(
    tensor: Tensor,
    owner: impl Send + Sync + 'static,
    dtype_of: &Bound<'_, PyAny>,
) -> Result<Operand> {
    let vendor = runtime()?.wharf.backend().vendor();
    // SAFETY: the caller vouches for the tensor.
    let layout = unsafe { Layout::of("the array", tensor) }
        .and_then(|layout| layout.check_driver(vendor).map(|()| layout))
        .map_err(|error| PyBufferError::new_err(error.to_string()))?;
    // SAFETY: as above, and `Layout::of` has checked the version, the rank and the shape's pointer.
    let (tensor, flags, shape, strides) = unsafe {
        let (tensor, flags): (DLTensor, _) = match tensor {
            Tensor::Versioned(managed) => ((*managed).dl_tensor, (*managed).flags),
            Tensor::Plain(plain) => (*plain, 0),
            _ => unreachable!("a capsule holds one of those two"),
        };
        let list = |entries: *mut i64| {
            (!entries.is_null()).then(|| slice::from_raw_parts(entries, tensor.ndim as usize))
        };
        (tensor, flags, list(tensor.shape).unwrap_or_default().to_vec(), list(tensor.strides))
    };
    let itemsize = layout.elem_bytes;
    let strides = match strides {
        // CuPy divides a negative stride as if it were unsigned, which a wrapping product undoes.
        Some(strides) => strides.iter().map(|it| it.wrapping_mul(itemsize as i64)).collect(),
        None => {
            let dense = dense_strides(&shape, None, itemsize);
            dense.ok_or_else(|| PyBufferError::new_err("the array's shape is too large"))?.0
        }
    };
    let DLDataType { code, bits, lanes } = tensor.dtype;
    Ok(Operand {
        start: layout.start.expose_provenance(),
        shape,
        strides,
        itemsize,
        dtype: dtype_of.call1((code, bits, lanes))?.unbind(),
        device: layout.vendor.map(|_| tensor.device.device_id as u32),
        // What is written to a copy would never reach the producer's array.
        read_only: layout.writable().is_err() || flags & IS_COPIED != 0,
        producer: Producer::Ready,
        _owner: Box::new(owner),
    })
}

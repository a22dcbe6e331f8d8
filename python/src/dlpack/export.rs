//! Lends a `DeviceArray` to a consumer. The deleter needs neither the GIL nor the driver.

use std::ffi::CStr;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use wharf::dlpack::{
    DLDataType, DLManagedTensor, DLManagedTensorVersioned, DLPackVersion, DLTensor,
};

use super::{IS_COPIED, LEGACY, VERSIONED};
use crate::error::Result;
use crate::memory::{Allocation, Consumer, allocation_of};
use crate::operand::Operand;

/// One of DLPack's two managed tensors.
trait Managed: Sized {
    const NAME: &CStr;
    fn new(dl_tensor: DLTensor, flags: u64) -> Self;
}

impl Managed for DLManagedTensor {
    const NAME: &CStr = LEGACY;
    fn new(dl_tensor: DLTensor, _flags: u64) -> Self {
        Self { dl_tensor, manager_ctx: ptr::null_mut(), deleter: Some(delete) }
    }
}

impl Managed for DLManagedTensorVersioned {
    const NAME: &CStr = VERSIONED;
    fn new(dl_tensor: DLTensor, flags: u64) -> Self {
        let version = DLPackVersion { major: 1, minor: 1 };
        Self { version, manager_ctx: ptr::null_mut(), deleter: Some(delete), flags, dl_tensor }
    }
}

/// A managed tensor, followed by what it points to.
#[repr(C)]
struct Export<M> {
    managed: M,
    _lists: [Vec<i64>; 2],
    _allocation: Arc<Allocation>,
}

/// # Safety
///
/// The tensor is the start of a boxed `Export`, which is not used again.
unsafe extern "C" fn delete<M>(managed: *mut M) {
    // SAFETY: the caller's contract is the same.
    drop(unsafe { Box::from_raw(managed.cast::<Export<M>>()) });
}

/// # Safety
///
/// The capsule came from `capsule::<M>`, and is being destroyed.
unsafe extern "C" fn delete_unless_taken<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: a consumer that takes the tensor renames the capsule, which otherwise still owns it.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) != 0 {
            delete::<M>(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast());
        }
    }
}

fn capsule<'py, M: Managed>(
    py: Python<'py>,
    array: &Operand,
    dtype: DLDataType,
    flags: u64,
) -> PyResult<Bound<'py, PyCapsule>> {
    let allocation = Arc::clone(allocation_of(array)?);
    let strides = array.strides.iter().map(|stride| stride / array.itemsize as i64).collect();
    let mut lists = [array.shape.clone(), strides];
    let tensor = DLTensor {
        data: ptr::with_exposed_provenance_mut(array.start),
        device: allocation.gpu.dlpack_device(),
        ndim: array.shape.len() as i32,
        dtype,
        shape: lists[0].as_mut_ptr(),
        strides: lists[1].as_mut_ptr(),
        byte_offset: 0,
    };
    let export = Export { managed: M::new(tensor, flags), _lists: lists, _allocation: allocation };
    let managed = NonNull::from(Box::leak(Box::new(export))).cast();
    let destructor = delete_unless_taken::<M>;
    // SAFETY: the capsule owns the export, or else nothing has seen it.
    unsafe {
        PyCapsule::new_with_pointer_and_destructor(py, managed, M::NAME, Some(destructor))
            .inspect_err(|_| delete::<M>(managed.cast().as_ptr()))
    }
}

/// A capsule of the array. Its transfers come before the later work of `stream`, if there is one.
#[pyfunction]
pub fn to_dlpack<'py>(
    py: Python<'py>,
    array: &Operand,
    dtype: (u8, u8, u16),
    stream: Option<usize>,
    versioned: bool,
    copied: bool,
) -> Result<Bound<'py, PyCapsule>> {
    let allocation = allocation_of(array)?;
    py.detach(|| allocation.export(stream.map_or(Consumer::Unordered, Consumer::Stream)))?;
    let (code, bits, lanes) = dtype;
    let (dtype, flags) = (DLDataType { code, bits, lanes }, if copied { IS_COPIED } else { 0 });
    Ok(match versioned {
        true => capsule::<DLManagedTensorVersioned>(py, array, dtype, flags),
        false => capsule::<DLManagedTensor>(py, array, dtype, flags),
    }?)
}

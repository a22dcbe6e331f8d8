//! One side of a transfer: where an array's elements are, and whose work may still use them.

use std::any::Any;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::{ptr, slice};

use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use wharf::{Backend, Memory};

use crate::error::Result;
use crate::gpu::{Gpu, runtime};
use crate::memory::Allocation;

/// An array's layout. It keeps the array's memory alive.
#[pyclass(frozen, module = "wharf._wharf")]
pub struct Operand {
    /// The address of element (0, …, 0).
    pub start: usize,
    pub shape: Vec<i64>,
    /// In bytes.
    pub strides: Vec<i64>,
    pub itemsize: usize,
    /// A NumPy dtype of that size, which only the Python code looks into.
    #[pyo3(get)]
    pub dtype: Py<PyAny>,
    #[pyo3(get)]
    pub read_only: bool,
    /// The device that holds the memory, or `None` for the host.
    #[pyo3(get)]
    pub device: Option<u32>,
    pub producer: Producer,
    pub _owner: Box<dyn Any + Send + Sync>,
}

/// The work that a transfer of an array must follow.
pub enum Producer {
    /// None: the array is ready.
    Ready,
    /// The work on its framework's current stream.
    Stream(&'static Gpu, usize),
    /// The package's own queue, which the framework has made to wait for the array.
    OwnQueue(&'static Gpu),
    /// A `DeviceArray`'s allocation, transfers and consumers.
    Wharf(Arc<Allocation>),
}

#[pymethods]
impl Operand {
    #[getter]
    pub fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.strides)
    }
}

/// The strides and the size in bytes of a dense array, whose `axes` go from the slowest to the
/// fastest. They are in C order by default. An impossible shape gives `None`.
pub fn dense_strides(
    shape: &[i64],
    axes: Option<&[usize]>,
    itemsize: usize,
) -> Option<(Vec<i64>, usize)> {
    let (mut strides, mut bytes) = (vec![0; shape.len()], i64::try_from(itemsize).ok()?);
    for position in (0..shape.len()).rev() {
        let axis = axes.map_or(position, |axes| axes[position]);
        strides[axis] = bytes;
        bytes = bytes.checked_mul(shape[axis].max(1)).filter(|_| shape[axis] >= 0)?;
    }
    Some((strides, if shape.contains(&0) { 0 } else { usize::try_from(bytes).ok()? }))
}

/// A NumPy array. Its buffer is read without a format, which some dtypes do not have.
#[pyfunction]
pub fn from_ndarray(array: Bound<'_, PyAny>, dtype: Py<PyAny>) -> PyResult<Operand> {
    let mut view = MaybeUninit::uninit();
    // SAFETY: a call that succeeds fills the view, with `ndim` extents and strides. NumPy keeps
    // the memory for as long as the array lives, so the view need not be kept.
    unsafe {
        if ffi::PyObject_GetBuffer(array.as_ptr(), view.as_mut_ptr(), ffi::PyBUF_STRIDES) != 0 {
            return Err(PyErr::fetch(array.py()));
        }
        let view = view.assume_init_mut();
        let list = |entries: *mut isize| match view.ndim as usize {
            0 => Vec::new(),
            rank => slice::from_raw_parts(entries, rank).iter().map(|&it| it as i64).collect(),
        };
        let operand = Operand {
            start: view.buf.expose_provenance(),
            shape: list(view.shape),
            strides: list(view.strides),
            itemsize: view.itemsize as usize,
            dtype,
            read_only: view.readonly != 0,
            device: None,
            producer: Producer::Ready,
            _owner: Box::new(array.unbind()),
        };
        ffi::PyBuffer_Release(view);
        Ok(operand)
    }
}

/// An array from the entries of its `__cuda_array_interface__`.
#[pyfunction]
pub fn from_cuda_interface(
    array: Py<PyAny>,
    data: (usize, bool),
    shape: Vec<i64>,
    strides: Option<Vec<i64>>,
    dtype: Py<PyAny>,
    itemsize: usize,
    stream: Option<usize>,
) -> Result<Operand> {
    let (runtime, (start, read_only)) = (runtime()?, data);
    if runtime.wharf.backend() != Backend::Cuda {
        let cause = "the array is in the memory of a CUDA device, and the back end is not CUDA";
        return Err(PyBufferError::new_err(cause).into());
    }
    let strides = dense_strides(&shape, None, itemsize).map(|(dense, _)| strides.unwrap_or(dense));
    let strides = strides.filter(|strides| strides.len() == shape.len()).ok_or_else(|| {
        PyValueError::new_err("__cuda_array_interface__ has an invalid shape or invalid strides")
    })?;
    let device = match runtime.wharf.memory_at(ptr::without_provenance::<u8>(start))? {
        Memory::Device(device) => Some(device),
        _ => None,
    };
    let gpu = runtime.gpu(device)?;
    let producer = stream.map_or(Producer::Ready, |stream| Producer::Stream(gpu, stream));
    let (device, _owner) = (Some(gpu.device.index()), Box::new(array));
    Ok(Operand { start, shape, strides, itemsize, dtype, read_only, device, producer, _owner })
}

//! DLPack's structs, and the layout that a tensor describes.
//!
//! A tensor is only borrowed: nothing here calls a deleter, or follows the data pointer. Its index
//! `(i, j, …)` is Wharf's `(i, j, …)`, whatever the order in memory.

use core::{iter, ptr, slice};

use cty::c_void;

use crate::cast::{CastRequest, ElementType, Rule, Scale};
use crate::{Error, MAX_RANK, Request, Result, ensure, error};

/// DLPack's `DLDevice`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLDevice {
    /// One of `DLDeviceType`.
    pub device_type: i32,
    /// The device's number. Wharf asks the driver instead.
    pub device_id: i32,
}

/// DLPack's `DLDataType`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLDataType {
    /// One of `DLDataTypeCode`.
    pub code: u8,
    /// Bits in a lane.
    pub bits: u8,
    /// Lanes in an element.
    pub lanes: u16,
}

/// DLPack's `DLTensor`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct DLTensor {
    /// The memory.
    pub data: *mut c_void,
    /// The device that holds the memory.
    pub device: DLDevice,
    /// The number of axes.
    pub ndim: i32,
    /// The type of an element.
    pub dtype: DLDataType,
    /// The extent of each axis.
    pub shape: *mut i64,
    /// The strides in elements, or null if the tensor is dense with its last axis running fastest.
    pub strides: *mut i64,
    /// Bytes from `data` to element (0, …, 0).
    pub byte_offset: u64,
}

/// DLPack's `DLManagedTensor`, from before version 1.0.
#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensor {
    /// The tensor.
    pub dl_tensor: DLTensor,
    /// The producer's context.
    pub manager_ctx: *mut c_void,
    /// What its owner calls to free it.
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// DLPack's `DLPackVersion`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLPackVersion {
    /// It changes with the layout of the structs. Wharf reads version 1.
    pub major: u32,
    /// It changes when there are new codes.
    pub minor: u32,
}

/// DLPack's `DLManagedTensorVersioned`.
#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensorVersioned {
    /// The version of this struct.
    pub version: DLPackVersion,
    /// The producer's context.
    pub manager_ctx: *mut c_void,
    /// What its owner calls to free it.
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    /// Some of `DLPACK_FLAG_BITMASK_*`.
    pub flags: u64,
    /// The tensor.
    pub dl_tensor: DLTensor,
}

/// The most axes that a tensor may have before they are merged. NumPy has the same limit.
const MAX_NDIM: usize = 64;

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_HOST: i32 = 3;
const ROCM: i32 = 10;
const ROCM_HOST: i32 = 11;
const CUDA_MANAGED: i32 = 13;

const READ_ONLY: u64 = 1;
/// Each element that is smaller than a byte is padded to one.
const PADDED: u64 = 4;

/// Any of DLPack's three structs, by address. A reference to any of them converts to this.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Tensor {
    /// A [`DLTensor`], or the start of a [`DLManagedTensor`].
    Plain(*const DLTensor),
    /// A [`DLManagedTensorVersioned`] of any version.
    Versioned(*const DLManagedTensorVersioned),
}

impl From<&DLTensor> for Tensor {
    fn from(tensor: &DLTensor) -> Self {
        Self::Plain(tensor)
    }
}

impl From<&DLManagedTensor> for Tensor {
    fn from(tensor: &DLManagedTensor) -> Self {
        Self::Plain(&tensor.dl_tensor)
    }
}

impl From<&DLManagedTensorVersioned> for Tensor {
    fn from(tensor: &DLManagedTensorVersioned) -> Self {
        Self::Versioned(tensor)
    }
}

/// The vendor whose driver must move a tensor's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// NVIDIA's.
    Cuda,
    /// AMD's.
    Hip,
}

/// A tensor in Wharf's terms. The view or request that is made from it checks that its sizes fit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Element (0, …, 0), or null if the tensor has no memory.
    pub start: *mut u8,
    /// The size of an element.
    pub elem_bytes: usize,
    /// The extents, none of which is negative.
    shape: heapless::Vec<i64, MAX_NDIM>,
    /// The strides in bytes. One that is too large saturates.
    strides: heapless::Vec<i64, MAX_NDIM>,
    /// `None` for host memory, which any back end moves.
    pub vendor: Option<Vendor>,
    dtype: DLDataType,
    read_only: bool,
}

impl Layout {
    /// Reads the argument `name`.
    ///
    /// # Safety
    ///
    /// The tensor is null or valid, with its shape and strides.
    pub unsafe fn of(name: &str, tensor: Tensor) -> Result<Self> {
        // SAFETY: the caller's contract is the same.
        unsafe { Self::read(tensor) }.map_err(|error| error.within(format_args!("{name}")))
    }

    /// # Safety
    ///
    /// As for [`of`](Self::of).
    unsafe fn read(tensor: Tensor) -> Result<Self> {
        // SAFETY: the caller vouches for the struct. Every version starts with its number.
        let (tensor, flags) = unsafe {
            match tensor {
                Tensor::Plain(plain) if !plain.is_null() => (*plain, 0),
                Tensor::Versioned(managed) if !managed.is_null() => match *managed.cast::<u32>() {
                    1 => ((*managed).dl_tensor, (*managed).flags),
                    major => {
                        return Err(
                            error!(NotSupported, "the major version is {major}"; "Wharf reads DLPack 1"),
                        );
                    }
                },
                _ => return Err(error!(InvalidPointer, "the tensor is null")),
            }
        };
        let DLTensor { data, ndim, dtype, byte_offset, .. } = tensor;
        let (vendor, elem_bytes) = (vendor(tensor.device)?, elem_bytes(dtype, flags)?);
        let rank = usize::try_from(ndim).ok().filter(|&rank| rank <= MAX_NDIM);
        let rank =
            rank.ok_or_else(|| error!(InvalidSize, "ndim is {ndim}"; "it must be from 0 to 64"))?;
        let list = |entries: *mut i64| match rank {
            0 => Some(&[][..]),
            // SAFETY: the caller vouches for `rank` entries behind a pointer that is not null.
            _ => (!entries.is_null()).then(|| unsafe { slice::from_raw_parts(entries, rank) }),
        };
        let shape = list(tensor.shape).ok_or_else(|| error!(InvalidPointer, "shape is null"))?;
        ensure!(shape.iter().all(|&extent| extent >= 0), else InvalidSize,
            "shape is {shape:?}"; "an extent cannot be negative");
        let stride = |axis: usize| match list(tensor.strides) {
            Some(strides) => strides[axis],
            None => shape[axis + 1..].iter().copied().fold(1, i64::saturating_mul),
        };
        let offset =
            usize::try_from(byte_offset).ok().filter(|&it| data.addr().checked_add(it).is_some());
        let offset = offset.ok_or_else(|| {
            error!(InvalidPointer, "byte_offset is {byte_offset}"; "it must stay in the address space")
        })?;
        Ok(Self {
            start: if data.is_null() {
                ptr::null_mut()
            } else {
                data.cast::<u8>().wrapping_add(offset)
            },
            elem_bytes,
            shape: shape.iter().copied().collect(),
            strides: (0..rank).map(|axis| stride(axis).saturating_mul(elem_bytes as i64)).collect(),
            vendor,
            dtype,
            read_only: flags & READ_ONLY != 0,
        })
    }

    /// Refuses a tensor that may not be written.
    pub fn writable(self) -> Result<Self> {
        ensure!(!self.read_only, else InvalidValue,
            "the tensor is flagged read-only"; "it cannot be a destination");
        Ok(self)
    }

    /// Refuses another vendor's device memory, which this back end would mistake for host memory.
    pub fn check_driver(&self, driver: Option<Vendor>) -> Result<()> {
        match self.vendor {
            Some(vendor) if self.vendor != driver => {
                Err(error!(InvalidPointer, "a tensor is in the memory of a {vendor:?} device";
                    "only that vendor's back end can move it"))
            }
            _ => Ok(()),
        }
    }

    /// The copy to another tensor, unless it is empty.
    pub fn request(&self, dst: &Self) -> Result<Option<Request>> {
        self.check_shape(dst)?;
        let [from, to] = [self.dtype, dst.dtype].map(|it| (it.code, it.bits, it.lanes));
        ensure!(from == to && self.elem_bytes == dst.elem_bytes, else InvalidValue,
            "the (code, bits, lanes) of src is {from:?} and of dst {to:?}";
            "a copy converts no types");
        // A copy visits the elements in any order, so any two axes may merge.
        let [shape, src_strides, dst_strides] = lists(&self.merged_with(dst, |_, _| true)?);
        let elem_bytes = self.elem_bytes as i64;
        Request::strided(&shape, elem_bytes, self.start, &src_strides, dst.start, &dst_strides)
    }

    /// The cast to another tensor, unless it is empty.
    pub fn cast_request(&self, dst: &Self, scale: Option<Scale>) -> Result<Option<CastRequest>> {
        let element = |name: &str, dtype: DLDataType| {
            ElementType::try_from(dtype).map_err(|error| error.within(format_args!("{name}")))
        };
        let (from, to) = (element("src", self.dtype)?, element("dst", dst.dtype)?);
        // The types are checked before the shapes, as in any other cast.
        Rule::new(from.into(), to.into(), None)?;
        self.check_shape(dst)?;
        if let Some(scale) = scale.filter(|_| !self.shape.contains(&0)) {
            scale.check_fits(&self.shape)?;
        }
        // The scale's axis merges with no other. If it has one element, it may be dropped.
        let scaled = scale.and_then(|scale| scale.axis());
        let is_scaled = |axis: &Axis| Some(axis.number) == scaled;
        let axes = self.merged_with(dst, |[a, b], _| !is_scaled(a) && !is_scaled(b))?;
        let scale = scale.map(|scale| scale.with_axis(axes.iter().position(is_scaled)));
        let rule = Rule::new(from.into(), to.into(), scale)?;
        let [shape, src_strides, dst_strides] = lists(&axes);
        CastRequest::strided(&rule, &shape, self.start, &src_strides, dst.start, &dst_strides)
    }

    fn check_shape(&self, dst: &Self) -> Result<()> {
        ensure!(self.shape == dst.shape, else InvalidSize,
            "src has shape {:?} and dst {:?}", self.shape, dst.shape;
            "the two must have one shape");
        Ok(())
    }

    /// The extent and the stride in bytes of each axis of a view. If the tensor has too many axes,
    /// the view is a row-major reshape of it, so two such views with one shape have the same indices.
    pub fn view_axes(&self) -> Result<heapless::Vec<(i64, i64), MAX_RANK>> {
        let axes = self.merged_with(self, |_, [outer, inner]| inner == outer + 1)?;
        Ok(axes.iter().map(|axis| (axis.extent, axis.strides[0])).collect())
    }

    /// The axes that it has in common with a tensor of the same shape. If there are too many, those of
    /// one element are dropped, and then just enough pairs are merged, among those that `may_merge`.
    /// That takes an outer and an inner axis, and their present positions.
    fn merged_with(
        &self,
        other: &Self,
        may_merge: impl Fn([&Axis; 2], [usize; 2]) -> bool,
    ) -> Result<heapless::Vec<Axis, MAX_NDIM>> {
        let (rank, strides) = (self.shape.len(), iter::zip(&self.strides, &other.strides));
        let axes = self.shape.iter().zip(strides).enumerate().map(
            |(number, (&extent, (&own, &other)))| Axis { number, extent, strides: [own, other] },
        );
        let mut axes: heapless::Vec<_, MAX_NDIM> =
            axes.filter(|axis| axis.extent != 1 || rank <= MAX_RANK).collect();
        let is_empty = self.shape.contains(&0);
        while axes.len() > MAX_RANK {
            let count = axes.len();
            let mut pairs =
                (0..count).flat_map(|outer| (0..count).map(move |inner| (outer, inner)));
            let merges = |&(outer, inner): &(usize, usize)| {
                outer != inner
                    && may_merge([&axes[outer], &axes[inner]], [outer, inner])
                    && (is_empty || axes[outer].continues(&axes[inner]))
            };
            let (outer, inner) = pairs.find(merges).ok_or_else(|| {
                error!(InvalidSize, "ndim is {rank}, and the strides merge only to {count} axes"; "at most 8 may remain")
            })?;
            axes[inner].extent = axes[inner].extent.saturating_mul(axes[outer].extent);
            axes.remove(outer);
        }
        Ok(axes)
    }
}

/// One axis of two tensors, with the stride of each in bytes.
struct Axis {
    /// Its number in the tensors.
    number: usize,
    extent: i64,
    strides: [i64; 2],
}

impl Axis {
    /// Whether a step along this axis goes on where the `inner` one ends, in both tensors.
    fn continues(&self, inner: &Self) -> bool {
        inner.strides.map(|stride| stride.checked_mul(inner.extent)) == self.strides.map(Some)
    }
}

/// The extents, the first tensor's strides and the second's, of at most `MAX_RANK` axes.
fn lists(axes: &[Axis]) -> [heapless::Vec<i64, MAX_RANK>; 3] {
    let list = |pick: fn(&Axis) -> i64| axes.iter().map(pick).collect();
    [list(|axis| axis.extent), list(|axis| axis.strides[0]), list(|axis| axis.strides[1])]
}

#[doc(hidden)]
impl From<ElementType> for DLDataType {
    fn from(element: ElementType) -> Self {
        use ElementType::*;
        // The codes are those of `DLDataTypeCode`.
        let code = match element {
            I8 | I16 | I32 | I64 => 0,
            U8 | U16 | U32 | U64 => 1,
            F16 | F32 | F64 => 2,
            Bf16 => 4,
            ComplexF32 | ComplexF64 => 5,
            Bool => 6,
        };
        Self { code, bits: 8 * element.bytes() as u8, lanes: 1 }
    }
}

/// A type that no cast converts is `NotSupported`.
#[doc(hidden)]
impl TryFrom<DLDataType> for ElementType {
    type Error = Error;

    fn try_from(dtype: DLDataType) -> Result<Self> {
        let DLDataType { code, bits, lanes } = dtype;
        Self::ALL.into_iter().find(|&element| dtype == element.into()).ok_or_else(|| {
            error!(NotSupported, "the dtype's (code, bits, lanes) is {:?}", (code, bits, lanes);
                "a cast takes one lane of bool, an integer of 8 to 64 bits, f16, bf16, f32, f64, or complex f32 or f64")
        })
    }
}

impl DLDevice {
    /// A vendor's device with this number, or else the CPU.
    #[doc(hidden)]
    pub const fn of(vendor: Option<Vendor>, index: u32) -> Self {
        match vendor {
            Some(Vendor::Cuda) => Self { device_type: CUDA, device_id: index as i32 },
            Some(Vendor::Hip) => Self { device_type: ROCM, device_id: index as i32 },
            None => Self { device_type: CPU, device_id: 0 },
        }
    }
}

fn vendor(DLDevice { device_type, .. }: DLDevice) -> Result<Option<Vendor>> {
    match device_type {
        CPU | CUDA_HOST | ROCM_HOST => Ok(None),
        CUDA | CUDA_MANAGED => Ok(Some(Vendor::Cuda)),
        ROCM => Ok(Some(Vendor::Hip)),
        _ => Err(error!(NotSupported, "device_type is {device_type}";
            "Wharf moves the memory of the host, CUDA and ROCm")),
    }
}

fn elem_bytes(DLDataType { bits, lanes, .. }: DLDataType, flags: u64) -> Result<usize> {
    match usize::from(bits) * usize::from(lanes) {
        0 => Err(
            error!(InvalidSize, "dtype has {lanes} lanes of {bits} bits"; "an element has a size"),
        ),
        all if all.is_multiple_of(8) || flags & PADDED != 0 => Ok(all.div_ceil(8)),
        all => Err(
            error!(NotSupported, "an element has {all} bits"; "it must be whole bytes, or padded to them"),
        ),
    }
}

//! Hands a device array to another library as a DLPack tensor.

use std::ptr::{self, NonNull};

use bytemuck::Pod;
use wharf_core::MAX_RANK;
use wharf_core::dlpack::{DLDataType, DLDevice, DLManagedTensorVersioned, DLPackVersion, DLTensor};

use super::DeviceArray;

/// A type that DLPack has a name for. Implement it for a complex or half-precision type of your own.
pub trait Element: Pod + Send {
    /// That name. Its lanes together must have the type's size, or an export does not compile.
    const DTYPE: DLDataType;
}

macro_rules! elements {
    ($($code:literal: $($number:ty),*;)*) => {$($(
        impl Element for $number {
            const DTYPE: DLDataType = DLDataType { code: $code, bits: 8 * size_of::<Self>() as u8, lanes: 1 };
        }
    )*)*};
}

// The codes are `kDLInt`, `kDLUInt`, `kDLFloat` and `kDLBfloat`.
elements! {
    0: i8, i16, i32, i64;
    1: u8, u16, u32, u64;
    2: f32, f64;
}

#[cfg(feature = "half")]
elements! {
    2: half::f16;
    4: half::bf16;
}

/// An exported tensor, and all that it points to.
struct Export<T: Pod> {
    managed: DLManagedTensorVersioned,
    shape: [i64; MAX_RANK],
    strides: [i64; MAX_RANK],
    _array: DeviceArray<T>,
}

impl<T: Element> DeviceArray<T> {
    /// Gives the array away as a tensor of DLPack 1.0, with no copy. Its consumer calls the tensor's
    /// deleter once, on any thread, after its own work on the tensor has ended. That frees the array.
    ///
    /// On the host back end, the tensor's device is the CPU.
    pub fn into_dlpack(mut self) -> NonNull<DLManagedTensorVersioned> {
        const {
            let bits = T::DTYPE.bits as usize * T::DTYPE.lanes as usize;
            assert!(bits == 8 * size_of::<T>(), "the DTYPE has another size than its type");
        }
        let (mut shape, mut strides) = ([0; MAX_RANK], [0; MAX_RANK]);
        for (axis, (&extent, &stride)) in self.shape.iter().zip(&self.strides).enumerate() {
            // Only an empty array can have an extent that saturates.
            (shape[axis], strides[axis]) = (extent.try_into().unwrap_or(i64::MAX), stride as i64);
        }
        let dl_tensor = DLTensor {
            data: if self.buffer.is_empty() { ptr::null_mut() } else { self.as_mut_ptr().cast() },
            device: DLDevice::of(self.device().backend().vendor(), self.device().index()),
            ndim: self.shape.len() as i32,
            dtype: T::DTYPE,
            shape: ptr::null_mut(),
            strides: ptr::null_mut(),
            byte_offset: 0,
        };
        let managed = DLManagedTensorVersioned {
            version: DLPackVersion { major: 1, minor: 0 },
            manager_ctx: ptr::null_mut(),
            deleter: Some(delete::<T>),
            flags: 0,
            dl_tensor,
        };
        let export = Box::into_raw(Box::new(Export { managed, shape, strides, _array: self }));
        // SAFETY: the box is new, and stays in place until the deleter frees it.
        unsafe {
            (*export).managed.manager_ctx = export.cast();
            (*export).managed.dl_tensor.shape = (&raw mut (*export).shape).cast();
            (*export).managed.dl_tensor.strides = (&raw mut (*export).strides).cast();
            NonNull::new_unchecked(&raw mut (*export).managed)
        }
    }
}

/// # Safety
///
/// The tensor is from `into_dlpack` for this type, and is not used again.
unsafe extern "C" fn delete<T: Pod>(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: the context of such a tensor is its box.
    drop(unsafe { Box::from_raw((*managed).manager_ctx.cast::<Export<T>>()) });
}

//! The compiled kernels, and their parameters. `kernels/parameters.h` documents the fields, and
//! the repository's `kernels/build.sh` rebuilds what is committed.

use wharf::raw::error;
use wharf::{Backend, Device, DeviceBuffer, Kernel, Module, Pod, Result, Status};
use wharf_kernels::{Image, Images, cuda_images, hip_images};

use crate::arithmetic::Arithmetic;
use crate::types::Type;

/// Threads in a block.
pub(super) const BLOCK: usize = 256;

static CUDA: Images = cuda_images!("kernels/compiled");
static HIP: Images = hip_images!("kernels/compiled");

/// The images that fit a device, with machine code before PTX, which the driver must compile.
pub(super) fn images(device: &Device) -> impl Iterator<Item = Image> {
    let properties = device.properties();
    let images = match device.backend() {
        Backend::Cuda if cfg!(feature = "cuda") => {
            [CUDA.cubin(properties.capability), CUDA.ptx(properties.capability)]
        }
        Backend::Hip if cfg!(feature = "hip") => [HIP.named(properties.architecture()), None],
        _ => [None, None],
    };
    images.into_iter().flatten()
}

/// The types that have kernels of their own. Signed integers and `bool` use those of their size.
const SUFFIXES: [&str; 6] = ["i8", "i16", "i32", "i64", "f32", "f64"];

pub(super) struct Kernels {
    pub(super) admit: Kernel,
    pub(super) tally: Kernel,
    pub(super) rank: Kernel,
    pub(super) pack: Kernel,
    typed: Vec<Typed>,
}

pub(super) struct Typed {
    pub(super) reduce: Kernel,
    /// For indices of 32 and of 64 bits.
    pub(super) dot: [Kernel; 2],
}

impl Kernels {
    /// Loads the first of the device's images that the driver accepts.
    pub(super) fn load(device: &Device) -> Result<Self> {
        let load = |image: Image| {
            // SAFETY: the image is a whole file from the compiler.
            Self::find(&unsafe { device.load(image.unpack()?.as_bytes()) }?)
        };
        let mut refusal = error!(NotSupported, "the gateway has no kernels for the device");
        for image in images(device) {
            match load(image) {
                Err(error)
                    if matches!(error.status(), Status::InvalidValue | Status::NotSupported) =>
                {
                    refusal = error;
                }
                outcome => return outcome,
            }
        }
        Err(refusal)
    }

    fn find(module: &Module) -> Result<Self> {
        let kernel = |name: &str| module.kernel(&format!("gateway_{name}"));
        let typed = SUFFIXES.iter().map(|suffix| {
            let dot =
                [kernel(&format!("dot_{suffix}_x32"))?, kernel(&format!("dot_{suffix}_x64"))?];
            Ok(Typed { reduce: kernel(&format!("reduce_{suffix}"))?, dot })
        });
        Ok(Self {
            admit: kernel("admit")?,
            tally: kernel("tally")?,
            rank: kernel("rank")?,
            pack: kernel("pack")?,
            typed: typed.collect::<Result<_>>()?,
        })
    }

    pub(super) fn of(&self, values: Type) -> &Typed {
        &self.typed[values.bytes().ilog2() as usize + if values.is_float() { 2 } else { 0 }]
    }
}

/// An operator's number in the kernels' parameters.
pub(super) fn opcode(operator: &Arithmetic<'_>) -> u64 {
    operator.operation().expect("only built-in operators are sent to a device") as u64
}

fn sign_bit(values: Type) -> u64 {
    1 << (8 * values.bytes() - 1)
}

/// The bits that the kernels flip in order to compare a type's values as unsigned integers.
pub(super) fn bias(values: Type) -> u64 {
    if matches!(values, Type::I8 | Type::I16 | Type::I32 | Type::I64) {
        sign_bit(values)
    } else {
        0
    }
}

/// The mask of the bits that make a value nonzero. It omits a float's sign, so −0.0 is false.
pub(super) fn truth(values: Type) -> u64 {
    if values.is_float() { !sign_bit(values) } else { u64::MAX }
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Span {
    pub(super) address: u64,
    pub(super) bytes: u64,
}

impl Span {
    pub(super) fn of<T: Pod>(buffer: &DeviceBuffer<T>) -> Self {
        Self {
            address: buffer.as_ptr().addr() as u64,
            bytes: (buffer.len() * size_of::<T>()) as u64,
        }
    }
}

/// Declares the kernels' parameter structs, whose fields the host never reads.
macro_rules! parameters {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub(super) struct $name { $(pub(super) $field: $type),* }
    )*};
}

parameters! {
    Reducing { values: Span, sums: Span, monoid: u64, bias: u64 }
    Columns { offsets: Span, indices: Span, values: Span, shared: u64 }
    Share { mask: Columns, marks: Span, first: u64, count: u64, index_bytes: u64 }
    Admitting { share: Share, value_bytes: u64, truth: u64 }
    Dotting {
        share: Share, a: Columns, b: Columns, sums: Span,
        monoid: u64, multiply: u64, flipped: u64, bias: u64
    }
    Ranking { marks: Span, totals: Span }
    Packing { share: Share, sums: Span, c: Columns, value_bytes: u64, column: u64, base: u64 }
}

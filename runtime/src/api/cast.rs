//! Says what a cast converts, and checks that against its two views.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use wharf_core::cast::{CastRequest, ElementType, Format, Rule, Scale};
use wharf_core::quantity::Counted;
use wharf_core::{Result, ensure};

use crate::Queue;
use crate::api::queue::paired;
use crate::api::view::RawView;

/// A Rust type that casts know by its name. `[f32; 2]` and `[f64; 2]` are the complex types, and the
/// feature `half` adds that crate's `f16` and `bf16`. Implement it for a type of your own that has the
/// bytes of one of these.
pub trait Number: Pod {
    /// The type that it stands for. It must have the same size, or [`Cast::new`] does not compile.
    const TYPE: ElementType;
}

macro_rules! numbers {
    ($($number:ty: $element:ident),*) => {$(
        impl Number for $number {
            const TYPE: ElementType = ElementType::$element;
        }
    )*};
}

numbers!(i8: I8, i16: I16, i32: I32, i64: I64, u8: U8, u16: U16, u32: U32, u64: U64);
numbers!(f32: F32, f64: F64, [f32; 2]: ComplexF32, [f64; 2]: ComplexF64);
#[cfg(feature = "half")]
numbers!(half::f16: F16, half::bf16: Bf16);

/// How [`Queue::cast`] converts the elements of a view of `S` to those of a view of `D`.
///
/// Every processor gives the same result:
///
/// - To a float, a value is rounded once, to nearest even. Subnormals are kept, and NaN stays NaN.
/// - To an integer, it is as Rust's `as`: floats truncate and saturate, NaN gives 0, and integers wrap.
/// - To bool, it is whether the value is not zero.
/// - A real value becomes a complex one with an imaginary part of 0. The reverse is an `InvalidValue`.
///
/// ```
/// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
/// # let queue = wharf.device(0)?.queue()?;
/// use wharf::{Cast, Scale, View};
///
/// // Two interleaved RGB pixels become three planes of normalised floats.
/// let pixels = [0u8, 10, 20, 200, 210, 220];
/// let mut planes = queue.zeros::<f32>(6)?;
/// let scale = Scale::along(0, &[0.5, 0.25, 0.125], &[-1.0, 0.0, 1.0])?;
/// let (src, dst) = (View::matrix(&pixels, 3, 2, 3)?, planes.matrix_mut(2, 3, 2)?.transpose());
/// queue.cast(Cast::new().with_scale(scale), src, dst)?;
/// assert_eq!(queue.download(&planes)?, [-1.0, 99.0, 2.5, 52.5, 3.5, 28.5]);
/// # Ok::<(), wharf::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Cast<S, D> {
    src: Format,
    dst: Format,
    scale: Option<Scale>,
    views: PhantomData<fn(S) -> D>,
}

impl<S: Number, D: Number> Cast<S, D> {
    /// The cast between the views' own types, in the native byte order.
    pub fn new() -> Self {
        const {
            let fits = S::TYPE.bytes() == size_of::<S>() && D::TYPE.bytes() == size_of::<D>();
            assert!(fits, "a Number's TYPE has another size than the Number");
        }
        Self::between(S::TYPE, D::TYPE)
    }
}

impl<S: Number, D: Number> Default for Cast<S, D> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Pod, D: Pod> Cast<S, D> {
    /// The cast that takes the views' bytes to be in these formats, whatever their Rust types are.
    /// That serves bool, the other byte order, and types that are known only at run time.
    ///
    /// If a view's type has another size than its format, its axis 0 must be contiguous and hold whole
    /// elements of the format. It then counts those. So a slice of bytes is a vector of any type.
    ///
    /// ```
    /// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
    /// # let queue = wharf.device(0)?.queue()?;
    /// use wharf::{ByteOrder, Cast, ElementType, Format};
    ///
    /// let (file, mut mask) = ([0u8, 0, 1, 0, 0x80, 0], queue.zeros::<u8>(3)?);
    /// let big_endian = Format::new(ElementType::F16, ByteOrder::Big);
    /// queue.cast(Cast::between(big_endian, ElementType::Bool), &file, &mut mask)?;
    /// assert_eq!(queue.download(&mask)?, [0, 1, 0]);
    /// # Ok::<(), wharf::Error>(())
    /// ```
    pub fn between(src: impl Into<Format>, dst: impl Into<Format>) -> Self {
        Self { src: src.into(), dst: dst.into(), scale: None, views: PhantomData }
    }

    /// The same cast, with a scale and an offset. Their axis is one of the views' common shape.
    #[must_use]
    pub fn with_scale(self, scale: Scale) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// The request between two views, for a queue of this runtime.
    pub(crate) fn request(
        &self,
        queue: &Queue,
        src: &RawView,
        dst: &RawView,
    ) -> Result<Option<CastRequest>> {
        queue.check_origin("src", src)?;
        queue.check_origin("dst", dst)?;
        let rule = Rule::new(self.src, self.dst, self.scale)?;
        let src = in_elements("src", src, size_of::<S>(), self.src.element())?;
        let dst = in_elements("dst", dst, size_of::<D>(), self.dst.element())?;
        let [shape, src_strides, dst_strides] = paired(&src, &dst)?;
        CastRequest::strided(&rule, &shape, src.start, &src_strides, dst.start, &dst_strides)
    }
}

impl<S, D> fmt::Debug for Cast<S, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { src, dst, scale, .. } = self;
        f.debug_struct("Cast").field("src", src).field("dst", dst).field("scale", scale).finish()
    }
}

/// The same bytes as a view whose items have `item_bytes`, as a view of elements of this type.
fn in_elements(
    name: &str,
    view: &RawView,
    item_bytes: usize,
    element: ElementType,
) -> Result<RawView> {
    let elem_bytes = element.bytes();
    if item_bytes == elem_bytes {
        return Ok(*view);
    }
    let first = view.axes().next();
    let run_bytes = first
        .filter(|&(extent, stride)| extent == 1 || view.len() == 0 || stride == item_bytes as isize)
        .and_then(|(extent, _)| extent.checked_mul(item_bytes))
        .filter(|bytes| bytes.is_multiple_of(elem_bytes));
    ensure!(run_bytes.is_some(), else InvalidSize,
        "{name} has items of {}, and {element} has {elem_bytes}", Counted(item_bytes, "byte");
        "axis 0 must then be contiguous, and hold whole elements");
    let first = run_bytes.map(|bytes| (bytes / elem_bytes, elem_bytes as isize));
    Ok(view.with_axes(first.into_iter().chain(view.axes().skip(1))))
}

//! The cast kernel's name and parameter: the Rust side of `kernels/src/cast.c`.

use core::ffi::CStr;
use core::ops::Range;
use core::{ptr, slice};

use super::rule::Limits;
use super::strands::Strands;
use super::{ByteOrder, CastLayout, CastRequest, ElementType, Format, MAX_SCALES, Rule, Scale};
use crate::kernel::{self, Arguments};
use crate::layout::Side;
use crate::pack::{InstructionSet, Stores};
use crate::request::Axis;
use crate::transfer::Operand;
use crate::{Function, Handle, MAX_RANK};

/// The name of the one kernel that does every cast.
pub const KERNEL_NAME: &CStr = c"wharf_cast";

/// How the kernel reads or writes the numbers of one side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
struct Numbers {
    /// The discriminant of the type of one part.
    part: u32,
    /// The size of a part.
    bytes: u32,
    /// 2 for a complex type, and otherwise 1.
    parts: u32,
    /// Whether the bytes are in the other order.
    swapped: u32,
    /// Whether every part's address is a multiple of its size.
    aligned: u32,
}

impl Numbers {
    fn new(format: Format, is_aligned: bool) -> Self {
        let part = format.element().part();
        Self {
            part: part as u32,
            bytes: part.bytes() as u32,
            parts: format.element().parts() as u32,
            swapped: format.is_swapped().into(),
            aligned: is_aligned.into(),
        }
    }

    fn format(self) -> Option<Format> {
        let matches =
            |it: &ElementType| (it.part() as u32, it.parts() as u32) == (self.part, self.parts);
        let element = ElementType::ALL.into_iter().find(matches)?;
        let is_big = (ByteOrder::NATIVE == ByteOrder::Big) == (self.swapped == 0);
        Some(Format::new(element, if is_big { ByteOrder::Big } else { ByteOrder::Little }))
    }
}

/// The parameter of the cast kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct CastArguments {
    /// The grid, whose words are whole elements.
    grid: Arguments,
    strands: Strands,
    src: Numbers,
    dst: Numbers,
    /// The number of `pairs` in use, which is 0 without a scale.
    scales: u32,
    /// The axis whose index chooses the pair. If the grid has no such axis, the first pair is used.
    scaled_axis: u32,
    /// The address of the overflow flag, or 0.
    overflowed: u64,
    limits: Limits,
    pairs: [[f64; 2]; MAX_SCALES],
}

// No field is ever NaN.
impl Eq for CastArguments {}

impl CastArguments {
    /// The launch that converts a range of a cast's elements.
    pub(super) fn new(cast: CastRequest, elements: Range<usize>) -> Self {
        let cast = merged(cast);
        let CastRequest { rule, src, dst, axes, overflowed, .. } = &cast;
        let mut grid = Arguments {
            src: src.start.expose_provenance() as u64,
            dst: dst.start.expose_provenance() as u64,
            first: elements.start as u64,
            count: elements.len() as u64,
            rank: axes.len().max(1) as u64,
            ..Arguments::default()
        };
        // A single element still needs an axis.
        grid.axes[0] = kernel::Axis::new(1, 0, 0);
        for (axis, place) in axes.iter().zip(&mut grid.axes) {
            *place = kernel::Axis::new(axis.extent, axis.src, axis.dst);
        }
        Self {
            grid,
            strands: Strands::new(axes, cast.scaled_axis(), elements.len()),
            src: Numbers::new(rule.src, cast.is_aligned(Side::Src)),
            dst: Numbers::new(rule.dst, cast.is_aligned(Side::Dst)),
            scales: rule.scale.map_or(0, |scale| scale.count as u32),
            scaled_axis: cast.scaled_axis().map_or(u32::MAX, |axis| axis as u32),
            overflowed: overflowed.expose_provenance() as u64,
            limits: rule.limits(),
            pairs: rule.scale.map(|scale| scale.pairs).unwrap_or_default(),
        }
    }

    /// The blocks that give each thread one part of one strand, but no more than `most`.
    pub(super) fn blocks(&self, most: u32) -> u32 {
        let threads = self.strands.count * u64::from(self.dst.parts);
        threads.div_ceil(kernel::THREADS.into()).min(most.into()) as u32
    }

    /// The bytes that a launch passes.
    pub fn as_bytes(&self) -> &[u8] {
        // SAFETY: the struct is `repr(C)`, of numbers alone, and has no padding.
        unsafe { slice::from_raw_parts((&raw const *self).cast(), size_of::<Self>()) }
    }

    /// Undoes [`as_bytes`](Self::as_bytes), if the bytes are a parameter that a layout could make.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        // SAFETY: the length is right, the read is unaligned, and any bits are numbers.
        let read = || unsafe { bytes.as_ptr().cast::<Self>().read_unaligned() };
        let arguments = (bytes.len() == size_of::<Self>()).then(read)?;
        let (cast, elements) = arguments.decode()?;
        let count = cast.axes.iter().try_fold(1usize, |count, it| count.checked_mul(it.extent))?;
        (elements.end <= count && Self::new(cast, elements) == arguments).then_some(arguments)
    }

    /// The addresses of the first and the last element of one side, and of the overflow flag. A back
    /// end that emulates the kernel checks that the device can reach them.
    pub fn samples(&self) -> impl Iterator<Item = Range<usize>> {
        let Arguments { src, dst, first, count, rank, axes } = self.grid;
        let locate = move |mut number: u64| {
            axes[..rank as usize].iter().fold([src, dst], |[src, dst], axis| {
                let index = (number % axis.extent) as i64;
                number /= axis.extent;
                let step = |at: u64, stride: i64| at.wrapping_add_signed(index * stride);
                [step(src, axis.src_stride), step(dst, axis.dst_stride)]
            })
        };
        let sizes = [self.src, self.dst].map(|side| side.bytes * side.parts);
        let ends = [first, first + count - 1]
            .into_iter()
            .flat_map(move |it| locate(it).into_iter().zip(sizes));
        let flag = (self.overflowed != 0).then_some((self.overflowed, u32::BITS / 8));
        ends.chain(flag).map(|(start, bytes)| start as usize..start as usize + bytes as usize)
    }

    /// Does the launch's work with the processor.
    ///
    /// # Safety
    ///
    /// The processor may read the launch's source, and write its destination and its flag.
    pub unsafe fn emulate(&self) {
        let (cast, elements) = self.decode().expect("a parameter is valid");
        // SAFETY: the caller's contract is the same.
        super::environment::with_default(|| unsafe {
            CastLayout(cast).convert(InstructionSet::best(), elements, Stores::Cached)
        });
    }

    /// Undoes [`new`](Self::new), except for the spans of the sides.
    fn decode(&self) -> Option<(CastRequest, Range<usize>)> {
        let Arguments { src, dst, first, count, rank, ref axes } = self.grid;
        let axes = axes[..MAX_RANK].get(..rank as usize)?.iter().map(|axis| Axis {
            extent: axis.extent as usize,
            src: axis.src_stride as isize,
            dst: axis.dst_stride as isize,
        });
        let axis = Some(self.scaled_axis as usize).filter(|&axis| axis < axes.len());
        let scale = Scale { axis, count: self.scales as usize, pairs: self.pairs };
        let scale = (1..=MAX_SCALES).contains(&scale.count).then_some(scale);
        let operand =
            |name, at: u64| Operand::new(name, ptr::with_exposed_provenance_mut(at as usize), 0);
        let cast = CastRequest {
            rule: Rule::new(self.src.format()?, self.dst.format()?, scale).ok()?,
            src: operand("src", src),
            dst: operand("dst", dst),
            axes: axes.collect(),
            converts: Side::Src,
            kernel: Function(Handle::NULL),
            overflowed: ptr::with_exposed_provenance(self.overflowed as usize),
        };
        let elements = first as usize..first.checked_add(count)? as usize;
        (!elements.is_empty()).then(|| (cast.without_short_axes(), elements))
    }
}

const _: () = assert!(size_of::<CastArguments>() == size_of::<Arguments>() + 152 + 16 * MAX_SCALES);

/// Merges the axes that are contiguous on both sides, since each costs the kernel a division. The
/// scale's axis stays apart.
fn merged(mut cast: CastRequest) -> CastRequest {
    let scaled = cast.scaled_axis();
    for outer in (1..cast.axes.len()).rev() {
        let (Axis { extent, src, dst }, next) = (cast.axes[outer - 1], cast.axes[outer]);
        let continues = [src, dst].map(|stride| stride.checked_mul(extent as isize))
            == [Some(next.src), Some(next.dst)];
        if continues && scaled != Some(outer) && scaled != Some(outer - 1) {
            (cast.axes[outer - 1].extent, cast.axes[outer].extent) = (extent * next.extent, 1);
        }
    }
    cast.without_short_axes()
}

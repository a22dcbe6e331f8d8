//! Decodes the arguments of the kernels in `kernels/src/copy.c` into [`StridedCopy`]s.
//!
//! This is arithmetic only. It refuses arguments on which a kernel would fault or move the wrong
//! words. The caller checks which memory the copies touch.

use std::ops::Range;
use std::{iter, ptr};

use wharf_core::kernel::{
    self, Arguments, Carried, ColumnArguments, Columns, Kernel, MAX_AXES, Walk,
};
use wharf_core::{Error, Result, error};

use crate::strided::{Axis, StridedCopy};

const ALIGNED: &str = "a kernel's words are aligned";

/// Returns copies that move exactly the launch's words, at most two for each axis. If the parameter
/// carries the source, it also returns that source, which the copies then point into.
pub(crate) fn decode(kernel: Kernel, parameter: &[u8]) -> Result<(Vec<StridedCopy>, Vec<u8>)> {
    let decoded = match kernel.walk() {
        Walk::Carry => Carried::from_bytes(parameter).map(|c| (c.arguments, c.bytes.to_vec())),
        _ => Arguments::from_bytes(parameter).map(|arguments| (arguments, Vec::new())),
    };
    let (mut arguments, carried) = decoded.ok_or_else(|| wrong_size(kernel, parameter))?;
    check(kernel, &arguments)?;
    if !carried.is_empty() {
        arguments.src = arguments.src.wrapping_add(carried.as_ptr().expose_provenance() as u64);
    }

    Ok((copies(kernel, &arguments).collect(), carried))
}

/// The transfer of a kernel that walks columns, and the range of its payload that the launch moves.
pub(crate) fn decode_columns(kernel: Kernel, parameter: &[u8]) -> Result<(Columns, Range<usize>)> {
    let ColumnArguments { columns, first, count } =
        ColumnArguments::from_bytes(parameter).ok_or_else(|| wrong_size(kernel, parameter))?;
    let (name, word) = (kernel.name(), kernel.word_bytes() as u64);
    if (columns.src.origin | columns.dst.origin | columns.elem_bytes) % word != 0 {
        return Err(error!(DriverError, "{name:?} has a misaligned column"; ALIGNED));
    }
    if first.saturating_add(count) > columns.payload_bytes() as u64 / word {
        return Err(error!(DriverError, "{name:?} runs past its last column"));
    }
    Ok((columns, (first * word) as usize..((first + count) * word) as usize))
}

pub(crate) fn wrong_size(kernel: Kernel, parameter: &[u8]) -> Error {
    error!(DriverError, "{:?} takes no parameter of {} bytes", kernel.name(), parameter.len())
}

/// The copies that move exactly the words of arguments that have passed `check`.
pub(crate) fn copies(kernel: Kernel, arguments: &Arguments) -> impl Iterator<Item = StridedCopy> {
    let (mut word, end) = (arguments.first, arguments.first + arguments.count);
    iter::from_fn(move || {
        let (strided, words) =
            (word < end).then(|| largest_copy(kernel, arguments, word, end - word))?;
        word += words;
        Some(strided)
    })
}

pub(crate) fn check(kernel: Kernel, arguments: &Arguments) -> Result<()> {
    let &Arguments { src, dst, first, count, rank, .. } = arguments;
    if !(1..=MAX_AXES as u64).contains(&rank) {
        return Err(error!(DriverError, "the kernel's rank is {rank}"; "it has 1 to 9 axes"));
    }
    if (src | dst) % kernel.word_bytes() as u64 != 0 {
        return Err(
            error!(DriverError, "{:?} runs from {src:#x} to {dst:#x}", kernel.name(); ALIGNED),
        );
    }
    let axes = &arguments.axes[..rank as usize];
    check_words(axes, first, count)?;
    let whole = rank > 1 && count == axes.iter().map(|axis| axis.extent).product::<u64>();
    if matches!(kernel.walk(), Walk::Transpose | Walk::Swap) && !whole {
        return Err(error!(DriverError, "{:?} moves {count} words on {rank} axes", kernel.name();
            "tiles cover all of two axes or more"));
    }
    check_strides(kernel, axes)
}

/// Checks that the kernel can divide by each extent, and that its words are within the axes.
fn check_words(axes: &[kernel::Axis], first: u64, count: u64) -> Result<()> {
    for axis in &axes[..axes.len() - 1] {
        let exact = kernel::Axis::new(axis.extent as usize, 0, 0);
        if axis.extent < 2 || (axis.multiplier, axis.shift) != (exact.multiplier, exact.shift) {
            return Err(error!(
                DriverError, "the kernel cannot divide by an extent of {}", axis.extent;
                "every axis but the last has an extent of 2 or more, and its reciprocal"
            ));
        }
    }
    let words = axes.iter().fold(1u64, |words, axis| words.saturating_mul(axis.extent));
    if words > isize::MAX as u64 || first.saturating_add(count) > words {
        return Err(error!(
            DriverError, "the kernel moves {count} words from number {first}, of {words}";
            "its words are within its axes, and their number fits isize"
        ));
    }
    Ok(())
}

/// Checks that every stride in use is aligned.
fn check_strides(kernel: Kernel, axes: &[kernel::Axis]) -> Result<()> {
    let is_misaligned = |axis: &&kernel::Axis| {
        axis.extent > 1 && (axis.src_stride | axis.dst_stride) % kernel.word_bytes() as i64 != 0
    };
    axes.iter().find(is_misaligned).map_or(Ok(()), |kernel::Axis { src_stride, dst_stride, .. }| {
        let name = kernel.name();
        Err(error!(DriverError, "{name:?} has an axis with strides {src_stride} and {dst_stride}"; ALIGNED))
    })
}

/// The largest copy of at most `max` words that starts at `word`, and its number of words.
///
/// The copy covers as many whole inner axes as fit, and then part of the next axis.
fn largest_copy(kernel: Kernel, arguments: &Arguments, word: u64, max: u64) -> (StridedCopy, u64) {
    let (mut src, mut dst, mut outer) = (arguments.src, arguments.dst, word);
    let (mut words, mut whole) = (1, true);
    let mut axes = heapless::Vec::<_, MAX_AXES>::new();
    axes.extend(arguments.axes[..arguments.rank as usize].iter().map(|axis| {
        let index = outer % axis.extent;
        outer /= axis.extent;
        src = src.wrapping_add(index.wrapping_mul(axis.src_stride as u64));
        dst = dst.wrapping_add(index.wrapping_mul(axis.dst_stride as u64));
        let steps = if whole { (axis.extent - index).min(max / words) } else { 1 };
        whole &= steps == axis.extent;
        words *= steps;
        let (src_stride, dst_stride) = (axis.src_stride as isize, axis.dst_stride as isize);
        Axis { extent: steps as usize, src_stride, dst_stride }
    }));
    let [src, dst] = [src, dst].map(|address| ptr::with_exposed_provenance_mut(address as usize));
    (StridedCopy::new(src, dst, kernel.word_bytes(), axes), words)
}

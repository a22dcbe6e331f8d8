//! Generates valid regions from a fuzzer's input.

use arbitrary::{Arbitrary, Error, Result, Unstructured};
use heapless::Vec;

use super::Region;
use crate::MAX_RANK;

/// The most elements in a region, which keeps a fuzzer quick.
const MAX_COUNT: usize = 4096;

/// The most elements that a side spans, and the largest index of its lowest element.
const MAX_SPAN: usize = 4 * MAX_COUNT;
const MAX_LOWEST: usize = 256;

/// Needs the feature `arbitrary`. Each region is valid and has elements, and neither side needs a
/// slice of more than 32,768. Regions have any rank, with axes that are padded, reversed, permuted
/// or, in the source, repeated. Which region an input gives may change in any release.
impl<'a> Arbitrary<'a> for Region {
    fn arbitrary(input: &mut Unstructured<'a>) -> Result<Self> {
        // An engine with an alignment gets work only if a power of two divides the first extent,
        // the padding and the offsets.
        let grain = 1 << input.int_in_range(0..=6)?;
        let most_axes = if input.arbitrary()? { MAX_RANK } else { 3 };
        let (mut shape, mut room) = (Vec::<usize, MAX_RANK>::new(), MAX_COUNT);
        for axis in 0..input.int_in_range(0..=most_axes)? {
            let unit = if axis == 0 { grain } else { 1 };
            let most = (room / unit).min(1 << input.int_in_range(1..=8)?);
            let extent = unit * input.int_in_range(1..=most)?;
            room /= extent;
            shape.push(extent).map_err(|_| Error::IncorrectFormat)?;
        }
        let (src_offset, mut src) = placement(input, &shape, grain)?;
        let (dst_offset, dst) = placement(input, &shape, grain)?;
        if !src.is_empty() && rarely(input)? {
            let axis = input.choose_index(src.len())?;
            src[axis] = 0;
        }
        Self::new(&shape, (src_offset, &src), (dst_offset, &dst))
            .map_err(|_| Error::IncorrectFormat)
    }
}

/// An offset and strides at which no two elements meet.
fn placement(
    input: &mut Unstructured<'_>,
    shape: &[usize],
    grain: usize,
) -> Result<(usize, Vec<isize, MAX_RANK>)> {
    let mut order: Vec<usize, MAX_RANK> = (0..shape.len()).collect();
    if rarely(input)? {
        for last in 1..order.len() {
            order.swap(last, input.int_in_range(0..=last)?);
        }
    }
    let mut strides: Vec<isize, MAX_RANK> = shape.iter().map(|_| 0).collect();
    let mut offset = grain * input.int_in_range(0..=MAX_LOWEST / grain)?;
    // The elements that the axes so far span, and the product of the other extents.
    let (mut span, mut outer) = (1, shape.iter().product::<usize>());
    for axis in order {
        let is_padded = if span == 1 { rarely(input)? } else { input.arbitrary()? };
        let padded = span + if is_padded { grain * input.int_in_range(1..=4)? } else { 0 };
        let distance = if padded * outer <= MAX_SPAN { padded } else { span };
        strides[axis] = distance as isize;
        if rarely(input)? {
            strides[axis] = -strides[axis];
            offset += distance * (shape[axis] - 1);
        }
        (span, outer) = (distance * shape[axis], outer / shape[axis]);
    }
    Ok((offset, strides))
}

/// True for one input in six, and false once the input is used up.
fn rarely(input: &mut Unstructured<'_>) -> Result<bool> {
    Ok(input.int_in_range(0..=5u8)? == 5)
}

//! A strided array as the user describes it: one shape, with strides on the host and on the device.
//!
//! The library decides which transfers are valid. Since the command allocates the memory, it adds
//! three rules: a layout is not empty, it has a size that a machine could hold, and its first
//! element is offset to leave room for negative strides.

use std::fmt;
use std::ptr;

use clap::ValueEnum;
use serde::Serialize;
use wharf::MAX_RANK;
use wharf_core::quantity::{Counted, Size};
use wharf_core::{Request, check_nested};

/// This is more than any GPU has: 1 TiB, or 1 GiB on a 32-bit machine.
const MAX_SPAN_BYTES: usize = 1 << if usize::BITS < 64 { 30 } else { 40 };

/// Which way the bytes go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Direction {
    /// From the host side to the device side
    Up,
    /// From the device side to the host side
    Down,
}

impl Direction {
    /// The source and the destination, given the host side and the device side.
    pub(crate) fn order<T>(self, host: T, device: T) -> [T; 2] {
        match self {
            Self::Up => [host, device],
            Self::Down => [device, host],
        }
    }

    pub(crate) const fn reversed(self) -> Self {
        match self {
            Self::Up => Self::Down,
            Self::Down => Self::Up,
        }
    }
}

/// What memory the host side is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Memory {
    /// Ordinary host memory
    Pageable,
    /// Page-locked host memory
    Pinned,
    /// The device's own memory, for a device-to-device copy
    Device,
}

macro_rules! display_as_argument {
    ($($choice:ty),*) => {$(
        impl fmt::Display for $choice {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
            }
        }
    )*};
}

display_as_argument!(Direction, Memory);

/// Where a layout's elements lie in the smallest buffer that holds them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Side {
    /// In bytes, one for each axis.
    pub(crate) strides: Vec<i64>,
    /// The offset of element (0, …, 0).
    #[serde(skip)]
    pub(crate) origin: usize,
    pub(crate) span_bytes: usize,
    /// The library's reason to refuse these strides for a destination, if it has one.
    #[serde(skip)]
    pub(crate) unwritable: Option<String>,
}

impl Side {
    fn new(name: &str, elem_bytes: usize, shape: &[i64], strides: &[i64]) -> Result<Self, String> {
        if strides.len() != shape.len() {
            let (extents, given) = (Counted(shape.len(), "extent"), strides.len());
            return Err(format!(
                "shape has {extents} and {name}_strides has {given}: each extent needs one stride \
                 (a comma starts another number, so write none between thousands)"
            ));
        }
        let (mut origin, mut span_bytes) = (0_usize, elem_bytes);
        for (&extent, &stride) in shape.iter().zip(strides) {
            let reach = stride.unsigned_abs().saturating_mul(extent as u64 - 1);
            let reach = usize::try_from(reach).unwrap_or(usize::MAX);
            span_bytes = span_bytes.saturating_add(reach);
            origin = origin.saturating_add(if stride < 0 { reach } else { 0 });
        }
        if span_bytes > MAX_SPAN_BYTES {
            let most = Size(MAX_SPAN_BYTES);
            return Err(format!(
                "the {name} side spans more than {most}: it does not fit in memory"
            ));
        }
        let axes = shape.iter().zip(strides).map(|(&n, &stride)| (n as usize, stride as isize));
        let nested = check_nested(&format!("{name}_strides"), elem_bytes, axes);
        let unwritable = nested.err().map(|error| error.to_string());
        Ok(Self { strides: strides.to_vec(), origin, span_bytes, unwritable })
    }
}

/// A layout that can be moved in at least one direction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Layout {
    pub(crate) elem_bytes: usize,
    pub(crate) shape: Vec<i64>,
    pub(crate) payload_bytes: usize,
    pub(crate) host: Side,
    pub(crate) device: Side,
}

impl Layout {
    /// Checks a layout, or says what is wrong with it. A side without strides is dense.
    pub(crate) fn new(
        elem_bytes: i64,
        shape: &[i64],
        host_strides: Option<&[i64]>,
        device_strides: Option<&[i64]>,
    ) -> Result<Self, String> {
        if elem_bytes < 1 {
            return Err(format!("elem_bytes is {elem_bytes}: an element's size must be above 0"));
        }
        if shape.len() > MAX_RANK {
            return Err(format!("shape has {} extents: the most is {MAX_RANK}", shape.len()));
        }
        if let Some(extent) = shape.iter().find(|&&extent| extent < 1) {
            return Err(format!("shape has an extent of {extent}: each must be above 0"));
        }
        let dense = dense_strides(elem_bytes, shape);
        let elem_bytes = usize::try_from(elem_bytes).unwrap_or(usize::MAX);
        let host = Side::new("host", elem_bytes, shape, host_strides.unwrap_or(&dense))?;
        let device = Side::new("device", elem_bytes, shape, device_strides.unwrap_or(&dense))?;
        if let (Some(_), Some(cause)) = (&host.unwritable, &device.unwritable) {
            return Err(format!(
                "on both sides the strides are invalid for a destination (they count bytes, not \
                 elements). For example, {cause}"
            ));
        }
        // A side that can be written spans at least the payload, so this cannot overflow.
        let payload_bytes = shape.iter().fold(elem_bytes, |bytes, &extent| bytes * extent as usize);
        Ok(Self { elem_bytes, shape: shape.to_vec(), payload_bytes, host, device })
    }

    /// The same transfer as a careful user would write it. Axes of one element are dropped, the
    /// rest are sorted by host stride, and an axis that is reversed on both sides runs forwards.
    pub(crate) fn normalized(&self) -> Self {
        let (host, device) = (&self.host.strides, &self.device.strides);
        let mut axes: Vec<_> = (0..self.shape.len()).filter(|&i| self.shape[i] > 1).collect();
        axes.sort_by_key(|&i| if host[i] == 0 { device[i].abs() } else { host[i].abs() });
        let sign = |i: usize| if host[i] < 0 && device[i] < 0 { -1 } else { 1 };
        let shape: Vec<_> = axes.iter().map(|&i| self.shape[i]).collect();
        let [host, device] =
            [host, device].map(|side| axes.iter().map(|&i| side[i] * sign(i)).collect::<Vec<_>>());
        Self::new(self.elem_bytes as i64, &shape, Some(&host), Some(&device))
            .expect("the same elements are as valid in another order")
    }

    /// The layout between `side`, which is this layout's host or device side, and a dense array.
    /// The dense array acts as the device side, so packing is `Up` and unpacking is `Down`.
    pub(crate) fn packing(&self, side: &Side) -> Self {
        let strides = dense_strides(self.elem_bytes as i64, &self.shape);
        let dense = Side { strides, origin: 0, span_bytes: self.payload_bytes, unwritable: None };
        Self { host: side.clone(), device: dense, ..self.clone() }
    }

    /// The source and the destination.
    pub(crate) fn sides(&self, direction: Direction) -> [&Side; 2] {
        direction.order(&self.host, &self.device)
    }

    /// The reason why the layout cannot be copied in this direction, if there is one.
    pub(crate) fn refusal(&self, direction: Direction) -> Option<String> {
        let [_, dst] = self.sides(direction);
        dst.unwritable.as_ref().map(|cause| format!("cannot go {direction}, because {cause}"))
    }

    /// The transfer between two buffers that start at these addresses.
    pub(crate) fn request(
        &self,
        direction: Direction,
        [from, to]: [*mut u8; 2],
    ) -> wharf::Result<Request> {
        let ([src, dst], elem_bytes) = (self.sides(direction), self.elem_bytes as i64);
        let (from, to) = (from.wrapping_add(src.origin), to.wrapping_add(dst.origin));
        let request =
            Request::strided(&self.shape, elem_bytes, from, &src.strides, to, &dst.strides)?;
        Ok(request.expect("a layout is not empty"))
    }

    /// The transfer between made-up addresses, which are aligned and disjoint as real buffers would
    /// be.
    pub(crate) fn dummy_request(&self, direction: Direction) -> wharf::Result<Request> {
        self.request(direction, [1, 2].map(|n| ptr::without_provenance_mut(n * MAX_SPAN_BYTES)))
    }
}

/// The strides of an array without gaps, whose first axis runs fastest.
fn dense_strides(elem_bytes: i64, shape: &[i64]) -> Vec<i64> {
    let step =
        |stride: &mut i64, &extent| Some(std::mem::replace(stride, stride.saturating_mul(extent)));
    shape.iter().scan(elem_bytes, step).collect()
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { elem_bytes, shape, payload_bytes, host, device } = self;
        write!(f, "shape {shape:?} of {elem_bytes}-byte elements ({})", Size(*payload_bytes))?;
        write!(f, ", host strides {:?}, device strides {:?}", host.strides, device.strides)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_negative_stride_moves_the_origin_into_the_buffer() {
        let layout = Layout::new(4, &[3, 2], Some(&[-8, 100]), None).unwrap();
        assert_eq!((layout.host.origin, layout.host.span_bytes), (16, 120));
        assert_eq!((layout.device.strides, layout.payload_bytes), (vec![4, 12], 24));
    }

    #[test]
    fn a_side_that_repeats_can_only_be_read() {
        let layout = Layout::new(4, &[3], Some(&[0]), None).unwrap();
        assert_eq!(layout.refusal(Direction::Up), None);
        assert!(layout.refusal(Direction::Down).unwrap().contains("host_strides"));
    }

    #[test]
    fn interleaved_elements_are_refused_by_the_rule_that_they_break() {
        // The elements start at 0, 16, 24, 32, 40 and 56, so no two of them share a byte.
        let layout = Layout::new(8, &[3, 2], None, Some(&[16, 24])).unwrap();
        let refusal = layout.refusal(Direction::Up).unwrap();
        assert!(refusal.contains("device_strides has a stride of 24 bytes, where 40 are needed"));
        assert!(refusal.ends_with("an element and all that its smaller strides span"), "{refusal}");
    }

    #[test]
    fn normalizing_orders_the_axes_and_undoes_a_shared_reversal() {
        let layout = Layout::new(4, &[2, 1, 3], Some(&[-50, 7, 4]), Some(&[-12, 7, -4])).unwrap();
        assert_eq!(
            Ok(layout.normalized()),
            Layout::new(4, &[3, 2], Some(&[4, 50]), Some(&[-4, 12]))
        );
    }

    #[test]
    fn extreme_numbers_are_refused_without_overflow() {
        let refusal = |elem, shape: &[i64], strides| Layout::new(elem, shape, strides, strides);
        for error in [
            refusal(i64::MAX, &[1], None),
            refusal(8, &[i64::MAX; 8], None),
            refusal(8, &[3, 3], Some(&[i64::MIN, i64::MIN])),
        ] {
            assert!(error.unwrap_err().ends_with("does not fit in memory"));
        }
        assert!(refusal(8, &[i64::MAX; 2], Some(&[0, 0])).unwrap_err().contains("both sides"));
    }
}

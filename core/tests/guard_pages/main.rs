//! No packer touches a page without an element. If one does, its test ends with a fault.
//!
//! Rows go through the routines of every instruction set that this processor runs, and then every
//! shape goes through the walks that cut it into rows.
#![cfg(unix)]

#[path = "../model/list.rs"]
pub mod list;
mod memory;
mod rows;
mod shapes;

use std::ops::Range;
use std::slice;
use std::sync::LazyLock;

use memory::Footprint;

/// Where an element is on each side, in bytes from that side's origin, and its size.
#[derive(Clone, Copy, Debug)]
struct Element {
    src: isize,
    dst: isize,
    bytes: usize,
}

impl Element {
    fn at(self, offset: isize) -> Range<isize> {
        offset..offset + self.bytes as isize
    }

    /// What the source holds there. No byte is 0.
    fn value(self) -> &'static [u8] {
        static PATTERN: LazyLock<Vec<u8>> =
            LazyLock::new(|| (1..=251).cycle().take(8192).collect());
        &PATTERN[self.src.rem_euclid(251) as usize..][..self.bytes]
    }
}

/// The elements of a strided array. An axis is an extent, and the two strides in bytes.
fn grid(bytes: usize, axes: &[(usize, isize, isize)]) -> Vec<Element> {
    axes.iter().fold(vec![Element { src: 0, dst: 0, bytes }], |inner, &(extent, src, dst)| {
        let step = |index: isize| {
            let moved = move |at: &Element| Element {
                src: at.src + index * src,
                dst: at.dst + index * dst,
                bytes,
            };
            inner.iter().map(moved)
        };
        (0..extent as isize).flat_map(step).collect()
    })
}

/// A source and a destination, each with its elements mapped.
struct Sides<'a> {
    elements: &'a [Element],
    src: *mut u8,
    dst: *mut u8,
}

impl Sides<'_> {
    fn fill(&self) {
        for element in self.elements {
            let start = self.src.wrapping_offset(element.src);
            // SAFETY: the source's elements are mapped.
            unsafe { start.copy_from(element.value().as_ptr(), element.bytes) };
        }
    }

    /// Says whether every element has arrived, and clears the destination for the next copy.
    fn take_arrived(&self) -> bool {
        self.elements.iter().all(|element| {
            let start = self.dst.wrapping_offset(element.dst);
            // SAFETY: the destination's elements are mapped, and no copy is under way.
            let bytes = unsafe { slice::from_raw_parts_mut(start, element.bytes) };
            let arrived = bytes == element.value();
            bytes.fill(0);
            arrived
        })
    }
}

/// Calls `test` with a filled source, until each end of each island on either side has been against
/// a page that faults.
fn at_every_placement(elements: &[Element], test: impl Fn(&Sides<'_>)) {
    let src = Footprint::new(elements.iter().map(|element| element.at(element.src)));
    let dst = Footprint::new(elements.iter().map(|element| element.at(element.dst)));
    let (from, to) = (src.placements(), dst.placements());
    for turn in 0..from.len().max(to.len()) {
        let (src, dst) = (src.map(from[turn % from.len()]), dst.map(to[turn % to.len()]));
        let sides = Sides { elements, src: src.origin, dst: dst.origin };
        sides.fill();
        test(&sides);
    }
}

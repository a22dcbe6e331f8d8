//! The layout of a copy between two slices, and the check that it stays within them.

use heapless::Vec;

use crate::quantity::Counted;
use crate::size::divisor;
use crate::validate::{TOO_LARGE, check_element, check_rank, check_strides};
use crate::{MAX_RANK, Request, Result, ensure};

/// Which elements a copy moves: a shape, and where that shape lies in each of two slices.
///
/// Element `(i, j, …)` of a side has the index `offset + i * strides[0] + j * strides[1] + …`.
/// Everything counts elements, and the order of the axes makes no difference to the copy.
///
/// ```
/// use wharf_core::Region;
///
/// // Splits two RGB pixels into three planes.
/// let planes = Region::new(&[2, 3], (0, &[3, 1]), (0, &[1, 2]))?;
/// assert!(planes.indices().eq([(0, 0), (3, 1), (1, 2), (4, 3), (2, 4), (5, 5)]));
/// # Ok::<(), wharf_core::Error>(())
/// ```
///
/// A source's elements may repeat. In a destination, each stride must step over all that the
/// smaller strides span, or the copy is refused. Every slice, step, reversal and permutation of a
/// dense array meets that rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    shape: Vec<usize, MAX_RANK>,
    count: usize,
    src: Placement,
    dst: Placement,
}

/// Where a shape lies in one slice.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Placement {
    offset: usize,
    strides: Vec<isize, MAX_RANK>,
    /// The length of the shortest slice that holds every element.
    len: usize,
}

impl Region {
    /// A region of up to [`MAX_RANK`] axes. Each side is the index of its element (0, …, 0), and one
    /// stride for each extent. A size that does not fit `isize`, or an index below 0, is an
    /// `InvalidSize`.
    pub fn new(shape: &[usize], src: (usize, &[isize]), dst: (usize, &[isize])) -> Result<Self> {
        check_strides(check_rank(shape.len() as i64)?, [src.1.len(), dst.1.len()])?;
        let count = shape.iter().fold(1usize, |count, &extent| count.saturating_mul(extent));
        ensure!(isize::try_from(count).is_ok(), else InvalidSize,
            "shape has too many elements"; TOO_LARGE);
        let (src, dst) = (Placement::new("src", shape, src)?, Placement::new("dst", shape, dst)?);
        Ok(Self { shape: stored(shape), count, src, dst })
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The source's offset and strides.
    pub fn src(&self) -> (usize, &[isize]) {
        (self.src.offset, &self.src.strides)
    }

    /// The destination's offset and strides.
    pub fn dst(&self) -> (usize, &[isize]) {
        (self.dst.offset, &self.dst.strides)
    }

    /// The length of the shortest source that holds the region.
    pub const fn src_len(&self) -> usize {
        self.src.len
    }

    /// The length of the shortest destination that holds the region.
    pub const fn dst_len(&self) -> usize {
        self.dst.len
    }

    /// Each element's index in the source and in the destination, with axis 0 running fastest. A
    /// test can compute the result of a copy from them.
    pub fn indices(&self) -> impl Iterator<Item = (usize, usize)> + use<'_> {
        (0..self.count).map(|n| (self.src.index(&self.shape, n), self.dst.index(&self.shape, n)))
    }

    /// The request for this region of two slices, or `None` if the region is empty.
    pub(super) fn request<T>(&self, src: *const [T], dst: *mut [T]) -> Result<Option<Request>> {
        if self.count == 0 {
            return Ok(None);
        }
        let elem_bytes = size_of::<T>() as i64;
        check_element(elem_bytes)?;
        let operands = [self.src.operand("src", src)?, self.dst.operand("dst", dst)?];
        let mut axes = [(1, [0; 2]); MAX_RANK];
        let strides = self.src.strides.iter().zip(&self.dst.strides);
        for (axis, (&extent, (&src, &dst))) in axes.iter_mut().zip(self.shape.iter().zip(strides)) {
            *axis = (extent as i64, [src as i64, dst as i64]);
        }
        Request::in_elements(elem_bytes, &axes, operands).map(Some)
    }
}

impl Placement {
    /// The number of the shape's elements fits `isize`, and there is one stride for each extent.
    fn new(name: &str, shape: &[usize], (offset, strides): (usize, &[isize])) -> Result<Self> {
        let mut placement = Self { offset, strides: stored(strides), len: 0 };
        if shape.contains(&0) {
            return Ok(placement);
        }
        let (mut below, mut above) = (0usize, 0usize);
        for (&extent, &stride) in shape.iter().zip(strides) {
            let reach = if stride < 0 { &mut below } else { &mut above };
            *reach = reach.saturating_add(stride.unsigned_abs().saturating_mul(extent - 1));
        }
        placement.len = offset.saturating_add(above).saturating_add(1);
        ensure!(isize::try_from(placement.len).is_ok(), else InvalidSize,
            "the last index of {name} is too large"; TOO_LARGE);
        ensure!(offset >= below, else InvalidSize,
            "the offset of {name} is {offset}, and its negative strides need {below}"; WITHIN);
        Ok(placement)
    }

    /// The index of the shape's `n`th element.
    fn index(&self, shape: &[usize], mut n: usize) -> usize {
        shape.iter().zip(&self.strides).fold(self.offset, |index, (&extent, &stride)| {
            let extent = divisor(extent);
            let position = n % extent;
            n /= extent;
            index.wrapping_add_signed(position as isize * stride)
        })
    }

    /// The name and the address of element (0, …, 0), if the slice is long enough.
    fn operand<T>(
        &self,
        name: &'static str,
        slice: *const [T],
    ) -> Result<(&'static str, *const u8)> {
        ensure!(slice.len() >= self.len, else InvalidSize,
            "{name} has {}, and the region needs {}", Counted(slice.len(), "element"), self.len;
            WITHIN);
        Ok((name, slice.cast::<T>().wrapping_add(self.offset).cast()))
    }
}

const WITHIN: &str = "a region must lie within its slices";

/// A copy of one entry for each axis. The rank has been checked, so there is room.
fn stored<T: Copy>(entries: &[T]) -> Vec<T, MAX_RANK> {
    Vec::from_slice(entries).unwrap_or_default()
}

//! The host's packers, which copy a row of equally spaced blocks.
//!
//! A packer handles one row. Walking the rows of an array, and sharing them among threads, is the
//! caller's job. Any width, alignment and signed stride works, and every routine keeps two promises:
//!
//! - Only the destination's blocks are written, and none of the destination is read.
//! - Nothing outside the source's first and last byte is read, nor any page that holds no block.
//!   A load that spans a gap is masked or in assembly, since another thread may be writing there.

mod scalar;

// Bare-metal targets get no vector code: its registers may be switched off, and size matters more.
#[cfg_attr(
    not(all(
        any(
            all(target_arch = "x86_64", target_feature = "sse2"),
            all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"),
        ),
        not(any(target_os = "none", miri)),
    )),
    path = "vector/absent.rs"
)]
mod vector;

/// How the destination is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stores {
    /// Through the cache, for data that is small or soon read by this processor.
    Cached,
    /// With non-temporal stores where those are faster, for data that would only flush the cache.
    Streaming,
}

/// The instructions that a packer may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    /// Plain loads and stores, on any processor.
    Scalar,
    /// AVX2 and F16C, on x86-64.
    Avx2,
    /// AVX-512 with byte permutes (F, BW and VBMI), on x86-64. It includes `Avx2`.
    Avx512,
    /// NEON, on AArch64.
    Neon,
}

impl InstructionSet {
    /// The sets that this processor runs, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        vector::available().iter().copied().chain([Self::Scalar])
    }

    /// The fastest set that this processor runs.
    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self::Scalar)
    }
}

/// The width and spacing of a row's blocks, in bytes.
#[derive(Clone, Copy, Debug)]
struct Blocks {
    width: usize,
    src_stride: isize,
    dst_stride: isize,
}

/// Where a row starts on each side, and how many blocks it has.
///
/// A row is *valid* for some [`Blocks`] if it meets the contract of [`Packer::copy`].
#[derive(Clone, Copy, Debug)]
struct Row {
    src: *const u8,
    dst: *mut u8,
    count: usize,
}

impl Row {
    /// The row without its first `skipped` blocks, which are at most all of them.
    #[inline(always)]
    fn skip(self, blocks: &Blocks, skipped: usize) -> Self {
        Self {
            src: self.src.wrapping_offset(blocks.src_stride.wrapping_mul(skipped as isize)),
            dst: self.dst.wrapping_offset(blocks.dst_stride.wrapping_mul(skipped as isize)),
            count: self.count - skipped,
        }
    }
}

/// Copies a row, given as the fields of a valid [`Row`] so that they are passed in registers.
type Routine = unsafe fn(&Blocks, *const u8, *mut u8, usize);

/// A routine for rows of one kind, chosen once and used for many.
#[derive(Clone, Copy, Debug)]
pub struct Packer {
    blocks: Blocks,
    scalar: Routine,
    vector: Option<vector::Method>,
}

impl Packer {
    /// Chooses the routine for blocks of `width` bytes at these strides in bytes.
    pub fn new(width: usize, src_stride: isize, dst_stride: isize, stores: Stores) -> Self {
        Self::using(InstructionSet::best(), width, src_stride, dst_stride, stores)
    }

    /// As [`Packer::new`], with the routines of `set`, or scalar ones if this processor lacks it.
    pub fn using(
        set: InstructionSet,
        width: usize,
        src_stride: isize,
        dst_stride: isize,
        stores: Stores,
    ) -> Self {
        let blocks = Blocks { width, src_stride, dst_stride };
        let vector = vector::Method::choose(set, &blocks, stores);
        Self { blocks, scalar: scalar::routine(width), vector }
    }

    /// Copies `count` blocks. With [`Stores::Streaming`], a [`fence`] must follow.
    ///
    /// # Safety
    ///
    /// The source's blocks are readable, the destination's are writable, and they share no byte.
    #[inline]
    pub unsafe fn copy(&self, src: *const u8, dst: *mut u8, count: usize) {
        // SAFETY: the caller vouches for the row, and both routines were chosen for `blocks`.
        unsafe {
            match &self.vector {
                Some(method) => method.copy(&self.blocks, self.scalar, Row { src, dst, count }),
                None => (self.scalar)(&self.blocks, src, dst, count),
            }
        }
    }
}

/// Copies one contiguous run. With [`Stores::Streaming`], a [`fence`] must follow.
///
/// # Safety
///
/// As for [`core::ptr::copy_nonoverlapping`].
pub unsafe fn copy_bytes(src: *const u8, dst: *mut u8, bytes: usize, stores: Stores) {
    // SAFETY: the run is a row of `bytes` adjacent blocks of one byte.
    unsafe { Packer::new(1, 1, 1, stores).copy(src, dst, bytes) }
}

/// Prefetches the cache lines of `count` blocks, to be read or, if `writes`, written. `count` is at least 1.
#[inline]
pub fn prefetch(first: *const u8, width: usize, stride: isize, count: usize, writes: bool) {
    vector::prefetch(first, width, stride, count, writes);
}

/// Whether [`Stores::Streaming`] makes a difference on this processor.
pub fn can_stream() -> bool {
    cfg!(target_arch = "x86_64") && InstructionSet::best() != InstructionSet::Scalar
}

/// Orders this thread's copies before its later stores. Call it before publishing them.
pub fn fence(stores: Stores) {
    if stores == Stores::Streaming {
        vector::fence();
    }
}

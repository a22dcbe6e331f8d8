//! The C kernels, compiled for the processor, against an oracle that divides.

use std::alloc::Layout;

use fastrand::Rng;
use wharf_core::kernel::{
    Arguments, Axis, CARRIED_BYTES, CHUNK_BYTES, Carried, ColumnArguments, Kernel, Listing,
    MAX_AXES, Picking, Streaming, Walk,
};
use wharf_tests::run_kernel;

/// Threads in a grid: one, odd numbers, and more than there are words.
const GRIDS: [u32; 6] = [1, 2, 7, 32, 256, 5000];

/// Some words of a transfer. Strides count words.
#[derive(Debug)]
struct Case {
    extents: Vec<usize>,
    src_strides: Vec<isize>,
    dst_strides: Vec<isize>,
    first: usize,
    count: usize,
}

impl Case {
    /// The whole of an array, laid out at random on each side that the kernel does not need dense.
    fn new(rng: &mut Rng, kernel: Kernel, extents: Vec<usize>) -> Self {
        Self::with_strides(kernel, extents, |extents| scattered(rng, extents))
    }

    fn with_strides(
        kernel: Kernel,
        extents: Vec<usize>,
        mut free: impl FnMut(&[usize]) -> Vec<isize>,
    ) -> Self {
        let mut strides = |is_dense| if is_dense { dense(&extents) } else { free(&extents) };
        let src_strides = strides(kernel.walk() == Walk::Carry);
        let dst_strides = strides(false);
        Self { count: extents.iter().product(), extents, src_strides, dst_strides, first: 0 }
    }

    fn offsets(&self, strides: &[isize]) -> Vec<isize> {
        let offset = |mut word: usize| {
            let steps = self.extents.iter().zip(strides).map(|(&extent, stride)| {
                let index = word % extent;
                word /= extent;
                index as isize * stride
            });
            steps.sum()
        };
        (self.first..self.first + self.count).map(offset).collect()
    }

    /// Runs the kernel, and compares the whole of both buffers with what they should hold.
    /// Each side's lowest word lies `skew` words past the start of a chunk.
    fn check(&mut self, rng: &mut Rng, kernel: Kernel, threads: u32, skew: usize) {
        let word = kernel.word_bytes();
        if kernel.walk() == Walk::Carry {
            self.count = self.count.min(CARRIED_BYTES / word);
        }
        let mut src = Side::new(rng, &self.offsets(&self.src_strides), word, skew);
        let mut dst = Side::new(rng, &self.offsets(&self.dst_strides), word, skew);
        let (original, mut expected) = (src.bytes.clone(), dst.bytes.clone());
        for (&from, &to) in src.places.iter().zip(&dst.places) {
            expected[to..to + word].copy_from_slice(&original[from..from + word]);
        }

        let mut arguments = Arguments {
            src: src.base(),
            dst: dst.base(),
            first: self.first as u64,
            count: self.count as u64,
            rank: self.extents.len() as u64,
            ..Arguments::default()
        };
        for (d, &extent) in self.extents.iter().enumerate() {
            let [src, dst] = [self.src_strides[d], self.dst_strides[d]].map(|s| s * word as isize);
            arguments.axes[d] = Axis::new(extent, src, dst);
        }
        let mut parameter = Carried { arguments, ..Carried::default() };
        if kernel.walk() == Walk::Carry {
            src.carry(&mut parameter, word);
        }
        // SAFETY: each side was made to hold every word of the case.
        unsafe { run_kernel(kernel, &parameter, threads) };
        let name = kernel.name();
        assert!(dst.bytes == expected, "{name:?} on {threads} threads, skew {skew}: {self:?}");
        assert!(src.bytes == original, "{name:?} changed its source: {self:?}");
    }
}

/// Random bytes around the words of one side.
struct Side {
    bytes: Vec<u8>,
    /// Where each word is in `bytes`.
    places: Vec<usize>,
    /// Where word 0 would be.
    origin: isize,
}

impl Side {
    fn new(rng: &mut Rng, offsets: &[isize], word: usize, skew: usize) -> Self {
        let low = offsets.iter().copied().min().unwrap_or(0);
        let high = offsets.iter().copied().max().unwrap_or(0);
        let mut bytes = vec![0; (high.abs_diff(low) + skew + 1) * word + 4 * CHUNK_BYTES];
        rng.fill(&mut bytes);
        let lowest = bytes.as_ptr().align_offset(CHUNK_BYTES) + CHUNK_BYTES + skew * word;
        let places = offsets.iter().map(|offset| lowest + offset.abs_diff(low) * word).collect();
        Self { bytes, places, origin: lowest as isize - low * word as isize }
    }

    /// Makes the parameter's own bytes the source.
    fn carry(&self, parameter: &mut Carried, word: usize) {
        let lowest = self.places.iter().copied().min().unwrap_or(0);
        for &place in &self.places {
            parameter.bytes[place - lowest..][..word].copy_from_slice(&self.bytes[place..][..word]);
        }
        parameter.arguments.src = (self.origin - lowest as isize) as u64;
    }

    fn base(&mut self) -> u64 {
        self.bytes.as_mut_ptr().expose_provenance().wrapping_add_signed(self.origin) as u64
    }
}

fn dense(extents: &[usize]) -> Vec<isize> {
    (0..extents.len()).map(|d| extents[..d].iter().product::<usize>() as isize).collect()
}

/// Strides with gaps and reversals, in any order, that put no two words in one place.
fn scattered(rng: &mut Rng, extents: &[usize]) -> Vec<isize> {
    let mut order: Vec<_> = (0..extents.len()).collect();
    rng.shuffle(&mut order);
    let (mut strides, mut span) = (vec![0; extents.len()], 1);
    for d in order {
        let stride = span + rng.isize(0..3);
        strides[d] = if rng.bool() { stride } else { -stride };
        span = stride * extents[d] as isize;
    }
    strides
}

fn extents(rng: &mut Rng, rank: usize) -> Vec<usize> {
    let longest = [300, 40, 12, 6, 4, 3, 3, 3, 3][rank - 1];
    (1..=rank).map(|d| rng.usize(if d == rank { 1 } else { 2 }..=longest)).collect()
}

/// Calls `test` for every plain strided kernel on every grid. The conformance suite has the others.
fn for_each_launch(seed: u64, mut test: impl FnMut(&mut Rng, Kernel, u32)) {
    let mut rng = Rng::with_seed(seed);
    for kernel in Kernel::all().filter(|kernel| kernel.is_plain()) {
        for threads in GRIDS {
            test(&mut rng, kernel, threads);
        }
    }
}

#[test]
fn whole_arrays_of_every_rank_arrive_and_leave_their_gaps_alone() {
    for_each_launch(1, |rng, kernel, threads| {
        for rank in (1..=MAX_AXES).cycle().take(4 * MAX_AXES) {
            let (extents, skew) = (extents(rng, rank), rng.usize(..CHUNK_BYTES));
            Case::new(rng, kernel, extents).check(rng, kernel, threads, skew);
        }
    });
}

#[test]
fn a_range_of_words_moves_without_its_neighbours() {
    for_each_launch(2, |rng, kernel, threads| {
        for rank in (1..=MAX_AXES).cycle().take(4 * MAX_AXES) {
            let (extents, skew) = (extents(rng, rank), rng.usize(..CHUNK_BYTES));
            let mut case = Case::new(rng, kernel, extents);
            case.first = rng.usize(..case.count);
            case.count = rng.usize(..=case.count - case.first);
            case.check(rng, kernel, threads, skew);
        }
    });
}

#[test]
fn short_ranges_are_right_at_every_distance_from_a_chunk() {
    for_each_launch(3, |rng, kernel, threads| {
        let words = CHUNK_BYTES / kernel.word_bytes();
        let whole = Case::new(rng, kernel, vec![3, 5, 4]);
        let mut case = Case { first: 2, ..whole };
        for skew in 0..words {
            for count in 0..=3 * words {
                case.count = count;
                case.check(rng, kernel, threads, skew);
            }
        }
    });
}

#[test]
fn runs_of_any_length_and_alignment_cross_the_link_in_several_tiles() {
    for_each_launch(6, |rng, kernel, threads| {
        for dense_axes in (1..=3).filter(|_| matches!(kernel.walk(), Walk::Gather | Walk::Scatter))
        {
            let extents = vec![rng.usize(2..200), rng.usize(2..30), rng.usize(2..12)];
            let mut case = Case::new(rng, kernel, extents);
            let mut remote = dense(&case.extents);
            for d in dense_axes..3 {
                remote[d] = remote[d - 1] * case.extents[d - 1] as isize + rng.isize(1..20);
            }
            match kernel.walk() {
                Walk::Gather => case.dst_strides = remote,
                _ => case.src_strides = remote,
            }
            case.first = rng.usize(..case.count / 2);
            case.count -= case.first + rng.usize(..3);
            let skew = rng.usize(..128);
            case.check(rng, kernel, threads, skew);
        }
    });
}

#[test]
fn a_source_stride_of_zero_repeats() {
    for_each_launch(4, |rng, kernel, threads| {
        for axis in 0..3 {
            let mut case = Case::new(rng, kernel, vec![5, 7, 3]);
            case.src_strides[axis] = 0;
            case.check(rng, kernel, threads, 1);
        }
    });
}

#[test]
fn indices_and_offsets_beyond_32_bits_are_exact() {
    let shapes =
        [vec![1 << 50], vec![3, 1 << 48], vec![(1 << 32) + 1, 1 << 18], vec![7, 641, 1 << 38]];
    for_each_launch(5, |rng, kernel, threads| {
        for extents in &shapes {
            // The words of a short range must lie close together, so this only steps and reverses.
            let stepped = |extents: &[usize]| dense(extents).iter().map(|s| s * -3).collect();
            let mut case = Case::with_strides(kernel, extents.clone(), stepped);
            for boundary in [1 << 31, 1 << 32, ((1 << 32) + 1) * 99_991] {
                (case.first, case.count) = (boundary - 20, 100);
                case.check(rng, kernel, threads, 3);
            }
        }
    });
}

#[test]
fn the_ptx_holds_exactly_the_named_kernels_with_their_arguments() {
    let entries: Vec<_> = wharf_kernels::PTX.split(".entry ").skip(1).collect();
    assert_eq!(entries.len(), Kernel::COUNT);
    for kernel in Kernel::all() {
        let name = kernel.name().to_string_lossy();
        let entry = entries.iter().find_map(|entry| entry.strip_prefix(&format!("{name}(")));
        let parameters = entry.and_then(|entry| entry.split(')').next()).expect(&name).trim();
        let layout = match kernel.walk() {
            Walk::Columns => Layout::new::<ColumnArguments>(),
            Walk::Carry => Layout::new::<Carried>(),
            Walk::Pick => Layout::new::<Picking>(),
            Walk::List => Layout::new::<Listing>(),
            Walk::Stream => Layout::new::<Streaming>(),
            _ => Layout::new::<Arguments>(),
        };
        let (align, bytes) = (layout.align(), layout.size());
        assert_eq!(parameters, format!(".param .align {align} .b8 {name}_param_0[{bytes}]"));
    }
}

#[test]
fn the_ptx_targets_the_oldest_capability_and_ends_with_its_only_nul() {
    let (ptx, (major, minor)) = (wharf_kernels::PTX, wharf_kernels::OLDEST_CAPABILITY);
    assert!(ptx.contains(&format!(".target sm_{major}{minor}\n")));
    assert_eq!(ptx.find('\0'), Some(ptx.len() - 1));
}

//! The normal form of a strided layout, as its summary and its steps show it.

use wharf_core::BoxCopy;
use wharf_core::kernel::Parameter;
use wharf_core::layout::{
    self, AccessPattern, Engine, Half, Layout as _, LayoutSummary, Leg, Side, Step, Strided, Swap,
};
use wharf_core::pack::Stores;
use wharf_core::transfer::Transfer;

use crate::model::{Dice, Layout};
use crate::trial::{layout, request, request_at};

type Axes<'a> = &'a [(usize, isize, isize)];

const MAX_PITCH: usize = 1000;
const VENDOR: Engine = Engine::Copy { max_pitch: MAX_PITCH };

fn shape(elem_bytes: usize, axes: Axes<'_>) -> Strided {
    Strided::new(&request(&layout(elem_bytes, axes)), Side::Dst)
}

fn summary(elem_bytes: usize, axes: Axes<'_>) -> LayoutSummary {
    shape(elem_bytes, axes).summary(MAX_PITCH)
}

/// The step that starts the whole payload.
fn step(shape: &impl layout::Layout, engine: Engine) -> String {
    shape.device_step(Leg::Direct, 0..shape.summary(0).payload_bytes, engine).to_string()
}

const fn kernel(remote: Option<Side>) -> Engine {
    Engine::Kernel { max_blocks: 100, remote }
}

#[test]
fn a_dense_array_is_one_run_in_any_order_and_direction() {
    let dense = AccessPattern::dense(480);
    let one_run = LayoutSummary {
        payload_bytes: 480,
        src: dense,
        dst: dense,
        block_bytes: 480,
        word_bytes: 16,
        one_copy: true,
        distinct_bytes: 480,
    };
    assert_eq!(summary(8, &[(5, 96, 96), (1, 7, 9), (3, -8, -8), (4, 24, 24)]), one_run);
}

#[test]
fn axes_merge_only_where_they_continue_on_both_sides() {
    let first_step = |axes| step(&shape(4, axes), VENDOR);
    let rows = |rows| format!("copy {rows} of 4 B, from pitch 8 to pitch 12");
    assert_eq!(first_step(&[(3, 8, 12), (5, 24, 36)]), rows("15 rows"));
    assert_eq!(first_step(&[(3, 8, 12), (5, 24, 48)]), rows("5 planes of 3 rows"));
    assert_eq!(first_step(&[(3, 8, 12), (5, 32, 36)]), rows("5 planes of 3 rows"));
    assert_eq!(first_step(&[(3, 8, 12), (5, 33, 36)]), rows("3 rows"));
    assert_eq!(first_step(&[(3, -8, 12)]), "copy 4 B");
}

#[test]
fn each_side_has_the_texture_that_it_would_have_against_a_dense_buffer() {
    let LayoutSummary { src, dst, block_bytes, .. } = summary(4, &[(3, 4, 8), (5, 200, 24)]);
    assert_eq!(
        src,
        AccessPattern { blocks: 5, block_bytes: 12, footprint_bytes: 5 * 76, one_copy: true }
    );
    assert_eq!(
        dst,
        AccessPattern { blocks: 15, block_bytes: 4, footprint_bytes: 120, one_copy: true }
    );
    assert_eq!(block_bytes, 4);
    let repeated = summary(4, &[(3, 0, 4), (5, 8, 12)]);
    assert_eq!((repeated.distinct_bytes, repeated.src.footprint_bytes), (20, 60));
    assert_eq!((repeated.src.one_copy, repeated.dst.one_copy), (false, true));
}

#[test]
fn a_footprint_counts_up_to_a_line_of_the_gap_after_each_row() {
    let footprint = |pitch| summary(4, &[(8, 8, 4), (10, pitch, 32)]).src.footprint_bytes;
    assert_eq!([64, 116, 128, 5000].map(footprint), [640, 1160, 1240, 1240]);
    assert_eq!(summary(4, &[(2, 4096, 4), (10, 1 << 20, 8)]).src.footprint_bytes, 1360);
}

#[test]
fn the_payload_runs_forwards_through_the_leading_side() {
    let crossed = request(&layout(4, &[(3, 8, 40), (5, -32, 4)]));
    let blocks = |lead| crossed.layout(lead).summary(0).dst.blocks;
    assert_eq!([Side::Src, Side::Dst].map(blocks), [15, 3]);
    // Where the source stands still, the destination leads.
    let repeated = request(&layout(4, &[(3, 0, 20), (5, 0, -4)])).layout(Side::Src);
    assert_eq!(repeated.summary(0).dst, AccessPattern::dense(60));
    // Axes that are as far apart as each other keep the caller's order.
    let tied = request(&layout(4, &[(3, 8, 4), (5, 8, 12)])).layout(Side::Src);
    assert_eq!(tied.summary(0).dst, AccessPattern::dense(60));
}

#[test]
fn an_outline_promises_one_copy_exactly_if_the_first_step_takes_all() {
    let mut dice = Dice::with_seed(1);
    for _ in 0..1000 {
        let layout = crate::model::generate::layout(&mut dice, 4096);
        let shape = request(&layout).layout(Side::Dst);
        let LayoutSummary { payload_bytes, one_copy, .. } = shape.summary(MAX_PITCH);
        let moved = shape.device_step(Leg::Direct, 0..payload_bytes, VENDOR).bytes();
        assert_eq!(one_copy, moved == payload_bytes, "{layout}");
    }
}

#[test]
fn a_copy_takes_the_rest_of_its_block_or_row_or_as_many_planes_as_are_left() {
    let shape = shape(4, &[(3, 8, 8), (5, 32, 32), (2, 999, 999)]);
    let bytes = |range| shape.device_step(Leg::Direct, range, VENDOR).bytes();
    assert_eq!([1..120, 4..120, 12..120, 12..47, 0..11, 0..7].map(bytes), [3, 8, 48, 24, 8, 4]);
}

#[test]
fn a_copy_of_one_block_has_no_pitch() {
    let [src, dst] = [0x100, 0x200].map(std::ptr::without_provenance_mut);
    let shape = layout(4, &[(3, 8, 8)]).request(src, dst).unwrap().layout(Side::Dst);
    assert_eq!(shape.device_step(Leg::Direct, 0..7, VENDOR), Step::Copy(BoxCopy::row(src, dst, 4)));
}

#[test]
fn a_word_divides_both_ends_of_its_range() {
    let launch = |range| shape(64, &[]).device_step(Leg::Direct, range, kernel(None)).to_string();
    for range in [2..18, 0..18, 2..16] {
        assert!(launch(range).starts_with("launch wharf_copy_2 "));
    }
}

#[test]
fn a_word_is_as_wide_as_every_address_and_length_allows() {
    let word = |elem_bytes, [from, to]: [isize; 2], addresses| {
        let request = request_at(&layout(elem_bytes, &[(4, from, to)]), addresses);
        request.layout(Side::Dst).summary(0).word_bytes
    };
    assert_eq!(word(64, [128, 256], [4096, 8192]), 16);
    assert_eq!(word(8, [128, 256], [4096, 8192]), 8);
    assert_eq!(
        [[4100, 8192], [4096, 8194], [4097, 8193]].map(|at| word(16, [32; 2], at)),
        [4, 2, 1]
    );
    assert_eq!([[36, 32], [32, 34], [33, 33]].map(|by| word(16, by, [4096, 8192])), [4, 2, 1]);
}

#[test]
fn a_kernel_moves_whole_chunks_of_long_runs_across_the_link() {
    let launch = |width, axes: Axes<'_>, remote| step(&shape(width, axes), kernel(remote));
    let line = |name, blocks| format!("launch wharf_{name}_2 on 16384 words, in {blocks} blocks");
    let (src, dst) = (Some(Side::Src), Some(Side::Dst));
    assert_eq!(launch(2, &[(16384, 2, 4)], src), line("scatter", 8));
    assert_eq!(launch(2, &[(16384, 4, 2)], dst), line("gather", 8));
    assert_eq!(launch(2, &[(16384, 4, 2)], src), line("copy", 64));
    assert_eq!(launch(2, &[(16384, 4, 2)], None), line("copy", 64));

    let gathers = |width, axes: Axes<'_>| launch(width, axes, dst).contains("gather");
    assert!(!gathers(2, &[(16383, 4, 2)]));
    assert_eq!([0, 1].map(|less| gathers(4, &[((1 << 19) - less, 8, 4)])), [true, false]);
    assert_eq!([31, 32].map(|run| gathers(1, &[(run, 2, 1), (999, 99, 33)])), [false, true]);
    assert!(gathers(1, &[(3, 2, 1), (11, 40, 3), (999, 999, 35)]));
}

#[test]
fn the_processor_packs_short_rows_in_ranges_that_cut_anywhere() {
    let layouts = [
        layout(1, &[(3, -1, 1), (2000, 3, 4)]),
        layout(2, &[(2, 6, 2), (3, -20, 4), (2, 100, 14), (90, 200, 32), (2, 20_000, 3000)]),
        layout(4, &[(5, 8, 4), (30, 44, 20), (440, 1500, 600)]),
        layout(40, &[(20, 50, 48), (330, 1111, 1000)]),
    ];
    for (layout, bytes) in layouts.iter().flat_map(|it| [(it, 1001), (it, 70_001)]) {
        let (mut src, mut dst) = (vec![0; layout.span(Side::Src)], vec![9; layout.span(Side::Dst)]);
        Dice::with_seed(1).fill(&mut src);
        let mut expected = dst.clone();
        layout.apply(&src, &mut expected);
        let request = layout.request(src.as_ptr(), dst.as_mut_ptr()).unwrap();
        let (shape, all) = (request.layout(Side::Dst), request.payload_bytes());
        for start in (0..all).step_by(bytes) {
            // SAFETY: both arrays hold their sides.
            unsafe {
                shape.move_on_host(Leg::Direct, start..all.min(start + bytes), Stores::Cached)
            };
        }
        assert!(dst == expected, "{layout}");
    }
}

#[test]
fn a_list_has_a_thread_for_every_few_words() -> wharf_core::Result<()> {
    let (form, table) = crate::model::list(&[request(&layout(2, &[(5000, 4, 4)]))])?;
    // SAFETY: the form was made with this table.
    let shape = unsafe { wharf_core::batch::Batch::new(form, table) }.layout(Side::Dst);
    assert_eq!(step(&shape, kernel(None)), "launch wharf_list_2 on 5000 words, in 5 blocks");
    Ok(())
}

fn transpose(elem_bytes: usize, rows: usize, cols: usize) -> Layout {
    Layout::new(elem_bytes, &[(rows, 1, cols as isize), (cols, rows as isize, 1)])
}

#[test]
fn a_whole_transpose_of_single_words_within_a_device_goes_by_tiles() {
    let launch = |layout: &Layout, remote| step(&request(layout).layout(Side::Dst), kernel(remote));
    let tiled = |layout: Layout| launch(&layout, None).contains("transpose");
    let mut stack = transpose(4, 70, 33);
    stack.axes.push(crate::model::Axis { extent: 5, src: 10_000, dst: 10_000 });
    assert_eq!(launch(&stack, None), "launch wharf_transpose_4 on 11550 words, in 30 blocks");
    assert!(tiled(transpose(16, 16, 16)) && !tiled(transpose(12, 16, 16)));
    assert!(!tiled(transpose(4, 15, 16)) && !tiled(transpose(4, 16, 15)));
    // One side has no contiguous axis, or the first axis is contiguous on both.
    assert!(!tiled(Layout::new(4, &[(16, 2, 16), (16, 32, 1)])));
    assert!(!tiled(Layout::new(4, &[(16, 1, 32), (16, 16, 2)])));
    assert!(!tiled(Layout::new(4, &[(16, -1, 1), (16, 1, 16)])));
    assert!(!launch(&stack, Some(Side::Src)).contains("transpose"));
    let half = request(&stack).layout(Side::Dst).device_step(Leg::Direct, 0..4000, kernel(None));
    assert_eq!(half.bytes(), 4000);
}

#[test]
fn a_swap_has_a_block_for_each_word_of_each_tile() {
    let launch = |elem_bytes, [near, far]: [isize; 2], address| {
        let layout = layout(elem_bytes, &[(40, near, far), (40, far, near)]);
        let swap = Swap::find(&request_at(&layout, [address; 2])).unwrap();
        let step = swap.device_step(Leg::Direct, 0..swap.payload_bytes(), kernel(None));
        let Step::Launch { parameter: Parameter::Grid(grid), .. } = step else { panic!("{step}") };
        (step.to_string(), grid.rank)
    };
    let line = |word, each| {
        let (words, blocks, rank) = (1600 * each, 4 * each, if each > 1 { 3 } else { 2 });
        (format!("launch wharf_swap_{word} on {words} words, in {blocks} blocks"), rank)
    };
    assert_eq!(launch(48, [64, 4096], 4096), line(16, 3));
    assert_eq!(launch(32, [32, 4096], 4096), line(16, 2));
    assert_eq!(launch(2, [64, 4096], 4096), line(2, 1));
    assert_eq!(launch(8, [8, 4100], 4096), line(4, 2));
    assert_eq!(launch(8, [12, 4100], 4096), line(4, 2));
    assert_eq!(launch(8, [8, 4096], 4098), line(2, 4));
}

#[test]
fn the_processor_takes_a_whole_tile_at_once_if_its_blocks_are_narrow() {
    let moved_by_one_byte = |elem_bytes| {
        let layout = transpose(elem_bytes, 64, 64);
        let (src, mut dst) = (vec![1; layout.span(Side::Src)], vec![0; layout.span(Side::Dst)]);
        let shape = layout.request(src.as_ptr(), dst.as_mut_ptr()).unwrap().layout(Side::Dst);
        // SAFETY: the two arrays hold the sides.
        unsafe { shape.move_on_host(Leg::Direct, 0..1, Stores::Cached) };
        dst.into_iter().filter(|&byte| byte == 1).count()
    };
    assert_eq!([4, 16, 32, 33].map(moved_by_one_byte), [16 << 10, 16 << 10, 8 << 10, 1]);
}

#[test]
fn the_processor_transposes_many_tiles_in_ranges_that_cut_anywhere() {
    let mut stack = transpose(32, 17, 35);
    stack.axes.push(crate::model::Axis { extent: 3, src: 20_000, dst: 20_000 });
    for layout in [stack, transpose(40, 17, 18), transpose(32, 35, 35), transpose(40, 35, 35)] {
        let mut src = vec![0; layout.span(Side::Src)];
        Dice::with_seed(1).fill(&mut src);
        let (mut dst, mut expected) = (src.clone(), src.clone());
        layout.apply(&src, &mut expected);

        let (square, start) = (layout.axes[0].extent == layout.axes[1].extent, dst.as_mut_ptr());
        let request = layout.request(if square { start } else { src.as_ptr() }, start).unwrap();
        let (swap, strided, all) =
            (Swap::find(&request), request.layout(Side::Dst), request.payload_bytes());
        let shape = swap.as_ref().map_or(&strided as &dyn layout::Layout, |swap| swap);
        for start in (0..all).step_by(7001) {
            // SAFETY: both arrays hold their sides, which are apart unless the shape is a swap.
            unsafe {
                shape.move_on_host(Leg::Direct, start..all.min(start + 7001), Stores::Cached)
            };
        }
        assert!(dst == expected, "{layout}");
    }
}

#[test]
fn a_half_is_dense_on_the_side_of_its_temporary() {
    let request = request(&layout(4, &[(3, 4, 8), (5, 200, -24)]));
    let (whole, dense) = (request.layout(Side::Dst).summary(MAX_PITCH), AccessPattern::dense(60));
    let (strided, temporary) = (request.layout(Side::Dst), std::ptr::without_provenance_mut(0x100));
    let [inward, outward] =
        [Side::Src, Side::Dst].map(|kept| Half::new(&strided, kept, temporary).summary(MAX_PITCH));
    let half = LayoutSummary { distinct_bytes: LayoutSummary::UNCARRIED, ..whole };
    assert_eq!(inward, LayoutSummary { dst: dense, block_bytes: 12, one_copy: false, ..half });
    assert_eq!(outward, LayoutSummary { src: dense, block_bytes: 4, one_copy: true, ..half });
}

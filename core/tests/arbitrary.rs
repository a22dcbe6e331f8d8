//! The regions that the feature `arbitrary` generates.

use std::collections::HashSet;

use arbitrary::{Arbitrary, Unstructured};
use wharf_core::{MAX_RANK, Region, Request};

fn regions() -> impl Iterator<Item = Region> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..2000).map(move |round| {
        let input: Vec<_> = (0..round % 100).map(|_| rng.u8(..)).collect();
        Region::arbitrary(&mut Unstructured::new(&input)).expect("every input gives a region")
    })
}

#[test]
fn every_region_is_valid_and_small() {
    let wide = |strides: &[isize]| strides.iter().map(|&stride| stride as i64).collect::<Vec<_>>();
    for region in regions() {
        assert!(region.src_len().max(region.dst_len()) <= 32_768, "{region:?}");
        let shape: Vec<_> = region.shape().iter().map(|&extent| extent as i64).collect();
        let (src, dst) = (wide(region.src().1), wide(region.dst().1));
        let start = std::ptr::without_provenance_mut(1 << 20);
        let request = Request::strided(&shape, 1, start, &src, start, &dst);
        assert!(matches!(request, Ok(Some(_))), "{region:?}: {request:?}");
    }
}

#[test]
fn regions_have_every_rank_and_every_sign_of_stride() {
    let (mut ranks, mut signs) = (HashSet::new(), HashSet::new());
    for region in regions() {
        ranks.insert(region.shape().len());
        signs.extend(
            region
                .src()
                .1
                .iter()
                .zip(region.dst().1)
                .map(|(src, dst)| (src.signum(), dst.signum())),
        );
    }
    assert_eq!((ranks.len(), signs.len()), (MAX_RANK + 1, 6));
}

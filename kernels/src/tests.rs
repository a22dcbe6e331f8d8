use wharf_core::Status;

use crate::{CUDA, Cache, HIP, Image, Images, PTX};

/// Whether an image has this text, as each has the name of its target.
fn mentions(image: Image, text: &str) -> bool {
    let unpacked = image.unpack().unwrap();
    unpacked.as_bytes().windows(text.len()).any(|window| window == text.as_bytes())
}

/// The architecture in a cubin's ELF header, whose place in the flags depends on the ABI's version.
fn architecture_of(cubin: Image) -> u8 {
    const ABI_VERSION: usize = 8;
    const FLAGS: usize = 48;
    let unpacked = cubin.unpack().unwrap();
    let header = unpacked.as_bytes();
    header[FLAGS + usize::from(header[ABI_VERSION] >= 8)]
}

#[test]
fn each_nvidia_gpu_gets_a_cubin_that_it_runs_or_none() {
    for (cubin, capabilities) in [
        (Some(70), &[70, 75][..]),
        (Some(72), &[72]),
        (Some(80), &[80, 86, 89]),
        (Some(87), &[87]),
        (Some(90), &[90]),
        (Some(100), &[100, 103]),
        (Some(110), &[110]),
        (Some(120), &[120, 121]),
        (None, &[52, 53, 60, 61, 62, 101, 130]),
    ] {
        for capability in capabilities {
            let image = CUDA.cubin((capability / 10, capability % 10));
            assert_eq!(image.map(architecture_of), cubin, "for sm_{capability}");
        }
    }
}

#[test]
fn each_amd_architecture_gets_its_own_code_object() {
    let numbers = "908 90a 942 950 1030 1100 1101 1102 1103 1150 1151 1200 1201";
    for name in numbers.split(' ').map(|number| format!("gfx{number}")) {
        let image = HIP.named(&name).expect(&name);
        assert!(mentions(image, &format!("amdgcn-amd-amdhsa--{name}")), "{name}");
    }
    assert!(HIP.named("gfx1010").is_none());
}

#[test]
fn the_embedded_ptx_is_the_committed_text_with_a_nul() {
    assert!(CUDA.ptx((5, 3)).unwrap().unpack().unwrap().as_bytes() == PTX.as_bytes());
    assert!(CUDA.ptx((5, 2)).is_none());
}

#[test]
fn a_cache_unpacks_each_image_once() {
    let cache = Cache::new(CUDA);
    let [ampere, ada, hopper] =
        [(8, 0), (8, 9), (9, 0)].map(|each| cache.get(CUDA.cubin(each).unwrap()).unwrap().as_ptr());
    assert!(ampere == ada && ada != hopper);
}

#[test]
fn a_frame_that_is_cut_short_is_an_error() {
    let frame = CUDA.0[0].1;
    for len in [0, 10, 18, frame.len() / 2] {
        let images = Images(vec![("cut", &frame[..len])].leak());
        let error = images.named("cut").unwrap().unpack().unwrap_err();
        assert_eq!(error.status(), Status::InternalError);
    }
}

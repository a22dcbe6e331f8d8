//! Measures casts between pageable memory and the device.
//!
//! The *vendor* baseline is the vendor's copy with a kernel that converts on the device. The *hand*
//! baseline converts on one thread, and calls the vendor's copy. Each has a temporary that is
//! allocated and touched beforehand.

use fastrand::Rng;
use wharf::ElementType::{self, Bf16, F32, F64, U8};
use wharf::{Backend, Cast, Grid, Kernel, Queue, Scale, View, ViewMut};

use super::report::{Measurement, Times};
use super::shapes::{Shape, ShapeBench};
use crate::failure::Result;
use crate::layout::Memory;

/// The group name that selects all casts in a filter.
pub(super) const GROUP: &str = "casts";

const PTX: &str = include_str!("casts.ptx");

const PIXELS: usize = 256 * 256;
/// An image is normalised as `(x - MEAN) / DEVIATIONS[channel]`. With these values every route gets
/// the same bytes, whether it computes with floats or with doubles.
const MEAN: f32 = 128.0;
const DEVIATIONS: [f32; 3] = [32.0, 64.0, 128.0];

pub(super) const SHAPES: [Shape; 6] = [
    Shape { name: "f64_to_f32_up", mebibytes: [640, 384], measure: |it| DOUBLES.measure(it, UP) },
    Shape {
        name: "f32_to_f64_down",
        mebibytes: [1024, 384],
        measure: |it| DOUBLES.measure(it, DOWN),
    },
    Shape { name: "f32_to_bf16_up", mebibytes: [640, 384], measure: |it| FLOATS.measure(it, UP) },
    Shape {
        name: "bf16_to_f32_down",
        mebibytes: [1024, 384],
        measure: |it| FLOATS.measure(it, DOWN),
    },
    Shape {
        name: "rgb_to_planar_f32_up",
        mebibytes: [624, 240],
        measure: |it| IMAGES.measure(it, UP),
    },
    Shape {
        name: "planar_f32_to_rgb_down",
        mebibytes: [528, 240],
        measure: |it| IMAGES.measure(it, DOWN),
    },
];

/// The two directions. Each is also the index of its source among the host and the device.
const UP: usize = 0;
const DOWN: usize = 1;

/// Converts all of a source to a destination.
type Convert = fn(&[u8], &mut [u8]);

/// An array that has one type on the host and another on the device.
struct Array {
    /// The type on the host, and on the device.
    types: [ElementType; 2],
    /// The number of elements, at the full size.
    count: usize,
    /// Whether it holds images, whose channels are interleaved on the host and planar on the device.
    is_images: bool,
    /// The conversion of an upload and of a download, as a user would write it.
    by_hand: [Convert; 2],
    /// The `which` of the upload's kernel in `casts.ptx`. The download's is the next.
    kernel: u32,
}

const DOUBLES: Array = Array {
    types: [F64, F32],
    count: 32 << 20,
    is_images: false,
    by_hand: [
        |src, dst| map(src, dst, |x| (f64::from_ne_bytes(x) as f32).to_ne_bytes()),
        |src, dst| map(src, dst, |x| f64::from(f32::from_ne_bytes(x)).to_ne_bytes()),
    ],
    kernel: 0,
};

const FLOATS: Array = Array {
    types: [F32, Bf16],
    count: 64 << 20,
    is_images: false,
    by_hand: [
        |src, dst| {
            let round = |bits: u32| (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
            map(src, dst, |x| (round(u32::from_ne_bytes(x)) as u16).to_ne_bytes());
        },
        |src, dst| map(src, dst, |x| (u32::from(u16::from_ne_bytes(x)) << 16).to_ne_bytes()),
    ],
    kernel: 2,
};

const IMAGES: Array = Array {
    types: [U8, F32],
    count: 256 * PIXELS * 3,
    is_images: true,
    by_hand: [to_planes, to_pixels],
    kernel: 4,
};

fn map<const S: usize, const D: usize>(
    src: &[u8],
    dst: &mut [u8],
    convert: impl Fn([u8; S]) -> [u8; D],
) {
    for (to, &from) in dst.as_chunks_mut().0.iter_mut().zip(src.as_chunks().0) {
        *to = convert(from);
    }
}

fn to_planes(src: &[u8], dst: &mut [u8]) {
    for (index, plane) in dst.chunks_mut(4 * PIXELS).enumerate() {
        let (image, channel) = (&src[index / 3 * 3 * PIXELS..], index % 3);
        let scale = 1.0 / DEVIATIONS[channel];
        map(image, plane, |pixel: [u8; 3]| {
            ((f32::from(pixel[channel]) - MEAN) * scale).to_ne_bytes()
        });
    }
}

fn to_pixels(src: &[u8], dst: &mut [u8]) {
    for (index, plane) in src.chunks(4 * PIXELS).enumerate() {
        let (image, channel) = (&mut dst[index / 3 * 3 * PIXELS..], index % 3);
        for (pixel, &x) in image.as_chunks_mut::<3>().0.iter_mut().zip(plane.as_chunks().0) {
            pixel[channel] = (f32::from_ne_bytes(x) * DEVIATIONS[channel] + MEAN) as u8;
        }
    }
}

impl Array {
    /// Random elements of the host's type, none of which is NaN.
    fn random(&self, count: usize) -> Vec<u8> {
        let (mut bytes, mut rng) = (vec![0; count * self.types[0].bytes()], Rng::with_seed(1));
        match self.types[0] {
            F64 => bytes.as_chunks_mut().0.fill_with(|| (rng.f64() - 0.5).to_ne_bytes()),
            F32 => bytes.as_chunks_mut().0.fill_with(|| (rng.f32() - 0.5).to_ne_bytes()),
            _ => rng.fill(&mut bytes),
        }
        bytes
    }

    fn measure(&self, bench: &mut ShapeBench, way: usize) -> Result<Measurement> {
        let (queue, vendor, count) =
            (bench.queue.clone(), bench.vendor.clone(), self.count / bench.shrink.pow(2));
        let [src_bytes, dst_bytes] = [way, 1 - way].map(|side| count * self.types[side].bytes());
        let convert = |way: usize, src: &[u8]| {
            let mut dst = vec![0; count * self.types[1 - way].bytes()];
            self.by_hand[way](src, &mut dst);
            dst
        };
        let mut source = self.random(count);
        if way == DOWN {
            source = convert(UP, &source);
        }
        let expected = convert(way, &source);

        let memories = [Memory::Pageable, Memory::Device];
        let mut target = bench.buffer(memories[1 - way], dst_bytes)?;
        // A baseline's temporary has the type of the side that it is not on.
        let mut on_host = vec![1; count * self.types[1].bytes()];
        let on_device = bench.buffer(Memory::Device, count * self.types[0].bytes())?;
        let on_device = on_device.start(count * self.types[0].bytes());
        let uploaded = (way == DOWN).then(|| queue.upload(&source)).transpose()?;
        let src = uploaded.as_ref().map_or(source.as_ptr(), |it| it.as_ptr()).cast_mut();
        let dst = target.start(dst_bytes);
        let kernel = load_kernel(&queue);

        // Every route below stays within these buffers, and is complete when its call returns.
        let (mut trials, mut times) = (bench.trials(&mut target, &expected), Times::default());
        if let Some(kernel) = &kernel {
            let grid = Grid::linear(count.div_ceil(256) as u32, 256);
            let (count, which) = (count as u32, self.kernel + way as u32);
            // SAFETY: see above, and the arguments are those of `convert` in `casts.ptx`.
            times.vendor = Some(trials.time("vendor", || unsafe {
                if way == UP {
                    vendor.copy_contiguous([src, on_device], src_bytes)?;
                    queue.launch(kernel, grid, &[&on_device, &dst, &count, &which])?;
                    vendor.wait()
                } else {
                    queue.launch(kernel, grid, &[&src, &on_device, &count, &which])?;
                    vendor.copy_contiguous([on_device, dst], dst_bytes)
                }
            })?);
        }
        // SAFETY: see above. A download's destination is in host memory.
        times.hand = Some(trials.time("hand", || unsafe {
            if way == UP {
                self.by_hand[UP](&source, &mut on_host);
                vendor.copy_contiguous([on_host.as_mut_ptr(), dst], dst_bytes)
            } else {
                vendor.copy_contiguous([src, on_host.as_mut_ptr()], src_bytes)?;
                self.by_hand[DOWN](&on_host, std::slice::from_raw_parts_mut(dst, dst_bytes));
                Ok(())
            }
        })?);
        // SAFETY: see above.
        times.wharf =
            trials.time("wharf", || unsafe { self.cast(&queue, way, count, src, dst) })?;
        Ok(Measurement { payload_bytes: src_bytes.max(dst_bytes), times, wrong: trials.wrong })
    }

    /// # Safety
    ///
    /// Each side holds `count` elements of its type, and nothing else uses them.
    unsafe fn cast(
        &self,
        queue: &Queue,
        way: usize,
        count: usize,
        src: *const u8,
        dst: *mut u8,
    ) -> wharf::Result<()> {
        // The axes of images are the channel, the pixel and the image.
        let (shape, strides): (&[usize], [&[usize]; 2]) = if self.is_images {
            (&[3, PIXELS, count / (3 * PIXELS)], [&[1, 3, 3 * PIXELS], &[PIXELS, 1, 3 * PIXELS]])
        } else {
            (&[count], [&[1]; 2])
        };
        // Each side is a view of bytes, whose first axis runs through an element.
        let [from, to] = [way, 1 - way].map(|side| {
            let bytes = self.types[side].bytes();
            let strides = strides[side].iter().map(|stride| (stride * bytes) as isize);
            ([&[bytes], shape].concat(), Vec::from_iter([1].into_iter().chain(strides)))
        });
        let mut cast = Cast::between(self.types[way], self.types[1 - way]);
        if self.is_images {
            let (mean, deviations) = (f64::from(MEAN), DEVIATIONS.map(f64::from));
            cast = cast.with_scale(match way {
                UP => {
                    Scale::along(1, &deviations.map(f64::recip), &deviations.map(|it| -mean / it))
                }
                _ => Scale::along(1, &deviations, &[mean; 3]),
            }?);
        }
        // SAFETY: the caller vouches for the elements.
        let (src, dst) = unsafe {
            (
                View::from_raw_parts(src, &from.0, &from.1)?,
                ViewMut::from_raw_parts(dst, &to.0, &to.1)?,
            )
        };
        queue.cast(cast, src, dst)
    }
}

/// The baseline's kernel, if the device runs PTX.
fn load_kernel(queue: &Queue) -> Option<Kernel> {
    let device = Some(queue.device()).filter(|device| device.backend() == Backend::Cuda)?;
    // SAFETY: the image is PTX.
    unsafe { device.load(PTX.as_bytes()) }.ok()?.kernel("convert").ok()
}

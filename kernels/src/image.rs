//! Chooses the image for a device, and unpacks it.
//!
//! The images are LZ4 frames. Denser formats take several times as long to unpack, and a process's
//! first transfer waits for that.

use std::fmt;
use std::sync::OnceLock;

use wharf_core::{Result, error};

use crate::OLDEST_CAPABILITY;

/// The Jetsons' compute capabilities. CUDA 12 calls Thor 10.1, and CUDA 13 calls it 11.0.
const TEGRA: [(u32, u32); 6] = [(5, 3), (6, 2), (7, 2), (8, 7), (10, 1), (11, 0)];

/// One set of kernels for one vendor's GPUs, as the name and the frame of each image.
#[derive(Clone, Copy)]
pub struct Images(pub &'static [(&'static str, &'static [u8])]);

impl Images {
    /// The cubin for a compute capability. A cubin also runs on the later minor versions of its
    /// major version, except on Jetsons.
    pub fn cubin(self, capability @ (major, minor): (u32, u32)) -> Option<Image> {
        let exact = self.named(&format!("sm_{major}{minor}"));
        exact.or_else(|| {
            self.named(&format!("sm_{major}0")).filter(|_| !TEGRA.contains(&capability))
        })
    }

    /// The PTX, if the driver can compile it for this compute capability.
    pub fn ptx(self, capability: (u32, u32)) -> Option<Image> {
        self.named("ptx").filter(|_| capability >= OLDEST_CAPABILITY)
    }

    /// The image with this name. The name of an AMD code object is its architecture.
    pub fn named(self, name: &str) -> Option<Image> {
        let index = self.0.iter().position(|&(other, _)| other == name)?;
        Some(Image { images: self, index })
    }
}

impl fmt::Debug for Images {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}

/// A compressed cubin, code object or PTX text.
#[derive(Clone, Copy, Debug)]
pub struct Image {
    images: Images,
    index: usize,
}

impl Image {
    /// Decompresses the image, or gives `MemoryError` if there is no memory for it.
    pub fn unpack(self) -> Result<Unpacked> {
        let (name, frame) = self.images.0[self.index];
        let damaged = || error!(InternalError, "the kernels' image {name} is damaged");
        let (bytes, block) = only_block(frame).ok_or_else(damaged)?;

        let (mut words, len) = (Vec::new(), bytes / size_of::<u64>() + 1);
        words.try_reserve_exact(len).map_err(|_| {
            error!(MemoryError, "there is no memory for the kernels' {bytes} bytes")
        })?;
        words.resize(len, 0);
        let room = &mut bytemuck::cast_slice_mut(&mut words)[..bytes];
        match lz4_flex::block::decompress_into(block, room) {
            Ok(written) if written == bytes => Ok(Unpacked { words, bytes }),
            _ => Err(damaged()),
        }
    }
}

/// Returns the unpacked size and the block of a frame from `build.sh`, which has only one block.
fn only_block(frame: &[u8]) -> Option<(usize, &[u8])> {
    // The size follows a magic number and two bytes of flags, and a checksum of one byte follows it.
    let (bytes, rest) = frame.get(6..)?.split_first_chunk()?;
    let (block_bytes, rest) = rest.get(1..)?.split_first_chunk()?;
    let block = rest.get(..u32::from_le_bytes(*block_bytes) as usize)?;
    Some((u64::from_le_bytes(*bytes).try_into().ok()?, block))
}

/// An image as a driver takes it: aligned, as ELF needs, and followed by a NUL, as PTX needs.
pub struct Unpacked {
    words: Vec<u64>,
    bytes: usize,
}

impl Unpacked {
    /// The image with its NUL.
    pub fn as_bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..=self.bytes]
    }
}

impl fmt::Debug for Unpacked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unpacked").field("bytes", &self.bytes).finish_non_exhaustive()
    }
}

/// Keeps each of one set's [`Images`] once it is unpacked. Devices of one architecture share an
/// image, and HIP reads an image in place for as long as it is loaded.
#[derive(Debug)]
pub struct Cache(Box<[OnceLock<Unpacked>]>);

impl Cache {
    /// A cache in which nothing is unpacked yet.
    pub fn new(images: Images) -> Self {
        Self(images.0.iter().map(|_| OnceLock::new()).collect())
    }

    /// Returns an image of this cache's set, which the first call unpacks.
    pub fn get(&self, image: Image) -> Result<&[u8]> {
        let slot = &self.0[image.index];
        let unpacked = match slot.get() {
            Some(unpacked) => unpacked,
            None => image.unpack().map(|unpacked| slot.get_or_init(|| unpacked))?,
        };
        Ok(unpacked.as_bytes())
    }
}

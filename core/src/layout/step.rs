//! One call to the driver that moves bytes.

use core::fmt;

use crate::cast::CastArguments;
use crate::kernel::{CHUNK_BYTES, Kernel, Listing, Parameter, THREADS, Walk};
use crate::quantity::{Counted, Size};
use crate::{BoxCopy, Function};

/// One call to the driver that moves bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "a step lives on the stack for one call")]
pub enum Step {
    /// One of the vendor's copies.
    Copy(BoxCopy),
    /// One of Wharf's kernels.
    Launch {
        /// The kernel.
        kernel: Kernel,
        /// Blocks in its grid.
        blocks: u32,
        /// Its parameter.
        parameter: Parameter,
    },
    /// The cast kernel, which is loaded apart from the others.
    Cast {
        /// The kernel, on the device that takes the step.
        kernel: Function,
        /// Blocks in its grid.
        blocks: u32,
        /// How much of the payload it moves.
        bytes: usize,
        /// Its parameter.
        parameter: CastArguments,
    },
}

impl Step {
    /// A launch with as many threads as the kernel can use, in at most `max_blocks` blocks.
    #[inline]
    pub(super) fn launch(kernel: Kernel, parameter: Parameter, max_blocks: u32) -> Self {
        let words = parameter.words() as usize;
        let threads = match kernel.walk() {
            Walk::Gather | Walk::Scatter => (words * kernel.word_bytes()).div_ceil(CHUNK_BYTES),
            Walk::List => words.div_ceil(Listing::THREAD_WORDS),
            _ => words,
        };
        let blocks = threads.div_ceil(THREADS as usize).min(max_blocks as usize) as u32;
        Self::Launch { kernel, blocks, parameter }
    }

    /// How much of the payload the step moves.
    pub const fn bytes(&self) -> usize {
        match self {
            Self::Copy(copy) => copy.bytes(),
            Self::Cast { bytes, .. } => *bytes,
            Self::Launch { kernel, parameter, .. } => {
                parameter.words() as usize * kernel.word_bytes()
            }
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Copy(BoxCopy { width, height: 1, depth: 1, .. }) => {
                write!(f, "copy {}", Size(width))
            }
            Self::Copy(BoxCopy { src, dst, width, height, depth }) => {
                f.write_str("copy ")?;
                if depth > 1 {
                    write!(f, "{depth} planes of ")?;
                }
                write!(f, "{} of {}", Counted(height, "row"), Size(width))?;
                write!(f, ", from pitch {} to pitch {}", src.pitch, dst.pitch)
            }
            Self::Launch { kernel, blocks, parameter } => {
                let name = kernel.name().to_str().unwrap_or_default();
                let words = Counted(parameter.words(), "word");
                write!(f, "launch {name} on {words}, in {}", Counted(blocks, "block"))
            }
            Self::Cast { blocks, bytes, .. } => {
                write!(f, "cast {}, in {}", Size(bytes), Counted(blocks, "block"))
            }
        }
    }
}

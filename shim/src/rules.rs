//! What errors say when either vendor's driver refuses the same thing.

/// Of an image that is sound, and does not load here.
pub const FOREIGN_IMAGE: &str = "the image is for other devices, or for a newer driver";

/// Of a kernel's name.
pub const NO_KERNEL: &str =
    "the module has no such kernel (C++ mangles names that are not extern \"C\")";

/// Of a grid that the device takes, but not with this kernel.
pub const TOO_MUCH: &str =
    "the grid has more threads or shared memory than this kernel can be given";

/// A range to pin overlaps pinned memory, or is not the host's.
pub const NOT_PINNABLE: &str = "the range must be host memory, with none of it pinned already";

/// A range to pin has read-only pages.
pub const NO_READ_ONLY_PINS: &str = "this driver or device cannot pin read-only memory";

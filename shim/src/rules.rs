//! The text of errors that both vendors' drivers give.

/// An image is valid, but does not load on this device.
pub const FOREIGN_IMAGE: &str = "the image is for other devices, or for a newer driver";

/// A module has no kernel of some name.
pub const NO_KERNEL: &str =
    "the module has no such kernel (C++ mangles names that are not extern \"C\")";

/// A grid is within the device's limits, but not within this kernel's.
pub const TOO_MUCH: &str =
    "the grid has more threads or shared memory than this kernel can be given";

/// A range to pin overlaps pinned memory, or is not the host's.
pub const NOT_PINNABLE: &str = "the range must be host memory, with none of it pinned already";

/// A range to pin has read-only pages.
pub const NO_READ_ONLY_PINS: &str = "this driver or device cannot pin read-only memory";

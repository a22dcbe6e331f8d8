//! The back ends, and the choice among them.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex};

use wharf_core::dlpack::Vendor;
use wharf_core::platform::Platform;
use wharf_core::{Error, Result, Status, error};

use crate::engine::config::Settings;
use crate::engine::log::Log;
use crate::os::lock;
use wharf_host::Host;

/// What stands behind a runtime's devices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// The first of CUDA and HIP that has a device. With neither, the runtime has no devices.
    #[default]
    Auto,
    /// NVIDIA's driver.
    Cuda,
    /// AMD's runtime.
    Hip,
    /// Devices made of host memory and threads, for machines without a GPU.
    Host,
    /// As `Auto`, but with neither the runtime uses `Host`. [`Wharf::backend`](crate::Wharf::backend)
    /// says which it found, and the trace says why. Any other error than `NoDevice` is still one.
    GpuOrHost,
}

impl Backend {
    pub(crate) const ALL: [Self; 5] =
        [Self::Auto, Self::Cuda, Self::Hip, Self::Host, Self::GpuOrHost];

    /// Whose driver it is.
    #[doc(hidden)]
    pub const fn vendor(self) -> Option<Vendor> {
        match self {
            Self::Cuda => Some(Vendor::Cuda),
            Self::Hip => Some(Vendor::Hip),
            Self::Auto | Self::Host | Self::GpuOrHost => None,
        }
    }

    /// Opens the back end that the settings ask for, and says which that turned out to be.
    pub(crate) fn open(settings: &Settings, log: &Log) -> Result<(Self, Arc<dyn Platform>)> {
        if !matches!(settings.backend, Self::Auto | Self::GpuOrHost) {
            return settings.backend.open_alone(settings);
        }
        let absent = |error: &Error| error.status() == Status::NoDevice;
        match Self::Cuda.open_alone(settings) {
            Err(cuda) if absent(&cuda) => match Self::Hip.open_alone(settings) {
                Err(hip) if absent(&hip) && settings.backend == Self::GpuOrHost => {
                    log.trace(format_args!("using the host back end. CUDA: {cuda}. HIP: {hip}"));
                    Self::Host.open_alone(settings)
                }
                Err(hip) if absent(&hip) => Err(neither(&cuda, &hip)),
                opened => opened,
            },
            opened => opened,
        }
    }

    fn open_alone(self, settings: &Settings) -> Result<(Self, Arc<dyn Platform>)> {
        let platform: Arc<dyn Platform> = match self {
            #[cfg(feature = "cuda")]
            Self::Cuda => Arc::new(wharf_cuda::Cuda::open()?),
            #[cfg(feature = "hip")]
            Self::Hip => Arc::new(wharf_hip::Hip::open()?),
            Self::Host => Arc::new(Host::new(settings.host_devices)),
            _ => return Err(error!(NoDevice, "Wharf was built without its `{self}` feature")),
        };
        Ok((self, platform))
    }
}

/// An error with both causes in full. That is more than an error can own, so each such text is
/// kept for good. A process meets only one or two.
fn neither(cuda: &Error, hip: &Error) -> Error {
    const REMEDY: &str = "To run on the host where there is no GPU, set WHARF_BACKEND=gpu-or-host";
    static TEXTS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let (text, mut texts) = (format!("CUDA: {cuda}. HIP: {hip}. {REMEDY}"), lock(&TEXTS));
    let causes = texts.get(text.as_str()).copied().unwrap_or_else(|| text.leak());
    texts.insert(causes);
    error!(NoDevice, "no GPU can be used"; causes)
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::Host => "host",
            Self::GpuOrHost => "gpu-or-host",
        })
    }
}

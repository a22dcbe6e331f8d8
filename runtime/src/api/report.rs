//! A description of the environment, for logs and bug reports.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use wharf_core::Error;
use wharf_core::pack::InstructionSet;
use wharf_core::platform::Properties;
use wharf_core::pool::PoolStatus;
use wharf_core::quantity::{Counted, Size};

use crate::engine::Runtime;
use crate::{Backend, VERSION};

/// The build, the driver, the settings and the devices of a runtime. It prints as a few lines.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The back end in use, or [`Backend::Auto`] if no GPU was found.
    pub backend: Backend,
    /// The driver's version, major and minor, or why there is no driver.
    pub driver_version: Result<(u32, u32), Error>,
    /// The vector instructions that the packers use.
    pub packers: String,
    /// The largest number of workers.
    pub threads: usize,
    /// The size of a staging ring.
    pub staging_bytes: usize,
    /// The devices, by number.
    pub devices: Vec<Properties>,
    /// Their memory pools.
    pub pools: Vec<PoolStatus>,
    /// What the user should know, such as that a device is older than the kernels.
    pub warnings: Vec<String>,
    /// When the report was made.
    pub time: SystemTime,
}

impl Report {
    pub(crate) fn new(runtime: &Runtime) -> Self {
        let warnings = runtime.gpus().iter().filter(|gpu| !gpu.fits_kernels()).map(|gpu| {
            let (index, architecture) = (gpu.index, gpu.properties.architecture());
            format!("device {index} ({architecture}) cannot run Wharf's kernels, so narrow layouts are slow on it")
        });
        // In a forked child a pool's lock may never be released.
        let usable = runtime.gpus().iter().filter(|_| runtime.platform().is_ok());
        let pools = usable.map(|gpu| gpu.pool.lock().status());
        Self {
            backend: runtime.backend,
            driver_version: runtime.platform().map(|platform| platform.driver_version()),
            packers: format!("{:?}", InstructionSet::best()).to_lowercase(),
            threads: runtime.settings.threads,
            staging_bytes: runtime.settings.staging_bytes,
            devices: runtime.gpus().iter().map(|gpu| gpu.properties.clone()).collect(),
            pools: pools.collect(),
            warnings: warnings.collect(),
            time: SystemTime::now(),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use std::env::consts::{ARCH, OS};
        let build = if cfg!(debug_assertions) { "debug" } else { "release" };
        writeln!(f, "Wharf {VERSION}, {build} build for {ARCH} {OS}, {} packers", self.packers)?;
        match (&self.driver_version, self.backend) {
            (Ok(_), Backend::Host) => writeln!(f, "Back end: host, whose devices are not GPUs"),
            (Ok((major, minor)), backend) => {
                writeln!(f, "Back end: {backend}, driver {major}.{minor}")
            }
            (Err(cause), _) => writeln!(f, "Back end: none ({cause})"),
        }?;
        let (threads, ring) = (self.threads, Size(self.staging_bytes));
        writeln!(f, "Workers: {threads}, with staging rings of {ring}")?;
        for (index, device) in self.devices.iter().enumerate() {
            let (name, architecture) = (device.name(), device.architecture());
            let (memory, mhz) = (Size(device.memory_bytes), device.clock_khz / 1000);
            write!(f, "Device {index}: {name} ({architecture}), {memory}")?;
            write!(f, ", {} at {mhz} MHz", Counted(device.multiprocessors, "multiprocessor"))?;
            writeln!(f, "{}", if device.integrated { ", integrated" } else { "" })?;
            if let Some(pool) = self.pools.get(index) {
                writeln!(f, "  Pool: {pool}")?;
            }
        }
        self.warnings.iter().try_for_each(|warning| writeln!(f, "Warning: {warning}"))?;
        let seconds = self.time.duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs());
        write!(f, "Date: {}", utc(seconds))
    }
}

/// Seconds since 1970, as a date and time.
fn utc(seconds: u64) -> String {
    let is_leap = |year: u64| {
        year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400))
    };
    let (mut year, mut month, mut days) = (1970, 1, seconds / 86_400);
    loop {
        let length = match month {
            2 => 28 + u64::from(is_leap(year)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        let Some(later) = days.checked_sub(length) else { break };
        (year, month, days) = (year + month / 12, month % 12 + 1, later);
    }
    let (hour, minute, second) = (seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    format!("{year}-{month:02}-{:02} {hour:02}:{minute:02}:{second:02} UTC", days + 1)
}

#[cfg(test)]
mod tests {
    use super::utc;

    #[test]
    fn dates_follow_the_leap_years() {
        assert_eq!(utc(0), "1970-01-01 00:00:00 UTC");
        assert_eq!(utc(951_868_799), "2000-02-29 23:59:59 UTC");
        assert_eq!(utc(4_107_542_400), "2100-03-01 00:00:00 UTC");
    }
}

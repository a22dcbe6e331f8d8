//! The rules of queues: their properties, and what a queue owns.

use bitflags::bitflags;

use crate::platform::{Priority, StreamOptions};
use crate::{Result, ensure, error};

bitflags! {
    /// How a queue behaves.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct QueueFlags: u64 {
        /// Async transfers may overlap, and are ordered only by events and barriers.
        const OUT_OF_ORDER = 1;
        /// The queue records when each transfer starts and ends.
        const PROFILING = 2;
        /// The queue becomes its device's default queue. If a queue with this flag already exists,
        /// that queue is returned instead.
        const DEFAULT = 8;
        /// The queue's stream does not synchronise with the null stream.
        const NON_BLOCKING = 16;
        /// The queue's transfers launch none of Wharf's kernels, so they never wait for a free
        /// multiprocessor. Narrow layouts on the device are then much slower.
        const COPY_ENGINES_ONLY = 32;
    }
}

bitflags! {
    /// The parts of a queue that Wharf made, and so will destroy. The rest were lent.
    ///
    /// A launcher that wraps its own streams and library handles can keep the same record.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Owned: u8 {
        /// The stream.
        const STREAM = 1;
        /// The BLAS handle.
        const BLAS = 2;
        /// The sparse handle.
        const SPARSE = 4;
    }
}

/// OpenCL's flag for a queue that kernels enqueue on.
const ON_DEVICE: u64 = 4;

/// The smallest staging ring that a queue may ask for.
const MIN_STAGING_BYTES: usize = 4096;

impl QueueFlags {
    /// Flags from the C interface.
    #[doc(hidden)]
    pub fn parse(bits: u64) -> Result<Self> {
        let flags = Self::from_bits(bits & !ON_DEVICE).ok_or_else(
            || error!(InvalidValue, "the queue flags are {bits:#x}"; "only the flags up to 0x20 exist"),
        )?;
        ensure!(bits & ON_DEVICE == 0, else NotSupported,
            "the queue flags hold ON_DEVICE"; "kernels cannot enqueue work on Wharf's queues");
        Ok(flags)
    }

    /// These flags with `changed` turned on or off, on a queue that exists already.
    #[doc(hidden)]
    pub fn switched(mut self, changed: Self, on: bool) -> Result<Self> {
        ensure!((Self::OUT_OF_ORDER | Self::PROFILING | Self::COPY_ENGINES_ONLY).contains(changed),
            else InvalidValue,
            "the flags to switch are {:#x}", changed.bits();
            "only OUT_OF_ORDER, PROFILING and COPY_ENGINES_ONLY can change after a queue is made");
        self.set(changed, on);
        Ok(self)
    }
}

/// The settings of a new queue. Start from the default, and set what should differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueOptions {
    /// How it behaves.
    pub flags: QueueFlags,
    /// The priority of its stream.
    pub priority: Priority,
    /// Bytes of staging for its transfers, at least 4096, in place of the runtime's setting.
    pub staging_bytes: Option<usize>,
    /// The multiprocessors that its kernels are confined to, from 1 to the device's count. The
    /// driver may round that up. Such a queue is always `NON_BLOCKING`, as CUDA demands. HIP
    /// still orders it with the null stream, and gives it normal priority.
    pub compute_units: Option<u32>,
}

impl QueueOptions {
    /// These options with other flags.
    #[must_use]
    pub const fn with_flags(self, flags: QueueFlags) -> Self {
        Self { flags, ..self }
    }

    /// These options with another priority.
    #[must_use]
    pub const fn with_priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    /// These options with staging of their own size.
    #[must_use]
    pub const fn with_staging_bytes(self, bytes: usize) -> Self {
        Self { staging_bytes: Some(bytes), ..self }
    }

    /// These options, confined to some multiprocessors.
    #[must_use]
    pub const fn with_compute_units(self, count: u32) -> Self {
        Self { compute_units: Some(count), ..self }
    }

    /// Options from the `(name, value)` pairs of the C interface, without the terminating 0.
    #[doc(hidden)]
    pub fn parse(properties: impl Iterator<Item = (cty::int64_t, cty::int64_t)>) -> Result<Self> {
        let (mut options, mut seen) = (Self::default(), 0u8);
        for (name, value) in properties {
            let bad = |what, rule| error!(InvalidValue, "{what} is {value}"; rule);
            ensure!((1..=4).contains(&name), else InvalidValue,
                "a queue property's name is {name}"; "the names run from 1 to 4");
            ensure!(seen & 1 << name == 0, else InvalidValue,
                "queue property {name} is given twice");
            seen |= 1 << name;
            match name {
                1 => options.flags = QueueFlags::parse(value as u64)?,
                2 => {
                    let levels = [Priority::Normal, Priority::Medium, Priority::High];
                    let level = levels.into_iter().find(|&level| level as i64 == value);
                    options.priority =
                        level.ok_or_else(|| bad("the priority", "it must be 0, 1 or 2"))?;
                }
                3 => {
                    let bytes =
                        usize::try_from(value).map_err(|_| bad("the staging size", STAGING_RULE));
                    options.staging_bytes = Some(bytes?);
                }
                _ => {
                    let count = u32::try_from(value).map_err(|_| bad("compute_units", UNITS_RULE));
                    options.compute_units = Some(count?);
                }
            }
        }
        Ok(options)
    }

    /// The flags that a queue with these options starts with.
    #[doc(hidden)]
    pub fn implied_flags(&self) -> QueueFlags {
        self.compute_units.map_or(self.flags, |_| self.flags | QueueFlags::NON_BLOCKING)
    }

    /// Checks the options against a device, and returns the options of the queue's streams.
    #[doc(hidden)]
    pub fn stream_options(&self, multiprocessors: u32) -> Result<StreamOptions> {
        QueueFlags::parse(self.flags.bits())?;
        self.staging_bytes.map(check_staging).transpose()?;
        if let Some(count) = self.compute_units.filter(|n| !(1..=multiprocessors).contains(n)) {
            return Err(
                error!(InvalidValue, "compute_units is {count} of {multiprocessors}"; UNITS_RULE),
            );
        }
        let non_blocking = self.implied_flags().contains(QueueFlags::NON_BLOCKING);
        Ok(StreamOptions {
            priority: self.priority,
            non_blocking,
            compute_units: self.compute_units,
        })
    }
}

/// Checks the size of a ring.
pub fn check_staging(bytes: usize) -> Result<usize> {
    ensure!((MIN_STAGING_BYTES..=isize::MAX as usize / 2).contains(&bytes), else InvalidValue,
        "the staging size is {bytes}"; STAGING_RULE);
    Ok(bytes)
}

const STAGING_RULE: &str = "it must be at least 4096 bytes, and fit the address space";
const UNITS_RULE: &str = "it must be from 1 to the device's count of multiprocessors";

/// Applies OpenCL's protocol to a query whose answer has `needed` bytes. `size` is that of the
/// caller's buffer, if there is one. Returns whether to write the answer.
pub fn wants_answer(needed: usize, size: Option<usize>) -> Result<bool> {
    match size {
        Some(size) if size < needed => {
            Err(error!(InvalidValue, "size is {size} and the value has {needed} bytes";
                "the buffer must hold the whole value"))
        }
        _ => Ok(size.is_some()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Status;

    fn options(properties: &[(i64, i64)]) -> Result<QueueOptions, Status> {
        let checked = |options: QueueOptions| options.stream_options(8).map(|_| options);
        QueueOptions::parse(properties.iter().copied()).and_then(checked).map_err(|e| e.status())
    }

    #[test]
    fn every_property_is_read() {
        let expected = QueueOptions::default()
            .with_flags(QueueFlags::PROFILING | QueueFlags::NON_BLOCKING)
            .with_priority(Priority::High)
            .with_staging_bytes(8192)
            .with_compute_units(8);
        assert_eq!(options(&[(4, 8), (1, 18), (3, 8192), (2, 2)]), Ok(expected));
    }

    #[test]
    fn a_bad_property_is_an_invalid_value() {
        let wide = (1 << 32) + 1;
        for bad in [
            (5, 0),
            (-1, 0),
            (1, 64),
            (1, 68),
            (2, 3),
            (2, wide),
            (3, -1),
            (3, 16),
            (4, 0),
            (4, 9),
            (4, wide),
        ] {
            assert_eq!(options(&[bad]), Err(Status::InvalidValue), "{bad:?}");
        }
        assert_eq!(options(&[(2, 1), (2, 1)]), Err(Status::InvalidValue));
    }

    #[test]
    fn a_queue_on_the_device_is_not_supported() {
        assert_eq!(options(&[(1, 5)]), Err(Status::NotSupported));
    }

    #[test]
    fn only_some_flags_can_be_switched() {
        let flags = QueueFlags::NON_BLOCKING;
        assert_eq!(flags.switched(QueueFlags::PROFILING, true), Ok(flags | QueueFlags::PROFILING));
        assert!(flags.switched(flags, false).is_err());
    }

    #[test]
    fn a_query_needs_room_unless_it_asks_only_for_the_size() {
        assert_eq!([wants_answer(4, None), wants_answer(4, Some(4))], [Ok(false), Ok(true)]);
        assert_eq!(wants_answer(4, Some(3)).unwrap_err().status(), Status::InvalidValue);
    }
}

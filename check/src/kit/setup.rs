//! The configurations in which a transfer must be correct. Each changes the path that it takes.

use std::time::Duration;

use wharf::Config;
use wharf_core::error;
use wharf_core::plan::{StreamingTuning, Tuning};
use wharf_core::platform::Heap;

use super::{Context, Detail, Fixture, KIB, Verdict};

/// Settings for a runtime, and limits of its driver.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    /// The setup's name, which is used as the suffix of a case's name.
    pub name: &'static str,
    /// The change that the setup makes to the runtime's settings.
    pub change: fn(Config) -> Config,
    /// The largest pinned allocation that the driver allows the runtime.
    pub pin_limit: usize,
}

impl Setup {
    /// The default settings, as an application gets them.
    pub const DEFAULT: Self = Self::new("by_default", |config| config);
    /// A ring so small that a payload of a few KiB spans many pieces, slots and wrap-arounds.
    pub const TINY: Self = Self::new("through_a_tiny_ring", tiny);

    /// Every setup.
    pub const ALL: [Self; 10] = [
        Self::DEFAULT,
        Self::new("without_flags", Config::without_flags),
        Self::new("without_kernels", Config::without_kernels),
        Self::new("without_workers", |config| config.with_threads(0)),
        Self::TINY,
        Self::new("through_a_tiny_ring_without_flags", |config| tiny(config).without_flags()),
        Self::new("through_a_tiny_ring_without_kernels", |config| tiny(config).without_kernels()),
        Self::new("through_a_tiny_ring_without_workers", |config| tiny(config).with_threads(0)),
        Self { pin_limit: 100 * KIB, ..Self::new("with_little_pinned", |config| config) },
        Self { pin_limit: 0, ..Self::new("with_nothing_pinned", tiny) },
    ];

    const fn new(name: &'static str, change: fn(Config) -> Config) -> Self {
        Self { name, change, pin_limit: usize::MAX }
    }

    /// Starts a runtime with this setup.
    pub fn fixture(self, context: &Context) -> Verdict<Fixture> {
        context.fixture_with(self.change).map(|fixture| self.limit(fixture))
    }

    /// Applies this setup's pinning limit to a fixture's driver.
    #[must_use]
    pub fn limit(self, fixture: Fixture) -> Fixture {
        fixture.spy.rule(move |seen| match seen.detail {
            Detail::Allocation(Heap::Pinned, bytes) if bytes > self.pin_limit => {
                Err(error!(MemoryError, "the case refuses to pin {bytes} bytes"))
            }
            _ => Ok(()),
        });
        fixture
    }

    /// Thresholds so low that a small payload is treated as a large one.
    pub const fn tiny_tuning() -> Tuning {
        Tuning {
            vendor_block_bytes: 32,
            in_place_blocks: 8,
            vendor_upload_bytes: 64,
            vendor_cold_upload_bytes: 64,
            vendor_rows: 8,
            vendor_cold_bytes: 0,
            wake_bytes: 512,
            bounce_bytes: [2 * KIB; 2],
            small_bytes: 512,
            thread_bytes: 256,
            woken_thread_bytes: 256,
            piece_grain_bytes: 64,
            max_piece_bytes: 512,
            slot_gap_bytes: 64,
            flag_gap_bytes: 128,
            callback_gap_bytes: 256,
            uncached_upload_bytes: 4 * KIB,
            uncached_download_bytes: 4 * KIB,
            link_blocks: 2,
            streaming: StreamingTuning {
                least_bytes: 512,
                least_download_bytes: 2 * KIB,
                least_pinned_bytes: 2 * KIB,
                least_copied_bytes: 512,
                least_cold_bytes: 2 * KIB,
                least_piece_bytes: [64; 2],
                blocks: [2, 3],
                // A stand-in driver starts a kernel on a thread, which may have to wait for a core.
                start_timeout: Duration::from_millis(20),
                ..Tuning::DISCRETE.streaming
            },
            ..Tuning::DISCRETE
        }
    }
}

fn tiny(config: Config) -> Config {
    config.with_threads(3).with_staging_bytes(4 * KIB).tuning(Setup::tiny_tuning())
}

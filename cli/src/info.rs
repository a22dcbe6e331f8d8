//! `wharf info`: the runtime's report, for people and for programs.

use std::env::consts::{ARCH, OS};
use std::fmt;
use std::time::UNIX_EPOCH;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use wharf::{Backend, PoolStatus, Properties, Report, VERSION, Wait, Wharf, raw};

use crate::failure::Result;
use crate::machine::{self, NoGpu};
use crate::output::Output;

pub(crate) fn run(output: Output) -> Result<()> {
    output.document(&Info::of(&machine::open(output)?))
}

/// A description of the machine.
#[derive(Debug)]
pub(crate) struct Info {
    pub(crate) report: Report,
    pub(crate) no_gpu: Option<NoGpu>,
    wait: Wait,
}

impl Info {
    pub(crate) fn of(wharf: &Wharf) -> Self {
        let no_gpu = (wharf.backend() == Backend::Host).then(NoGpu::explain);
        Self { report: wharf.report(), no_gpu, wait: raw::settings(wharf).wait }
    }
}

impl fmt::Display for Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.no_gpu.iter().try_for_each(|no_gpu| writeln!(f, "{no_gpu}\n"))?;
        write!(f, "{}\nWaits: {}", self.report, self.wait)
    }
}

impl Serialize for Info {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { report, wait, .. } = self;
        json!({
            "version": VERSION,
            "build": if cfg!(debug_assertions) { "debug" } else { "release" },
            "architecture": ARCH,
            "os": OS,
            "backend": report.backend.to_string(),
            "driver_version": report.driver_version.as_ref().ok().copied().map(dotted),
            "packers": report.packers,
            "threads": report.threads,
            "staging_bytes": report.staging_bytes,
            "wait": wait.to_string(),
            "devices": report.devices.iter().zip(&report.pools).enumerate().map(device).collect::<Value>(),
            "warnings": report.warnings,
            "unix_time": report.time.duration_since(UNIX_EPOCH).ok().map(|time| time.as_secs()),
        })
        .serialize(serializer)
    }
}

fn device((index, (device, pool)): (usize, (&Properties, &PoolStatus))) -> Value {
    json!({
        "index": index,
        "name": device.name(),
        "architecture": device.architecture(),
        "pci_address": Some(device.pci_address.as_str()).filter(|address| !address.is_empty()),
        "memory_bytes": device.memory_bytes,
        "clock_khz": device.clock_khz,
        "capability": dotted(device.capability),
        "multiprocessors": device.multiprocessors,
        "threads_per_block": device.threads_per_block,
        "threads_per_multiprocessor": device.threads_per_multiprocessor,
        "shared_bytes_per_block": device.shared_bytes_per_block,
        "shared_bytes_per_block_opt_in": device.shared_bytes_per_block_opt_in,
        "shared_bytes_per_multiprocessor": device.shared_bytes_per_multiprocessor,
        "integrated": device.integrated,
        "managed_memory": device.managed_memory,
        "pool": {
            "enabled": pool.options.enabled,
            "native": pool.native,
            "initial_bytes": pool.options.initial_bytes,
            "max_bytes": pool.options.max_bytes,
        },
    })
}

fn dotted((major, minor): (u32, u32)) -> String {
    format!("{major}.{minor}")
}

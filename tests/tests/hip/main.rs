//! The HIP shim against AMD's headers and libraries, and on stand-ins built from those headers.
//! `.ci/hip` fetches what this needs, and runs it.

mod declarations;
mod events;
mod gateway;
mod memory;
mod queues;
mod starting;

use std::path::{Path, PathBuf};

use wharf::{Backend, Config, Queue, Result, Wharf};
use wharf_core::{Handle, Stream};
use wharf_tests::{Controls, Standin, assert_fails};

/// The major versions of ROCm.
const VERSIONS: [u32; 3] = [5, 6, 7];

/// Where AMD's own files of a version are.
fn rocm(version: u32) -> PathBuf {
    Path::new(env!("WHARF_ROCM")).join(version.to_string())
}

fn config() -> Config {
    Config::new().with_backend(Backend::Hip).with_threads(2)
}

fn stream_of(queue: &Queue) -> Result<Stream> {
    Ok(Stream { device: queue.device().index(), handle: Handle(queue.raw_stream()?) })
}

/// Runs `body` with a queue of device 0, and checks that Wharf leaves nothing behind: no object,
/// and no error that the application would take for its own.
#[track_caller]
fn with(
    standin: Standin,
    config: Config,
    body: impl FnOnce(&Wharf, &Queue, &Controls) -> Result<()>,
) {
    standin.run(|controls| {
        let wharf = Wharf::with_config(&config)?;
        body(&wharf, &wharf.device(0)?.queue()?, controls)?;
        drop(wharf);
        assert_eq!((controls.leaks(), controls.take_hip_error()), (vec![], 0));
        Ok(())
    });
}

/// As [`with`], on a machine of three devices under each version.
#[track_caller]
fn on_each(body: impl Fn(&Wharf, &Queue, &Controls) -> Result<()>) {
    for version in VERSIONS {
        with(Standin::hip(version).set(wharf_tests::Setting::Devices(3)), config(), &body);
    }
}

//! The runtime on the stand-in driver: what only a driver that counts calls, holds its streams and
//! fails on demand can show. The conformance suite has the rest.

mod batches;
mod capture;
mod casts;
mod cyclic;
mod failures;
mod handles;
mod images;
mod integrated;
mod lifetime;
mod memory;
mod order;
mod pools;
mod process;
mod sharing;
mod starting;
mod waits;

use std::sync::atomic::{AtomicU32, Ordering::Release};
use std::thread;
use std::time::Duration;

use wharf::{Backend, Config, PinnedBuffer, Queue, Result, Wharf, raw};
use wharf_core::{Handle, Stream};
use wharf_tests::{Controls, Standin, assert_fails};

/// Words in a transfer that goes several times round the ring of [`config`].
const STAGED: usize = 1 << 20;

const OUT_OF_MEMORY: u32 = 2;
const UNKNOWN_ERROR: u32 = 999;

/// Workers and a ring that do not depend on the machine, and routes that do not depend on timing.
fn config() -> Config {
    Config::new()
        .with_backend(Backend::Cuda)
        .with_threads(2)
        .with_staging_bytes(1 << 20)
        .without_streaming()
}

/// The three ways in which an async transfer's slots change hands.
fn sync_methods() -> [Config; 3] {
    [config(), config().without_flags(), config().with_threads(0)]
}

/// Runs `body` with a queue of device 0, and checks that the runtime's end leaves nothing behind.
#[track_caller]
fn on(standin: Standin, body: impl FnOnce(&Wharf, &Queue, &Controls) -> Result<()>) {
    with(standin, &config(), body);
}

/// As [`on`], with other settings.
#[track_caller]
fn with(
    standin: Standin,
    config: &Config,
    body: impl FnOnce(&Wharf, &Queue, &Controls) -> Result<()>,
) {
    standin.run(|controls| {
        let wharf = Wharf::with_config(config)?;
        body(&wharf, &wharf.device(0)?.queue()?, controls)?;
        drop(wharf);
        assert_eq!(controls.leaks(), []);
        Ok(())
    });
}

/// Words that differ from each other, and from 0.
fn words(len: usize) -> Vec<u32> {
    (1..=len as u32).collect()
}

fn stream_of(queue: &Queue) -> Result<Stream> {
    Ok(Stream { device: queue.device().index(), handle: Handle(queue.raw_stream()?) })
}

/// Holds a queue's stream still, as a kernel of the application's would, until it is opened.
struct Gate(PinnedBuffer<u32>);

impl Gate {
    fn close(wharf: &Wharf, queue: &Queue) -> Result<Self> {
        let gate = Self(queue.pinned_zeros(1)?);
        // SAFETY: the stream is live, and each test waits for it before the gate goes.
        unsafe { raw::platform(wharf)?.stream_wait_value(stream_of(queue)?, gate.flag(), 1) }?;
        Ok(gate)
    }

    fn flag(&self) -> &AtomicU32 {
        // SAFETY: the word is aligned, and is used in no other way.
        unsafe { AtomicU32::from_ptr(self.0.as_ptr().cast_mut()) }
    }

    fn open(&self) {
        self.flag().store(1, Release);
    }
}

/// Gives other threads the time to do what they must not. A slow machine can only hide a fault.
fn linger() {
    thread::sleep(Duration::from_millis(50));
}

/// Returns once another thread has made `ready` true. The process's alarm ends a wait in vain.
fn until(ready: impl Fn() -> bool) {
    while !ready() {
        thread::sleep(Duration::from_millis(1));
    }
}

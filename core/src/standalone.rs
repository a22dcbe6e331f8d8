//! Whole transfers for a program with no operating system: its own driver, a buffer, one thread.

use core::fmt;

use crate::execute::{Alone, Direct, Executor, Job};
use crate::layout::{Layout, Strided};
use crate::plan::{Mode, Plan, Situation, Staging, Start};
use crate::platform::Memory;
use crate::sides::Sides;
use crate::{Abilities, Driver, Request, Result, Stream, error};

/// Moves strided arrays between the processor's memory and a device's, through a staging buffer.
///
/// The processor packs and unpacks, so the device needs only to copy to and from that buffer.
pub struct Stager<'a> {
    executor: Executor<'a>,
    abilities: Abilities,
    staging: &'a mut [u8],
}

impl<'a> Stager<'a> {
    /// A stager on one stream of a driver. The buffer may have any size above 0; a larger one means
    /// fewer copies.
    ///
    /// # Safety
    ///
    /// The stream stays live, and its device has these abilities and can reach the buffer.
    pub unsafe fn new(
        driver: &'a dyn Driver,
        stream: Stream,
        abilities: Abilities,
        staging: &'a mut [u8],
    ) -> Result<Self> {
        if staging.is_empty() {
            return Err(error!(InvalidSize, "staging is empty"; "a transfer needs some room"));
        }
        let abilities = Abilities { kernels: false, copies_pageable: false, ..abilities };
        Ok(Self { executor: Executor { driver, stream, functions: None }, abilities, staging })
    }

    /// Copies from the processor's memory to the device's, after the stream's earlier work, and
    /// returns when the destination holds the data.
    ///
    /// # Safety
    ///
    /// The processor can read the source's elements, the device can write the destination's, the
    /// two share no byte, and nothing else writes either during the call.
    pub unsafe fn set(&mut self, request: &Request) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.run(request, Memory::Pageable, Memory::Device(self.executor.stream.device)) }
    }

    /// Copies from the device's memory to the processor's, as [`set`](Self::set) does the reverse.
    ///
    /// # Safety
    ///
    /// As for `set`, with the device reading and the processor writing.
    pub unsafe fn get(&mut self, request: &Request) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.run(request, Memory::Device(self.executor.stream.device), Memory::Pageable) }
    }

    /// # Safety
    ///
    /// The request's sides are valid, apart, and in these kinds of memory.
    unsafe fn run(&mut self, request: &Request, src: Memory, dst: Memory) -> Result<()> {
        let Executor { driver, stream, .. } = self.executor;
        let sides = Sides::on(stream.device, src, dst);
        let situation = Situation::new(sides, Mode::Blocking, self.abilities, self.staging.len());
        let layout = Strided::new(request, situation.lead());
        let plan = Plan::new(&layout.summary(self.abilities.max_pitch), &situation)?;
        // SAFETY: these abilities make every transfer pass through the buffer, which is borrowed
        // here. The caller vouches for the sides, and `new` was promised the stream.
        unsafe {
            if plan.start == Start::AfterWait {
                driver.wait_stream(stream)?;
            }
            let job = Job::new(layout, plan, Staging::ring(self.staging.as_mut_ptr()));
            Direct::run(&self.executor, &job, &Alone, &[])
        }
    }
}

impl fmt::Debug for Stager<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stager").field("stream", &self.executor.stream).finish_non_exhaustive()
    }
}

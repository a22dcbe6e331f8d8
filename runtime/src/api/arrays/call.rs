//! Submits the requests of one call with few waits, and with no member on a slower route.
//!
//! Small copies form a batch for each pair of memory kinds. A batch cannot convert, so in a
//! blocking call the calling thread converts the small casts, and their results form a batch too.
//! Other members are enqueued and share one wait, unless they are faster in a blocking transfer.

use std::mem;

use wharf_core::cast::{CastRequest, Processor};
use wharf_core::layout::{Layout, Leg, Side};
use wharf_core::pack::Stores;
use wharf_core::plan::Mode;
use wharf_core::platform::Memory;
use wharf_core::sides::{Direction, Sides};
use wharf_core::transfer::Transfer;
use wharf_core::{Request, Result};

use crate::Queue;
use crate::api::batch::Members;
use crate::engine::Allocation;
use crate::submit::Operation;

/// A copy of this size reaches the link's speed alone, and keeps the route that suits its layout.
const UNBATCHED_BYTES: usize = 16 << 20;
/// The most members in one batch, which bounds the memory of its table.
const BATCH_MEMBERS: usize = 1 << 14;
/// A batch costs the upload of its table and a launch. Fewer members than this do not repay that.
const FEW_MEMBERS: usize = 4;
/// A cast that uploads this much stays blocking, so that it can be streamed. Its wait is a small
/// part of its time.
const UNBUFFERED_BYTES: usize = 1 << 20;
/// Small casts are submitted once their buffer has this size, so that it stays in a core's cache.
const CAST_BUFFER_BYTES: usize = 1 << 20;
/// Each cast's place in that buffer suits the widest word of a kernel.
const CAST_ALIGNMENT: usize = 16;

/// The requests that one call has collected, and the waits that it owes. If an error or a panic drops
/// it before it has finished, it waits for the queue's transfers.
///
/// Each unsafe method has the contract of [`Queue::transfer_arrays`], for every request so far.
pub(super) struct Call<'a> {
    queue: &'a Queue,
    mode: Mode,
    /// Whether the call blocks and has several members, which can then share their waits.
    shares_waits: bool,
    copies: Vec<Request>,
    uploads: SmallCasts,
    downloads: SmallCasts,
    /// Whether the work from before the call is known to have finished.
    earlier_work_is_done: bool,
    /// Whether a blocking call has enqueued a member without waiting for it.
    must_wait: bool,
    is_finished: bool,
}

/// Casts in one direction across the link, each with its offset in a dense buffer on the host. The
/// buffer holds their elements in the type of the device's side.
#[derive(Default)]
struct SmallCasts {
    casts: Vec<(CastRequest, usize)>,
    buffer_bytes: usize,
}

impl<'a> Call<'a> {
    pub(super) fn new(queue: &'a Queue, mode: Mode, members: usize) -> Result<Self> {
        let shares_waits = mode == Mode::Blocking && members > 1;
        if shares_waits {
            // A member that is only enqueued would otherwise become a part of the graph.
            queue.refuse_capture("a blocking transfer")?;
        }
        Ok(Self {
            queue,
            mode,
            shares_waits,
            copies: Vec::new(),
            uploads: SmallCasts::default(),
            downloads: SmallCasts::default(),
            earlier_work_is_done: false,
            must_wait: false,
            is_finished: false,
        })
    }

    /// Submits a large copy, or keeps a small one for a batch.
    ///
    /// # Safety
    ///
    /// See [`Call`].
    pub(super) unsafe fn add_copy(&mut self, copy: Request) -> Result<()> {
        if copy.payload_bytes() >= UNBATCHED_BYTES {
            // SAFETY: the caller's contract is the same.
            return unsafe { self.submit_copy(&copy) };
        }
        self.copies.push(copy);
        if self.copies.len() < BATCH_MEMBERS {
            return Ok(());
        }
        let copies = mem::take(&mut self.copies);
        // SAFETY: the caller's contract is the same.
        unsafe { self.submit_copies(&copies) }
    }

    /// Submits a cast, or keeps a small one for a batch.
    ///
    /// # Safety
    ///
    /// See [`Call`].
    pub(super) unsafe fn add_cast(&mut self, cast: CastRequest) -> Result<()> {
        if !self.shares_waits {
            // SAFETY: the caller's contract is the same.
            return unsafe { self.submit(&cast, self.mode) };
        }
        let sides = self.locate(&cast)?;
        let crosses_link = sides.src.is_host() != sides.dst.is_host();
        if let Some(host) = Processor::host_side(&sides).filter(|_| crosses_link)
            && self.is_small(&cast, host)?
        {
            // SAFETY: the caller's contract is the same, and that side is host memory.
            return unsafe { self.add_small_cast(&cast, host) };
        }
        let mode = match (sides.src, sides.dst) {
            (Memory::Pageable, Memory::Device(_)) if cast.bytes(Side::Dst) < UNBUFFERED_BYTES => {
                self.wait_for_earlier_work()?;
                Mode::Buffered
            }
            _ if is_within_device(&sides) => Mode::Async,
            _ => Mode::Blocking,
        };
        // SAFETY: the caller's contract is the same, and no earlier work writes a buffered source.
        unsafe { self.submit(&cast, mode) }
    }

    /// Submits what is left. A blocking call then waits for all its members.
    ///
    /// # Safety
    ///
    /// See [`Call`].
    pub(super) unsafe fn finish(mut self) -> Result<()> {
        let copies = mem::take(&mut self.copies);
        // SAFETY: the caller's contract is the same.
        unsafe {
            self.submit_small_casts(Side::Src)?;
            self.submit_small_casts(Side::Dst)?;
            self.submit_copies(&copies)?;
        }
        if self.must_wait {
            self.queue.wait()?;
        }
        self.is_finished = true;
        Ok(())
    }

    /// Whether the calling thread would convert the cast with no help, even if it went alone.
    fn is_small(&self, cast: &CastRequest, host: Side) -> Result<bool> {
        let gpu = self.queue.device().gpu()?;
        let summary = cast.layout(host).summary(gpu.abilities().max_pitch);
        let work_bytes = summary.pattern(host).footprint_bytes.max(cast.bytes(host.other()));
        Ok(work_bytes < gpu.tuning.small_bytes)
    }

    const fn small_casts(&mut self, host: Side) -> &mut SmallCasts {
        match host {
            Side::Src => &mut self.uploads,
            Side::Dst => &mut self.downloads,
        }
    }

    /// # Safety
    ///
    /// See [`Call`]. The cast's `host` side is host memory, and its other side is not.
    unsafe fn add_small_cast(&mut self, cast: &CastRequest, host: Side) -> Result<()> {
        let SmallCasts { casts, buffer_bytes } = self.small_casts(host);
        casts.push((cast.sorted(host), *buffer_bytes));
        *buffer_bytes += cast.bytes(host.other()).next_multiple_of(CAST_ALIGNMENT);
        if *buffer_bytes < CAST_BUFFER_BYTES && casts.len() < BATCH_MEMBERS {
            return Ok(());
        }
        // SAFETY: the caller's contract is the same.
        unsafe { self.submit_small_casts(host) }
    }

    /// Converts between the casts' `host` sides and a buffer, which crosses the link as a batch.
    ///
    /// # Safety
    ///
    /// See [`Call`].
    unsafe fn submit_small_casts(&mut self, host: Side) -> Result<()> {
        let SmallCasts { casts, buffer_bytes } = mem::take(self.small_casts(host));
        if casts.len() < FEW_MEMBERS {
            // SAFETY: the caller's contract is the same.
            return casts.iter().try_for_each(|(cast, _)| unsafe { self.submit(cast, self.mode) });
        }
        let (buffer, device) = (Allocation::pageable(buffer_bytes)?, host.other());
        let placed = casts.iter().map(|(cast, at)| (cast, buffer.start().wrapping_add(*at)));
        let copies: Vec<_> =
            placed.clone().map(|(cast, place)| cast.copy_of(device, place)).collect();
        let convert = |(cast, place): (&CastRequest, _)| {
            let mut cast = cast.with_dense(device, place);
            cast.convert_at(host, None);
            let payload = 0..cast.bytes(device);
            // SAFETY: the caller vouches for the host's side, which the queue's earlier work has
            // finished with by now. The other side is the cast's own part of the buffer.
            unsafe { cast.layout(host).move_on_host(Leg::Direct, payload, Stores::Cached) };
        };
        if host == Side::Src {
            self.wait_for_earlier_work()?;
            placed.clone().for_each(convert);
        }
        // SAFETY: the caller vouches for the device's sides. In a blocking call, copies to or from
        // the host have ended when this returns, so the buffer outlives them.
        unsafe { self.submit_copies(&copies) }?;
        if host == Side::Dst {
            placed.for_each(convert);
        }
        Ok(())
    }

    /// Submits the copies in as few batches as their memory and their overlaps allow.
    ///
    /// # Safety
    ///
    /// See [`Call`].
    unsafe fn submit_copies(&mut self, copies: &[Request]) -> Result<()> {
        match copies {
            [] => return Ok(()),
            // SAFETY: the caller's contract is the same.
            [copy] => return unsafe { self.submit_copy(copy) },
            _ => {}
        }
        let mut members = Members::default();
        copies.iter().try_for_each(|copy| members.push(copy.clone()))?;
        let batch = members.batch()?;
        if batch.check_memory(self.queue).is_err() {
            let groups = self.group_by_memory(copies)?;
            if groups.len() > 1 {
                // SAFETY: the caller's contract is the same.
                return groups.iter().try_for_each(|group| unsafe { self.submit_part(group) });
            }
        } else if batch.check_disjoint().is_ok() {
            // SAFETY: the caller vouches for the members, and they are disjoint.
            return unsafe { self.submit(&batch, self.mode) };
        }
        // Halving soon separates a few members that overlap, such as a model's tied weights.
        let (first, second) = copies.split_at(copies.len() / 2);
        // SAFETY: the caller's contract is the same.
        unsafe { self.submit_part(first).and_then(|()| self.submit_part(second)) }
    }

    /// Submits some of the copies that could not all form one batch.
    ///
    /// # Safety
    ///
    /// See [`Call`].
    unsafe fn submit_part(&mut self, copies: &[Request]) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe {
            match copies.len() < FEW_MEMBERS {
                true => copies.iter().try_for_each(|copy| self.submit_copy(copy)),
                false => self.submit_copies(copies),
            }
        }
    }

    /// Groups the copies by the memory of their sides. A batch may mix all kinds of host memory.
    fn group_by_memory(&self, copies: &[Request]) -> Result<Vec<Vec<Request>>> {
        let (mut kinds, mut groups) = (Vec::new(), Vec::<Vec<_>>::new());
        for copy in copies {
            let Sides { src, dst, .. } = self.locate(copy)?;
            let kind = [src, dst].map(|memory| (!memory.is_host()).then_some(memory));
            match kinds.iter().position(|&known| known == kind) {
                Some(index) => groups[index].push(copy.clone()),
                None => {
                    kinds.push(kind);
                    groups.push(vec![copy.clone()]);
                }
            }
        }
        Ok(groups)
    }

    /// # Safety
    ///
    /// See [`Call`].
    unsafe fn submit_copy(&mut self, copy: &Request) -> Result<()> {
        let enqueues = self.shares_waits && is_within_device(&self.locate(copy)?);
        // SAFETY: the caller's contract is the same.
        unsafe { self.submit(copy, if enqueues { Mode::Async } else { self.mode }) }
    }

    /// # Safety
    ///
    /// See [`Call`].
    unsafe fn submit<'o>(&mut self, operation: impl Into<Operation<'o>>, mode: Mode) -> Result<()> {
        self.must_wait |= mode != self.mode;
        // SAFETY: the caller's contract is the same. A blocking call waits before it returns.
        unsafe { self.queue.transfer(Direction::Copy, operation, mode) }
    }

    fn locate(&self, transfer: &impl Transfer) -> Result<Sides> {
        let gpu = self.queue.device().gpu()?;
        Sides::find(&*gpu.platform, gpu.index, Direction::Copy, transfer)
    }

    /// Must precede a read of a source outside the queue's order, since earlier work may write it.
    fn wait_for_earlier_work(&mut self) -> Result<()> {
        if !mem::replace(&mut self.earlier_work_is_done, true) {
            let streams = self.queue.streams()?.clone();
            streams.join()?.begin(Mode::Blocking).wait_for_earlier_work()?;
        }
        Ok(())
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if !self.is_finished {
            // The call is already reporting an earlier error.
            let _ = self.queue.close();
        }
    }
}

/// Whether the host has no part in a transfer, which then takes the same route in any mode.
fn is_within_device(sides: &Sides) -> bool {
    [sides.src, sides.dst] == [Memory::Device(sides.device); 2]
}

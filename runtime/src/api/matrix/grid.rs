//! Block-cyclic transfers: each device's share is a few strided transfers on its own queue.

use bytemuck::Pod;
use wharf_core::layout::Side;
use wharf_core::matrix::{Distribution, Share};
use wharf_core::plan::Mode;
use wharf_core::platform::Memory;
use wharf_core::quantity::Counted;
use wharf_core::sides::{Direction, Sides};
use wharf_core::{Request, Result, ensure};

use super::views::{extents, stored};
use crate::engine::{Completion, visit_all};
use crate::os::heap;
use crate::submit::{Submission, submit};
use crate::{Queue, View, ViewMut};

/// A distribution, with a queue for each of its devices. It moves a matrix on the host to and from
/// the devices' shares, with all the devices working at the same time.
///
/// Each share is a matrix of its [`local_shape`](Distribution::local_shape). All have contiguous
/// columns. If any share is refused, nothing is written.
///
/// ```
/// # use wharf::{Backend, Config, Wharf};
/// # let wharf = Wharf::private(&Config::new().with_backend(Backend::Host).with_host_devices(2))?;
/// use wharf::View;
/// use wharf::matrix::{DeviceGrid, Distribution};
///
/// let queues = [wharf.device(0)?.queue()?, wharf.device(1)?.queue()?];
/// let grid = DeviceGrid::new(Distribution::by_columns(2, 2)?, &queues)?;
/// let (a, mut left, mut right) = ([0, 1, 2, 3, 4], queues[0].zeros(3)?, queues[1].zeros(2)?);
/// grid.set(View::matrix(&a, 1, 5, 1)?, [left.matrix_mut(1, 3, 1)?, right.matrix_mut(1, 2, 1)?])?;
/// assert_eq!(queues[0].download(&left)?, [0, 1, 4]);
/// # Ok::<(), wharf::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DeviceGrid {
    distribution: Distribution,
    queues: Vec<Queue>,
}

impl DeviceGrid {
    /// A grid whose device `d` is that of `queues[d]`. A device may appear more than once.
    pub fn new(distribution: Distribution, queues: &[Queue]) -> Result<Self> {
        check_count("queue", queues.len(), distribution)?;
        Ok(Self { distribution, queues: heap::collect(queues.iter().cloned())? })
    }

    /// Its distribution.
    pub const fn distribution(&self) -> Distribution {
        self.distribution
    }

    /// Its queues.
    pub fn queues(&self) -> &[Queue] {
        &self.queues
    }

    /// Distributes a matrix, after each queue's earlier work, and returns when all devices hold
    /// their shares.
    pub fn set<'a, 'b, T: Pod>(
        &self,
        whole: View<'a, T>,
        shares: impl IntoIterator<Item = ViewMut<'b, T>>,
    ) -> Result<()> {
        let shares = self.shares(Direction::Set, whole, shares)?;
        // SAFETY: all the views are borrowed until the call returns.
        unsafe { self.transfer(Direction::Set, &shares, Mode::Blocking) }
    }

    /// Collects a matrix, after each queue's earlier work, and returns when it is complete.
    pub fn get<'a, 'b, T: Pod>(
        &self,
        shares: impl IntoIterator<Item = View<'a, T>>,
        whole: ViewMut<'b, T>,
    ) -> Result<()> {
        let shares = self.shares(Direction::Get, whole.into(), shares)?;
        // SAFETY: as for `set`.
        unsafe { self.transfer(Direction::Get, &shares, Mode::Blocking) }
    }

    /// Enqueues a [`set`](Self::set). [`Scope::set_cyclic`](crate::Scope::set_cyclic) does that safely.
    ///
    /// # Safety
    ///
    /// As for [`Queue::copy_async`], on every queue.
    pub unsafe fn set_async<'a, 'b, T: Pod>(
        &self,
        whole: View<'a, T>,
        shares: impl IntoIterator<Item = ViewMut<'b, T>>,
    ) -> Result<()> {
        let shares = self.shares(Direction::Set, whole, shares)?;
        // SAFETY: the caller's contract is the same.
        unsafe { self.transfer(Direction::Set, &shares, Mode::Async) }
    }

    /// Enqueues a [`get`](Self::get). [`Scope::get_cyclic`](crate::Scope::get_cyclic) does that safely.
    ///
    /// # Safety
    ///
    /// As for [`Queue::copy_async`], on every queue.
    pub unsafe fn get_async<'a, 'b, T: Pod>(
        &self,
        shares: impl IntoIterator<Item = View<'a, T>>,
        whole: ViewMut<'b, T>,
    ) -> Result<()> {
        let shares = self.shares(Direction::Get, whole.into(), shares)?;
        // SAFETY: the caller's contract is the same.
        unsafe { self.transfer(Direction::Get, &shares, Mode::Async) }
    }

    /// Moves each device's share, or with `Mode::Async` enqueues it. An error leaves none in flight.
    ///
    /// # Safety
    ///
    /// As for [`Queue::transfer`], on every queue.
    #[doc(hidden)]
    pub unsafe fn transfer(
        &self,
        direction: Direction,
        shares: &[Share],
        mode: Mode,
    ) -> Result<()> {
        self.check(direction, shares, mode, false)?;
        // If anything fails or panics, dropping the completions waits for the parts that were
        // enqueued.
        let mut completions =
            heap::with_capacity(shares.iter().map(|share| share.parts.len()).sum())?;
        let blocking = mode == Mode::Blocking;
        for (queue, share) in self.queues.iter().zip(shares) {
            if blocking && !share.parts.is_empty() {
                queue.barrier()?;
            }
            for part in &share.parts {
                let (operation, borrowed_from) = (part.into(), blocking.then_some(&[][..]));
                let call = Submission { operation, direction, mode: Mode::Async, borrowed_from };
                // SAFETY: the caller vouches for the memory, and a blocking call waits below.
                completions.extend(unsafe { submit(queue.state(), &call) }?);
            }
        }
        if blocking {
            return visit_all(&completions, Completion::wait);
        }
        completions.into_iter().for_each(Completion::detach);
        Ok(())
    }

    /// Returns any error that a share's transfer would be refused with, before anything is written.
    /// `borrowed` says that only Rust's borrows keep the memory valid.
    pub(crate) fn check(
        &self,
        direction: Direction,
        shares: &[Share],
        mode: Mode,
        borrowed: bool,
    ) -> Result<()> {
        for (queue, share) in self.queues.iter().zip(shares) {
            let find = |direction, request: &Request| {
                let main = &queue.streams()?.main;
                Sides::find(main.platform(), queue.device().index(), direction, request)
            };
            share.extent.iter().try_for_each(|extent| find(Direction::Set, extent).map(drop))?;
            for part in &share.parts {
                let Sides { src, dst, .. } = find(direction, part)?;
                let staged = |memory: Memory| memory.is_host() && memory != Memory::Pinned;
                if mode == Mode::Blocking || borrowed || staged(src) || staged(dst) {
                    queue.refuse_capture("a blocking transfer, or borrowed or pageable memory")?;
                }
            }
        }
        Ok(())
    }

    /// The transfers of each device, between these views.
    pub(crate) fn shares<'a, T: Pod>(
        &self,
        direction: Direction,
        whole: View<'_, T>,
        locals: impl IntoIterator<Item = impl Into<View<'a, T>>>,
    ) -> Result<Vec<Share>> {
        let locals = heap::try_collect(locals.into_iter().map(|local| Ok(*local.into().raw())))?;
        let shape @ [rows, cols] = extents("whole", whole.raw())?;
        let (size, elem_bytes) = ((rows as i64, cols as i64), size_of::<T>() as i64);
        check_count("share", locals.len(), self.distribution)?;
        let side = if direction == Direction::Set { Side::Src } else { Side::Dst };
        let share = |(device, (queue, local))| {
            let local_shape = self.distribution.local_shape(device, rows, cols);
            let sides = [
                stored::<T>(queue, "whole", whole.raw(), &shape)?,
                stored::<T>(queue, "a share", local, &local_shape)?,
            ];
            if whole.is_empty() {
                return Ok(Share::default());
            }
            self.distribution.share(device, size, elem_bytes, side, sides)
        };
        heap::try_collect(self.queues.iter().zip(&locals).enumerate().map(share))
    }
}

fn check_count(what: &'static str, count: usize, distribution: Distribution) -> Result<()> {
    ensure!(count == distribution.devices(), else InvalidSize,
        "the call has {} for {}", Counted(count, what), Counted(distribution.devices(), "device");
        "each device of a grid has one");
    Ok(())
}

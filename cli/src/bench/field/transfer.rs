//! One transfer, which either the baseline or Wharf can make on the same stream.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use wharf::{Backend, Queue, raw};
use wharf_core::plan::Mode;
use wharf_core::{BoxCopy, Request, sides};

use crate::bench::grid::{Grid, PlainLoop};
use crate::bench::vendor::{self, Vendor};
use crate::failure::{Failure, Result};
use crate::layout::{Direction, Layout};

/// Who makes a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(super) enum Route {
    /// The vendor's call, or on the host back end a plain loop.
    Baseline,
    Wharf,
}

impl Route {
    pub(super) const BOTH: [Self; 2] = [Self::Baseline, Self::Wharf];
}

/// A queue, and the vendor's calls on its stream.
#[derive(Clone)]
pub(super) struct Stream {
    pub(super) queue: Queue,
    pub(super) vendor: Vendor,
    max_pitch: usize,
}

impl Stream {
    pub(super) fn new(queue: Queue) -> Result<Self> {
        let max_pitch = raw::abilities(queue.device())?.max_pitch;
        Ok(Self { vendor: Vendor::new(&queue)?, queue, max_pitch })
    }
}

enum Baseline {
    Vendor(Vec<BoxCopy>),
    Loop(PlainLoop),
}

/// A transfer of columns, with the baseline's arguments worked out ahead.
pub(super) struct Transfer<'a> {
    stream: &'a Stream,
    layout: &'a Layout,
    direction: Direction,
    mode: Mode,
    /// The host side and the device side.
    buffers: [*mut u8; 2],
    baseline: Baseline,
}

impl<'a> Transfer<'a> {
    /// The layout is a vector of columns, and `mode` is that of Wharf's call.
    ///
    /// # Safety
    ///
    /// The host and device buffers hold their spans while the result lives, and nothing else uses
    /// them during its calls.
    pub(super) unsafe fn new(
        stream: &'a Stream,
        layout: &'a Layout,
        direction: Direction,
        mode: Mode,
        buffers @ [host, device]: [*mut u8; 2],
    ) -> Result<Self> {
        let grid = Grid::new(layout, direction, direction.order(host, device));
        let baseline = match stream.queue.device().backend() {
            Backend::Host => Baseline::Loop(PlainLoop::new(grid)),
            _ => Baseline::Vendor(vendor::copies(grid, stream.max_pitch).map_err(Failure::Input)?),
        };
        Ok(Self { stream, layout, direction, mode, buffers, baseline })
    }

    /// The same transfer with another host buffer.
    ///
    /// # Safety
    ///
    /// That buffer is as for [`new`](Self::new), and `self` outlives the result.
    pub(super) unsafe fn with_host(&self, host: *mut u8) -> Result<Self> {
        let Self { stream, layout, direction, mode, buffers: [_, device], .. } = *self;
        // SAFETY: the caller vouches for the host buffer, and `self` for the device buffer.
        unsafe { Self::new(stream, layout, direction, mode, [host, device]) }
    }

    pub(super) const fn host(&self) -> *mut u8 {
        self.buffers[0]
    }

    /// The time from the call until the destination holds the data.
    pub(super) fn time(&self, route: Route) -> Result<Duration> {
        self.time_steps(route, 1, || Ok(()))
    }

    /// The mean time of `count` steps, each of which makes the call and then runs `after`. Unless
    /// the call blocks, the vendor's wait for the stream ends the last step.
    pub(super) fn time_steps(
        &self,
        route: Route,
        count: u32,
        after: impl Fn() -> wharf::Result<()>,
    ) -> Result<Duration> {
        let blocks = match route {
            Route::Baseline => matches!(self.baseline, Baseline::Loop(_)),
            Route::Wharf => self.mode == Mode::Blocking,
        };
        let start = Instant::now();
        // SAFETY: the stream is waited for below, even after an error.
        let called =
            (0..count).try_for_each(|_| unsafe { self.call(route) }.and_then(|()| after()));
        let waited = if blocks { Ok(()) } else { self.stream.vendor.wait() };
        let time = start.elapsed() / count;
        called.and(waited)?;
        Ok(time)
    }

    /// # Safety
    ///
    /// If the call does not block, the stream is waited for before `self` is dropped.
    unsafe fn call(&self, route: Route) -> wharf::Result<()> {
        // SAFETY: the caller of `new` vouched for the buffers, and this caller for the wait. The
        // loop is used only on the host back end, whose device memory is the processor's.
        unsafe {
            match (route, &self.baseline) {
                (Route::Baseline, Baseline::Vendor(copies)) => self.stream.vendor.enqueue(copies),
                (Route::Baseline, Baseline::Loop(plain)) => {
                    plain.run();
                    Ok(())
                }
                (Route::Wharf, _) => {
                    let call = match self.direction {
                        Direction::Up => sides::Direction::Set,
                        Direction::Down => sides::Direction::Get,
                    };
                    // Validation is part of every call that a user makes, so it is timed too.
                    self.stream.queue.transfer(call, &self.request()?, self.mode)
                }
            }
        }
    }

    /// The transfer as a matrix of bytes, which is how the vendor's call takes it too.
    fn request(&self) -> wharf::Result<Option<Request>> {
        let Self { layout, direction, buffers: [host, device], .. } = *self;
        let [from, to] = direction.order(host, device);
        let [src, dst] = layout.sides(direction).map(|side| [1, side.strides[0]]);
        Request::strided(&[layout.elem_bytes as i64, layout.shape[0]], 1, from, &src, to, &dst)
    }
}

//! The host's part of the limit: the time that a pool of threads takes to read a layout's cache
//! lines.
//!
//! The pool lasts as long as the benchmark. Its threads spin between the rounds of one measurement,
//! so that the time includes no wake-up, and they sleep at all other times.

use std::convert::Infallible;
use std::hint::{black_box, spin_loop};
use std::num::NonZero;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{coverage, statistics};
use crate::failure::Result;
use crate::layout::Layout;

const MAX_THREADS: usize = 8;
const LINE_BYTES: usize = 64;

/// The round number that ends a measurement.
const STOP: usize = usize::MAX;

#[derive(Debug)]
pub(super) struct Readers(ThreadPool);

impl Readers {
    pub(super) fn new() -> Result<Self> {
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
        Ok(Self(ThreadPoolBuilder::new().num_threads(threads).build()?))
    }

    /// How long the threads take to read the cache lines of the layout's host side, which is `span`.
    pub(super) fn time(&self, layout: &Layout, span: &[u8], budget: Duration) -> Duration {
        let (pages, threads) = (touched_pages(layout), self.0.current_num_threads());
        let (started, finished) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let times = self.0.broadcast(|thread| {
            let [first, end] = [0, 1].map(|n| pages.len() * (thread.index() + n) / threads);
            let mut rounds = 0;
            let read_share = || {
                black_box(read(black_box(span), &pages[first..end]));
                finished.fetch_add(1, Release);
            };
            if thread.index() > 0 {
                while wait_for(&started, rounds + 1) != STOP {
                    rounds += 1;
                    read_share();
                }
                return Duration::ZERO;
            }
            let Ok(time) = statistics::time_of(budget, || {
                rounds += 1;
                started.store(rounds, Release);
                read_share();
                wait_for(&finished, rounds * threads);
                Ok::<_, Infallible>(())
            });
            started.store(STOP, Release);
            time
        });
        times[0]
    }
}

/// Spins until the counter reaches `least`, and returns its value.
fn wait_for(counter: &AtomicUsize, least: usize) -> usize {
    let mut spins = 0_u64;
    loop {
        match counter.load(Acquire) {
            value if value >= least => return value,
            // On a busy machine, the thread that is waited for may need this core.
            _ if spins > 1000 => thread::yield_now(),
            _ => spin_loop(),
        }
        spins += 1;
    }
}

/// The cache lines of a layout's host side. Each item is the offset of a page that holds an element,
/// and a mask of the lines in that page that do.
fn touched_pages(layout: &Layout) -> Vec<(usize, u64)> {
    let offsets = (0..).step_by(LINE_BYTES * u64::BITS as usize);
    let pages = offsets.zip(coverage::bitmap(layout, &layout.host, LINE_BYTES));
    pages.filter(|&(_, lines)| lines != 0).collect()
}

/// Reads the first byte of each of these lines, and returns their XOR.
fn read(span: &[u8], pages: &[(usize, u64)]) -> u8 {
    let mut sum = 0;
    for &(page, mut lines) in pages {
        while lines != 0 {
            sum ^= span[page + lines.trailing_zeros() as usize * LINE_BYTES];
            lines &= lines - 1;
        }
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The offsets of the bytes that are read: those that change the sum.
    fn offsets_read(elem_bytes: i64, shape: &[i64], strides: &[i64]) -> Vec<usize> {
        let layout = Layout::new(elem_bytes, shape, Some(strides), None).unwrap();
        let span_bytes = layout.host.span_bytes;
        let is_read = |&offset: &usize| {
            let mut bytes = vec![0; span_bytes];
            bytes[offset] = 1;
            read(&bytes, &touched_pages(&layout)) == 1
        };
        (0..span_bytes).filter(is_read).collect()
    }

    #[test]
    fn each_line_that_holds_an_element_is_read_once() {
        assert_eq!(offsets_read(8, &[20], &[8]), [0, 64, 128]);
        assert_eq!(offsets_read(8, &[10], &[-16]), [0, 64, 128]);
        assert_eq!(offsets_read(8, &[10, 2], &[8, 256]), [0, 64, 256, 320]);
        assert_eq!(offsets_read(8, &[2, 2, 2], &[0, 128, -512]), [0, 128, 512, 640]);
    }

    #[test]
    fn a_line_that_several_rows_share_is_read_once() {
        // Reversed pixels, pixels with gaps, a sliding window, and rows that interleave.
        assert_eq!(offsets_read(1, &[3, 50], &[-1, 3]), [0, 64, 128]);
        assert_eq!(offsets_read(1, &[3, 20], &[2, -8]), [0, 64, 128]);
        assert_eq!(offsets_read(8, &[3, 3], &[128, 128]), [0, 128, 256, 384, 512]);
        assert_eq!(offsets_read(8, &[2, 2], &[256, 8]), [0, 256]);
        // The second element lies across two lines.
        assert_eq!(offsets_read(8, &[2], &[188]), [0, 128, 192]);
    }
}

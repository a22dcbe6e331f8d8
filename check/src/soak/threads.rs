//! The threads and the managed memory that all rounds share.
//!
//! If either were recreated in each round, NVIDIA's driver would appear to leak. The driver keeps
//! 576 bytes of heap for each thread that has ever loaded a module. It also reserves 128 MiB of
//! device memory for managed allocations, uses that up as they come and go, and then reserves 128
//! MiB more.

use std::iter;
use std::sync::Mutex;

use rayon::{ThreadPool, ThreadPoolBuilder};
use wharf::{Backend, Device, raw};

use super::client::MANAGED_BYTES;
use super::footprint::fill_allocator_cache;
use crate::kit::{Arena, Kind, Rng, Verdict, catching, lock, no_thread};

/// The number of threads, and of the queues that they share.
pub(super) const THREADS: usize = 16;

#[derive(Debug)]
pub(super) struct Threads {
    pool: ThreadPool,
    /// Each thread's managed source and destination.
    managed: Vec<Mutex<Vec<Arena>>>,
}

impl Threads {
    pub(super) fn new(device: &Device) -> Verdict<Self> {
        let pool = ThreadPoolBuilder::new().num_threads(THREADS).build().map_err(no_thread)?;
        pool.broadcast(|_| fill_allocator_cache());
        // A runtime of the host back end knows only its own allocations, so there the clients
        // allocate their managed memory in each round.
        let wharf = raw::wharf_of(device);
        let shared = wharf.backend() != Backend::Host && device.properties().managed_memory;
        let arena = || Arena::new(wharf, Kind::Managed, MANAGED_BYTES);
        let pair =
            || iter::repeat_with(arena).take(if shared { 2 } else { 0 }).collect::<Verdict<_>>();
        let managed = (0..THREADS).map(|_| pair().map(Mutex::new)).collect::<Verdict<_>>()?;
        Ok(Self { pool, managed })
    }

    /// Runs `body` on one of the threads.
    pub(super) fn install<R: Send>(&self, body: impl FnOnce() -> R + Send) -> R {
        self.pool.install(body)
    }

    /// Runs `work` on all threads at once. Each gets its number, its own generator, its managed
    /// arenas, and its own copy of `input`, which it drops.
    pub(super) fn run<T: Clone + Send, R: Send>(
        &self,
        rng: &mut Rng,
        input: T,
        work: impl Fn(usize, Rng, &[Arena], T) -> Verdict<R> + Sync,
    ) -> Verdict<Vec<R>> {
        let rngs = [(); THREADS].map(|()| rng.fork());
        let inputs = Mutex::new(iter::repeat_n(input, THREADS));
        let results = self.pool.broadcast(|context| {
            let (thread, input) = (context.index(), lock(&inputs).next());
            let input = input.expect("each thread has an input");
            catching(|| work(thread, rngs[thread].clone(), &lock(&self.managed[thread]), input))
                .map_err(|stop| stop.during(format_args!("thread {thread}")))
        });
        results.into_iter().collect()
    }
}

//! What a session holds for the gateway: its matrices and its threads.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;

use rayon::{ThreadPool, ThreadPoolBuilder};
use wharf::{Result, Wharf, raw};
use wharf_core::error;
use wharf_gateway::Gateway;
use wharf_gateway::raw::Matrix;

use crate::handles::{Object, Table};

/// The opaque type behind a sparse matrix's handle.
#[derive(Debug)]
pub struct wharf_sparse;

/// A sparse matrix whose structure has been validated.
pub type wharf_sparse_t = *mut wharf_sparse;

/// A matrix behind a handle. Its `'static` stands for the handle's lifetime, during which it
/// borrows the caller's arrays.
type Sparse = Arc<Mutex<Matrix<'static>>>;

impl Object for Sparse {
    type Opaque = wharf_sparse;
    const NAME: &str = "matrix";
    const TAG: u8 = b'S';
}

/// A session's gateway and matrices.
pub(crate) struct State {
    pub(super) matrices: Table<Sparse>,
    pub(super) gateway: Gateway,
    /// The session has its own pool, because rayon's global threads would outlive a finalize.
    pool: OnceLock<ThreadPool>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl State {
    pub(crate) fn new(wharf: &Wharf) -> Self {
        Self {
            matrices: Table::new(),
            gateway: Gateway::new(wharf),
            pool: OnceLock::new(),
            threads: Mutex::default(),
        }
    }

    pub(super) fn insert(&self, matrix: Matrix<'static>) -> Result<wharf_sparse_t> {
        self.matrices.insert(&Arc::new(Mutex::new(matrix)))
    }

    /// A snapshot of the matrix, which shares all its arrays.
    pub(super) fn matrix(&self, handle: wharf_sparse_t) -> Result<Matrix<'static>> {
        Ok(raw::lock(&*self.matrices.get(handle)?).clone())
    }

    /// Runs `body` in the session's thread pool.
    pub(super) fn run<T: Send>(
        &self,
        body: impl FnOnce(&Gateway) -> Result<T> + Send,
    ) -> Result<T> {
        self.pool.get().map_or_else(|| self.start(), Ok)?.install(|| body(&self.gateway))
    }

    /// Starts the pool, unless another call already has. After a failure, the next call tries
    /// again.
    fn start(&self) -> Result<&ThreadPool> {
        let mut threads = raw::lock(&self.threads);
        if let Some(pool) = self.pool.get() {
            return Ok(pool);
        }
        let builder = ThreadPoolBuilder::new().spawn_handler(|worker| {
            threads.push(raw::thread_builder("wharf-gateway").spawn(|| worker.run())?);
            Ok(())
        });
        match raw::with_signals_blocked(|| builder.build()) {
            Ok(pool) => Ok(self.pool.get_or_init(|| pool)),
            Err(cause) => {
                join(&mut threads);
                Err(error!(MemoryError, "the gateway's threads did not start: {cause}"))
            }
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        drop(self.pool.take());
        join(&mut raw::lock(&self.threads));
    }
}

/// Joins the threads of a pool that has been dropped.
fn join(threads: &mut Vec<JoinHandle<()>>) {
    for thread in threads.drain(..) {
        // Rayon passes a job's panic to the job's caller, so the thread has no panic to report.
        let _ = thread.join();
    }
}

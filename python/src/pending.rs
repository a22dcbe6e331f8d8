//! Non-blocking transfers, whose arrays stay alive until they end, with or without their handle.

use std::mem;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use wharf::raw::{check_fork, lock};
use wharf::{Event, Queue};

use crate::error::Result;
use crate::operand::Operand;

struct InFlight {
    end: Arc<Event>,
    queue: Queue,
    _arrays: Vec<Py<Operand>>,
}

/// Oldest first. Releasing an array can run any Python code, so that is never done under the lock.
static IN_FLIGHT: Mutex<Vec<InFlight>> = Mutex::new(Vec::new());

/// The handle of a non-blocking transfer. Dropping it neither waits nor cancels.
#[pyclass(frozen, module = "wharf")]
pub struct Transfer {
    end: Arc<Event>,
}

impl Transfer {
    pub fn new(end: Arc<Event>, queue: Queue, arrays: Vec<Py<Operand>>) -> Self {
        lock(&IN_FLIGHT).push(InFlight { end: Arc::clone(&end), queue, _arrays: arrays });
        Self { end }
    }
}

#[pymethods]
impl Transfer {
    /// Returns when the destination holds the data, or raises the error that stopped the transfer.
    fn wait(&self, py: Python<'_>) -> Result<()> {
        check_fork()?;
        let waited = py.detach(|| self.end.wait());
        release_finished(py);
        Ok(waited?)
    }

    /// Returns whether the transfer has ended, without waiting for it.
    fn done(&self, py: Python<'_>) -> Result<bool> {
        let done = self.end.poll()?;
        release_finished(py);
        Ok(done)
    }
}

/// Releases the arrays of the transfers that have ended.
pub fn release_finished(py: Python<'_>) {
    // A queue's transfers end in order, so the driver is asked only up to its first unfinished one.
    let mut busy = Vec::new();
    let has_ended = |transfer: &mut InFlight| {
        let queue = transfer.queue.id();
        if busy.contains(&queue) {
            return false;
        }
        // A wait that fails has still waited. The handle reports the error.
        let ended = transfer.end.poll().unwrap_or_else(|_| {
            let _ = transfer.end.wait();
            true
        });
        busy.extend((!ended).then_some(queue));
        ended
    };
    let finished: Vec<_> = lock(&IN_FLIGHT).extract_if(.., has_ended).collect();
    let queues: Vec<_> = finished.into_iter().map(|transfer| transfer.queue).collect();
    if !queues.is_empty() {
        // The last clone of a queue waits for its stream's later transfers when it is dropped.
        py.detach(|| drop(queues));
    }
}

/// Waits for every transfer, so that the interpreter can free their arrays as it exits.
#[pyfunction]
pub fn wait_for_all(py: Python<'_>) -> Result<()> {
    if check_fork().is_err() {
        return Ok(());
    }
    let transfers = mem::take(&mut *lock(&IN_FLIGHT));
    let waited: Vec<_> = py.detach(|| transfers.iter().map(|it| it.end.wait()).collect());
    Ok(waited.into_iter().collect::<wharf::Result<()>>()?)
}

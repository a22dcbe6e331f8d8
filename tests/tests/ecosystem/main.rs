//! Other libraries' arrays as the sides of a transfer.

mod arrays;
mod cudarc;
mod dlpack;
mod half;
mod ndarray;

use wharf::{Backend, Config, Queue, Result, Wharf};

fn host_queue() -> Result<Queue> {
    Wharf::private(&Config::new().with_backend(Backend::Host))?.device(0)?.queue()
}

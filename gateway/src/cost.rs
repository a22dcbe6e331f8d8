//! How long a job would take on either processor, in seconds, transfers included.
//!
//! The model is coarse, since it matters only where the two are close, and there either will do.
//! Its inputs are the job's work and bytes, the cores, the devices' multiprocessors and clocks, and
//! what is open and kept already. Its constants are round figures for a server core and PCIe 4.

use wharf::Properties;

use crate::array::Array;
use crate::gpu::Gpu;
use crate::job::{Dot, Reduction};
use crate::threads;
use crate::work::Work;

/// One step of intersecting two columns, and all else that an entry of the mask costs a core.
const STEP: f64 = 1.5e-9;
const ENTRY: f64 = 40e-9;
/// Waking the other threads, and waiting for the last.
const WAKING: f64 = 150e-6;
/// Cores share caches, and often come in pairs that share much more, so n of them are as quick as
/// one times this power of n.
const SCALING: f64 = 0.75;
/// Bytes a second that one core reads, and that all of them do together.
const CORE_RATE: f64 = 8e9;
const MEMORY_RATE: f64 = 100e9;

/// Opening a device, pinning its staging ring and loading the kernels.
const OPENING: f64 = 0.5;
/// One allocation and transfer or launch, with its share of the waiting.
const CALL: f64 = 15e-6;
/// The calls of a reduction and of a product, apart from their uploads.
const REDUCTION_CALLS: f64 = 3.0;
const PRODUCT_CALLS: f64 = 10.0;
/// Bytes a second across the link. Pageable memory also has to pass through the cores.
const LINK_RATE: f64 = 25e9;
/// What a multiprocessor does in a cycle.
const COMPARISONS_PER_CYCLE: f64 = 2.0;
const BYTES_PER_CYCLE: f64 = 10.0;

fn cores() -> f64 {
    threads::count() as f64
}

/// The time of a product on one core.
fn dot_on_one_core(job: &Dot<'_>, work: Work) -> f64 {
    work.steps * STEP + job.mask.len() as f64 * ENTRY
}

/// The number of tasks that the CPU cuts a product into: many for each core, as their work varies.
pub(crate) fn tasks(job: &Dot<'_>, work: Work) -> usize {
    const PER_CORE: usize = 64;
    const SHORTEST: f64 = 20e-6;
    let time = dot_on_one_core(job, work);
    if job.is_empty || time < 2.0 * WAKING {
        return usize::from(!job.is_empty);
    }
    ((time / SHORTEST) as usize).min(threads::count() * PER_CORE).min(job.mask.len())
}

/// The time on the CPU of what takes one core `one_core`, and any number of them at least `least`.
fn on_cpu(one_core: f64, least: f64) -> f64 {
    one_core.min(WAKING + least.max(one_core / cores().powf(SCALING)))
}

fn across_link(bytes: f64) -> f64 {
    bytes / LINK_RATE.min(cores().powf(SCALING) * CORE_RATE)
}

/// The time to upload an array, unless it is there.
fn upload(array: &Array<'_>, gpu: &Gpu) -> f64 {
    match array.kept_on(gpu.device()) {
        Some(_) => 0.0,
        None => CALL + across_link(array.len() as f64),
    }
}

/// The time of the slowest station, given each one's time once it is open and its cycles a second.
fn on_gpus(gpus: &[&Gpu], time: impl Fn(&Gpu, f64) -> f64) -> f64 {
    let times = gpus.iter().map(|gpu| {
        let &Properties { multiprocessors, clock_khz, .. } = gpu.device().properties();
        let cycles = f64::from(multiprocessors) * f64::from(clock_khz) * 1e3;
        time(gpu, cycles) + if gpu.is_open() { 0.0 } else { OPENING }
    });
    times.fold(0.0, f64::max)
}

/// Whether these devices would finish a reduction before the CPU. For values on the host they
/// would not, as the cores read those no slower than the link carries them.
pub(crate) fn gpus_win_reduction(job: &Reduction<'_>, gpus: &[&Gpu]) -> bool {
    let (values, share) = (&job.matrix.values, 1.0 / gpus.len() as f64);
    let bytes = values.len() as f64;
    let gpus = on_gpus(gpus, |gpu, cycles| {
        let kernels = bytes * share / (BYTES_PER_CYCLE * cycles);
        REDUCTION_CALLS * CALL + upload(values, gpu) + kernels
    });
    gpus < on_cpu(bytes / CORE_RATE, bytes / MEMORY_RATE)
}

/// Whether these devices would finish a product before the CPU.
pub(crate) fn gpus_win_dot(job: &Dot<'_>, work: Work, gpus: &[&Gpu]) -> bool {
    let (arrays, share) = (job.arrays(), 1.0 / gpus.len() as f64);
    let largest_result = job.mask.offsets.len() as f64
        + job.mask.len() as f64 * (job.mask.index_bytes() + job.value_type().bytes()) as f64;
    let gpus = on_gpus(gpus, |gpu, cycles| {
        let uploads: f64 = arrays.iter().map(|array| upload(array, gpu)).sum();
        let kernels = work.comparisons / (COMPARISONS_PER_CYCLE * cycles);
        PRODUCT_CALLS * CALL + uploads + share * (kernels + across_link(largest_result))
    });
    gpus < on_cpu(dot_on_one_core(job, work), 0.0)
}

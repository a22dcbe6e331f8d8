//! Estimates a job's time on the CPU and on GPUs, in seconds, including transfers.
//!
//! The model is coarse, because an error matters only when the two times are close, and then either
//! choice is good. Its inputs are the job's work and bytes, the cores, the devices' multiprocessors
//! and clocks, which devices are open, and which arrays they already hold. Its constants are round
//! figures for a server core and PCIe 4.

use wharf::Properties;

use crate::array::Array;
use crate::gpu::Gpu;
use crate::job::{MaskedDot, Reduction};
use crate::threads;
use crate::work::Work;

/// A core's time for one step of an intersection, and its fixed overhead for each mask entry.
const STEP: f64 = 1.5e-9;
const ENTRY: f64 = 40e-9;
/// The time to wake the other threads and to join them.
const WAKING: f64 = 150e-6;
/// Cores share caches and are often SMT siblings, so n cores give a speed-up of n to this power.
const SCALING: f64 = 0.75;
/// The read bandwidth of one core, and of all cores together, in bytes a second.
const CORE_RATE: f64 = 8e9;
const MEMORY_RATE: f64 = 100e9;

/// The time to open a device, pin its staging ring and load the kernels.
const OPENING: f64 = 0.5;
/// The overhead of one allocation with its transfer or launch, including synchronisation.
const CALL: f64 = 15e-6;
/// The number of such calls in a reduction and in a product, not counting uploads.
const REDUCTION_CALLS: f64 = 3.0;
const PRODUCT_CALLS: f64 = 10.0;
/// The link's bandwidth in bytes a second. The cores' bandwidth also limits pageable memory.
const LINK_RATE: f64 = 25e9;
/// The throughput of one multiprocessor.
const COMPARISONS_PER_CYCLE: f64 = 2.0;
const BYTES_PER_CYCLE: f64 = 10.0;

fn cores() -> f64 {
    threads::count() as f64
}

/// The time of a product on one core.
fn dot_on_one_core(job: &MaskedDot<'_>, work: Work) -> f64 {
    work.steps * STEP + job.mask.len() as f64 * ENTRY
}

/// The number of CPU tasks for a product. Each core gets many, because their work varies.
pub(crate) fn tasks(job: &MaskedDot<'_>, work: Work) -> usize {
    const PER_CORE: usize = 64;
    const SHORTEST: f64 = 20e-6;
    let time = dot_on_one_core(job, work);
    if job.is_empty || time < 2.0 * WAKING {
        return usize::from(!job.is_empty);
    }
    ((time / SHORTEST) as usize).min(threads::count() * PER_CORE).min(job.mask.len())
}

/// The CPU's time for work that takes `one_core` serially, and at least `least` in parallel.
fn on_cpu(one_core: f64, least: f64) -> f64 {
    one_core.min(WAKING + least.max(one_core / cores().powf(SCALING)))
}

fn across_link(bytes: f64) -> f64 {
    bytes / LINK_RATE.min(cores().powf(SCALING) * CORE_RATE)
}

/// The time to upload an array, which is 0 if the device already holds it.
fn upload(array: &Array<'_>, gpu: &Gpu) -> f64 {
    match array.kept_on(gpu.device()) {
        Some(_) => 0.0,
        None => CALL + across_link(array.len() as f64),
    }
}

/// The time of the slowest device. `time` gives an open device's time from its cycles a second,
/// summed over its multiprocessors.
fn on_gpus(gpus: &[&Gpu], time: impl Fn(&Gpu, f64) -> f64) -> f64 {
    let times = gpus.iter().map(|gpu| {
        let &Properties { multiprocessors, clock_khz, .. } = gpu.device().properties();
        let cycles = f64::from(multiprocessors) * f64::from(clock_khz) * 1e3;
        time(gpu, cycles) + if gpu.is_open() { 0.0 } else { OPENING }
    });
    times.fold(0.0, f64::max)
}

/// Whether these devices would finish a reduction before the CPU. They never do if the values are
/// only on the host, because the cores read memory at least as fast as the link does.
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
pub(crate) fn gpus_win_dot(job: &MaskedDot<'_>, work: Work, gpus: &[&Gpu]) -> bool {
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

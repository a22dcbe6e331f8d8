//! `wharf bench --field`: times Wharf beside the vendor's call under the conditions of real
//! programs, and checks every byte.
//!
//! This file lists the conditions and runs them. `idle_gpu` and `with_kernels` set up those of one
//! process, and `processes` sets up those that need new ones, each of which runs `child`. A
//! `fixture` has the buffers of one of the `layouts`, and a `transfer` is one call by either route.
//! `sampling` decides how often each route runs, and `recorder` collects the rows for the `report`.

mod child;
mod fixture;
mod idle_gpu;
mod layouts;
mod os;
mod processes;
mod recorder;
mod report;
mod sampling;
mod spin;
mod transfer;
mod with_kernels;

use std::cell::LazyCell;

pub(super) use child::run as run_child;

use crate::bench::progress::Progress;
use crate::failure::{Failure, Result};
use crate::machine;
use crate::output::Output;
use layouts::{B8, Columns, K4, K32, K256, M1, M4, M16, M128, MATRIX, PANEL, SPACED};
use recorder::Recorder;
use spin::{Spin, SpinKernel};

#[derive(Clone, Copy)]
enum Method {
    Plain(fn(&mut Recorder, &[Columns]) -> Result<()>),
    WithKernel(fn(&mut Recorder, &[Columns], &dyn Spin) -> Result<()>),
}

/// Each condition's name, layouts and method. `first` leads, so that its processes run before this
/// one has opened the device.
const CONDITIONS: [(&str, &[Columns], Method); 10] = {
    use Method::{Plain, WithKernel};
    [
        ("first", &[K4, PANEL, SPACED, MATRIX], Plain(processes::first)),
        ("ranks", &[PANEL, MATRIX], Plain(processes::ranks)),
        ("seldom", &[K32, K256, M1, PANEL, M4, M16], Plain(idle_gpu::seldom)),
        ("fresh", &[M4, M128], Plain(idle_gpu::fresh)),
        ("busy_cores", &[K256, PANEL, M16], Plain(idle_gpu::busy_cores)),
        ("busy_gpu", &[PANEL, MATRIX, SPACED], WithKernel(with_kernels::busy_gpu)),
        ("busy_gpu_copy_engines", &[PANEL, MATRIX, SPACED], WithKernel(with_kernels::copy_engines)),
        ("step", &[B8, K4, K32, K256, M1], WithKernel(with_kernels::step)),
        ("buffered", &[B8, K4, K32, K256, M1], WithKernel(with_kernels::buffered)),
        ("readback", &[B8, K4, K32], WithKernel(with_kernels::readback)),
    ]
};

/// The conditions that a filter keeps, each with the layouts that it keeps.
fn choose(filter: &str) -> Result<Vec<(&'static str, Vec<Columns>, Method)>> {
    let wanted = filter.to_lowercase();
    let mut chosen = Vec::from(CONDITIONS.map(|(name, layouts, method)| {
        let is_wanted =
            |it: &Columns| format!("{name} {}", it.name).to_lowercase().contains(&wanted);
        (name, Vec::from_iter(layouts.iter().copied().filter(is_wanted)), method)
    }));
    chosen.retain(|(_, layouts, _)| !layouts.is_empty());
    if chosen.is_empty() {
        let names = CONDITIONS.map(|(name, ..)| name).join(", ");
        return Err(Failure::Input(format!(
            "no condition or layout has a name that contains {filter:?}: the conditions are {names}"
        )));
    }
    Ok(chosen)
}

pub(super) fn run(filter: Option<&str>, device: u32, quick: bool, output: Output) -> Result<()> {
    let conditions = choose(filter.unwrap_or_default())?;
    fixture::fill_on_this_thread()?;
    let device = machine::open(output)?.device(device)?;
    let kernel = LazyCell::new(|| SpinKernel::load(&device));
    let mut recorder = Recorder::new(&device, quick);

    let progress = Progress::new(conditions.len());
    for (name, layouts, method) in conditions {
        progress.start(name);
        recorder.condition = name;
        match method {
            Method::Plain(measure) => measure(&mut recorder, &layouts)?,
            Method::WithKernel(measure) => match &*kernel {
                Ok(kernel) => measure(&mut recorder, &layouts, kernel)?,
                Err(cause) => recorder.leave_out(cause),
            },
        }
        progress.advance();
    }
    drop(progress);

    let report = recorder.into_report();
    output.document(&report)?;
    report.verdict()
}

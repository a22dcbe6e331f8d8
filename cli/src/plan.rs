//! `wharf plan`: the route and the steps that the library's planner gives a layout.
//!
//! It opens no driver and allocates none of the layout. The device is a typical GPU, and the
//! workers and the ring are those that this machine's settings give.

use std::path::PathBuf;
use std::{fmt, ptr};

use clap::{ArgGroup, Args};
use serde::Serialize;
use wharf::raw::Settings;
use wharf::{Config, Wait};
use wharf_core::Abilities;
use wharf_core::layout::{Layout as _, Step, Strided};
use wharf_core::plan::{Flow, Mode, Plan, Route, Situation, Staging};
use wharf_core::quantity::{Counted, Size};
use wharf_core::sides::Sides;

use crate::cases::{self, Case, numbers};
use crate::failure::{Failure, Result};
use crate::layout::{Direction, Layout, Memory};
use crate::output::Output;

/// The steps that are listed, unless all are asked for.
const SHOWN_STEPS: usize = 8;

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("layouts").required(true).args(["shape", "cases"])))]
pub(crate) struct Options {
    /// The extent of each axis, such as 4096,4096
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    shape: Option<String>,
    /// The size of an element
    #[arg(long, value_name = "N", default_value_t = 8, conflicts_with = "cases")]
    elem_bytes: i64,
    /// The host side's stride along each axis, in bytes [default: dense, first axis fastest]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, conflicts_with = "cases")]
    host_strides: Option<String>,
    /// The device side's stride along each axis, in bytes [default: dense, first axis fastest]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, conflicts_with = "cases")]
    device_strides: Option<String>,
    /// Plan each layout of this case file
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// Which way the bytes go
    #[arg(long, value_enum, ignore_case = true, default_value_t = Direction::Up)]
    direction: Direction,
    /// What memory the host side is in
    #[arg(long, value_enum, ignore_case = true, default_value_t = Memory::Pageable)]
    memory: Memory,
    /// Plan an async call, not a blocking one
    #[arg(long = "async")]
    is_async: bool,
    /// List every step, not only the first few
    #[arg(long)]
    all_steps: bool,
}

impl Options {
    fn layout(&self) -> Result<Layout, String> {
        let shape = numbers::extents("--shape", self.shape.as_deref().unwrap_or_default())?;
        let strides = |flag, text: &Option<String>| {
            text.as_ref().map(|text| numbers::list(flag, text)).transpose()
        };
        let host = strides("--host-strides", &self.host_strides)?;
        let device = strides("--device-strides", &self.device_strides)?;
        Layout::new(self.elem_bytes, &shape, host.as_deref(), device.as_deref())
    }
}

pub(crate) fn run(options: &Options, output: Output) -> Result<()> {
    let &Options { direction, memory, .. } = options;
    let cases = match &options.cases {
        Some(path) => cases::read(path)?,
        None => vec![Case::unnamed(options.layout().map_err(Failure::Input)?)],
    };
    let planner = Planner {
        abilities: typical_gpu(),
        settings: Config::new().settings()?,
        mode: if options.is_async { Mode::Async } else { Mode::Blocking },
    };
    let shown = if options.all_steps { usize::MAX } else { SHOWN_STEPS };
    let plans = cases.iter().map(|case| {
        if let Some(refusal) = case.layout.refusal(direction) {
            return Err(Failure::Input(format!("{case} {refusal}")));
        }
        let (shape, plan) = planner.plan(&case.layout, direction, memory)?;
        Ok(Planned::new(case, &shape, &plan, shown))
    });
    let plans = plans.collect::<Result<_>>()?;
    output.document(&Plans { direction, memory, is_async: options.is_async, plans })
}

/// The abilities of an H100.
fn typical_gpu() -> Abilities {
    let mut abilities = Abilities::MINIMAL;
    abilities.max_pitch = i32::MAX as usize;
    abilities.kernels = true;
    abilities.flags = true;
    abilities.streaming = true;
    abilities.copies_pageable = true;
    abilities.eager_upload_bytes = 64 << 10;
    abilities.multiprocessors = 132;
    abilities
}

/// Calls the library's planner with the inputs that a runtime would give it.
#[derive(Debug)]
pub(crate) struct Planner {
    pub(crate) abilities: Abilities,
    pub(crate) settings: Settings,
    pub(crate) mode: Mode,
}

impl Planner {
    pub(crate) fn plan(
        &self,
        layout: &Layout,
        direction: Direction,
        memory: Memory,
    ) -> wharf::Result<(Strided, Plan)> {
        let Self { abilities, settings, mode } = *self;
        let device = wharf::Memory::Device(0);
        let host = match memory {
            Memory::Pageable => wharf::Memory::Pageable,
            Memory::Pinned => wharf::Memory::Pinned,
            Memory::Device => device,
        };
        let [src, dst] = direction.order(host, device);
        let alone = Situation::new(Sides::on(0, src, dst), mode, abilities, settings.staging_bytes);
        let (workers, can_stream) =
            (settings.workers(mode), abilities.streaming && settings.wait == Wait::Spin);
        let situation = Situation { workers, can_stream, has_bounce_buffer: true, ..alone };
        let shape = Strided::new(&layout.dummy_request(direction)?, situation.lead());
        let plan = Plan::new(&shape.summary(abilities.max_pitch), &situation)?;
        Ok((shape, plan))
    }
}

#[derive(Debug, Serialize)]
struct Plans<'a> {
    direction: Direction,
    memory: Memory,
    #[serde(rename = "async")]
    is_async: bool,
    plans: Vec<Planned<'a>>,
}

#[derive(Debug, Serialize)]
struct Planned<'a> {
    #[serde(flatten)]
    case: &'a Case,
    route: &'static str,
    /// The route as a trace gives it.
    summary: String,
    workers: usize,
    ring_bytes: usize,
    step_count: usize,
    /// The first steps, or all.
    steps: Vec<String>,
}

impl<'a> Planned<'a> {
    fn new(case: &'a Case, shape: &Strided, plan: &Plan, shown: usize) -> Self {
        // Only the ring's alignment matters.
        let ring = Staging {
            ring: ptr::without_provenance_mut(4096),
            bounce: ptr::without_provenance_mut(4096),
        };
        let mut steps = Vec::new();
        let mut step_count = 0;
        if let Some(step) = plan.streaming_step(shape, ring.ring, 0, 0) {
            let work = if plan.flow == Flow::Upload { "pack" } else { "unpack" };
            steps.push(format!(
                "{step}, and {work} {} meanwhile",
                Size(plan.schedule.payload_bytes())
            ));
            step_count = 1;
        }
        for slot in plan.schedule.slots().filter(|_| plan.route != Route::Streaming) {
            let size = Size(plan.schedule.bytes(slot.clone()).len());
            let mut in_slot = plan.steps(shape, ring, slot).enumerate().peekable();
            while let Some((index, step)) = in_slot.next() {
                step_count += 1;
                if steps.len() < shown {
                    // The host packs or unpacks a slot once, however many steps move that slot.
                    let (step, is_last) = (describe(plan, &step), in_slot.peek().is_none());
                    steps.push(match (plan.route, plan.flow) {
                        (Route::Carried, _) => format!("launch a kernel that carries the {size}"),
                        (_, Flow::Upload) if index == 0 => format!("pack {size}, then {step}"),
                        (_, Flow::Download) if is_last => format!("{step}, then unpack {size}"),
                        _ => step,
                    });
                }
            }
        }
        Self {
            case,
            route: plan.route.name(),
            summary: plan.to_string(),
            workers: plan.workers,
            ring_bytes: if plan.uses_ring() { plan.schedule.ring_bytes() } else { 0 },
            step_count,
            steps,
        }
    }
}

/// A step in words, with its use of the bounce buffer if the plan has one.
fn describe(plan: &Plan, step: &Step) -> String {
    match (plan.bounces, plan.flow, step) {
        (false, ..) => step.to_string(),
        (_, Flow::Upload, Step::Copy(_)) => format!("{step} to the bounce buffer"),
        (_, Flow::Upload, _) => format!("{step}, to unpack the bounce buffer"),
        (_, _, Step::Copy(_)) => format!("{step} from the bounce buffer"),
        _ => format!("{step}, to pack the bounce buffer"),
    }
}

impl fmt::Display for Plans<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = self.direction.order(self.memory, Memory::Device);
        let call = if self.is_async { "An async" } else { "A blocking" };
        write!(f, "{call} transfer from {from} memory to {to} memory, on a typical GPU.")?;
        for Planned { case, summary, step_count, steps, .. } in &self.plans {
            write!(f, "\n\n{}: {}\n  route: {summary}", case.name, case.layout)?;
            for (number, step) in (1..).zip(steps) {
                write!(f, "\n  {number:>4}  {step}")?;
            }
            if *step_count > steps.len() {
                let rest = Counted(step_count - steps.len(), "more step");
                write!(f, "\n        and {rest}, which --all-steps lists")?;
            }
        }
        Ok(())
    }
}

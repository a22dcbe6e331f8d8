//! Times each load of `wharf_check::scale` at its usual size and at ten times that, on the GPU or
//! else the host back end. It needs 2.6 GiB on the device and as much on the host.
//!
//! `cargo run --release -p wharf-tests --example scale [FILTER]`

use std::env;
use std::process::ExitCode;

use wharf::{Backend, Config, Wharf};
use wharf_check::Options;
use wharf_check::kit::{Context, Stop};
use wharf_check::scale::{Cost, LOADS};

/// The most that ten times the size may cost.
const LIMIT: f64 = 12.0;
/// The quickest of this many counts, which leaves out the first one's pinning and loading.
const RUNS: usize = 5;

fn main() -> Result<ExitCode, Stop> {
    // This runtime keeps the device open between the others.
    let found = Wharf::private(&Config::new())?;
    let backend = if found.device_count() == 0 { Backend::Host } else { found.backend() };
    found.devices().take(1).try_for_each(|device| device.raw_context().map(drop))?;
    let context = Context::new(&Options { backend, ..Options::default() }, "scale");
    let (filter, mut code) = (env::args().nth(1).unwrap_or_default(), ExitCode::SUCCESS);

    println!("On {backend}, with the staging of each transfer:");
    for load in LOADS.iter().filter(|load| load.name.contains(&filter)) {
        let cost = |size| {
            let cost @ Cost { time, staging_bytes } = load.cost(&context.fixture()?, size, RUNS)?;
            println!("{size:>8} {:<21} {time:>9.2?} {:>6} KiB", load.name, staging_bytes >> 10);
            Ok::<_, Stop>(cost)
        };
        let (usual, tenfold) = (cost(load.usual)?, cost(10 * load.usual)?);
        let ratio = tenfold.time.div_duration_f64(usual.time);
        let kept = ratio <= LIMIT && tenfold.staging_bytes <= usual.staging_bytes;
        println!("{ratio:>8.1} times the time{}", if kept { "" } else { ": OVER THE LIMIT" });
        if !kept {
            code = ExitCode::FAILURE;
        }
    }
    Ok(code)
}

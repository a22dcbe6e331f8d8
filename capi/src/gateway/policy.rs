//! The gateway's policy, and its warm-up.

use wharf_core::error;
use wharf_gateway::{Gateway, Mode, Policy};

use super::constant::constant;
use crate::session::{Session, query, with_session};
use crate::status::{guard, wharf_status};

/// The mode that uses one device for each whole chunk of work, if that should beat the CPU.
pub const WHARF_GATEWAY_MODE_AUTO: i32 = 0;
/// The mode that uses no device.
pub const WHARF_GATEWAY_MODE_NEVER: i32 = 1;
/// The mode that uses all devices, for any work that they can do.
pub const WHARF_GATEWAY_MODE_ALWAYS: i32 = 2;

const MODES: [Mode; 3] = [Mode::Auto, Mode::Never, Mode::Always];

/// How many devices an amount of work may use.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct wharf_gateway_policy {
    /// One of `WHARF_GATEWAY_MODE_*`. It starts as `WHARF_GATEWAY_MODE_AUTO`.
    pub mode: i32,
    /// The most devices to use in any mode, from 0. It starts as `INT32_MAX`.
    pub cap: i32,
    /// The amount of work for each device, finite and above 0. It starts as 2,000,000.
    pub chunk: f64,
}

/// The current policy.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_gateway_get_policy(
    policy: Option<&mut wharf_gateway_policy>,
) -> wharf_status {
    query("wharf_gateway_get_policy", ("policy", policy), |session| {
        let policy = session.gateway.gateway.policy();
        Ok(wharf_gateway_policy {
            mode: policy.mode() as i32,
            cap: policy.cap().try_into().unwrap_or(i32::MAX),
            chunk: policy.chunk(),
        })
    })
}

/// Replaces the policy for all threads, until the last finalize.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_gateway_set_policy(policy: Option<&wharf_gateway_policy>) -> wharf_status {
    guard("wharf_gateway_set_policy", || {
        let &wharf_gateway_policy { mode, cap, chunk } =
            policy.ok_or_else(|| error!(InvalidPointer, "policy is null"))?;
        let mode = constant("mode", mode, &MODES, "it must be one of WHARF_GATEWAY_MODE_*")?;
        let cap = cap
            .try_into()
            .map_err(|_| error!(InvalidValue, "cap is {cap}"; "it cannot be negative"))?;
        let policy = Policy::new().with_mode(mode).with_cap(cap).with_chunk(chunk)?;
        Session::get()?.gateway.gateway.set_policy(policy);
        Ok(())
    })
}

/// How many of Wharf's devices the policy gives this much work: none if it is NaN or not above 0.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_gateway_device_count(work: f64, count: Option<&mut i32>) -> wharf_status {
    query("wharf_gateway_device_count", ("count", count), |session| {
        Ok(session.gateway.gateway.policy().devices(work, session.wharf.device_count()) as i32)
    })
}

/// Opens the devices that the policy allows, and loads the kernels. `WHARF_GATEWAY_MODE_AUTO`
/// counts that cost against the first job, so without this call, all jobs of well under a second
/// stay on the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_gateway_warm_up() -> wharf_status {
    with_session("wharf_gateway_warm_up", |session| session.gateway.run(Gateway::warm_up))
}

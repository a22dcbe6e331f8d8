//! Init and finalize, the settings, the version and the report.

use std::ffi::CString;

use cty::{c_char, c_void};
use wharf::{Backend, Config, LogLevel, Result, Wait};
use wharf_core::{ensure, error};

use crate::arguments::{UserData, pairs, write_sized};
use crate::session::{Session, query, with_session};
use crate::status::{guard, wharf_status};

/// A setting: one of `WHARF_BACKEND_*`.
pub const WHARF_SETTING_BACKEND: i64 = 1;
/// A setting: the number of workers, from 0.
pub const WHARF_SETTING_THREADS: i64 = 2;
/// A setting: the bytes of a staging ring.
pub const WHARF_SETTING_STAGING_BYTES: i64 = 3;
/// A setting: the devices that the host back end presents, from 1 to 32.
pub const WHARF_SETTING_HOST_DEVICES: i64 = 4;
/// A setting: one of `WHARF_LOG_*`.
pub const WHARF_SETTING_LOG: i64 = 5;
/// A setting: one of `WHARF_WAIT_*`.
pub const WHARF_SETTING_WAIT: i64 = 6;

/// Waits spin for up to a few milliseconds, and then sleep.
pub const WHARF_WAIT_SPIN: i32 = 0;
/// Waits sleep at once, which saves power and adds tens of microseconds to each.
pub const WHARF_WAIT_SLEEP: i32 = 1;

/// The first of CUDA and HIP that has a device.
pub const WHARF_BACKEND_AUTO: i32 = 0;
/// NVIDIA's driver.
pub const WHARF_BACKEND_CUDA: i32 = 1;
/// AMD's runtime.
pub const WHARF_BACKEND_HIP: i32 = 2;
/// Devices made of host memory and threads, for machines without a GPU.
pub const WHARF_BACKEND_HOST: i32 = 3;
/// As `WHARF_BACKEND_AUTO`, but with neither the host back end is used. `wharf_get_backend` says which.
pub const WHARF_BACKEND_GPU_OR_HOST: i32 = 4;

/// Nothing is logged.
pub const WHARF_LOG_OFF: i32 = 0;
/// Leaks are logged, and so is any fallback to a slower route.
pub const WHARF_LOG_WARN: i32 = 1;
/// Each call is logged too, with its arguments and its route.
pub const WHARF_LOG_TRACE: i32 = 2;

/// Takes one line of the log, without its newline, at one of the levels `WHARF_LOG_*`. It is given
/// one line at a time, on whichever thread called Wharf, and must not call Wharf.
pub type wharf_log_callback =
    Option<unsafe extern "C" fn(level: i32, line: *const c_char, user_data: *mut c_void)>;

/// Raises the init count. The call that raises it from 0 reads the environment's settings; it opens
/// no device, starts no thread and pins nothing. A call that fails does not count.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_init() -> wharf_status {
    guard("wharf_init", || Session::init(&Config::new()))
}

/// As `wharf_init`, with settings that take the place of the environment's if this call raises the
/// count from 0.
///
/// `settings` holds (`WHARF_SETTING_*`, value) pairs that end at a name of 0. An unknown or
/// repeated name gives `WHARF_INVALID_VALUE`. `log` takes the place of standard error. Either may
/// be null.
///
/// # Safety
///
/// The list ends with a name of 0, and `log` can be called with `user_data` until the last finalize
/// returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_init_with(
    settings: *const i64,
    log: wharf_log_callback,
    user_data: *mut c_void,
) -> wharf_status {
    guard("wharf_init_with", || {
        // SAFETY: the caller vouches for the list.
        let mut config = parse(unsafe { pairs(settings) })?;
        if let Some(log) = log {
            let user_data = UserData(user_data);
            config = config.with_log_sink(move |level, line| {
                // SAFETY: the caller vouches for the callback, and the line outlives the call.
                unsafe { log(level as i32, c_string(line).as_ptr(), user_data.get()) }
            });
        }
        Session::init(&config)
    })
}

fn parse(settings: impl Iterator<Item = (i64, i64)>) -> Result<Config> {
    const BACKENDS: [Backend; 5] =
        [Backend::Auto, Backend::Cuda, Backend::Hip, Backend::Host, Backend::GpuOrHost];
    const LEVELS: [LogLevel; 3] = [LogLevel::Off, LogLevel::Warn, LogLevel::Trace];
    const WAITS: [Wait; 2] = [Wait::Spin, Wait::Sleep];
    let (mut config, mut seen) = (Config::new(), 0u8);
    for (name, value) in settings {
        let number = usize::try_from(value).ok();
        let (label, changed) = match name {
            WHARF_SETTING_BACKEND => {
                ("BACKEND", number.and_then(|n| BACKENDS.get(n)).map(|&it| config.with_backend(it)))
            }
            WHARF_SETTING_THREADS => ("THREADS", number.map(|n| config.with_threads(n))),
            WHARF_SETTING_STAGING_BYTES => {
                ("STAGING_BYTES", number.map(|n| config.with_staging_bytes(n)))
            }
            WHARF_SETTING_HOST_DEVICES => {
                ("HOST_DEVICES", u32::try_from(value).ok().map(|n| config.with_host_devices(n)))
            }
            WHARF_SETTING_LOG => {
                ("LOG", number.and_then(|n| LEVELS.get(n)).map(|&level| config.with_log(level)))
            }
            WHARF_SETTING_WAIT => {
                ("WAIT", number.and_then(|n| WAITS.get(n)).map(|&wait| config.with_wait(wait)))
            }
            _ => {
                return Err(
                    error!(InvalidValue, "a setting's name is {name}"; "the names run from 1 to 6"),
                );
            }
        };
        ensure!(seen & 1 << name == 0, else InvalidValue, "WHARF_SETTING_{label} is given twice");
        seen |= 1 << name;
        config = changed.ok_or_else(
            || error!(InvalidValue, "WHARF_SETTING_{label} is {value}"; "that is out of its range"),
        )?;
    }
    Ok(config)
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

/// Lowers the init count. The last call waits for all transfers and for calls on other threads,
/// releases the queues and events that are left, and logs the allocations that leaked. It returns
/// any error of those transfers, and lowers the count even then.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_finalize() -> wharf_status {
    guard("wharf_finalize", Session::finalize)
}

/// The library's version, as "major.minor.patch". It needs no init.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The back end in use, or `WHARF_BACKEND_AUTO` if no GPU was found.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_get_backend(backend: Option<&mut i32>) -> wharf_status {
    query("wharf_get_backend", ("backend", backend), |session| Ok(session.wharf.backend() as i32))
}

/// Describes the build, the driver, the settings and the devices, in lines of text that end with a
/// NUL. The sizes are as for `wharf_queue_get_info`.
///
/// # Safety
///
/// `text` is null, or has room for `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_get_report(
    size: usize,
    text: *mut c_char,
    size_needed: Option<&mut usize>,
) -> wharf_status {
    with_session("wharf_get_report", |session| {
        let report = c_string(&session.wharf.report().to_string());
        // SAFETY: the caller's contract is the same.
        unsafe { write_sized(report.as_bytes_with_nul(), size, text.cast(), size_needed) }
    })
}

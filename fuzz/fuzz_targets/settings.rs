//! Wharf's environment variables and those of MPI launchers, against their documented meanings.
//!
//! Each line of an input is `NAME=value`. Its first byte also says which settings code has made.
#![no_main]
#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::ops::RangeInclusive;

use wharf::raw::Settings;
use wharf::{Backend, Config, LogLevel, Status, Wait};

/// Where launchers give the number of ranks, in their order of precedence.
const SIZES: [&str; 6] = [
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "PALS_LOCAL_SIZE",
    "FLUX_JOB_SIZE",
    "PMI_LOCAL_SIZE",
];
const SLURM_SIZES: &str = "SLURM_STEP_TASKS_PER_NODE";
const COUNTS: RangeInclusive<u64> = 1..=u32::MAX as u64;

/// The value of a setting, or the name of the variable that is at fault.
type Reading<T> = Result<T, &'static str>;

type Setter = fn(Config) -> Config;

struct Variables<'a>(HashMap<&'a str, &'a str>);

/// Decimal digits, perhaps after a plus sign.
fn number(text: &str, range: RangeInclusive<u64>) -> Option<u64> {
    let digits =
        Some(text.strip_prefix('+').unwrap_or(text)).filter(|digits| !digits.is_empty())?;
    let add = |sum: u64, digit: char| sum.checked_mul(10)?.checked_add(digit.to_digit(10)?.into());
    digits.chars().try_fold(0, add).filter(|number| range.contains(number))
}

impl Variables<'_> {
    fn read<T>(&self, name: &'static str, parse: impl Fn(&str) -> Option<T>) -> Reading<Option<T>> {
        let text = self.0.get(name).map(|text| text.trim()).filter(|text| !text.is_empty());
        text.map(|text| parse(text).ok_or(name)).transpose()
    }

    fn number(&self, name: &'static str, range: RangeInclusive<u64>) -> Reading<Option<u64>> {
        self.read(name, |text| number(text, range.clone()))
    }

    fn word<T: Copy>(&self, name: &'static str, words: &[(&str, T)]) -> Reading<Option<T>> {
        let find =
            |text: &str| words.iter().find(|word| word.0 == text.to_ascii_lowercase()).copied();
        Ok(self.read(name, find)?.map(|word| word.1))
    }

    /// The ranks on the fullest node.
    fn ranks(&self) -> Reading<u64> {
        for name in SIZES {
            if let Some(ranks) = self.number(name, COUNTS)? {
                let nodes =
                    if name == SIZES[4] { self.number("FLUX_JOB_NNODES", COUNTS)? } else { None };
                return Ok(ranks.div_ceil(nodes.unwrap_or(1)));
            }
        }
        let entry = |text: &str| match text.strip_suffix(')').and_then(|text| text.split_once("(x"))
        {
            Some((tasks, nodes)) => number(nodes, COUNTS).and(number(tasks, COUNTS)),
            None => number(text, COUNTS),
        };
        let most =
            |list: &str| list.split(',').try_fold(1, |most, text| Some(entry(text)?.max(most)));
        Ok(self.read(SLURM_SIZES, most)?.unwrap_or(1))
    }

    /// What each setting is to be, in the order of `numbers`.
    fn model(&self) -> [Reading<RangeInclusive<u64>>; 6] {
        let exactly = |reading: Reading<Option<u64>>, default: u64| {
            reading.map(|value| value.unwrap_or(default)).map(|value| value..=value)
        };
        let threads = self.number("WHARF_THREADS", 0..=1024).and_then(|threads| match threads {
            Some(threads) => Ok(threads..=threads),
            // The rest depends on the machine, none of which has that many cores.
            None => Ok(if self.ranks()? > 1 << 16 { 1..=1 } else { 1..=8 }),
        });
        let backends = [("auto", 0), ("cuda", 1), ("hip", 2), ("host", 3), ("gpu-or-host", 4)];
        [
            exactly(self.word("WHARF_BACKEND", &backends), 0),
            threads,
            exactly(
                self.number("WHARF_STAGING_MB", 1..=1 << 16).map(|mib| Some(mib? << 20)),
                32 << 20,
            ),
            exactly(self.number("WHARF_HOST_DEVICES", 1..=32), 1),
            exactly(self.word("WHARF_LOG", &[("off", 0), ("warn", 1), ("trace", 2)]), 1),
            // The default depends on the back end.
            self.word("WHARF_WAIT", &[("spin", 0), ("sleep", 1)])
                .map(|wait| wait.map_or(0..=1, |it| it..=it)),
        ]
    }
}

fn numbers(settings: Settings) -> [u64; 6] {
    let Settings { backend, threads, staging_bytes, host_devices, log, wait, .. } = settings;
    [
        backend as u64,
        threads as u64,
        staging_bytes as u64,
        host_devices.into(),
        log as u64,
        wait as u64,
    ]
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let variables = Variables(text.lines().filter_map(|line| line.split_once('=')).collect());
    let (mut config, mut due) = (Config::new(), variables.model());
    let in_code: [(Setter, u64); 6] = [
        (|config| config.with_backend(Backend::Host), 3),
        (|config| config.with_threads(5), 5),
        (|config| config.with_staging_bytes(5000), 5000),
        (|config| config.with_host_devices(5), 5),
        (|config| config.with_log(LogLevel::Off), 0),
        (|config| config.with_wait(Wait::Spin), 0),
    ];
    for (bit, (set, value)) in in_code.into_iter().enumerate() {
        if input.first().is_some_and(|byte| byte >> bit & 1 == 1) {
            (config, due[bit]) = (set(config), Ok(value..=value));
        }
    }

    match config.settings_from(&|name| variables.0.get(name).map(|&value| value.to_owned())) {
        Ok(settings) => {
            let holds = |(due, found): (&Reading<RangeInclusive<u64>>, u64)| {
                due.as_ref().is_ok_and(|range| range.contains(&found))
            };
            assert!(due.iter().zip(numbers(settings)).all(holds), "{settings:?} for {due:?}");
            assert!(settings.blocking_threads <= settings.threads, "{settings:?}");
        }
        Err(error) => {
            let is_named = |name: &&str| error.to_string().starts_with(&format!("{name} is "));
            let named = due.iter().any(|reading| reading.as_ref().is_err_and(is_named));
            assert!(named && error.status() == Status::InvalidValue, "{error:?} for {due:?}");
        }
    }
});

//! The library of `wharf run`: one program must print the same with it and without, however the
//! program gets the driver's functions.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use tempfile::NamedTempFile;
use wharf_interpose::tally::{self, Count, Tally};
use wharf_tests::Standin;

use crate::{built, run};

/// A build of `c/copies/main.c`, and the driver that it runs on.
struct Program {
    path: PathBuf,
    driver: Standin,
    is_hip: bool,
}

static PROGRAMS: LazyLock<Vec<Program>> = LazyLock::new(|| {
    let linked = |library: &str| vec!["-DLINKED".into(), format!("{}/{library}", env!("OUT_DIR"))];
    let cuda = [
        Program::build("cuda-linked", Standin::cuda(), linked("cuda/libcuda.so.1")),
        Program::build("cuda-opened", Standin::cuda(), vec![]),
        Program::build("cuda-runtime", Standin::cuda(), vec!["-DLIKE_THE_RUNTIME".into()]),
    ];
    #[cfg(feature = "rocm")]
    let hip = {
        let flags = vec!["-DHIP".into(), format!("-isystem{}/7/include", env!("WHARF_ROCM"))];
        let linked = [flags.clone(), linked("hip-7/libamdhip64.so.7")].concat();
        [
            Program::build("hip-linked", Standin::hip(7), linked),
            Program::build("hip-opened", Standin::hip(5), flags),
        ]
    };
    #[cfg(not(feature = "rocm"))]
    let hip = [];
    cuda.into_iter().chain(hip).collect()
});

impl Program {
    fn build(name: &str, driver: Standin, flags: Vec<String>) -> Self {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("copies-{name}"));
        let mut cc = Command::new("cc");
        cc.current_dir(env!("CARGO_MANIFEST_DIR")).args(["-O1", "-Wall", "-Werror", "-pthread"]);
        run(cc.arg("c/copies/main.c").args(flags).arg("-ldl").arg("-o").arg(&path));
        Self { path, driver, is_hip: name.starts_with("hip") }
    }

    /// Checks that the library makes no difference to what a scenario prints, and returns its counts.
    fn compare(&self, scenario: &str) -> Counts {
        let file = NamedTempFile::new().expect("there is room for a file");
        let tally = Tally::create(file.as_file()).expect("the file can be mapped");
        let mut command = self.driver.command(&self.path);
        let alone = run(command.arg(scenario).env("WHARF_THREADS", "2"));
        command.env("LD_PRELOAD", built("libwharf_run.so")).env(tally::VARIABLE, file.path());
        let preloaded = run(&mut command);
        for (alone, preloaded) in alone[0].lines().zip(preloaded[0].lines()) {
            assert_eq!(alone, preloaded, "{}", self.path.display());
        }
        assert!(alone == preloaded && !alone[0].is_empty(), "{alone:?} {preloaded:?}");
        assert!(tally.was_reached());
        Counts(tally.counts().collect())
    }
}

#[derive(Debug)]
struct Counts(Vec<Count>);

impl Counts {
    fn through_wharf(&self) -> u64 {
        self.0.iter().filter(|count| count.reason.is_none()).map(|count| count.copies).sum()
    }

    fn passed_on(&self, words: &str) -> u64 {
        let has_words = |count: &&Count| count.reason.as_ref().is_some_and(|it| it.contains(words));
        self.0.iter().filter(has_words).map(|count| count.copies).sum()
    }
}

/// Checks that Wharf does this many of a scenario's copies, and passes others on for these reasons.
#[track_caller]
fn compare(scenario: &str, through_wharf: u64, passed_on: &[(&str, u64)]) {
    for program in &*PROGRAMS {
        let counts = program.compare(scenario);
        assert_eq!(counts.through_wharf(), through_wharf, "{counts:#?}");
        for &(words, copies) in passed_on {
            assert_eq!(counts.passed_on(words), copies, "{words}: {counts:#?}");
        }
    }
}

#[test]
fn every_exported_copy_gives_the_vendors_result() {
    let mut nm = Command::new("nm");
    let [symbols, _] = run(nm.args(["-Dj", "--defined-only"]).arg(built("libwharf_run.so")));
    let (copies, others): (Vec<_>, Vec<_>) = symbols.lines().partition(|it| it.contains("Memcpy"));
    assert_eq!(others, ["cuGetProcAddress", "cuGetProcAddress_v2", "dlsym"]);

    for program in &*PROGRAMS {
        let counts = program.compare("every_function");
        let exported = copies.iter().filter(|name| name.starts_with("hip") == program.is_hip);
        let called = counts.0.iter().map(|count| &*count.function);
        assert_eq!(called.collect::<BTreeSet<_>>(), exported.copied().collect());
        // On HIP, 48 of them are on the per-thread stream.
        let expected = if program.is_hip { (80, 48) } else { (128, 0) };
        assert_eq!(
            (counts.through_wharf(), counts.passed_on("per-thread")),
            expected,
            "{counts:#?}"
        );
    }
}

#[test]
fn bad_arguments_get_the_vendors_status_and_last_error() {
    compare("bad_arguments", 0, &[]);
}

#[test]
fn pinned_memory_goes_through_wharf_only_if_it_is_narrow_and_the_call_blocks() {
    compare("pinned_memory", 2, &[("at full speed", 4), ("", 6)]);
}

#[test]
fn a_capture_gets_the_vendors_copy_or_refusal() {
    compare("captures", 0, &[("capturing", 6)]);
}

#[test]
fn a_copy_follows_earlier_work_and_waits_for_it_only_if_the_vendor_would() {
    for program in &*PROGRAMS {
        let counts = program.compare("order_behind_earlier_work");
        let expected = if program.is_hip { (1, 3) } else { (2, 2) };
        assert_eq!((counts.through_wharf(), counts.passed_on("earlier work")), expected);
    }
}

#[test]
fn earlier_errors_stay_as_they_were() {
    for program in &*PROGRAMS {
        let counts = program.compare("errors_before_a_call");
        let expected = if program.is_hip { (1, 1) } else { (2, 0) };
        assert_eq!((counts.through_wharf(), counts.passed_on("hipGetLastError")), expected);
    }
}

#[test]
fn copies_go_on_through_wharf_after_a_reset() {
    compare("resets", 6, &[]);
}

#[test]
fn threads_make_their_first_copies_at_once() {
    for program in &*PROGRAMS {
        // An upload is passed on if another thread has just put work on the null stream.
        let counts = program.compare("threads");
        assert_eq!(counts.through_wharf() + counts.passed_on("earlier work"), 8, "{counts:#?}");
        assert!(counts.through_wharf() >= 4);
    }
}

#[test]
fn a_forked_child_gets_the_vendors_answer_and_is_counted() {
    compare("a_fork", 2, &[("", 1)]);
}

#[test]
fn an_exit_waits_for_another_threads_copy_and_keeps_its_status() {
    // The programs run at once, since each holds its streams for a while.
    let start = |program: &Program| {
        let mut command = program.driver.command(&program.path);
        command.env("LD_PRELOAD", built("libwharf_run.so")).env("WHARF_THREADS", "2");
        command.arg("an_exit_during_a_copy").stdout(Stdio::piped());
        command.spawn().expect("the program starts")
    };
    for child in PROGRAMS.iter().map(start).collect::<Vec<_>>() {
        let output = child.wait_with_output().expect("the program ends");
        assert_eq!(output.status.code(), Some(42), "{output:?}");
        assert_eq!(String::from_utf8_lossy(&output.stdout), "0 bytes are missing\n");
    }
}

#[test]
fn small_copies_cost_no_further_call_to_the_driver() {
    for program in &*PROGRAMS {
        assert!(program.compare("small_copies").0.is_empty());
    }
}

#[test]
fn the_programs_last_release_still_destroys_the_primary_context() {
    assert_eq!(PROGRAMS[0].compare("the_last_release_of_a_context").through_wharf(), 1);
}

#[test]
fn a_copy_does_not_initialise_the_driver() {
    let counts = PROGRAMS[0].compare("a_copy_before_the_driver_is_initialised");
    assert_eq!(counts.passed_on("no context"), 1);
}

#[test]
fn a_lookup_of_an_unknown_version_or_an_absent_function_has_the_vendors_answer() {
    for program in PROGRAMS.iter().filter(|program| !program.is_hip) {
        assert!(program.compare("lookups").0.is_empty());
    }
}

#[test]
fn a_process_that_makes_no_copy_gets_no_driver_and_no_thread() {
    let mut cat = Standin::cuda().command("cat");
    cat.env("LD_PRELOAD", built("libwharf_run.so")).args(["/proc/self/maps", "/proc/self/status"]);
    let [process, _] = run(&mut cat);
    assert!(process.contains("libwharf_run.so") && !process.contains("libcuda"), "{process}");
    assert!(process.contains("Threads:\t1\n"), "{process}");
}

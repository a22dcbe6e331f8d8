//! `wharf run`: how it finds its library, starts a program, stands in for it and reports on it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use wharf_tests::{Standin, built_library};

use crate::Run;

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const LIBRARY: &str = "libwharf_run.so";
/// The command replaces itself with the program in the first of these, and waits for it in the second.
const MODES: [&[&str]; 2] = [&["run", "--"], &["run", "--report", "--"]];

/// A prefix with the command in `bin`, and its library in one of its folders.
struct Installation {
    prefix: TempDir,
    library: PathBuf,
}

impl Installation {
    fn new() -> Self {
        Self::with("prefix", "bin")
    }

    fn with(name: &str, library_folder: &str) -> Self {
        let prefix = TempDir::with_prefix_in(name, SCRATCH).unwrap();
        let link = |file: &Path, folder| {
            let link = prefix.path().join(folder).join(file.file_name().unwrap());
            fs::create_dir_all(link.parent().unwrap()).unwrap();
            fs::hard_link(file, &link).unwrap();
            link.canonicalize().unwrap()
        };
        link(env!("CARGO_BIN_EXE_wharf").as_ref(), "bin");
        Self { library: link(&built_library(SCRATCH, LIBRARY), library_folder), prefix }
    }

    fn wharf(&self, arguments: &[&str]) -> Command {
        let mut command = Standin::cuda().command(self.prefix.path().join("bin/wharf"));
        command.args(arguments).env_remove("LD_PRELOAD");
        command
    }

    fn shell(&self, mode: &[&str], script: &str) -> Command {
        self.wharf(&[mode, &["sh", "-c", script]].concat())
    }
}

#[test]
fn the_library_is_found_beside_the_command_or_installed_and_reaches_children() {
    for (name, folder) in [("built", "bin"), ("installed", "libexec/wharf"), ("with space", "bin")]
    {
        let wharf = Installation::with(name, folder);
        let mut command = wharf.shell(MODES[0], "cd / && cat /proc/self/maps; true");
        // Cargo has put a folder with another copy of the library on that path.
        let maps = Run::of(command.env_remove("LD_LIBRARY_PATH"));
        assert!(maps.text().contains(wharf.library.to_str().unwrap()), "{maps:?}");
        assert_eq!(maps.stderr, "");
    }
}

#[test]
fn a_library_that_is_missing_or_cannot_be_preloaded_stops_the_run() {
    let run =
        |name, folder| Run::of(&mut Installation::with(name, folder).shell(MODES[0], "echo ran"));
    run("prefix", "elsewhere").refused(2, "cargo build --release -p wharf-run");
    run("with:colon", "bin").refused(2, "colon");
}

#[test]
fn an_existing_preload_stays_first_and_the_variables_do_what_the_wrapper_does() {
    let wharf = Installation::new();
    let list = format!("libm.so.6:{}", wharf.library.display());
    for before in ["libm.so.6", &list] {
        let run = |mut command: Command| Run::of(command.env("LD_PRELOAD", before));
        assert_eq!(run(wharf.shell(MODES[0], "echo $LD_PRELOAD")).text().trim(), list);
        assert_eq!(
            run(wharf.wharf(&["run", "--env", "--json"])).json(),
            json!({"LD_PRELOAD": list})
        );
    }

    let wharf = Installation::with("it's here", "bin");
    let script =
        format!("{}cat /proc/self/maps", Run::of(&mut wharf.wharf(&["run", "--env"])).text());
    assert!(Run::of(Command::new("sh").args(["-c", &script])).text().contains(LIBRARY));
}

#[test]
fn the_program_gets_its_arguments_and_its_status_is_the_commands() {
    let wharf = Installation::new();
    let echo = Run::of(&mut wharf.wharf(&["run", "echo", "--json", "--report", "a b"]));
    assert_eq!(echo.text(), "--json --report a b\n");
    for mode in MODES {
        let status = |script| wharf.shell(mode, script).output().unwrap().status;
        assert_eq!(status("exit 42").code(), Some(42));
        assert_eq!(status("kill -USR1 $$").signal(), Some(libc::SIGUSR1));
        assert_eq!(status("kill -PIPE $$").signal(), Some(libc::SIGPIPE));
        Run::of(wharf.wharf(mode).arg("no-such-program")).refused(127, "no-such-program");
        Run::of(wharf.wharf(mode).arg("/dev/null")).refused(126, "/dev/null");
    }
    Run::of(&mut wharf.wharf(&["run"])).refused(2, "PROGRAM");
}

#[test]
fn a_signal_to_the_command_reaches_the_program() {
    let wharf = Installation::new();
    for mode in MODES {
        for (signal, code) in [("TERM", Some(7)), ("INT", Some(7)), ("KILL", None)] {
            let script = "trap 'exit 7' TERM INT; echo ready; for i in $(seq 999); do sleep 0.02; done; echo late";
            // A shell cannot trap a signal that was ignored, as SIGINT is in a background job.
            let mut command = Command::new("env");
            command.arg("--default-signal").arg(wharf.prefix.path().join("bin/wharf"));
            command.args(mode).args(["sh", "-c", script]);
            let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
            let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
            assert_eq!(lines.next().unwrap().unwrap(), "ready");
            Run::of(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]))
                .text();
            assert_eq!(child.wait().unwrap().code(), code);
            assert_eq!(lines.count(), 0, "the program outlived SIG{signal}");
        }
    }
}

#[test]
fn the_program_inherits_the_signals_that_were_ignored_or_blocked() {
    let wharf = Installation::new();
    let program = ["grep", "-E", "Sig(Ign|Blk)", "/proc/self/status"];
    for state in ["--default-signal", "--ignore-signal=PIPE,CHLD,HUP", "--block-signal=USR1"] {
        let alone = Run::of(Command::new("env").arg(state).args(program));
        for mode in MODES {
            let mut command = Command::new("env");
            command.arg(state).arg(wharf.prefix.path().join("bin/wharf")).args(mode).args(program);
            assert_eq!(Run::of(&mut command).text(), alone.text(), "{state} {mode:?}");
        }
    }
}

#[test]
fn the_report_sums_all_processes_and_says_if_none_was_reached() {
    let wharf = Installation::new();
    let program = wharf.prefix.path().join("copies");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/c/copies/main.c");
    Run::of(Command::new("cc").args(["-pthread", source, "-ldl", "-o"]).arg(&program)).text();
    let scratch = TempDir::new().unwrap();
    let report = |flags: &[&str], script| {
        let mut command = wharf.shell(&[&["run", "--report"], flags].concat(), script);
        Run::of(command.arg(&program).env("TMPDIR", scratch.path())).stderr
    };

    let text = report(&[], r#""$0" resets; "$0" pinned_memory"#);
    for words in [
        "wharf run: 8 copies (3.5 MiB) went through Wharf, at ",
        "\nwharf run: 6 copies (2.4 MiB) went to the vendor, besides 224 too small to gain\n",
        "\n  cuMemcpy2D_v2: 2 copies (1.1 MiB), because the vendor already copies pinned memory",
    ] {
        assert!(text.contains(words), "{text}");
    }
    let mut document: Value = serde_json::from_str(&report(&["--json"], r#""$0" resets"#)).unwrap();
    assert!(document["through_wharf"][0]["seconds"].take().as_f64().unwrap() > 0.0);
    let row =
        json!({"function": "cuMemcpy2D_v2", "copies": 6, "bytes": 3_600_000, "seconds": null});
    assert_eq!(
        document,
        json!({"reached": true, "through_wharf": [row], "passed_on": [], "small_copies": 96})
    );

    assert!(report(&[], r#"LD_PRELOAD= "$0" resets"#).contains("the program was not reached"));
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

//! A C program that includes the header and links the libraries.

use std::path::Path;
use std::process::Command;

use wharf_tests::built_library;

use crate::{cuda, host};

#[track_caller]
fn run(command: &mut Command) -> String {
    let output = command.output().expect("the program starts");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

#[test]
fn a_c_program_runs_with_either_library_on_either_back_end() {
    let (tests, scratch) =
        (Path::new(env!("CARGO_MANIFEST_DIR")), Path::new(env!("CARGO_TARGET_TMPDIR")));

    for library in ["libwharf.so", "libwharf.a"] {
        let (program, mut cc) =
            (scratch.join(format!("panel-{library}-program")), Command::new("cc"));
        cc.current_dir(tests).args(["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]);
        cc.args(["-I../capi/include", "c/panel.c", "-o"]).arg(&program);
        run(cc.arg(built_library(env!("CARGO_TARGET_TMPDIR"), library)).args([
            "-lpthread",
            "-ldl",
            "-lm",
        ]));
        for (machine, device) in [(host(), "Host processor (no GPU)"), (cuda(), "Stand-in GPU 0")] {
            let expected = format!(
                "{device}\n0 1 -1 4 5 -1 8 9 -1\ninvalid size: wharf_set_matrix: lda is 1 and rows \
                is 2: a leading dimension must be at least the number of rows\n"
            );
            assert_eq!(run(&mut machine.command(&program)), expected);
        }
    }
}

#[test]
fn a_programs_thread_local_storage_leaves_each_thread_its_stack() {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("thread-local-program");
    let mut cc = Command::new("cc");
    cc.current_dir(env!("CARGO_MANIFEST_DIR")).args(["-Wall", "-Wextra", "-Werror", "-pthread"]);
    cc.args(["-I../capi/include", "c/thread_local.c", "-o"]).arg(&program);
    run(cc.arg(built_library(env!("CARGO_TARGET_TMPDIR"), "libwharf.so")).arg("-ldl"));

    let printed =
        run(host().env("WHARF_THREADS", "2").command(&program).env("RAYON_NUM_THREADS", "2"));
    let figures = printed.split_whitespace().map(|figure| figure.parse::<usize>().unwrap());
    let [threads, least_bytes] = Vec::from_iter(figures)[..] else { panic!("{printed}") };
    // Two workers, two threads of the gateway's, and the stream's.
    assert!(threads >= 5 && least_bytes > 240 << 10, "{printed}");
}

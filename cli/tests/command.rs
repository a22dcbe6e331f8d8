//! The `wharf` command from outside: its documents, its notices and its exit codes.
//!
//! Every run is on a stand-in driver or on none, so the machine's own GPU makes no difference.
#![forbid(unsafe_code)]

#[cfg(target_os = "linux")]
#[path = "command/run.rs"]
mod run;

use std::fs;
use std::io::{self, Write};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use wharf_tests::{Fault, Setting, Standin};

const HEADER: &str = "name;elem_bytes;shape;host_strides;device_strides\n";

/// A layout for each way through the baselines.
const ROWS: &str = "\
dense;8;100;8;8
box <3-D>;4;3,4,5;4,16,80;4,20,100
row_major;2;5,1,7;20,999,2;-14,0,2
repeated;3;6,4;0,5;3,20
backwards;8;50;-24;-16
long;4096;80;5000;4096
";

#[derive(Debug)]
struct Run {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Run {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    fn text(&self) -> &str {
        assert_eq!(self.code, Some(0), "{self:?}");
        &self.stdout
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(self.text()).unwrap()
    }

    #[track_caller]
    fn refused(&self, code: i32, cause: &str) {
        assert_eq!((self.code, self.stdout.as_str()), (Some(code), ""), "{self:?}");
        assert!(self.stderr.contains(cause), "{self:?}");
    }
}

fn command(machine: &Standin, arguments: &str) -> Command {
    let mut command = machine.command(env!("CARGO_BIN_EXE_wharf"));
    command.args(arguments.split_whitespace());
    command
}

fn wharf(machine: &Standin, arguments: &str) -> Run {
    Run::of(&mut command(machine, arguments))
}

fn case_file(rows: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    write!(file, "{HEADER}{rows}").unwrap();
    file
}

fn with_cases(machine: &Standin, arguments: &str, rows: &str) -> Run {
    Run::of(command(machine, arguments).arg("--cases").arg(case_file(rows).path()))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn each_subcommand_has_help_with_the_exit_codes() {
    for name in ["", "bench", "plan", "check", "info"] {
        let run = wharf(&Standin::no_driver(), &format!("{name} --help"));
        assert!(run.text().contains("--json") && run.text().contains("Exit codes"), "{run:?}");
    }
}

#[test]
fn bad_usage_and_bad_input_exit_with_2() {
    for (arguments, cause) in [
        ("", "Usage"),
        ("plan", "--shape"),
        ("plan --shape 4,x", "--shape is \"4,x\""),
        ("plan --shape 4 --host-strides 0 --direction down", "cannot go down"),
        ("plan --cases no/such/file", "cannot read no/such/file"),
        ("plan --json --cases /dev/zero", "more than the 16 MiB"),
        ("bench --memory swap", "pageable"),
        ("bench nothing_is_called_this", "no layout's group or name contains"),
        ("bench scalar --device 1", "device is 1 and the count is 1"),
        ("bench scalar --plot no/such/folder.svg", "cannot write no/such/folder.svg"),
        ("bench scalar --plot picture.png", "only SVG"),
        ("bench --field nothing_is_called_this", "the conditions are first, ranks"),
        ("bench --field --device 1", "device is 1 and the count is 1"),
        ("bench --field --memory pinned", "'--field' cannot be used with '--memory"),
        ("bench --field --cases mine.csv", "'--field' cannot be used with '--cases"),
        ("bench --field --plot speeds.svg", "'--field' cannot be used with '--plot"),
        ("bench --random 0", "0 is not in 1..=9999"),
        ("bench --random -3", "-3 is not in 1..=9999"),
        ("bench --random 10000", "10000 is not in 1..=9999"),
        ("bench --random many", "invalid value 'many' for '--random <COUNT>'"),
        ("bench --random 4 --seed -1", "invalid value '-1' for '--seed <N>'"),
        ("bench --random 4 random_0005", "no layout's group or name contains"),
        ("bench --random 4 --cases mine.csv", "'--random <COUNT>' cannot be used with '--cases"),
        ("bench --random 4 --field", "'--random <COUNT>' cannot be used with '--field"),
        ("bench --seed 1", "--random <COUNT>"),
        ("bench --seed 1 --cases mine.csv", "'--seed <N>' cannot be used with '--cases"),
        ("bench --seed 1 --field", "'--seed <N>' cannot be used with '--field"),
        ("check nothing_is_called_this", "no case's name contains"),
    ] {
        wharf(&Standin::no_driver(), arguments).refused(2, cause);
    }
    let machine = Standin::no_driver();
    with_cases(&machine, "plan", "a;8;4;8;eight").refused(2, "line 2: device_strides is \"eight\"");
    wharf(&machine.env("WHARF_THREADS", "many"), "info").refused(2, "WHARF_THREADS");
}

#[test]
fn with_no_gpu_auto_uses_the_host_and_says_so() {
    let run = wharf(&Standin::no_driver(), "info --json");
    assert_eq!(run.json()["backend"], "host");
    assert!(run.stderr.starts_with("No GPU was found"), "{run:?}");

    for arguments in
        ["info", "bench --quick scalar", "bench --field --quick 4K", "check --small refusals/"]
    {
        let run = wharf(&Standin::no_driver(), arguments);
        let lines = Vec::from_iter(run.text().lines());
        assert!(lines[0].starts_with("No GPU was found"), "{run:?}");
        assert!(lines[1].starts_with("  CUDA: ") && lines[1].contains("libcuda"), "{run:?}");
        assert!(lines[2].starts_with("  HIP: ") && !run.stderr.contains("No GPU"), "{run:?}");
    }
    let run = wharf(&Standin::cuda().env("WHARF_BACKEND", "host"), "bench --quick scalar");
    assert!(run.text().starts_with("No GPU is used, because WHARF_BACKEND is host"), "{run:?}");
}

#[test]
fn a_named_gpu_that_is_missing_exits_with_3_except_for_a_plan() {
    let machine = Standin::no_driver().env("WHARF_BACKEND", "cuda");
    for arguments in ["info", "check", "bench --quick", "bench --field"] {
        wharf(&machine, arguments).refused(3, "libcuda");
    }
    assert!(wharf(&machine, "plan --shape 4").text().contains("route: "));
}

#[test]
fn info_describes_each_device() {
    let machine = Standin::cuda().set(Setting::Devices(2)).set(Setting::Capability(86));
    let info = wharf(&machine, "info --json").json();
    assert_eq!((&info["backend"], list(&info["devices"]).len()), (&json!("cuda"), 2));
    assert_eq!(info["devices"][1]["capability"], "8.6");
    assert!(wharf(&machine, "info").text().contains("Device 1: "));
}

#[test]
fn info_says_whether_waits_spin_or_sleep() {
    for wait in ["spin", "sleep"] {
        let machine = Standin::cuda().env("WHARF_WAIT", wait);
        assert_eq!(wharf(&machine, "info --json").json()["wait"], wait);
        assert!(wharf(&machine, "info").text().contains(&format!("Waits: {wait}")));
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    for arguments in ["info", "info --json", "check --list", "bench scalar --quick"] {
        let mut command = command(&Standin::no_driver(), arguments);
        command.stdout(writer.try_clone().unwrap()).stderr(writer.try_clone().unwrap());
        assert_eq!(command.status().unwrap().code(), Some(0), "{arguments}");
    }
}

#[test]
fn a_plan_depends_on_the_memory_and_cuts_a_long_list_of_steps() {
    let plan = |flags| {
        let arguments = format!("plan --json --shape 8192x8192 --host-strides 8,70000 {flags}");
        let machine = Standin::no_driver().env("WHARF_THREADS", "4");
        wharf(&machine, &arguments).json()["plans"][0].take()
    };
    let streamed = plan("");
    assert_eq!((&streamed["route"], &streamed["step_count"]), (&json!("streaming"), &json!(1)));
    assert!(
        streamed["steps"][0].as_str().unwrap().starts_with("launch wharf_stream_16"),
        "{streamed}"
    );
    let (pinned, cut, whole) =
        (plan("--memory pinned"), plan("--async"), plan("--async --all-steps"));
    assert_eq!((&pinned["route"], &pinned["step_count"]), (&json!("vendor"), &json!(1)));
    assert_eq!(cut["route"], "staged");
    assert_eq!(list(&whole["steps"]).len(), cut["step_count"]);
    assert!(list(&cut["steps"]).len() < list(&whole["steps"]).len());
}

#[test]
fn a_plan_through_the_bounce_buffer_packs_once_a_slot_and_launches_once_a_lap() {
    let machine = Standin::no_driver().env("WHARF_STAGING_MB", "32");
    for (direction, on_host) in [("up", "pack "), ("down", "then unpack ")] {
        let layout = "--shape 6000000 --device-strides 16";
        let arguments = format!("plan --json --async --all-steps {layout} --direction {direction}");
        let plan = wharf(&machine, &arguments).json()["plans"][0].take();
        let steps = list(&plan["steps"]).iter().map(|step| step.as_str().unwrap());
        assert!(steps.clone().all(|step| step.contains("the bounce buffer")), "{plan}");

        let (launches, copies): (Vec<_>, Vec<_>) = steps.partition(|step| step.contains("launch"));
        let summary = format!("staged by kernel and copy, {} slots,", copies.len());
        assert!(plan["summary"].as_str().unwrap().starts_with(&summary), "{plan}");
        assert!(copies.iter().all(|step| step.contains(on_host)), "{plan}");
        assert_eq!(launches.len(), 2, "{plan}");
        assert!(launches.iter().all(|step| !step.contains("then")), "{plan}");
    }
}

#[test]
fn check_runs_what_it_lists_and_counts_the_outcomes() {
    let listed = wharf(&Standin::no_driver(), "check --list --small --json").json();
    assert!(list(&listed["cases"]).iter().all(|case| case["small"] == true));
    let name = listed["cases"][0]["name"].as_str().unwrap();
    let check = |machine, flags| Run::of(command(&machine, flags).args(["--small", name]));

    let results = check(Standin::no_driver(), "check --json --seed 7").json();
    assert_eq!((&results["seed"], &results["failed"]), (&json!(7), &json!(0)));
    assert_eq!(results["cases"][0]["name"], name);
    let closing =
        format!("{} passed, 0 failed, {} skipped\n", results["passed"], results["skipped"]);
    assert!(check(Standin::no_driver(), "check --seed 7").text().ends_with(&closing));
}

#[test]
fn a_soak_does_a_round_however_short_it_is() {
    for machine in [Standin::no_driver(), Standin::cuda().set(Setting::Devices(2))] {
        let results = wharf(&machine, "check --soak 0 --seed 3 --json").json();
        assert_eq!((&results["rounds"], &results["failure"]), (&json!(1), &Value::Null));
        assert!(results["transfers"].as_u64() > Some(500), "{results}");
    }
    assert_eq!(wharf(&Standin::no_driver(), "check --soak 0 --small").code, Some(2));
}

#[test]
fn a_failed_soak_exits_with_1_and_says_how_to_replay_it() {
    let machine = Standin::cuda().fail(Fault::always("cuLaunchKernel", 999));
    let run = wharf(&machine, "check --soak 600 --seed 3");
    assert_eq!(run.code, Some(1), "{run:?}");
    assert!(run.stdout.contains("cuLaunchKernel gave error 999"), "{run:?}");
    assert!(run.stderr.contains("wharf check --soak 600 --seed 3"), "{run:?}");
}

#[test]
fn a_failed_check_exits_with_1() {
    let machine = Standin::cuda().fail(Fault::always("cuMemAlloc*", 999));
    let run = wharf(&machine, "check --small --json random/");
    assert_eq!(run.code, Some(1), "{run:?}");
    let results: Value = serde_json::from_str(&run.stdout).unwrap();
    assert!(list(&results["cases"]).iter().any(|case| case["outcome"] == "failed"));
}

#[test]
fn with_no_gpu_the_json_has_the_time_of_a_plain_loop() {
    let machine = Standin::no_driver();
    let report = with_cases(&machine, "bench --quick --json --memory pageable,device", ROWS).json();
    assert_eq!((&report["gpu"], list(&report["rows"]).len()), (&json!(false), 22));
    for row in list(&report["rows"]) {
        assert!(row["loop_us"].is_f64() && row["vendor_us"].is_null(), "{row}");
        assert_eq!(row["wrong"], json!([]));
    }
    assert!(report["notes"][0].as_str().unwrap().starts_with("repeated (line 5) cannot go down"));
}

#[test]
fn with_no_gpu_the_text_has_each_route_and_no_speed() {
    let machine = Standin::no_driver();
    let report = with_cases(&machine, "bench --quick --json", ROWS).json();
    let run = with_cases(&machine, "bench --quick", ROWS);
    let cells = |name| {
        let line = run.text().lines().find(|line| line.starts_with(name)).unwrap();
        Vec::from_iter(line.split_whitespace())
    };
    let route = |name, memory, way| {
        let is_wanted = |row: &&Value| {
            row["name"] == name && row["memory"] == memory && row["direction"] == way
        };
        list(&report["rows"])
            .iter()
            .find(is_wanted)
            .map_or("-", |row| row["route"].as_str().unwrap())
    };
    for (name, size) in [("long", ["320", "KiB"]), ("repeated", ["72", "B"])] {
        let routes =
            ["pageable", "pinned"].map(|memory| ["up", "down"].map(|way| route(name, memory, way)));
        assert_eq!(cells(name), [&[name][..], &size, routes.as_flattened(), &["right"]].concat());
        assert!(cells(routes[0][0]).len() > 5, "the route is not explained: {run:?}");
    }
    assert!(run.text().contains("Every byte arrived"), "{run:?}");
    assert!(!["loop", "µs", "GB/s"].iter().any(|word| run.text().contains(word)), "{run:?}");
}

#[test]
fn on_a_gpu_the_text_ends_with_the_median_speed_up_for_each_memory() {
    let run = wharf(&Standin::cuda(), "bench --quick SCALAR");
    let headline = run.text().lines().last().unwrap();
    assert!(headline.starts_with("On this "), "{run:?}");
    let claimed = Vec::from_iter(headline.split(' ').filter_map(|word| word.parse::<f64>().ok()));
    let summary =
        run.text().lines().filter(|line| line.starts_with("small") && line.contains("× vendor"));
    let medians = Vec::from_iter(summary.map(|line| line.split_whitespace().nth(4).unwrap()));
    assert_eq!(medians.len(), 2, "{run:?}");
    for (claimed, median) in claimed.iter().rev().zip(medians.iter().rev()) {
        assert!((claimed - median.parse::<f64>().unwrap()).abs() < 0.056, "{run:?}");
    }
    assert!(claimed.len() >= 2 && headline.ends_with("times with pinned memory."), "{run:?}");
}

#[test]
fn bench_times_and_checks_the_shapes_that_are_not_strided() {
    let report = wharf(&Standin::cuda(), "bench shapes --quick --json").json();
    let shapes = report["shapes"].as_array().unwrap();
    let band = shapes.iter().find(|row| row["name"] == "band_32_of_16384").unwrap();
    assert!(["vendor_us", "hand_us", "wharf_us"].iter().all(|key| band[key].as_f64() > Some(0.0)));
    assert!(shapes.iter().all(|row| row["wrong"].as_array().is_some_and(Vec::is_empty)));
}

#[test]
fn bench_times_and_checks_the_casts() {
    let report = wharf(&Standin::cuda(), "bench casts --quick --json").json();
    let casts = report["shapes"].as_array().unwrap();
    assert_eq!(casts.len(), 6);
    for row in casts {
        assert!(["hand_us", "wharf_us"].iter().all(|key| row[key].as_f64() > Some(0.0)), "{row}");
        assert_eq!(row["wrong"], json!([]));
    }
}

#[test]
fn on_a_gpu_bench_times_and_checks_every_route() {
    let arguments = "bench --quick --json --memory pageable,pinned,device";
    let report = with_cases(&Standin::cuda(), arguments, ROWS).json();
    assert_eq!((&report["gpu"], list(&report["rows"]).len()), (&json!(true), 33));
    for row in list(&report["rows"]) {
        assert!(
            ["vendor_us", "limit_us", "wharf_us"].iter().all(|time| row[time].is_f64()),
            "{row}"
        );
        assert_eq!(row["hand_us"].is_null(), row["memory"] == "device");
        assert_eq!(row["wrong"], json!([]));
    }
    assert_eq!(list(&report["summary"]).len(), 9);
}

#[test]
fn random_layouts_are_listed_worst_first() {
    for (machine, measure) in [(Standin::no_driver(), "loop_us"), (Standin::cuda(), "limit_us")] {
        let report = wharf(&machine, "bench medium --random 8 --seed 1 --quick --json").json();
        let rows = list(&report["rows"]);
        assert_eq!((&report["seed"], rows.len(), &report["shapes"]), (&json!(1), 8, &json!([])));
        let share =
            |row: &Value| row[measure].as_f64().unwrap() / row["wharf_us"].as_f64().unwrap();
        assert!(rows.is_sorted_by_key(share), "{report}");
        assert!(rows.iter().all(|row| row["wrong"] == json!([])), "{report}");
    }
}

#[test]
fn a_random_run_can_be_repeated_from_its_seed_or_from_its_report() {
    let machine = Standin::no_driver();
    let arguments = "bench random_0004 --random 4 --quick --memory pageable";
    let first = wharf(&machine, arguments);
    let seed =
        first.stderr.lines().find_map(|line| line.strip_prefix("note: the seed is ")).unwrap();
    assert!(first.text().contains(&format!("--seed {seed},")), "{first:?}");
    let again = wharf(&machine, &format!("{arguments} --seed {seed} --json")).json();

    let report = NamedTempFile::new().unwrap();
    fs::write(&report, first.text()).unwrap();
    let planned = Run::of(command(&machine, "plan --json --cases").arg(report.path())).json();
    assert_eq!(list(&planned["plans"]).len(), 1);
    for key in ["group", "name", "elem_bytes", "shape", "host", "device"] {
        let layout = &again["rows"][0][key];
        assert!(!layout.is_null() && *layout == planned["plans"][0][key], "{key}, seed {seed}");
    }
}

#[test]
fn a_failure_of_the_driver_exits_with_3() {
    let machine = Standin::cuda().fail(Fault::always("cuMemcpy2D*", 999));
    wharf(&machine, "bench --quick tile_64").refused(3, "cuMemcpy2D");
}

#[test]
fn a_layout_that_does_not_fit_is_refused_before_any_is_timed() {
    let machine = Standin::cuda().set(Setting::DeviceBytes(1 << 20));
    for (row, cause) in [
        ("big;1;2;1;2000000", "big (line 3) does not fit in device memory"),
        ("big;1;2;1000000000000;1", "big (line 3) does not fit in host memory"),
    ] {
        let run = with_cases(&machine, "bench", &format!("small;1;1;1;1\n{row}"));
        run.refused(2, cause);
        assert!(!run.stderr.contains("small"), "{run:?}");
    }
}

#[test]
fn the_plot_is_xml_that_names_the_device_and_each_layout() {
    let (folder, cases) = (tempfile::tempdir().unwrap(), case_file(ROWS));
    let path = folder.path().join("speeds.svg");
    let mut bench = command(&Standin::cuda(), "bench box --quick --json");
    let report = Run::of(bench.arg("--cases").arg(cases.path()).arg("--plot").arg(&path)).json();

    let svg = fs::read_to_string(path).unwrap();
    let document = roxmltree::Document::parse(&svg).unwrap();
    let words: Vec<_> = document.descendants().filter_map(|node| node.text()).collect();
    assert!(words.contains(&"box <3-D>") && words.contains(&"pinned to device"), "{svg}");
    assert!(words.iter().any(|text| text.ends_with(report["device"].as_str().unwrap())));
}

fn field(machine: &Standin, filter: &str) -> Run {
    Run::of(command(machine, "bench --field --quick --json").arg(filter))
}

fn has_note(report: &Value, start: &str) -> bool {
    list(&report["notes"]).iter().any(|note| note.as_str().unwrap().starts_with(start))
}

fn has_two_cores() -> bool {
    std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1)
}

#[test]
fn each_condition_is_timed_and_checked_or_left_out_with_its_reason() {
    for (machine, baseline, absent, reason) in [
        (Standin::cuda(), "vendor_us", "loop_us", "does not load"),
        (Standin::no_driver(), "loop_us", "vendor_us", "is PTX"),
    ] {
        let report = field(&machine, "PANEL").json();
        let rows = list(&report["rows"]);
        for row in rows {
            assert!(row[baseline].is_f64() && row["wharf_us"].is_f64(), "{row}");
            assert_eq!((&row[absent], &row["wrong"]), (&Value::Null, &json!([])), "{row}");
        }
        let counts = ["first", "ranks", "seldom", "busy_cores"]
            .map(|name| rows.iter().filter(|row| row["condition"] == name).count());
        assert_eq!(counts, [1, usize::from(has_two_cores()), 2, 4], "{report}");
        assert_eq!(report["gpu"], baseline == "vendor_us");
        assert!(has_note(&report, &format!("busy_gpu: its kernel {reason}")), "{report}");
    }
}

#[test]
fn nothing_warms_wharf_up_before_a_first_transfer() {
    let machine = Standin::cuda().env("WHARF_LOG", "trace");
    let run = field(&machine, "first 4K");
    assert_eq!(list(&run.json()["rows"]).len(), 1);
    // The vendor's process makes no transfer through Wharf, and Wharf's makes exactly one.
    assert_eq!(run.stderr.matches(": route ").count(), 1, "{run:?}");
}

#[test]
fn a_condition_leaves_out_what_a_small_machine_has_no_room_for() {
    let report = field(&Standin::jetson().set(Setting::DeviceBytes(64 << 20)), "fresh").json();
    let rows = list(&report["rows"]).iter().map(|row| json!([row["name"], row["variant"]]));
    assert!(rows.eq([json!(["4M", "from a file"]), json!(["4M", "to new memory"])]), "{report}");
    assert!(has_note(&report, "fresh: 128M does not fit in "), "{report}");

    let report = field(&Standin::cuda().env("TMPDIR", "/no/such/folder"), "fresh 4M").json();
    assert_eq!(list(&report["rows"]).len(), 1);
    assert!(has_note(&report, "fresh: an upload cannot write its temporary file"), "{report}");

    let report = field(&Standin::cuda().set(Setting::PinnedBytes(1 << 20)), "ranks panel").json();
    assert!(list(&report["rows"]).is_empty() && has_note(&report, "ranks: "), "{report}");
}

#[test]
fn a_failure_of_the_driver_under_any_condition_exits_with_3() {
    let machine = Standin::cuda().fail(Fault::always("cuMemcpy2D*", 999));
    let ranks = has_two_cores().then_some("ranks panel");
    for filter in ["first panel", "busy_cores panel"].into_iter().chain(ranks) {
        field(&machine, filter).refused(3, "cuMemcpy2D");
    }
}

#[test]
fn threads_that_cannot_start_are_named_and_cause_no_panic() {
    let machine = Standin::cuda().without_threads();
    for arguments in ["bench --quick scalar", "bench --quick shapes", "check --soak 0"] {
        wharf(&machine, &format!("{arguments} --json")).refused(2, "thread");
    }
    if has_two_cores() {
        field(&machine, "busy_cores 256K").refused(2, "cannot start threads");
    }
    assert!(wharf(&machine, "info").text().contains("Device 0"));
    assert!(wharf(&machine, "plan --shape 4").text().contains("route: "));
    for filter in ["thread", "order/an_event_is"] {
        let results = wharf(&machine, &format!("check --json {filter}")).json();
        let reasons = list(&results["cases"]).iter().filter_map(|case| case["reason"].as_str());
        assert!(reasons.into_iter().any(|it| it.starts_with("needs a thread")), "{results}");
    }
}

//! Builds Wharf's C libraries, which cargo does not build for a test.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

/// The path of one of the libraries. `scratch` is the calling test's `CARGO_TARGET_TMPDIR`.
pub fn built_library(scratch: &str, name: &str) -> PathBuf {
    static BUILD: Once = Once::new();
    let target = Path::new(scratch).parent().expect("the scratch folder is in the target folder");
    BUILD.call_once(|| {
        // A child has them from its parent.
        if env::var("LD_PRELOAD").is_ok_and(|list| list.contains("libwharf_dropin")) {
            return;
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--offline", "--lib"]);
        cargo.args(["libwharf", "wharf-dropin", "wharf-run"].map(|it| format!("--package={it}")));
        // Naming a test gives the crates the features that they have in tests, so none is built again.
        // It is not one that calls this, whose file would be replaced while it runs.
        cargo.args(["--package=wharf-tests", "--test=stager"]);
        cargo.arg("--target-dir").arg(target).current_dir(env!("CARGO_MANIFEST_DIR"));
        let output = cargo.output().expect("cargo starts");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    });
    target.join("debug").join(name)
}

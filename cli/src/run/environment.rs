//! Finds `libwharf_run.so`, and the variables that preload it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use serde::{Serialize, Serializer};
use wharf::VERSION;

use crate::failure::{Failure, Result};

const LIBRARY: &str = "libwharf_run.so";
/// Where `make install` puts it, from the prefix.
const INSTALLED: &str = "libexec/wharf";

/// The variables to set, each with what it holds already.
#[derive(Debug)]
pub(super) struct Environment(Vec<(&'static str, OsString)>);

impl Environment {
    pub(super) fn new() -> Result<Self> {
        let folder = find_folder()?;
        let has = |separator| folder.as_os_str().as_bytes().contains(&separator);
        // The loader splits both of its lists at colons, and each at one more character.
        if has(b':') || (has(b' ') && has(b';')) {
            return Err(Failure::Input(format!(
                "the loader cannot preload {LIBRARY} from {}, because of a colon or semicolon in that path",
                folder.display()
            )));
        }
        Ok(Self(if has(b' ') {
            vec![appended("LD_PRELOAD", LIBRARY.as_ref()), appended("LD_LIBRARY_PATH", &folder)]
        } else {
            vec![appended("LD_PRELOAD", &folder.join(LIBRARY))]
        }))
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = (&str, &OsStr)> {
        self.0.iter().map(|(name, value)| (*name, &**value))
    }
}

/// The folder that has the library: the command's own, or the one where it is installed.
fn find_folder() -> Result<PathBuf> {
    let command = env::current_exe().map_err(|error| {
        Failure::Input(format!("cannot find the command's own folder: {error}"))
    })?;
    let beside = command.parent().unwrap_or(&command);
    let installed = beside.parent().unwrap_or(beside).join(INSTALLED);
    // The parent of any other folder may be one that everybody can write, such as /tmp.
    let folders = [Some(beside), beside.ends_with("bin").then_some(&*installed)];
    let found = folders.into_iter().flatten().find(|folder| folder.join(LIBRARY).is_file());
    found.map(Path::to_path_buf).ok_or_else(|| {
        Failure::Input(format!(
            "{LIBRARY} is in neither {} nor {}, and `cargo install` installs no libraries.\n\
             In the source of Wharf {VERSION}, run:\n    \
             cargo build --release -p wharf-run\n    \
             cp target/release/{LIBRARY} {}",
            beside.display(),
            installed.display(),
            quoted(beside.as_os_str()),
        ))
    })
}

/// One of the loader's lists, with `path` in it. The path goes last, so that a sanitizer's runtime
/// stays first, and the user's own wrappers stay in front for the calls that the loader binds.
fn appended(name: &'static str, path: &Path) -> (&'static str, OsString) {
    let mut list = env::var_os(name).unwrap_or_default();
    if !env::split_paths(&list).any(|entry| entry == path) {
        list.push(if list.is_empty() { "" } else { ":" });
        list.push(path);
    }
    (name, list)
}

/// The text as one word of a POSIX shell.
fn quoted(text: &OsStr) -> String {
    let text = text.to_string_lossy();
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+:".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines =
            self.variables().map(|(name, value)| format!("export {name}={}", quoted(value)));
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

impl Serialize for Environment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_map(self.variables().map(|(name, value)| (name, value.to_string_lossy())))
    }
}

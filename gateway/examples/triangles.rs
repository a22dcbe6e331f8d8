//! Counts the triangles of a graph in a Matrix Market file, and says where that ran. The graph is
//! taken as undirected, without loops or repeated edges.
//!
//! ```sh
//! cargo run --release --example triangles -- FILE.mtx [auto|never|always]
//! ```
#![forbid(unsafe_code)]

use std::env;
use std::error::Error;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use rayon::prelude::*;
use wharf::Wharf;
use wharf_gateway::{
    Format, Gateway, Matrix, Mode, Monoid, Multiply, Place, Policy, Product, Values, market,
};

const USAGE: &str =
    "usage: triangles FILE.mtx [auto|never|always]\nThe last word says when to use GPUs.";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The lower triangle of the adjacency matrix, with vertices renumbered by increasing degree, which
/// keeps every column short. Isolated vertices get no number, so they take no memory.
fn lower_triangle(mut edges: Vec<(u64, u64)>) -> Result<Matrix<'static, u64>> {
    edges.retain(|(u, v)| u != v);
    edges.par_iter_mut().for_each(|(u, v)| (*u, *v) = (*u.min(v), *u.max(v)));
    edges.par_sort_unstable();
    edges.dedup();
    u32::try_from(2 * edges.len())
        .map_err(|_| "the graph has too many edges for 32-bit indices")?;

    let mut ends: Vec<_> = edges.iter().flat_map(|&(u, v)| [u, v]).collect();
    ends.par_sort_unstable();
    let (vertices, degrees): (Vec<_>, Vec<_>) =
        ends.chunk_by(u64::eq).map(|run| (run[0], run.len())).unzip();
    let mut by_degree: Vec<_> = (0..vertices.len()).collect();
    by_degree.par_sort_by_key(|&vertex| degrees[vertex]);
    let mut numbers = vec![0; vertices.len()];
    (0u32..).zip(by_degree).for_each(|(number, vertex)| numbers[vertex] = number);

    let number = |vertex| numbers[vertices.partition_point(|&other| other < vertex)];
    let renumbered = edges.into_par_iter().map(|(u, v)| (number(u), number(v)));
    let mut entries: Vec<_> = renumbered.map(|(u, v)| (u.min(v), u.max(v))).collect();
    entries.par_sort_unstable();
    let n = vertices.len();
    let offsets = (0..=n as u32).map(|j| entries.partition_point(|&(col, _)| col < j) as u32);
    let rows = entries.iter().map(|&(_, row)| row);
    Ok(Matrix::new(
        Format::ByColumn,
        (n, n),
        Vec::from_iter(offsets),
        Vec::from_iter(rows),
        Values::None,
    )?)
}

/// The number of triangles, and where the product ran.
fn count(gateway: &Gateway, graph: market::Entries) -> Result<(u64, Place)> {
    let (rows, cols) = graph.shape;
    if rows != cols {
        return Err(format!("the matrix is {rows} x {cols}, and a graph's must be square").into());
    }
    let l = lower_triangle(graph.positions)?;
    // Each triangle is counted once, at the edge between its two lowest vertices.
    let closed = gateway.masked_dot(&Product::new(&l, &l, &l), Monoid::Plus, Multiply::Pair)?;
    Ok((gateway.reduce(&closed.value, Monoid::Plus)?.value, closed.place))
}

fn run(path: &Path, mode: Mode, mut out: impl Write) -> Result<()> {
    // Rayon would start its threads on first use, and panic if it could not.
    let started = rayon::ThreadPoolBuilder::new().build_global();
    started.map_err(|error| format!("cannot start threads: {error}"))?;
    let graph = File::open(path).and_then(|file| market::read(BufReader::new(file)));
    let graph = graph.map_err(|error| format!("{}: {error}", path.display()))?;
    let gateway = Gateway::new(&Wharf::new()?);
    gateway.set_policy(Policy::new().with_mode(mode));
    let (triangles, place) = count(&gateway, graph)?;
    let idle = mode != Mode::Never && !gateway.takes_type(wharf_gateway::Type::U64);
    let reason = if idle { ", as no GPU was found" } else { "" };
    match writeln!(out, "ran on {place}{reason}\ntriangles: {triangles}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(format!("cannot write to standard output: {error}").into())
        }
        _ => Ok(()),
    }
}

/// If standard error is closed too, only the exit code reports the failure.
fn fail(code: u8, message: &str) -> ExitCode {
    let _ = writeln!(io::stderr(), "{message}");
    code.into()
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let (path, mode) = match &arguments[..] {
        [path] if path != "--help" && path != "-h" => (path, Mode::Auto),
        [path, mode] if mode == "auto" => (path, Mode::Auto),
        [path, mode] if mode == "never" => (path, Mode::Never),
        [path, mode] if mode == "always" => (path, Mode::Always),
        _ => return fail(2, USAGE),
    };
    match run(path.as_ref(), mode, io::stdout()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => fail(1, &format!("error: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;
    use std::process::{self, Command};
    use std::thread;

    use wharf::{Backend, Config};

    use super::*;

    fn triangles(n: u64, edges: &[(u64, u64)]) -> Result<u64> {
        let mut file =
            format!("%%MatrixMarket matrix coordinate pattern general\n{n} {n} {}\n", edges.len());
        file.extend(edges.iter().map(|(u, v)| format!("{u} {v}\n")));
        let gateway = Gateway::new(&Wharf::private(&Config::new().with_backend(Backend::Host))?);
        Ok(count(&gateway, market::read(file.as_bytes())?)?.0)
    }

    #[test]
    fn loops_repeats_and_directions_do_not_count() -> Result<()> {
        let all: Vec<_> = (1..=30).flat_map(|u| (1..=30).map(move |v| (u, v))).collect();
        assert_eq!(triangles(30, &all.repeat(2))?, 30 * 29 * 28 / 6);
        assert_eq!(triangles(3, &[(1, 2), (2, 3), (3, 1)])?, 1);
        Ok(())
    }

    /// Runs `body` in a new process with these variables, because rayon's pool starts only once.
    fn in_new_process(variables: &[(&str, &str)], body: impl FnOnce()) -> Result<()> {
        if env::var_os("TRIANGLES_CHILD").is_some() {
            body();
            process::exit(42);
        }
        let mut child = Command::new(env::current_exe()?);
        child.args([thread::current().name().ok_or("a test has a name")?, "--exact"]);
        child.envs(variables.iter().copied()).env("TRIANGLES_CHILD", "1");
        let output = child.env("WHARF_BACKEND", "host").output()?;
        assert_eq!(output.status.code(), Some(42), "{output:?}");
        Ok(())
    }

    fn run_on_an_empty_graph(out: impl Write) -> Result<()> {
        let (reader, mut writer) = io::pipe()?;
        writer.write_all(b"%%MatrixMarket matrix coordinate pattern general\n0 0 0\n")?;
        drop(writer);
        run(format!("/dev/fd/{}", reader.as_raw_fd()).as_ref(), Mode::Auto, out)
    }

    #[test]
    fn a_closed_pipe_is_no_failure() -> Result<()> {
        in_new_process(&[], || {
            let (_, writer) = io::pipe().unwrap();
            run_on_an_empty_graph(writer).unwrap();
        })
    }

    #[test]
    fn threads_that_cannot_start_are_an_error() -> Result<()> {
        // No thread can have a stack of this size.
        in_new_process(&[("RUST_MIN_STACK", &(usize::MAX / 16 * 15).to_string())], || {
            let error = run_on_an_empty_graph(io::sink()).unwrap_err();
            assert!(error.to_string().starts_with("cannot start threads"), "{error}");
        })
    }

    #[test]
    fn vertices_without_edges_take_no_memory() -> Result<()> {
        assert_eq!(triangles(u64::MAX, &[(1, u64::MAX), (7, 1), (7, u64::MAX)])?, 1);
        assert_eq!(triangles(u64::MAX, &[])?, 0);
        Ok(())
    }
}

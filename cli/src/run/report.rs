//! The document of `wharf run --report`.

use std::cmp::Reverse;
use std::fmt;

use serde::Serialize;
use wharf_core::quantity::{Counted, Size};
use wharf_interpose::tally::{Count, Tally};

const NOT_REACHED: &str = "\
wharf run: the program was not reached. None of its processes on this machine called or looked up a \
copy function of CUDA or HIP.
If it does use a GPU, it may be setuid, clear its environment, or start its work on other machines.";

#[derive(Debug, Serialize)]
pub(super) struct Report {
    reached: bool,
    through_wharf: Vec<Taken>,
    passed_on: Vec<PassedOn>,
    small_copies: u64,
}

/// The copies of one function that went through Wharf.
#[derive(Debug, Serialize)]
struct Taken {
    function: String,
    copies: u64,
    bytes: u64,
    seconds: f64,
}

/// The large copies of one function that went to the vendor for one reason.
#[derive(Debug, Serialize)]
struct PassedOn {
    function: String,
    copies: u64,
    bytes: u64,
    reason: String,
}

impl Report {
    pub(super) fn of(tally: &Tally) -> Self {
        let mut counts: Vec<_> = tally.counts().collect();
        counts.sort_by_key(|count| Reverse(count.bytes));
        let (mut through_wharf, mut passed_on) = (Vec::new(), Vec::new());
        for Count { function, reason, copies, bytes, time } in counts {
            match reason {
                None => through_wharf.push(Taken {
                    function,
                    copies,
                    bytes,
                    seconds: time.as_secs_f64(),
                }),
                Some(reason) => passed_on.push(PassedOn { function, copies, bytes, reason }),
            }
        }
        Self {
            reached: tally.was_reached(),
            through_wharf,
            passed_on,
            small_copies: tally.small_copies(),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.reached {
            return f.write_str(NOT_REACHED);
        }
        let all = Volume::sum(self.through_wharf.iter().map(|row| Volume(row.copies, row.bytes)));
        write!(f, "wharf run: {all} went through Wharf")?;
        if !self.through_wharf.is_empty() {
            let seconds = self.through_wharf.iter().map(|row| row.seconds).sum();
            write!(f, ", at {}", rate(all.1, seconds))?;
        }
        for &Taken { ref function, copies, bytes, seconds } in &self.through_wharf {
            write!(f, "\n  {function}: {} at {}", Volume(copies, bytes), rate(bytes, seconds))?;
        }

        let large = Volume::sum(self.passed_on.iter().map(|row| Volume(row.copies, row.bytes)));
        write!(
            f,
            "\nwharf run: {large} went to the vendor, besides {} too small to gain",
            self.small_copies
        )?;
        for &PassedOn { ref function, copies, bytes, ref reason } in &self.passed_on {
            write!(f, "\n  {function}: {}, because {reason}", Volume(copies, bytes))?;
        }
        Ok(())
    }
}

/// A number of copies, and their bytes.
struct Volume(u64, u64);

impl Volume {
    fn sum(parts: impl Iterator<Item = Self>) -> Self {
        parts.fold(Self(0, 0), |sum, part| Self(sum.0 + part.0, sum.1.saturating_add(part.1)))
    }
}

impl fmt::Display for Volume {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", Counted(self.0, "copy"), Size(self.1))
    }
}

fn rate(bytes: u64, seconds: f64) -> String {
    format!("{:.2} GB/s", bytes as f64 / seconds / 1e9)
}

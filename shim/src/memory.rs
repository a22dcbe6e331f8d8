//! What the back ends share about allocating and pinning.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ptr::NonNull;

use wharf_core::{Result, error};

/// The pointer that a driver gave for an allocation, unless it is null.
pub fn allocated(start: *mut u8, bytes: usize) -> Result<NonNull<u8>> {
    NonNull::new(start).ok_or_else(|| error!(MemoryError, "the driver gave null for {bytes} bytes"))
}

/// Whether any page of a range is mapped read-only. Without `/proc`, the answer is no.
pub fn is_read_only(start: NonNull<u8>, bytes: usize) -> bool {
    // The file has a line for each mapping, lowest first, which starts like `7f10-7f20 r--p`.
    let parse = |line: Vec<u8>| {
        let line = String::from_utf8_lossy(&line);
        let (low, (high, rights)) =
            line.split_once('-').and_then(|(low, rest)| Some((low, rest.split_once(' ')?)))?;
        let [low, high] = [low, high].map(|hex| usize::from_str_radix(hex, 16).ok());
        Some((low?..high?, rights.starts_with("r-")))
    };
    let Ok(maps) = File::open("/proc/self/maps") else { return false };
    let start = start.addr().get();
    (BufReader::new(maps).split(b'\n').map_while(|line| parse(line.ok()?)))
        .take_while(|(mapping, _)| mapping.start < start.saturating_add(bytes))
        .any(|(mapping, read_only)| read_only && start < mapping.end)
}

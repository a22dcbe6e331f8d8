//! The counts behind `wharf run --report`, in a file that all the program's processes map.
//!
//! They need no lock and no step at exit, so they survive forks, `_exit` and crashes.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::time::Duration;

/// The variable that names the file to the program.
pub const VARIABLE: &str = "_WHARF_RUN_TALLY";

/// Marks the file. A change to its layout needs a new mark.
const MARK: u64 = u64::from_le_bytes(*b"wharf-t1");
const ROWS: usize = 256;
const TEXT_BYTES: usize = 224;

/// The contents of the file. Any bytes are a valid value.
#[derive(Debug)]
#[repr(C)]
pub struct Tally {
    mark: AtomicU64,
    reached: AtomicU64,
    small_copies: AtomicU64,
    /// The last row takes the copies that find no other.
    rows: [Row; ROWS],
}

/// The large copies of one function that had one outcome.
#[derive(Debug)]
#[repr(C)]
struct Row {
    /// A hash of the text, or 0 while the row is free.
    key: AtomicU64,
    copies: AtomicU64,
    bytes: AtomicU64,
    nanos: AtomicU64,
    /// The function's name. If the copies were passed on, a space and the reason follow.
    text: [AtomicU8; TEXT_BYTES],
}

/// A row, as it was when it was read.
#[derive(Debug, PartialEq, Eq)]
pub struct Count {
    /// The vendor's function.
    pub function: String,
    /// Why the copies were passed on, or `None` if they went through Wharf.
    pub reason: Option<String>,
    /// The number of calls.
    pub copies: u64,
    /// The sum of their payloads.
    pub bytes: u64,
    /// The time that they spent in Wharf.
    pub time: Duration,
}

impl Tally {
    /// Turns an empty file into a tally.
    pub fn create(file: &File) -> io::Result<&'static Self> {
        // Writing takes the disk space now. A lack of it would otherwise be a signal in the program.
        io::Write::write_all(&mut &*file, &vec![0; size_of::<Self>()])?;
        Self::map(file).inspect(|tally| tally.mark.store(MARK, Relaxed))
    }

    /// Maps a file that `create` has prepared.
    pub fn open(file: &File) -> io::Result<&'static Self> {
        let tally = Self::map(file)?;
        if tally.mark.load(Relaxed) == MARK {
            Ok(tally)
        } else {
            Err(ErrorKind::InvalidData.into())
        }
    }

    fn map(file: &File) -> io::Result<&'static Self> {
        let (bytes, access) = (size_of::<Self>(), libc::PROT_READ | libc::PROT_WRITE);
        if file.metadata()?.len() != bytes as u64 {
            return Err(ErrorKind::InvalidData.into());
        }
        // SAFETY: the mapping is new, aligned, as long as the file, and never unmapped. The type is
        // all atomic integers, so other processes may write it meanwhile.
        unsafe {
            match libc::mmap(ptr::null_mut(), bytes, access, libc::MAP_SHARED, file.as_raw_fd(), 0)
            {
                libc::MAP_FAILED => Err(io::Error::last_os_error()),
                start => Ok(&*start.cast()),
            }
        }
    }

    /// Notes that the program has looked up one of the library's functions.
    pub fn note_lookup(&self) {
        self.reached.store(1, Relaxed);
    }

    /// Counts a copy that was too small to be offered to Wharf.
    #[inline]
    pub fn add_small(&self) {
        self.small_copies.fetch_add(1, Relaxed);
    }

    /// Counts a large copy, with the reason if it was passed on.
    pub fn add(&self, function: &str, reason: Option<&str>, bytes: usize, time: Duration) {
        let mut hasher = DefaultHasher::new();
        (function, reason).hash(&mut hasher);
        let (key, [rows @ .., last]) = (hasher.finish() | 1, &self.rows);
        let row = rows.iter().find(|row| row.claim(key, function, reason)).unwrap_or_else(|| {
            last.claim(1, "others", Some("there were too many kinds of copy to tell these apart"));
            last
        });
        row.copies.fetch_add(1, Relaxed);
        // An invalid call may claim any size.
        let _ =
            row.bytes.fetch_update(Relaxed, Relaxed, |sum| Some(sum.saturating_add(bytes as u64)));
        row.nanos.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    /// Whether the program has called or looked up any of the library's functions.
    pub fn was_reached(&self) -> bool {
        self.reached.load(Relaxed) != 0 || self.small_copies() > 0 || self.counts().next().is_some()
    }

    /// The number of small copies.
    pub fn small_copies(&self) -> u64 {
        self.small_copies.load(Relaxed)
    }

    /// The large copies, by function and outcome.
    pub fn counts(&self) -> impl Iterator<Item = Count> {
        self.rows.iter().map(Row::read).filter(|count| count.copies > 0)
    }
}

impl Row {
    /// Whether this is the key's row, which it becomes if it is free.
    fn claim(&self, key: u64, function: &str, reason: Option<&str>) -> bool {
        if let Err(owner) = self.key.compare_exchange(0, key, Relaxed, Relaxed) {
            return owner == key;
        }
        let reason = reason.into_iter().flat_map(|reason| " ".bytes().chain(reason.bytes()));
        for (place, byte) in self.text.iter().zip(function.bytes().chain(reason)) {
            place.store(byte, Relaxed);
        }
        true
    }

    fn read(&self) -> Count {
        let bytes = self.text.iter().map(|byte| byte.load(Relaxed)).take_while(|&byte| byte != 0);
        let text = String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned();
        let mut parts = text.splitn(2, ' ').map(String::from);
        Count {
            function: parts.next().unwrap_or_default(),
            reason: parts.next(),
            copies: self.copies.load(Relaxed),
            bytes: self.bytes.load(Relaxed),
            time: Duration::from_nanos(self.nanos.load(Relaxed)),
        }
    }
}

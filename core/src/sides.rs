//! Finds what memory each side of a transfer is, checks it against the call, and chooses the
//! device that does the work.

use core::ops::Range;
use core::{fmt, iter};

use crate::layout::Side;
use crate::platform::{Memory, Platform};
use crate::transfer::{Operand, Transfer};
use crate::{Result, error};

/// What a call promises about its two sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the host to the device.
    Set,
    /// From the device to the host.
    Get,
    /// From anywhere to anywhere.
    Copy,
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Set => "set",
            Self::Get => "get",
            Self::Copy => "copy",
        })
    }
}

/// Where the two sides of a transfer are, and who moves the bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sides {
    /// The memory of the whole source.
    pub src: Memory,
    /// The memory of the whole destination.
    pub dst: Memory,
    /// The device that does the work: the queue's own, if that reaches both sides.
    pub device: u32,
    /// The device that has to pass the source on through the host, if no device reaches both.
    pub feeder: Option<u32>,
}

impl Sides {
    /// The sides of a transfer within reach of `device`.
    pub const fn on(device: u32, src: Memory, dst: Memory) -> Self {
        Self { src, dst, device, feeder: None }
    }

    /// Asks the platform about a transfer that was made on a queue of `device`.
    pub fn find(
        platform: &dyn Platform,
        device: u32,
        direction: Direction,
        transfer: &impl Transfer,
    ) -> Result<Self> {
        let src = Found::all(platform, device, transfer.operands(Side::Src))?;
        let dst = Found::all(platform, device, transfer.operands(Side::Dst))?;
        Self::choose(platform, device, direction, &src, &dst)
    }

    fn choose(
        platform: &dyn Platform,
        device: u32,
        direction: Direction,
        src: &Found,
        dst: &Found,
    ) -> Result<Self> {
        let reaches = |device: u32, side: &Found| match side.memory {
            Memory::Device(owner) if owner != device => platform.reach_peer(device, owner),
            _ => Ok(true),
        };

        let roles = match direction {
            Direction::Set => Some((src, dst)),
            Direction::Get => Some((dst, src)),
            Direction::Copy => None,
        };
        if let Some((host, near)) = roles {
            if let Memory::Device(_) = host.memory {
                return Err(error!(InvalidPointer, "{host}";
                    "the host side of a set or get cannot be device memory"));
            }
            if matches!(near.memory, Memory::Pageable | Memory::Unknown) || !reaches(device, near)?
            {
                return Err(error!(InvalidPointer, "{near}, and the queue's device is {device}";
                    "the device side of a set or get must be memory that the device can reach"));
            }
            near.check_whole()?;
        }

        let mut sides = Self::on(device, src.settle()?, dst.settle()?);
        for candidate in [Some(device), owner(sides.dst), owner(sides.src)].into_iter().flatten() {
            if reaches(candidate, src)? && reaches(candidate, dst)? {
                return Ok(Self { device: candidate, ..sides });
            }
        }
        (sides.device, sides.feeder) = (owner(sides.dst).unwrap_or(device), owner(sides.src));
        Ok(sides)
    }
}

const fn owner(memory: Memory) -> Option<u32> {
    if let Memory::Device(device) = memory { Some(device) } else { None }
}

/// The memory of one side's element (0, …, 0), and whether the whole side is in that allocation.
struct Found {
    operand: Operand,
    /// Which of a batch's members the operand is of.
    member: Option<usize>,
    memory: Memory,
    bounds: Option<Range<usize>>,
    whole: bool,
}

impl Found {
    /// One finding for all the ranges of a side. Host memory of several kinds is for the processor.
    #[inline]
    fn all(
        platform: &dyn Platform,
        device: u32,
        mut operands: impl Iterator<Item = Operand>,
    ) -> Result<Self> {
        let first = operands.next().ok_or_else(|| error!(InternalError, "a side has no range"))?;
        let found = Self::new(platform, device, first)?;
        match operands.next() {
            None => Ok(found),
            Some(second) => found.with(platform, device, iter::once(second).chain(operands)),
        }
    }

    /// Adds the other members of a batch. A question to the driver costs as much as moving a small
    /// member, so each answer is remembered, in a place that its address decides.
    #[inline(never)]
    fn with(
        mut self,
        platform: &dyn Platform,
        device: u32,
        others: impl Iterator<Item = Operand>,
    ) -> Result<Self> {
        const PLACES: usize = 512;
        const PLACE_BYTES: usize = 2 << 20;
        let (grain, mut known) = (platform.host_grain_bytes(device)?, [const { 0..0 }; PLACES]);
        self.member = Some(0);
        for (member, operand) in (1..).zip(others) {
            let (start, span) = (operand.start.addr(), operand.span.clone());
            let known = &mut known[start / PLACE_BYTES % PLACES];
            if known.start <= span.start && span.end <= known.end {
                continue;
            }
            let next = Self { member: Some(member), ..Self::new(platform, device, operand)? };
            let first = start & !(grain - 1);
            *known = match next.memory {
                Memory::Pageable => first..first.saturating_add(grain),
                // A reservation is known to be mapped only where the member lies.
                Memory::Device(_) => next.bounds.clone().map_or(0..0, |bounds| {
                    let last = (span.end - 1) | (grain - 1);
                    bounds.start.max(span.start & !(grain - 1))
                        ..bounds.end.min(last.saturating_add(1))
                }),
                _ => next.bounds.clone().unwrap_or(0..0),
            };
            let (before, now) = (self.settle()?, next.settle()?);
            if before != now && !(before.is_host() && now.is_host()) {
                return Err(error!(InvalidPointer, "{next:#}, but {self:#}";
                    "all of a side must be on the host, or in one kind of one device's memory"));
            }
            // A message is about a member that the device cannot reach, if there is one.
            if before == Memory::Pinned && now != before {
                self = next;
            }
            if before != now {
                (self.memory, self.whole) = (Memory::Unknown, true);
            }
        }
        Ok(self)
    }

    fn new(platform: &dyn Platform, device: u32, operand: Operand) -> Result<Self> {
        let (origin, span) = (operand.start.addr(), &operand.span);
        let at_origin = platform.locate(device, origin..span.end)?;
        let memory = at_origin.memory;
        // Negative strides lead below the origin, perhaps out of its allocation.
        let lowest =
            if span.start == origin { at_origin } else { platform.locate(device, span.clone())? };
        let bounds = lowest.bounds;
        let whole = lowest.memory == memory && bounds.as_ref().is_none_or(|b| span.end <= b.end);
        Ok(Self { operand, member: None, memory, bounds, whole })
    }

    fn check_whole(&self) -> Result<()> {
        if self.whole {
            return Ok(());
        }
        Err(error!(InvalidSize, "{self} and spans {} bytes", self.operand.span.len();
            "a device side must stay within its allocation"))
    }

    /// The one kind of memory that the whole side is treated as.
    fn settle(&self) -> Result<Memory> {
        match self.memory {
            Memory::Device(_) | Memory::Managed => self.check_whole().map(|()| self.memory),
            // Pinned in part. The vendors' copies refuse such a range, but the processor can use it.
            _ if !self.whole => Ok(Memory::Unknown),
            memory => Ok(memory),
        }
    }
}

/// The alternate form leaves the address out, so that two fit in a message.
impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.operand.name)?;
        self.member.map_or(Ok(()), |member| write!(f, "[{member}]"))?;
        match f.alternate() {
            true => write!(f, " is in {}", self.memory),
            false => write!(f, " is {:p}, in {}", self.operand.start, self.memory),
        }
    }
}

//! Finds what memory each side of a transfer is, checks it against the call, and chooses the
//! device that does the work.

use core::fmt;
use core::ops::Range;

use crate::layout::Side;
use crate::platform::{Access, Memory, Platform};
use crate::transfer::{Operand, Transfer};
use crate::{Result, ensure, error};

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

/// Where the two sides of a transfer are, and which device moves the bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sides {
    /// The memory of the whole source.
    pub src: Memory,
    /// The memory of the whole destination.
    pub dst: Memory,
    /// The device that does the work. It is the queue's device if that can access both sides.
    pub device: u32,
    /// If no device can access both sides, the device that copies the source to the host.
    pub feeder: Option<u32>,
}

/// Takes a device, the peer that owns a side, and that side. Says whether the device can access it.
type PeerCheck<'a> = &'a dyn Fn(u32, u32, Side) -> Result<bool>;

impl Sides {
    /// The sides of a transfer that `device` does alone.
    pub const fn on(device: u32, src: Memory, dst: Memory) -> Self {
        Self { src, dst, device, feeder: None }
    }

    /// Asks the platform about a transfer that was submitted to a queue of `device`.
    #[inline(always)]
    pub fn find(
        platform: &dyn Platform,
        device: u32,
        direction: Direction,
        transfer: &impl Transfer,
    ) -> Result<Self> {
        let src = Location::of_side(platform, device, Side::Src, transfer.operands(Side::Src))?;
        let dst = Location::of_side(platform, device, Side::Dst, transfer.operands(Side::Dst))?;
        Self::choose(platform, device, direction, &src, &dst, &|device, owner, side| {
            can_access_peer(platform, device, owner, side, &mut transfer.operands(side))
        })
    }

    fn choose(
        platform: &dyn Platform,
        device: u32,
        direction: Direction,
        src: &Location,
        dst: &Location,
        peer_check: PeerCheck<'_>,
    ) -> Result<Self> {
        let can_access = |device: u32, location: &Location| match location.memory {
            Memory::Device(owner) if owner != device => peer_check(device, owner, location.side),
            _ => Ok(true),
        };

        if direction != Direction::Copy {
            let (host_side, device_side) =
                if direction == Direction::Set { (src, dst) } else { (dst, src) };
            ensure!(owner(host_side.memory).is_none(), else InvalidPointer,
                "{host_side}"; "the host side of a set or get cannot be device memory");
            // A peer's memory that was not granted to this device is left to its owner, below.
            let reachable = match device_side.memory {
                Memory::Device(owner) if owner != device => {
                    platform.enable_peer_access(device, owner)?
                }
                memory => !matches!(memory, Memory::Pageable | Memory::Unknown),
            };
            ensure!(reachable, else InvalidPointer,
                "{device_side}, and the queue's device is {device}";
                "the device side of a set or get must be memory that the device can reach");
            device_side.check_in_bounds()?;
        }

        let sides = Self::on(device, src.kind()?, dst.kind()?);
        let (src_owner, dst_owner) = (owner(sides.src), owner(sides.dst));
        for candidate in [Some(device), dst_owner, src_owner].into_iter().flatten() {
            if can_access(candidate, src)? && can_access(candidate, dst)? {
                return Ok(Self { device: candidate, ..sides });
            }
        }
        Ok(Self { device: dst_owner.unwrap_or(device), feeder: src_owner, ..sides })
    }
}

const fn owner(memory: Memory) -> Option<u32> {
    if let Memory::Device(device) = memory { Some(device) } else { None }
}

/// Whether `device` can read a source, or write a destination, that is in the memory of `owner`.
/// Each pool and each mapping has access rights of its own, so every operand is checked throughout.
#[inline(never)]
fn can_access_peer(
    platform: &dyn Platform,
    device: u32,
    owner: u32,
    side: Side,
    operands: &mut dyn Iterator<Item = Operand>,
) -> Result<bool> {
    if !platform.enable_peer_access(device, owner)? {
        return Ok(false);
    }
    let needed = if side == Side::Src { Access::Read } else { Access::ReadWrite };
    let mut cache = RangeCache::EMPTY;
    for Operand { mut span, .. } in operands {
        while !span.is_empty() {
            let granted = cache.entry(span.start);
            if !granted.contains(&span.start) {
                let (access, range) = platform.peer_access(device, owner, span.start)?;
                if access < needed || !range.contains(&span.start) {
                    return Ok(false);
                }
                *granted = range;
            }
            span.start = granted.end;
        }
    }
    Ok(true)
}

/// A direct-mapped cache of the address ranges that the driver has answered for. One query costs as
/// much as moving a small member of a batch.
struct RangeCache([Range<usize>; Self::ENTRIES]);

impl RangeCache {
    const ENTRIES: usize = 512;
    const ENTRY_BYTES: usize = 2 << 20;
    const EMPTY: Self = Self([const { 0..0 }; Self::ENTRIES]);

    const fn entry(&mut self, address: usize) -> &mut Range<usize> {
        &mut self.0[address / Self::ENTRY_BYTES % Self::ENTRIES]
    }
}

/// The allocation that holds an operand's element (0, …, 0).
struct Location {
    operand: Operand,
    side: Side,
    /// The operand's index, if it is one of several in a batch.
    member: Option<usize>,
    memory: Memory,
    bounds: Option<Range<usize>>,
    /// Whether the whole operand is within that allocation.
    in_bounds: bool,
}

impl Location {
    /// One location that stands for all the operands of a side.
    #[inline(always)]
    fn of_side(
        platform: &dyn Platform,
        device: u32,
        side: Side,
        mut operands: impl Iterator<Item = Operand>,
    ) -> Result<Self> {
        let first = operands.next().ok_or_else(|| error!(InternalError, "a side has no range"))?;
        let second = operands.next();
        let location = Self::new(platform, device, side, first, second.as_ref().map(|_| 0))?;
        match second {
            None => Ok(location),
            Some(_) => location.merge(platform, device, second.into_iter().chain(operands)),
        }
    }

    /// Adds the other members of a batch. Mixed host memory is `Unknown`, and left to the
    /// processor.
    #[inline(never)]
    fn merge(
        mut self,
        platform: &dyn Platform,
        device: u32,
        others: impl Iterator<Item = Operand>,
    ) -> Result<Self> {
        let (grain, mut cache) = (platform.host_grain_bytes(device)?, RangeCache::EMPTY);
        for (member, operand) in (1..).zip(others) {
            let (start, span) = (operand.start.addr(), operand.span.clone());
            let known = cache.entry(start);
            if known.start <= span.start && span.end <= known.end {
                continue;
            }
            let next = Self::new(platform, device, self.side, operand, Some(member))?;
            let first = start & !(grain - 1);
            *known = match next.memory {
                Memory::Pageable => first..first.saturating_add(grain),
                // A reserved address range is known to be mapped only where the member lies.
                Memory::Device(_) => next.bounds.clone().map_or(0..0, |bounds| {
                    let last = (span.end - 1) | (grain - 1);
                    bounds.start.max(span.start & !(grain - 1))
                        ..bounds.end.min(last.saturating_add(1))
                }),
                _ => next.bounds.clone().unwrap_or(0..0),
            };
            let (before, now) = (self.kind()?, next.kind()?);
            ensure!(before == now || (before.is_host() && now.is_host()), else InvalidPointer,
                "{next:#}, but {self:#}";
                "all of a side must be on the host, or in one kind of one device's memory");
            // A later error should name a member that the device cannot access, if there is one.
            if before == Memory::Pinned && now != before {
                self = next;
            }
            if before != now {
                (self.memory, self.in_bounds) = (Memory::Unknown, true);
            }
        }
        Ok(self)
    }

    #[inline(always)]
    fn new(
        platform: &dyn Platform,
        device: u32,
        side: Side,
        operand: Operand,
        member: Option<usize>,
    ) -> Result<Self> {
        let (origin, span) = (operand.start.addr(), &operand.span);
        let at_origin = platform.locate(device, origin..span.end)?;
        let (memory, read_only) = (at_origin.memory, at_origin.read_only);
        // Negative strides lead below the origin, perhaps out of its allocation.
        let lowest =
            if span.start == origin { at_origin } else { platform.locate(device, span.clone())? };
        let bounds = lowest.bounds;
        let in_bounds =
            lowest.memory == memory && bounds.as_ref().is_none_or(|b| span.end <= b.end);
        let location = Self { operand, side, member, memory, bounds, in_bounds };
        ensure!(side == Side::Src || !(read_only || lowest.read_only), else InvalidPointer,
            "{location}"; "memory that is pinned for reading cannot be a destination");
        Ok(location)
    }

    fn check_in_bounds(&self) -> Result<()> {
        ensure!(self.in_bounds, else InvalidSize,
            "{self} and spans {} bytes", self.operand.span.len();
            "a device side must stay within its allocation");
        Ok(())
    }

    /// The kind of memory that the whole operand is treated as.
    fn kind(&self) -> Result<Memory> {
        match self.memory {
            Memory::Device(_) | Memory::Managed => self.check_in_bounds().map(|()| self.memory),
            // The vendors' copies refuse a partly pinned range, but the processor can use it.
            _ if !self.in_bounds => Ok(Memory::Unknown),
            memory => Ok(memory),
        }
    }
}

/// The alternate form leaves the address out, so that two locations fit in one message.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.operand.name)?;
        self.member.map_or(Ok(()), |member| write!(f, "[{member}]"))?;
        match f.alternate() {
            true => write!(f, " is in {}", self.memory),
            false => write!(f, " is {:p}, in {}", self.operand.start, self.memory),
        }
    }
}

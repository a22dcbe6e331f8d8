//! Sizes at the edges of the address space are refused or planned, and never overflow.
//!
//! Tests are built with overflow checks, and CI runs these for 32-bit Arm too. A plan touches no
//! memory, so the addresses are made up.
#![forbid(unsafe_code)]

use std::ptr;

use wharf_core::layout::{Layout, Leg, Strided};
use wharf_core::plan::{Flow, Mode, Plan, Situation, Staging};
use wharf_core::platform::Memory;
use wharf_core::sides::Sides;
use wharf_core::{Abilities, Request, Result, Status};

const MOST: i64 = isize::MAX as i64;
const ROOT: i64 = MOST.isqrt();
const SIZES: [i64; 9] = [1, 2, 3, ROOT, ROOT + 1, MOST / 3, MOST / 2, MOST, i64::MAX];
const STRIDES: [i64; 9] = [0, 1, -1, 4, ROOT + 1, MOST / 2, -MOST / 2, MOST, i64::MIN];

fn pairs<T: Copy>(values: &[T]) -> impl Iterator<Item = [T; 2]> + Clone {
    values.iter().flat_map(move |&a| values.iter().map(move |&b| [a, b]))
}

/// Plans a request, and makes the steps at both ends of its payload.
fn plan(
    request: &Request,
    [src, dst]: [Memory; 2],
    kernels: bool,
    ring_bytes: usize,
) -> Result<()> {
    let mut abilities = Abilities::MINIMAL;
    (abilities.kernels, abilities.max_pitch) = (kernels, usize::MAX);
    abilities.copies_pageable = true;
    let alone = Situation::new(Sides::on(0, src, dst), Mode::Blocking, abilities, ring_bytes);
    let situation = Situation { workers: 8, ..alone };
    let shape = Strided::new(request, situation.lead());
    let plan = Plan::new(&shape.summary(abilities.max_pitch), &situation)?;
    let (schedule, payload) = (plan.schedule, request.payload_bytes());
    assert!(!plan.uses_ring() || schedule.ring_bytes() <= ring_bytes, "{request}: {plan:?}");

    let last = schedule.pieces() - 1..schedule.pieces();
    assert_eq!(schedule.bytes(last.clone()).end, payload, "{request}: {plan:?}");
    for pieces in schedule.slots().take(2).chain([last]) {
        let bytes = schedule.bytes(pieces.clone()).len();
        let moved = plan
            .steps(&shape, Staging::ring(ptr::dangling_mut()), pieces)
            .next()
            .map(|step| step.bytes());
        let within = moved.map_or(plan.flow == Flow::HostOnly, |n| (1..=bytes).contains(&n));
        assert!(within, "{request}: {plan:?} starts {bytes} bytes with {moved:?}");
    }
    assert_eq!(shape.device_step(Leg::Direct, payload - 1..payload, plan.engine).bytes(), 1);
    Ok(())
}

#[test]
fn an_extreme_layout_is_refused_or_planned_without_overflow() -> Result<()> {
    let middle = ptr::without_provenance_mut(isize::MAX as usize);
    let mut largest = 0;
    for (shape, strides) in pairs(&SIZES).flat_map(|shape| pairs(&STRIDES).map(move |s| (shape, s)))
    {
        for elem_bytes in SIZES {
            let dense = [elem_bytes, elem_bytes.saturating_mul(shape[0])];
            for [from, to] in pairs(&[strides, dense]) {
                let request = match Request::strided(&shape, elem_bytes, middle, &from, middle, &to)
                {
                    Ok(request) => request.expect("no extent is 0"),
                    Err(error) => {
                        let due = [Status::InvalidSize, Status::InvalidValue];
                        assert!(due.contains(&error.status()), "{error:?}");
                        continue;
                    }
                };
                largest = largest.max(request.payload_bytes());
                for sides in pairs(&[Memory::Unknown, Memory::Pinned, Memory::Device(0)]) {
                    plan(&request, sides, true, 32 << 20)?;
                    plan(&request, sides, false, 1)?;
                    plan(&request, sides, false, isize::MAX as usize)?;
                }
            }
        }
    }
    assert_eq!(largest, isize::MAX as usize);
    Ok(())
}

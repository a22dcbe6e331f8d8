//! Raw arguments of every shape, valid or not, and what the core makes of them.
//!
//! No pointer to an array's elements is followed, so any address will do.

use std::ops::RangeInclusive;
use std::ptr;

use wharf_core::batch::IndexedAxis;
use wharf_core::matrix::{Band, Conversion, Cyclic, Distribution, Stored, Uplo};
use wharf_core::{MAX_RANK, Request, Result};

use super::valid::Valid;
use super::{Dice, SIDES, Side};

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub(super) elem_bytes: i64,
    pub(super) addresses: [usize; 2],
    pub(super) form: Form,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    Vector {
        n: i64,
        increments: [i64; 2],
    },
    Matrices {
        size: [i64; 3],
        leading: [i64; 2],
        strides: [i64; 2],
    },
    Strided {
        rank: i32,
        shape: Option<Vec<i64>>,
        strides: [Option<Vec<i64>>; 2],
    },
    Converted {
        conversion: Conversion,
        size: [i64; 2],
        leading: [i64; 2],
    },
    /// Each dimension has a block and a count of devices. The whole matrix is at the first address.
    Cyclic {
        grid: [[usize; 2]; 2],
        device: usize,
        size: [i64; 2],
        leading: [i64; 2],
        whole: Side,
    },
}

/// What turns one call's layout into a batch.
#[derive(Debug)]
pub(super) enum Members {
    Pointers(Vec<[usize; 2]>),
    Indexed { count: usize, along: [IndexedAxis; 2], indices: [Option<Vec<i64>>; 2] },
    List(Vec<Call>),
}

/// Makes up arguments, of which a share are extreme and the rest are ordinary.
pub(super) struct Caller<'a> {
    dice: &'a mut Dice,
    extremes_in_16: u8,
}

impl<'a> Caller<'a> {
    pub(super) fn new(dice: &'a mut Dice) -> Self {
        Self { extremes_in_16: dice.pick(&[0, 1, 2, 4, 8]), dice }
    }

    fn number(&mut self, usual: RangeInclusive<i64>) -> i64 {
        let extreme = self.dice.u8(..16) < self.extremes_in_16;
        if extreme { self.dice.extreme() } else { self.dice.i64(usual) }
    }

    fn numbers<const N: usize>(&mut self, usual: RangeInclusive<i64>) -> [i64; N] {
        [(); N].map(|()| self.number(usual.clone()))
    }

    fn addresses(&mut self) -> [usize; 2] {
        self.numbers(1 << 20..=(1 << 20) + 99).map(|address| address as usize)
    }

    /// An array that is now and then null.
    fn array(&mut self, entries: impl Iterator<Item = RangeInclusive<i64>>) -> Option<Vec<i64>> {
        (self.dice.u8(..32) > 0).then(|| entries.map(|usual| self.number(usual)).collect())
    }

    pub(super) fn call(&mut self) -> Call {
        let form = match self.dice.u8(..4) {
            0 => Form::Converted {
                conversion: conversion(self.dice, self.extremes_in_16 > 2),
                size: if self.dice.bool() { self.numbers(1..=5) } else { [self.number(1..=5); 2] },
                leading: self.numbers(4..=12),
            },
            1 if self.dice.bool() => Form::Cyclic {
                grid: [(); 2].map(|()| self.numbers(1..=3).map(|n| (n as usize).max(1))),
                device: self.number(0..=4) as usize,
                size: self.numbers(1..=12),
                leading: self.numbers(6..=20),
                whole: self.dice.pick(&SIDES),
            },
            _ => return self.strided_call(MAX_RANK),
        };
        Call { elem_bytes: self.number(1..=8), addresses: self.addresses(), form }
    }

    /// A call that gives a [`Request`] of up to this rank, if it gives anything.
    pub(super) fn strided_call(&mut self, most_axes: usize) -> Call {
        let form = match self.dice.u8(..4) {
            0 => Form::Vector { n: self.number(1..=9), increments: self.numbers(1..=3) },
            1 => Form::Matrices {
                size: self.numbers(1..=4),
                leading: self.numbers(3..=6),
                strides: self.numbers(-40..=40),
            },
            _ => {
                let rank = match self.number(0..=most_axes as i64) as i32 {
                    rank if rank == MAX_RANK as i32 => most_axes as i32,
                    rank => rank,
                };
                // Arrays of just the rank's length let a sanitizer see a read past their end.
                let axes = 0..rank.clamp(0, MAX_RANK as i32);
                let growing = axes.clone().map(|axis| -(16 << (3 * axis))..=16 << (3 * axis));
                let strides = [(); 2].map(|()| self.array(growing.clone()));
                Form::Strided { rank, shape: self.array(axes.map(|_| 1..=3)), strides }
            }
        };
        Call { elem_bytes: self.number(1..=8), addresses: self.addresses(), form }
    }

    pub(super) fn members(&mut self) -> Members {
        let count = self.dice.usize(1..=4);
        match self.dice.u8(..3) {
            0 => Members::Pointers((0..count).map(|_| self.addresses()).collect()),
            1 => Members::List((0..count).map(|_| self.strided_call(MAX_RANK)).collect()),
            _ => {
                let along = [(); 2].map(|()| IndexedAxis {
                    stride: self.number(-999..=999),
                    picked_from: self.dice.bool().then(|| self.number(3..=9)),
                });
                let mut indices = |_| (0..count).map(|_| self.number(0..=3)).collect();
                let indices = along.map(|side| side.picked_from.map(&mut indices));
                Members::Indexed { count, along, indices }
            }
        }
    }
}

/// Any conversion, whose band is a few diagonals wide unless it may be `extreme`.
pub(super) fn conversion(dice: &mut Dice, extreme: bool) -> Conversion {
    use Conversion::*;
    let uplo = dice.pick(&[Uplo::Upper, Uplo::Lower]);
    let [kl, ku] = [(); 2]
        .map(|()| if extreme && dice.bool() { dice.extreme() as usize } else { dice.usize(..5) });
    let (triangles, band) = ([Triangle, StrictTriangle, ToPacked, FromPacked], Band { kl, ku });
    match dice.usize(..8) {
        kind @ 0..4 => triangles[kind](uplo),
        4 => ToBanded(band),
        5 => FromBanded(band),
        _ => Transpose,
    }
}

pub(super) fn stored(starts: [*mut u8; 2], leading: [i64; 2]) -> [Stored; 2] {
    let names = [["a", "lda"], ["b", "ldb"]];
    [0, 1].map(|side| Stored { names: names[side], start: starts[side], ld: leading[side] })
}

impl Call {
    /// The transfers that the core makes of it: none if it is empty, and several for a cyclic share.
    pub(super) fn check(&self) -> Result<Vec<Valid>> {
        let (starts @ [src, dst], elem_bytes) =
            (self.addresses.map(ptr::without_provenance_mut), self.elem_bytes);
        let request = match self.form {
            Form::Vector { n, increments: [incx, incy] } => {
                Request::vector(n, elem_bytes, src, incx, dst, incy)
            }
            Form::Matrices { size: [rows, cols, 1], leading: [lda, ldb], .. } => {
                Request::matrix((rows, cols), elem_bytes, src, lda, dst, ldb)
            }
            Form::Matrices { size, leading, strides } => {
                let [a, b] = [0, 1].map(|side| (leading[side], strides[side]));
                Request::matrices(size.into(), elem_bytes, src, a, dst, b)
            }
            Form::Strided { rank, ref shape, strides: [ref from, ref to] } => {
                let [shape, strides @ ..] = [shape, from, to]
                    .map(|array| array.as_deref().map_or(ptr::null(), <[_]>::as_ptr));
                // SAFETY: up to a rank of 8, each array is null or has that many entries.
                unsafe { Request::strided_raw(rank, shape, elem_bytes, src, dst, strides) }
            }
            Form::Converted { conversion, size, leading } => {
                let converted =
                    conversion.check(size.into(), elem_bytes, stored(starts, leading))?;
                return Ok(converted.into_iter().map(Valid::from).collect());
            }
            Form::Cyclic { grid, device, size, leading, whole } => {
                let [rows, cols] = grid.map(|[block, devices]| Cyclic::new(block, devices));
                let (dealt, sides) =
                    (Distribution { rows: rows?, cols: cols? }, stored(starts, leading));
                let share = dealt.share(device, size.into(), elem_bytes, whole, sides)?;
                return Ok(share.parts.into_iter().map(Valid::Strided).collect());
            }
        };
        Ok(request?.into_iter().map(Valid::Strided).collect())
    }

    /// Its request, if it is a strided call that is valid and not empty.
    pub(super) fn request(&self) -> Option<Request> {
        match self.check().ok()?.pop()? {
            Valid::Strided(request) => Some(request),
            _ => None,
        }
    }
}

impl Members {
    /// The batch that the core makes of a valid first member and these. A list leaves out the calls
    /// that are refused or empty.
    pub(super) fn check(&self, first: Request) -> Result<Valid> {
        match self {
            Self::Pointers(addresses) => Valid::pointers(&first, addresses),
            Self::Indexed { count, along, indices } => {
                Valid::indexed(first, *count, *along, indices)
            }
            Self::List(others) => {
                let others = others.iter().filter_map(Call::request);
                Valid::list(&[first].into_iter().chain(others).collect::<Vec<_>>())
            }
        }
    }
}

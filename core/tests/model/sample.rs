//! Valid transfers of every shape, small enough to list each of their elements.

use wharf_core::batch::IndexedAxis;
use wharf_core::matrix::{Conversion, Converted};
use wharf_core::{Request, Result};

use super::arguments::{conversion, stored};
use super::rules::BandExtent;
use super::{Axis, Dice, Layout, SIDES, Side, generate};

/// A transfer between two buffers of one size, or within one.
#[derive(Debug)]
pub struct Sample {
    /// Where each side's lowest byte could be, in its buffer.
    starts: [usize; 2],
    form: Form,
}

#[derive(Debug)]
enum Form {
    Strided(Layout),
    Converted {
        conversion: Conversion,
        size: [i64; 2],
        elem_bytes: usize,
        leading: [i64; 2],
    },
    /// Slices of an array along one of its axes, each with its index on both sides.
    Sliced {
        by: By,
        axis: Axis,
        members: Vec<(Layout, [usize; 2])>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum By {
    Pointers,
    List,
    /// Whether each side has indices.
    Indices([bool; 2]),
}

/// A sample in the terms of Wharf's interfaces.
#[derive(Debug)]
pub enum Described {
    /// A strided array.
    Strided(Request),
    /// A conversion, unless it moves nothing.
    Converted(Option<Converted>),
    /// Members of one layout.
    Pointers(Vec<Request>),
    /// Members of any layouts.
    List(Vec<Request>),
    /// The member at index 0, the count, and each side's steps and indices.
    Indexed(Request, usize, [IndexedAxis; 2], [Option<Vec<i64>>; 2]),
}

impl Sample {
    /// A sample for buffers of `room` bytes, at least 256. If they are `shared`, the sides mostly meet.
    pub fn new(dice: &mut Dice, room: usize, shared: bool) -> Self {
        let kind = dice.u8(..10);
        let (form, spans) = if kind < 2 {
            converted(dice, room)
        } else {
            let mut layout = generate::layout(dice, room);
            if shared && (kind > 6 || dice.bool()) {
                layout = layout.with_axes(|axis| Axis { src: axis.dst, ..axis });
            }
            let spans = SIDES.map(|side| layout.span(side));
            (if kind > 6 { sliced(dice, layout, shared) } else { Form::Strided(layout) }, spans)
        };
        let mut starts = spans.map(|span| generate::place(dice, span, room));
        if shared {
            // A member may meet its own source, but no other member's.
            let apart = matches!(form, Form::Sliced { by: By::Pointers | By::List, .. });
            let shift =
                if apart || dice.u8(..4) == 0 { 0 } else { generate::magnitude(dice, spans[1]) };
            let near =
                if dice.bool() { starts[1] + shift } else { starts[1].saturating_sub(shift) };
            starts[0] = near.min(room - spans[0]);
        }
        Self { starts, form }
    }

    /// The oracle: where each element is in the two buffers, and its size.
    pub fn elements(&self) -> Vec<([usize; 2], usize)> {
        let list = |layout: &Layout, starts: [usize; 2]| -> Vec<_> {
            let place = |index| [0, 1].map(|side| starts[side] + layout.offset(SIDES[side], index));
            (0..layout.count()).map(|index| (place(index), layout.elem_bytes)).collect()
        };
        match self.form {
            Form::Strided(ref layout) => list(layout, self.starts),
            Form::Sliced { axis, ref members, .. } => members
                .iter()
                .flat_map(|(layout, at)| list(layout, self.slice(axis, *at)))
                .collect(),
            Form::Converted { conversion, size: size @ [rows, cols], elem_bytes, leading } => {
                let band = BandExtent::new(conversion, size, leading);
                let all = (0..cols.into()).flat_map(|j| (0..rows.into()).map(move |i| (i, j)));
                let place = |(i, j)| {
                    [0, 1].map(|side| {
                        self.starts[side] + band.index(side, i, j) as usize * elem_bytes
                    })
                };
                all.filter(|&(i, j)| band.holds(i, j)).map(|at| (place(at), elem_bytes)).collect()
            }
        }
    }

    /// Its layout, if it is a plain strided array.
    pub const fn layout(&self) -> Option<&Layout> {
        if let Form::Strided(layout) = &self.form { Some(layout) } else { None }
    }

    /// The lowest bytes of the slice with these indices.
    fn slice(&self, axis: Axis, indices: [usize; 2]) -> [usize; 2] {
        let line = Layout { elem_bytes: 0, axes: vec![axis] };
        [0, 1].map(|side| self.starts[side] + line.offset(SIDES[side], indices[side]))
    }

    /// Its arguments, between buffers at these addresses.
    pub fn describe(&self, buffers: [*mut u8; 2]) -> Result<Described> {
        let pointers =
            |starts: [usize; 2]| [0, 1].map(|side| buffers[side].wrapping_add(starts[side]));
        let request = |layout: &Layout, starts| {
            let [src, dst] = pointers(starts);
            layout.request(src, dst)
        };
        Ok(match self.form {
            Form::Strided(ref layout) => Described::Strided(request(layout, self.starts)?),
            Form::Converted { conversion, size, elem_bytes, leading } => {
                let sides = stored(pointers(self.starts), leading);
                Described::Converted(conversion.check(size.into(), elem_bytes as i64, sides)?)
            }
            Form::Sliced { by: By::Indices(picked), axis, ref members } => {
                let along = [0, 1].map(|side| IndexedAxis {
                    stride: axis.stride(SIDES[side]) as i64,
                    picked_from: picked[side].then_some(axis.extent as i64),
                });
                let indices = |side: usize| members.iter().map(|(_, at)| at[side] as i64).collect();
                let first = request(&members[0].0, self.slice(axis, [0; 2]))?;
                Described::Indexed(
                    first,
                    members.len(),
                    along,
                    [0, 1].map(|side| picked[side].then(|| indices(side))),
                )
            }
            Form::Sliced { by, axis, ref members } => {
                let each =
                    members.iter().map(|(layout, at)| request(layout, self.slice(axis, *at)));
                let requests = each.collect::<Result<_>>()?;
                if by == By::List {
                    Described::List(requests)
                } else {
                    Described::Pointers(requests)
                }
            }
        })
    }
}

/// A conversion, and a bound on each side's span.
fn converted(dice: &mut Dice, room: usize) -> (Form, [usize; 2]) {
    let elem_bytes = dice.pick(&[1, 2, 3, 4, 8, 12, 16, 40]).min(room / 256 * 2);
    // The widest band and the padding need that many more rows.
    let most = ((room / elem_bytes).isqrt() as i64 - 2).max(1);
    let (conversion, rows) = (conversion(dice, false), dice.i64(1..=most));
    let packs = matches!(conversion, Conversion::ToPacked(_) | Conversion::FromPacked(_));
    let size = [rows, if packs || dice.bool() { rows } else { dice.i64(1..=most) }];
    let (band, padding) = (BandExtent::new(conversion, size, [0; 2]), dice.i64(0..=2));
    let leading = [0, 1].map(|side| {
        band.height(side).map_or(rows, |least| least as i64) + dice.pick(&[padding, padding, 0])
    });
    let spans = leading.map(|ld| (ld * rows.max(size[1])) as usize * elem_bytes);
    (Form::Converted { conversion, size, elem_bytes, leading }, spans)
}

fn sliced(dice: &mut Dice, mut layout: Layout, shared: bool) -> Form {
    let axis = match layout.axes.len() {
        0 => Axis { extent: 1, src: 0, dst: 0 },
        rank => layout.axes.remove(dice.usize(..rank)),
    };
    let indices = By::Indices(dice.pick(&[[true, false], [false, true], [true, true]]));
    let by = dice.pick(&[By::Pointers, By::List, indices]);
    let mut order: Vec<_> =
        (0..axis.extent.min(64)).map(|step| step * (axis.extent / 64).max(1)).collect();
    dice.shuffle(&mut order);
    order.truncate(dice.usize(1..=order.len()));

    let mirror = |layout: &Layout| layout.with_axes(|axis| Axis { src: -axis.src, ..axis });
    if shared && by == By::Pointers && dice.bool() {
        layout = mirror(&layout);
    }
    // A list's members must not even interleave, which only slices of the outermost axis avoid.
    let by = if by == By::List && axis.dst.unsigned_abs() < layout.span(Side::Dst) {
        By::Pointers
    } else {
        by
    };
    let member = |(step, dst): (usize, usize)| {
        let src = if shared && by != indices { dst } else { dice.usize(..axis.extent) };
        match by {
            By::Indices(picked) => (
                layout.clone(),
                [0, 1].map(|side| if picked[side] { [src, dst][side] } else { step }),
            ),
            By::Pointers => (layout.clone(), [src, dst]),
            By::List => {
                let part =
                    layout.with_axes(|axis| Axis { extent: dice.usize(1..=axis.extent), ..axis });
                (if dice.bool() { mirror(&part) } else { part }, [src, dst])
            }
        }
    };
    Form::Sliced { by, axis, members: order.into_iter().enumerate().map(member).collect() }
}

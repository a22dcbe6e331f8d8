//! The safe calls that cast, and what they refuse.

use wharf::ElementType::*;
use wharf::{ByteOrder, Cast, Format, Scale, Status, View, ViewMut};

use crate::Case;
use crate::kit::{Context, Verdict, ensure_eq, refused};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::small("scoped_buffered_and_owned_casts_follow_each_other", ordered),
        Case::small("a_queue_buffers_a_cast_and_reports_an_overflow", buffered_and_reporting),
        Case::small("a_view_of_bytes_holds_elements_of_any_type", bytes),
        Case::small("a_refusal_names_its_cause_and_changes_nothing", refusals),
    ]
}

fn ordered(context: &Context) -> Verdict {
    let fixture = context.fixture()?;
    let (queue, other) = (&fixture.queue, fixture.queue.device().queue()?);
    let (mut floats, mut shorts) = (queue.zeros::<f32>(3)?, queue.zeros::<i16>(3)?);
    let (doubled, mut back) = (Cast::new().with_scale(Scale::new(2.0, 1.0)?), [0i64; 3]);
    wharf::scope(|scope| {
        let floats = scope.cast_buffered(queue, Cast::new(), &[1.5f64, -2.25, 1e9], &mut floats)?;
        let (_, shorts) = scope.cast(&other, doubled, floats, &mut shorts)?;
        scope.cast(queue, Cast::new(), shorts, &mut back).map(drop)
    })?;
    ensure_eq!(back, [4, -3, 32767]);
    let pending = queue.cast_owned(Cast::new(), shorts, vec![[9f32; 2]; 3]);
    let (_, complex) = pending.wait().map_err(wharf::Error::from)?;
    ensure_eq!(complex, [[4.0, 0.0], [-3.0, 0.0], [32767.0, 0.0]]);
    Ok(())
}

fn buffered_and_reporting(context: &Context) -> Verdict {
    let queue = context.fixture()?.queue;
    let (mut doubles, mut floats) = ([0.5f64, -300.0, 127.9], queue.zeros::<f32>(3)?);
    // SAFETY: nothing uses the destination until the blocking casts below, on the same queue.
    unsafe { queue.cast_buffered(Cast::new(), &doubles, &mut floats) }?;
    doubles.fill(9.0);
    let (mut shorts, mut bytes) = ([0i16; 3], [0i8; 3]);
    ensure_eq!(queue.overflowing_cast(Cast::new(), &floats, &mut shorts)?, false);
    ensure_eq!(queue.overflowing_cast(Cast::new(), &floats, &mut bytes)?, true);
    ensure_eq!((shorts, bytes, doubles), ([0, -300, 127], [0, -128, 127], [9.0; 3]));
    Ok(())
}

fn bytes(context: &Context) -> Verdict {
    let queue = context.fixture()?.queue;
    // Two records of five bytes, each with a big-endian `i16` after its first.
    let (records, mut floats) = ([9u8, 1, 2, 9, 9, 9, 0xff, 0xfe, 9, 9], queue.zeros::<u8>(8)?);
    let cast = Cast::between(Format::new(I16, ByteOrder::Big), F32);
    queue.cast(cast, View::matrix(&records[1..], 2, 2, 5)?, &mut floats)?;
    ensure_eq!(queue.download(&floats)?, [258f32, -2.0].map(f32::to_ne_bytes).concat());
    Ok(())
}

fn refusals(context: &Context) -> Verdict {
    let queue = context.fixture()?.queue;
    let (src, mut dst) = ([1f64; 6], queue.upload(&[7f32; 6])?);
    let mut scaled = |scale: wharf::Result<Scale>| {
        let (src, dst) = (View::matrix(&src, 2, 3, 2)?, dst.matrix_mut(2, 3, 2)?);
        queue.cast(Cast::new().with_scale(scale?), src, dst)
    };
    let along = |axis, count| Scale::along(axis, &vec![1.0; count], &vec![0.0; count]);
    refused(scaled(along(0, 3)), Status::InvalidSize, "3 scales, and axis 0 has 2")?;
    refused(scaled(along(1, 1)), Status::InvalidSize, "1 scale, and axis 1 has 3")?;
    refused(scaled(along(2, 3)), Status::InvalidValue, "axis is 2, and the rank is 2")?;
    refused(scaled(along(0, 17)), Status::InvalidSize, "17 scales")?;
    refused(scaled(along(0, 0)), Status::InvalidSize, "0 scales")?;
    refused(
        scaled(Scale::along(0, &[1.0; 2], &[0.0])),
        Status::InvalidSize,
        "2 scales and 1 offset:",
    )?;
    refused(scaled(Scale::new(f64::NAN, 0.0)), Status::InvalidValue, "scale[0]")?;
    refused(scaled(Scale::new(1.0, f64::INFINITY)), Status::InvalidValue, "offset[0]")?;

    let complex = queue.cast(Cast::new(), &[[1f64; 2]; 6], &mut dst);
    refused(complex, Status::InvalidValue, "src is complex f64 and dst is f32")?;
    refused(queue.cast(Cast::new(), &src[1..], &mut dst), Status::InvalidSize, "shape [5]")?;
    let ragged = queue.cast(Cast::between(I16, F32), &[0u8; 13], &mut dst);
    refused(ragged, Status::InvalidSize, "src has items of 1 byte, and i16 has 2")?;
    let mut gaps = [0u8; 48];
    let apart = queue.cast(Cast::between(F64, F32), &src, ViewMut::vector(&mut gaps, 24, 2)?);
    refused(apart, Status::InvalidSize, "axis 0 must then be contiguous")?;
    ensure_eq!((queue.download(&dst)?, gaps), (vec![7.0; 6], [0; 48]));
    Ok(())
}

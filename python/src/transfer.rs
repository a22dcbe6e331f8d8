//! Runs a call's transfers on the right stream, behind the work that its arrays must follow.

use std::ops::Range;
use std::sync::Arc;
use std::{iter, ptr, slice};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use wharf::dlpack::DLDataType;
use wharf::raw::{ArrayAxis, ArrayTransfer, Elements};
use wharf::{ByteOrder, ElementType, Event, Format, Queue, Scale};
use wharf_core::cast::Rule;
use wharf_core::plan::Mode;

use crate::error::Result;
use crate::gpu::{Gpu, follow, refuse_capture, runtime};
use crate::operand::{Operand, Producer};
use crate::pending::{Transfer, release_finished};

/// What happens to each element, if it is not simply copied.
#[pyclass(frozen, module = "wharf._wharf")]
pub struct Conversion(Kind);

enum Kind {
    /// Only these bytes of a record are copied.
    Fields(Vec<Range<usize>>),
    /// A cast, with the axis of its scale, counted back from the last one.
    Cast(Box<Rule>, Option<usize>),
}

/// DLPack's code, bits and lanes, and whether the type is big-endian.
type RawFormat = ((u8, u8, u16), bool);

fn format(((code, bits, lanes), big_endian): RawFormat) -> Option<Format> {
    let element = ElementType::try_from(DLDataType { code, bits, lanes }).ok()?;
    Some(Format::new(element, if big_endian { ByteOrder::Big } else { ByteOrder::Little }))
}

#[pymethods]
impl Conversion {
    /// Copies the bytes from each start to its end.
    #[staticmethod]
    fn fields(ranges: Vec<(usize, usize)>) -> Self {
        Self(Kind::Fields(ranges.into_iter().map(|(start, end)| start..end).collect()))
    }

    /// A cast, or `None` if Wharf has none between these types. `scale` has an axis, counted back
    /// from the last one, unless it has a single scale and offset.
    #[staticmethod]
    fn cast(
        src: RawFormat,
        dst: RawFormat,
        scale: Option<(Option<usize>, Vec<f64>, Vec<f64>)>,
    ) -> Result<Option<Self>> {
        let (axis, scale) = match scale {
            None => (None, None),
            Some((None, scales, offsets)) => (None, Some(Scale::new(scales[0], offsets[0])?)),
            Some((axis, scales, offsets)) => (axis, Some(Scale::along(0, &scales, &offsets)?)),
        };
        let rule = format(src).zip(format(dst)).and_then(|(a, b)| Rule::new(a, b, scale).ok());
        Ok(rule.map(|rule| Self(Kind::Cast(Box::new(rule), axis))))
    }
}

/// A destination, its source and their conversion.
type Pair = (Py<Operand>, Py<Operand>, Option<Py<Conversion>>);

/// Copies each source to its destination, on `stream` if there is one.
#[pyfunction]
pub fn transfer(
    py: Python<'_>,
    pairs: Vec<Pair>,
    stream: Option<usize>,
    non_blocking: bool,
) -> Result<Option<Transfer>> {
    let runtime = runtime()?;
    release_finished(py);
    let operands: Vec<_> = pairs.iter().flat_map(|(dst, src, _)| [dst.get(), src.get()]).collect();
    let gpu = runtime.gpu(operands.iter().find_map(|operand| operand.device))?;
    let enqueued = py.detach(|| -> Result<_> {
        let wholes: Vec<_> = pairs.iter().map(|(dst, ..)| 0..dst.get().itemsize).collect();
        let transfers = iter::zip(&pairs, &wholes).map(|(pair, whole)| describe(pair, whole));
        let transfers = transfers.collect::<Result<Vec<_>>>()?;
        let order = Order::new(gpu, &operands, stream)?;
        if !non_blocking {
            // SAFETY: the operands keep their memory until the call returns, and the queue follows
            // the work that uses it. Python code that races with a transfer only gets mixed bytes.
            unsafe { order.queue.transfer_arrays(&transfers, Mode::Blocking) }?;
            return Ok(None);
        }
        refuse_capture(&order.queue)?;
        let end = Arc::new(order.queue.device().event()?);
        // SAFETY: as above. The handle keeps the operands, and an error waits for the transfers.
        unsafe { order.queue.transfer_arrays(&transfers, Mode::Async) }?;
        order.publish(&end, &operands).inspect_err(|_| drop(order.queue.close()))?;
        Ok(Some((end, order.queue)))
    })?;
    let arrays = pairs.into_iter().flat_map(|(dst, src, _)| [dst, src]);
    Ok(enqueued.map(|(end, queue)| Transfer::new(end, queue, arrays.collect())))
}

/// Raises what `transfer` would for this pair's layouts, so that the caller can name the member.
#[pyfunction]
pub fn check_layouts(pair: Pair) -> Result<()> {
    describe(&pair, &(0..pair.0.get().itemsize)).map(drop)
}

/// The transfer of one pair. `whole` is the range of all the bytes of an element.
fn describe<'a>(pair: &'a Pair, whole: &'a Range<usize>) -> Result<ArrayTransfer<'a>> {
    let (dst, src) = (pair.0.get(), pair.1.get());
    let mut axes = broadcast(dst, src).ok_or_else(|| {
        let [from, into] = [src, dst].map(|side| as_tuple(&side.shape));
        PyValueError::new_err(format!("could not broadcast from shape {from} into shape {into}"))
    })?;
    let elements = match pair.2.as_ref().map(|conversion| &conversion.get().0) {
        None if whole.is_empty() => Elements::Copied(&[]),
        None => Elements::Copied(slice::from_ref(whole)),
        Some(Kind::Fields(ranges)) => Elements::Copied(ranges),
        Some(Kind::Cast(rule, scaled)) => {
            scaled.inspect(|&axis| axes.swap(0, axis));
            Elements::Cast(rule)
        }
    };
    let [src, dst] = [src.start, dst.start].map(ptr::with_exposed_provenance_mut::<u8>);
    Ok(ArrayTransfer::new(src, dst, axes, elements)?)
}

/// The destination's axes from the last to the first, with the source's strides by NumPy's rules.
fn broadcast(dst: &Operand, src: &Operand) -> Option<Vec<ArrayAxis>> {
    let mut src_axes = iter::zip(&src.shape, &src.strides).rev();
    let axes = iter::zip(&dst.shape, &dst.strides).rev().map(|(&extent, &dst)| {
        match src_axes.next() {
            None | Some((1, _)) => Some(0),
            Some((&same, &stride)) => (same == extent).then_some(stride),
        }
        .map(|src| ArrayAxis { extent, src, dst })
    });
    axes.collect::<Option<_>>().filter(|_| src_axes.all(|(&extent, _)| extent == 1))
}

/// A shape as Python prints it.
fn as_tuple(shape: &[i64]) -> String {
    let extents: Vec<_> = shape.iter().map(i64::to_string).collect();
    format!("({}{})", extents.join(", "), if shape.len() == 1 { "," } else { "" })
}

/// A call's queue, which follows the work that its arrays depend on.
struct Order {
    queue: Queue,
    /// The frameworks' current streams, other than the queue's own.
    others: Vec<Queue>,
}

impl Order {
    /// A caller that names a stream takes charge of the order with the frameworks' streams.
    fn new(gpu: &Gpu, operands: &[&Operand], stream: Option<usize>) -> Result<Self> {
        let mut others = Vec::new();
        let (mut own_queues, mut shared_devices) = (Vec::new(), Vec::new());
        for operand in operands {
            match &operand.producer {
                Producer::Stream(gpu, current) if stream.is_none() => {
                    add(&mut others, gpu.queue_on(*current)?);
                }
                Producer::Ready | Producer::Stream(..) => {}
                Producer::OwnQueue(gpu) => add(&mut own_queues, gpu.own_queue()?),
                Producer::Wharf(allocation) => {
                    add(&mut own_queues, allocation.gpu.own_queue()?);
                    if allocation.is_exported() && stream.is_none() {
                        add(&mut shared_devices, allocation.gpu);
                    }
                }
            }
        }
        // The consumers of an exported array may have used it on any stream.
        for gpu in shared_devices {
            // A wait for the device would spoil a capture.
            others.iter().try_for_each(refuse_capture)?;
            gpu.wait()?;
        }
        let queue = match stream {
            Some(stream) => gpu.queue_on(stream)?,
            None if others.is_empty() => gpu.own_queue()?.clone(),
            None => others.remove(0),
        };
        others.iter().chain(own_queues).try_for_each(|earlier| follow(&queue, earlier))?;
        for operand in operands {
            if let Producer::Wharf(allocation) = &operand.producer
                && let Some(end) = allocation.last_transfer()
            {
                queue.wait_for(&end)?;
            }
        }
        Ok(Self { queue, others })
    }

    /// Records the end of a non-blocking call, and puts the arrays' later work behind it.
    fn publish(&self, end: &Arc<Event>, operands: &[&Operand]) -> Result<()> {
        self.queue.record(end)?;
        self.others.iter().try_for_each(|other| other.wait_for(end))?;
        for operand in operands {
            if let Producer::Wharf(allocation) = &operand.producer {
                allocation.set_last_transfer(end);
            }
        }
        Ok(())
    }
}

/// Adds an item to a short list that has no repeats.
fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

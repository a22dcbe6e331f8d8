//! Every shape of transfer behind one type, each with its oracle, for the soak and the fault sweep.

use std::fmt;

use wharf::matrix::Conversion;
use wharf::raw::RawBatch;
use wharf::{Queue, Result};
use wharf_core::sides::Direction;

use crate::batches::random::RandomBatch;
pub use crate::batches::random::{FORMS, Form};
use crate::casts::CastTrial;
use crate::kit::{Arena, Mode, Op, Rng, Trial};
use crate::{matrices, random};

/// A transfer between two arenas, or within one.
pub struct Shape(Any);

enum Any {
    Strided(Trial),
    Batch { sample: RandomBatch, prepared: bool },
    Converted(matrices::random::Trial),
    Cast(CastTrial),
}

impl Shape {
    /// Any shape that fits the arenas, which may be one and the same, on a queue of this device.
    pub fn random(rng: &mut Rng, device: u32, src: &Arena, dst: &Arena) -> Self {
        let room = src.bytes().min(dst.bytes());
        Self(match rng.u8(..4) {
            0 => {
                let form = FORMS[rng.usize(..FORMS.len())];
                let sample = RandomBatch::random(rng, form, room, std::ptr::eq(src, dst));
                Any::Batch { sample, prepared: rng.bool() }
            }
            // Avoid empty conversions: unlike other blocking calls, they do not wait for the queue.
            1 => loop {
                let trial = matrices::random::Trial::new(rng, room);
                if !matches!(trial.converted([src, dst]), Ok(None)) {
                    break Any::Converted(trial);
                }
            },
            _ => match random::trial(rng, Mode::Blocking, src, dst) {
                // The trial's sets and gets are valid only on device 0, so other devices copy.
                trial if device == 0 || trial.op == Op::Fill => Any::Strided(trial),
                trial => Any::Strided(Trial { op: Op::Copy, ..trial }),
            },
        })
    }

    /// A strided transfer or a fill. The trial's own mode is ignored.
    pub const fn strided(trial: Trial) -> Self {
        Self(Any::Strided(trial))
    }

    /// A batch between two arenas, which moves about a quarter of `room`.
    pub fn batch(form: Form, room: usize, prepared: bool) -> Self {
        let mut rng = Rng::with_seed(1);
        let mut batches =
            std::iter::repeat_with(|| RandomBatch::random(&mut rng, form, room, false));
        let sample =
            batches.find(|sample| sample.is_typical(room / 4)).expect("there is no end of them");
        Self(Any::Batch { sample, prepared })
    }

    /// A conversion of an `n` by `n` matrix of doubles, at the start of each arena.
    pub const fn converted(conversion: Conversion, n: usize) -> Self {
        let (size, lds, starts) = ((n, n), [n + 1; 2], [0; 2]);
        Self(Any::Converted(matrices::random::Trial {
            conversion,
            size,
            elem_bytes: 8,
            lds,
            starts,
        }))
    }

    /// A cast. Its results are compared as bytes, so one of its types must have no NaN.
    pub const fn cast(trial: CastTrial) -> Self {
        Self(Any::Cast(trial))
    }

    /// The oracle: applies the transfer to `dst`. Each slice is a whole arena.
    pub fn apply(&self, src: &[u8], dst: &mut [u8]) {
        match &self.0 {
            Any::Strided(trial) => trial.apply(src, dst),
            Any::Batch { sample, .. } => sample.apply(src, dst),
            Any::Converted(trial) => trial.apply(src, dst),
            Any::Cast(trial) => _ = trial.apply(src, dst),
        }
    }

    /// Makes the call, and does not wait for an async one. Returns the batch if it is prepared,
    /// since dropping a prepared batch would wait.
    ///
    /// # Safety
    ///
    /// The arenas hold the shape, and are as `Queue::transfer` demands.
    pub unsafe fn call(
        &self,
        queue: &Queue,
        [src, dst]: [&Arena; 2],
        mode: Mode,
    ) -> Result<Option<RawBatch>> {
        // SAFETY: the caller's contract is the same, and a random batch's members are disjoint.
        unsafe {
            match &self.0 {
                Any::Strided(trial) => trial.op.call(queue, &trial.request(src, dst)?, mode)?,
                Any::Converted(trial) => {
                    queue.transfer(Direction::Copy, &trial.converted([src, dst])?, mode)?;
                }
                Any::Cast(trial) => _ = trial.call(queue, [src, dst], mode)?,
                Any::Batch { sample, prepared } => {
                    let mut batch = sample.batch(src, dst)?;
                    if *prepared {
                        batch.prepare(queue)?;
                    }
                    queue.transfer(Direction::Copy, &batch, mode)?;
                    return Ok(prepared.then_some(batch));
                }
            }
        }
        Ok(None)
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Any::Strided(Trial { op, layout, src_at, dst_at, .. }) => {
                write!(f, "{op:?} of {layout}, from byte {src_at} to byte {dst_at}")
            }
            Any::Batch { sample, prepared } => write!(f, "{sample}, prepared: {prepared}"),
            Any::Converted(trial) => trial.fmt(f),
            Any::Cast(trial) => write!(f, "{trial}"),
        }
    }
}

//! The gateway for callers that know their types only at run time, as a GraphBLAS does.
//!
//! A value is passed as bytes, and a matrix carries its [`Type`](crate::Type). The typed API and
//! the C interface are both thin layers over this module. Each function is documented at its typed
//! counterpart.

use wharf::Result;
use wharf::raw::ensure;

use crate::gateway::{Answer, Gateway, Place};
use crate::job::{MaskedDot, Reduction};
pub use crate::operators::{Function, Operator};
use crate::operators::{Monoid, Multiply};
pub use crate::untyped::{Matrix, Product, Values};
use crate::work::Work;
use crate::{cost, cpu, gpu};

/// As [`Gateway::keep`].
pub fn keep(gateway: &Gateway, matrix: &mut Matrix<'_>) -> Result<()> {
    let mut kept = matrix.clone();
    for gpu in gateway.allowed_gpus()? {
        let queue = &gpu.open()?.queue;
        kept.arrays_mut().into_iter().try_for_each(|array| array.keep(queue))?;
    }
    *matrix = kept;
    Ok(())
}

/// As [`Gateway::reduce_place`].
pub fn reduce_place(
    gateway: &Gateway,
    matrix: &Matrix<'_>,
    monoid: Operator<'_, Monoid>,
) -> Result<Place> {
    Ok(Place::of(&gateway.choose_for_reduction(&Reduction::new(matrix, monoid)?)?))
}

/// As [`Gateway::reduce`]. `result` has the size of one value. With a user-defined monoid and an
/// empty matrix, `result` is left unchanged, so initialise it to the identity.
pub fn reduce(
    gateway: &Gateway,
    matrix: &Matrix<'_>,
    monoid: Operator<'_, Monoid>,
    result: &mut [u8],
) -> Result<Place> {
    let job = Reduction::new(matrix, monoid)?;
    let bytes = matrix.value_type().bytes();
    ensure!(result.len() == bytes, else InvalidSize,
        "the result has {} bytes, and a value {bytes}", result.len());
    let partials = Gateway::run(
        &gateway.choose_for_reduction(&job)?,
        |gpus| gpu::reduce(&job, gpus),
        || cpu::reduce(&job),
    )?;
    job.monoid.finish(&partials.value, result)?;
    Ok(partials.place)
}

/// As [`Gateway::masked_dot_place`].
pub fn masked_dot_place(
    gateway: &Gateway,
    product: &Product<'_>,
    monoid: Operator<'_, Monoid>,
    multiply: Operator<'_, Multiply>,
) -> Result<Place> {
    let job = MaskedDot::new(product, monoid, multiply)?;
    Ok(Place::of(&gateway.choose_for_dot(&job, Work::of(&job))?))
}

/// As [`Gateway::masked_dot`].
pub fn masked_dot(
    gateway: &Gateway,
    product: &Product<'_>,
    monoid: Operator<'_, Monoid>,
    multiply: Operator<'_, Multiply>,
) -> Result<Answer<Matrix<'static>>> {
    let job = MaskedDot::new(product, monoid, multiply)?;
    let work = Work::of(&job);
    let answer = Gateway::run(
        &gateway.choose_for_dot(&job, work)?,
        |gpus| gpu::masked_dot(&job, gpus),
        || cpu::masked_dot(&job, cost::tasks(&job, work)),
    )?;
    Ok(answer.map(|c| if c.format() == product.mask.format() { c } else { c.transpose() }))
}

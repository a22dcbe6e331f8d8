//! The half crate's types as the sides of a cast.

use half::{bf16, f16};
use wharf::{Cast, Result};

use crate::host_queue;

#[test]
fn casts_of_floats_round_as_the_crate_does() -> Result<()> {
    let floats =
        Vec::from_iter((0..u32::MAX).step_by(1 << 12).map(f32::from_bits).filter(|x| !x.is_nan()));
    let (mut halves, mut brains) = (vec![f16::ZERO; floats.len()], vec![bf16::ZERO; floats.len()]);
    let queue = host_queue()?;
    queue.cast(Cast::new(), &floats, &mut halves)?;
    queue.cast(Cast::new(), &floats, &mut brains)?;
    assert!(halves.into_iter().eq(floats.iter().copied().map(f16::from_f32)));
    assert!(brains.into_iter().eq(floats.iter().copied().map(bf16::from_f32)));
    Ok(())
}

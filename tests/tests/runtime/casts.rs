//! Casts between devices that are not peers, which pass through a ring in host memory.

use wharf::Cast;
use wharf_tests::{Setting, Standin};

use crate::on;

#[test]
fn a_relayed_cast_reports_an_overflow_exactly_if_a_finite_value_overflowed() {
    /// These doubles do not fit the ring at once.
    const LEN: usize = 150_000;
    on(Standin::cuda().set(Setting::Devices(2)).set(Setting::Peers(false)), |wharf, queue, _| {
        let other = wharf.device(1)?.queue()?;
        for (caller, index, value, overflows) in [
            (queue, 0, 1e39, true),
            (queue, 0, f64::INFINITY, false),
            (&other, LEN - 1, -1e39, true),
            (&other, LEN - 1, f32::MAX.into(), false),
        ] {
            let mut doubles: Vec<_> = (0..LEN).map(|it| it as f64 + 0.1).collect();
            doubles[index] = value;
            let (src, mut dst) = (queue.upload(&doubles)?, other.upload(&vec![-1f32; LEN])?);
            assert_eq!(
                caller.overflowing_cast(Cast::new(), &src, &mut dst)?,
                overflows,
                "{value:e}"
            );
            let expected: Vec<_> = doubles.iter().map(|&it| it as f32).collect();
            assert!(other.download(&dst)? == expected, "{value:e}");
        }
        Ok(())
    });
}

//! Times one call, and summarises the ratios of many rows.

use std::time::{Duration, Instant};

/// A call that takes longer than this is too expensive to repeat, and its time varies little.
const LONG_CALL: Duration = Duration::from_millis(150);

/// In a call that takes longer than this, the cost of warming up is negligible.
const VERY_LONG_CALL: Duration = Duration::from_secs(1);

/// The time of one warm call: the median of as many as fit the budget, from 5 to 301.
pub(super) fn time_of<E>(
    budget: Duration,
    mut call: impl FnMut() -> Result<(), E>,
) -> Result<Duration, E> {
    median_time(budget, || {
        let start = Instant::now();
        // Ratios need a time above 0, which a coarse clock may not give.
        call().map(|()| start.elapsed().max(Duration::from_nanos(1)))
    })
}

fn median_time<E>(
    budget: Duration,
    mut sample: impl FnMut() -> Result<Duration, E>,
) -> Result<Duration, E> {
    let cold = sample()?;
    let warm = if cold > VERY_LONG_CALL { cold } else { sample()? };
    if warm > LONG_CALL {
        return Ok(warm);
    }
    let count = (budget.as_nanos() / warm.as_nanos()).clamp(5, 301);
    let mut times = (0..count).map(|_| sample()).collect::<Result<Vec<_>, _>>()?;
    times.sort_unstable();
    Ok(times[times.len() / 2])
}

/// The geometric mean of some ratios, and the smallest ratio with its label.
pub(super) fn mean_and_min<T>(ratios: Vec<(f64, T)>) -> Option<(f64, (f64, T))> {
    let mean = ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64;
    Some((mean.exp(), ratios.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))?))
}

/// The middle one of some ratios, or the geometric mean of the middle two.
pub(super) fn median(ratios: impl Iterator<Item = f64>) -> Option<f64> {
    let mut sorted = Vec::from_iter(ratios);
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len().checked_sub(1)?;
    Some((sorted[last / 2] * sorted[last.div_ceil(2)]).sqrt())
}

/// The items without duplicates, in the order of their first appearance.
pub(super) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The median in milliseconds of calls that take these times in a cycle, and how many were made.
    fn figure(millis: &[u64]) -> (u128, usize) {
        let mut calls = 0;
        let time = median_time(Duration::from_millis(100), || {
            calls += 1;
            Ok::<_, ()>(Duration::from_millis(millis[(calls - 1) % millis.len()]))
        });
        (time.unwrap().as_millis(), calls)
    }

    #[test]
    fn the_median_leaves_out_two_calls_and_ignores_outliers() {
        assert_eq!(figure(&[900, 50, 3, 700, 1, 4, 2]), (3, 7));
    }

    #[test]
    fn short_calls_fill_the_budget_and_long_ones_are_not_repeated() {
        assert_eq!(figure(&[2]), (2, 52));
        assert_eq!(figure(&[300, 200]), (200, 2));
        assert_eq!(figure(&[1500]), (1500, 1));
    }

    #[test]
    fn a_failed_call_ends_the_timing() {
        assert_eq!(time_of(Duration::ZERO, || Err("failed")), Err("failed"));
    }

    #[test]
    fn ratios_give_their_geometric_mean_and_their_worst() {
        let (mean, least) = mean_and_min(vec![(8.0, 'a'), (0.5, 'b'), (2.0, 'c')]).unwrap();
        assert!((mean - 2.0).abs() < 1e-12);
        assert_eq!(least, (0.5, 'b'));
        assert_eq!(mean_and_min::<char>(Vec::new()), None);
    }

    #[test]
    fn an_outlier_does_not_move_the_median_ratio() {
        assert_eq!(median([450.0, 0.5, 2.0].into_iter()), Some(2.0));
        assert_eq!(median([8.0, 450.0, 0.5, 2.0].into_iter()), Some(4.0));
        assert_eq!(median([].into_iter()), None);
    }
}

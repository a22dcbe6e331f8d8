//! How often each route is timed, in what order, and which figure its samples give.

use std::time::{Duration, Instant};

use super::transfer::Route;

/// A row with a figure below this gets more rounds, since jitter is a large part of its samples.
const SHORT_CALL: Duration = Duration::from_micros(200);

/// The time after which a row gets no more of those rounds.
const ROW_LIMIT: Duration = Duration::from_secs(1);

/// The time that Wharf's workers need to stop spinning, so that they do not slow the baseline.
const SETTLE_TIME: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug)]
pub(super) enum Statistic {
    Median,
    /// For conditions in which a few slow calls are most of the cost.
    Mean,
}

impl Statistic {
    fn of(self, times: &mut [Duration]) -> Duration {
        times.sort_unstable();
        let figure = match self {
            Self::Median => times[times.len() / 2],
            Self::Mean => times.iter().sum::<Duration>() / times.len() as u32,
        };
        // Ratios need a time above 0, which a coarse clock may not give.
        figure.max(Duration::from_nanos(1))
    }
}

/// A row's samples come in rounds. In each, both routes get a turn, and they alternate in going
/// first, so that a drift in the machine's speed affects both alike.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sampling {
    pub(super) statistic: Statistic,
    /// The samples in one turn. There are several where a call's time depends on the call before.
    pub(super) turn: usize,
    pub(super) rounds: usize,
    /// The rounds of a row that is short.
    pub(super) short_rounds: usize,
}

impl Sampling {
    /// With `quick`, a third of the rounds and no more for a short row.
    pub(super) const fn shortened_if(self, quick: bool) -> Self {
        let rounds = self.rounds.div_ceil(3);
        if quick { Self { rounds, short_rounds: rounds, ..self } } else { self }
    }

    /// The figures of the baseline and of Wharf.
    pub(super) fn run<E>(
        self,
        mut sample: impl FnMut(Route) -> Result<Duration, E>,
    ) -> Result<[Duration; 2], E> {
        let (start, mut times) = (Instant::now(), [Vec::new(), Vec::new()]);
        let (mut order, mut previous) = (Route::BOTH, Route::Wharf);
        let mut rounds = self.rounds;
        for round in 1.. {
            for route in order {
                if self.turn > 1 && (previous, route) == (Route::Wharf, Route::Baseline) {
                    compute_for(SETTLE_TIME);
                }
                for _ in 0..self.turn {
                    times[route as usize].push(sample(route)?);
                }
                previous = route;
            }
            order.reverse();
            if round == self.rounds && times.iter_mut().any(|it| self.statistic.of(it) < SHORT_CALL)
            {
                rounds = self.short_rounds;
            }
            if round >= rounds || (round >= self.rounds && start.elapsed() > ROW_LIMIT) {
                break;
            }
        }
        Ok(times.map(|mut times| self.statistic.of(&mut times)))
    }
}

/// Keeps this thread's core busy, as an application's own work would.
pub(super) fn compute_for(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}

#[cfg(test)]
mod tests {
    use super::*;

    const MEDIAN: Sampling =
        Sampling { statistic: Statistic::Median, turn: 1, rounds: 3, short_rounds: 5 };

    /// The figures in microseconds, and the order of the calls, if each route cycles through these
    /// times.
    fn run(sampling: Sampling, micros: [&[u64]; 2]) -> ([u128; 2], String) {
        let (mut order, mut times) = (String::new(), micros.map(|times| times.iter().cycle()));
        let figures = sampling.run(|route| {
            order.push(['b', 'w'][route as usize]);
            times[route as usize].next().copied().map(Duration::from_micros).ok_or(())
        });
        (figures.unwrap().map(|time| time.as_micros()), order)
    }

    #[test]
    fn the_routes_alternate_in_going_first() {
        assert_eq!(run(MEDIAN, [&[900], &[300]]), ([900, 300], "bwwbbw".into()));
        assert_eq!(run(Sampling { turn: 2, ..MEDIAN }, [&[900], &[300]]).1, "bbwwwwbbbbww");
    }

    #[test]
    fn a_slow_call_moves_the_mean_but_not_the_median() {
        let times: [&[u64]; 2] = [&[300], &[300, 9000, 600]];
        assert_eq!(run(MEDIAN, times).0, [300, 600]);
        assert_eq!(run(Sampling { statistic: Statistic::Mean, ..MEDIAN }, times).0, [300, 3300]);
    }

    #[test]
    fn a_short_row_gets_more_rounds_unless_the_run_is_quick() {
        assert!(run(MEDIAN, [&[900], &[199]]).1.len() > 6);
        assert_eq!(run(MEDIAN.shortened_if(true), [&[900], &[199]]).1, "bw");
    }
}

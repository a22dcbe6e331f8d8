//! Tokens order fills and the application's own work among a scope's transfers.

use std::panic::{self, AssertUnwindSafe};

use wharf::{Batch, Error, InFlight, Queue, QueueFlags, Status, View, ViewMut};

use super::gate::{delay, waits_for_queue};
use super::launches::{copier_on, launch_copy};
use super::{STAGED, on_fixtures, queue_with};
use crate::Case;
use crate::kit::{Fixture, Verdict, ensure_eq, same_bytes};

pub(super) fn cases() -> Vec<Case> {
    on_fixtures![
        large: panels_pass_through_two_buffers_and_a_kernel_whichever_queue_is_slow,
        a_scoped_fill_takes_its_turn_between_other_queues_transfers,
        a_batchs_token_orders_the_applications_work,
        a_scope_waits_for_the_applications_work_however_that_ends,
    ]
    .into()
}

type Token<'a> = InFlight<ViewMut<'a, u8>>;

/// Something that copies one token's bytes to another's, on a queue's stream and outside the scope.
type Work = Box<dyn Fn(&Queue, &(Token<'_>, Token<'_>)) -> wharf::Result<()> + Sync>;

/// A kernel if the device has one, and otherwise a copy that the scope does not know of.
fn applications_copy(fixture: &Fixture) -> Verdict<Work> {
    let copier = copier_on(fixture.queue.device())?;
    Ok(Box::new(move |queue, (src, dst)| {
        let (from, to, shape) = (src.as_ptr(), dst.as_mut_ptr(), src.shape());
        // SAFETY: the tokens are contiguous device memory of one size, and the scope orders its
        // uses.
        unsafe {
            match &copier {
                Some(copier) => launch_copy(queue, copier, from, to, shape[0]),
                None => queue.copy_async(
                    View::from_raw_parts(from, shape, &[1])?,
                    ViewMut::from_raw_parts(to, shape, &[1])?,
                ),
            }
        }
    }))
}

fn panels_pass_through_two_buffers_and_a_kernel_whichever_queue_is_slow(
    fixture: &Fixture,
) -> Verdict {
    const PANEL: usize = STAGED / 5 + 99;
    let work = applications_copy(fixture)?;
    let (passing, unordered) = (QueueFlags::NON_BLOCKING, QueueFlags::OUT_OF_ORDER);
    let queues @ [up, compute, down] = &[
        fixture.queue.clone(),
        queue_with(fixture, passing | unordered)?,
        queue_with(fixture, unordered)?,
    ];
    for slow in queues {
        let (input, mut output) = (fixture.noise(STAGED), vec![0; STAGED]);
        let mut memory = up.zeros::<u8>(4 * PANEL)?;
        wharf::scope(|scope| {
            let (first, second) = InFlight::from(memory.view_mut()).split_at(0, 2 * PANEL)?;
            let (mut this, mut next) = (first.split_at(0, PANEL)?, second.split_at(0, PANEL)?);
            delay(fixture, slow, || {
                slow.barrier()?;
                for (input, output) in input.chunks(PANEL).zip(output.chunks_mut(PANEL)) {
                    let (_, src) = scope.copy(up, input, this.0.range(0, ..input.len())?)?;
                    let pair = (src, this.1.range(0, ..input.len())?);
                    let (src, dst) = scope.enqueue(compute, pair, |pair| work(compute, pair))?;
                    let (dst, _) = scope.copy(down, dst, output)?;
                    (this, next) = (next, (src.whole(), dst.whole()));
                }
                ensure_eq!([next.0.shape(), next.1.shape()], [[PANEL]; 2]);
                Ok(())
            })
        })?;
        same_bytes(format_args!("the output, with {slow:?} held"), &output, &input)?;
    }
    Ok(())
}

fn a_scoped_fill_takes_its_turn_between_other_queues_transfers(fixture: &Fixture) -> Verdict {
    let queues @ [first, second] =
        &[fixture.queue.clone(), queue_with(fixture, QueueFlags::empty())?];
    for slow in queues {
        let (mut expected, mut back) = (fixture.noise(STAGED), vec![0; STAGED]);
        let mut device = first.zeros::<u8>(STAGED)?;
        wharf::scope(|scope| {
            delay(fixture, slow, || {
                let (_, token) = scope.copy(first, &expected, &mut device)?;
                let token = scope.fill(second, token.range(0, 5..999)?, 7)?;
                Ok(scope.copy(first, token.whole(), &mut back).map(drop)?)
            })
        })?;
        expected[5..999].fill(7);
        same_bytes(format_args!("the download, with {slow:?} held"), &back, &expected)?;
    }
    Ok(())
}

fn a_batchs_token_orders_the_applications_work(fixture: &Fixture) -> Verdict {
    let (gathering, compute) = (&fixture.queue, &queue_with(fixture, QueueFlags::NON_BLOCKING)?);
    let (table, mut picked) = (gathering.upload(&[10u8, 11, 12])?, gathering.zeros::<u8>(2)?);
    let (address, mut result) = (picked.as_ptr(), gathering.zeros::<u8>(2)?);
    let mut batch = Batch::gather(&table, 0, &[2, 0], &mut picked)?;
    batch.prepare(gathering)?;
    wharf::scope(|scope| {
        delay(fixture, gathering, || {
            let tokens =
                (scope.copy_batch(gathering, &mut batch)?, InFlight::from(result.view_mut()));
            // SAFETY: both addresses are of two bytes, which the two tokens stand for.
            let work = |(_, result): &(_, Token<'_>)| unsafe {
                let dst = ViewMut::from_raw_parts(result.as_mut_ptr(), &[2], &[1])?;
                compute.copy_async(View::from_raw_parts(address, &[2], &[1])?, dst)
            };
            Ok(scope.enqueue(compute, tokens, work).map(drop)?)
        })
    })?;
    same_bytes("the copy of what was gathered", &compute.download(&result)?, &[12, 10])
}

fn a_scope_waits_for_the_applications_work_however_that_ends(fixture: &Fixture) -> Verdict {
    let (queue, work, noise) = (&fixture.queue, applications_copy(fixture)?, fixture.noise(999));
    let endings: [fn() -> wharf::Result<()>; 3] = [
        || Ok(()),
        || Err(Error::new(Status::InvalidValue, format_args!("on purpose"), "")),
        || panic::resume_unwind(Box::new("on purpose")),
    ];
    for end in endings {
        let (mut src, mut dst) = (queue.upload(&noise)?, queue.zeros::<u8>(999)?);
        waits_for_queue(fixture, "the scope", || {
            let ended = panic::catch_unwind(AssertUnwindSafe(|| {
                let pair = (src.view_mut().into(), dst.view_mut().into());
                wharf::scope(|scope| {
                    scope
                        .enqueue(queue, pair, |pair| work(queue, pair).and_then(|()| end()))
                        .map(drop)
                })
            }));
            ensure_eq!(ended.ok(), panic::catch_unwind(end).ok());
            Ok(())
        })?;
        same_bytes("the application's copy", &queue.download(&dst)?, &noise)?;
    }
    Ok(())
}

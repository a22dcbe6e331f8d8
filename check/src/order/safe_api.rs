//! Scopes and pending transfers give memory back only when nothing uses it any more.

use std::future::Future;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use wharf::{Backend, Config, Error, QueueFlags, Status, View, Wharf};

use super::gate::{delay, hold, waits_for_queue};
use super::{STAGED, on_fixtures, queue_with};
use crate::Case;
use crate::kit::{Fixture, Stop, Verdict, ensure, ensure_eq, refused, same_bytes};

pub(super) fn cases() -> Vec<Case> {
    on_fixtures![
        large: tokens_order_a_chain_through_one_buffer_across_queues,
        a_scope_waits_even_if_it_panics,
        a_pending_transfer_gives_its_buffers_back_by_a_wait_or_as_a_future,
        a_pending_transfer_that_is_dropped_or_forgotten_still_happens,
        a_refused_transfer_gives_its_buffers_back,
    ]
    .into()
}

fn tokens_order_a_chain_through_one_buffer_across_queues(fixture: &Fixture) -> Verdict {
    let up = &fixture.queue;
    let (first_device, out_of_order) = (fixture.wharf.device(0)?, QueueFlags::OUT_OF_ORDER);
    for down in [first_device.queue()?, queue_with(fixture, out_of_order)?] {
        let (panel, factors) = (fixture.noise(STAGED), fixture.noise(STAGED));
        let (on_device, mut host) = (down.upload(&factors)?, panel.clone());
        let (mut first, mut second) = (up.zeros::<u8>(STAGED)?, up.zeros::<u8>(STAGED)?);
        wharf::scope(|scope| {
            let host = delay(fixture, up, || {
                let (host, _) = scope.copy(up, &mut host, &mut first)?;
                let (_, host) = scope.copy(&down, &on_device, host)?;
                Ok(scope.copy(up, host, &mut second)?.0)
            })?;
            same_bytes("the token's view", host.wait()?.as_slice().unwrap_or(&[]), &factors)
        })?;
        same_bytes("the first upload", &up.download(&first)?, &panel)?;
        same_bytes("the second upload", &up.download(&second)?, &factors)?;
    }
    Ok(())
}

fn a_scope_waits_even_if_it_panics(fixture: &Fixture) -> Verdict {
    let (queue, noise) = (&fixture.queue, fixture.noise(STAGED));
    let device = queue.upload(&noise)?;
    for panics in [false, true] {
        let download = || {
            let mut host = vec![0; STAGED];
            let ended = panic::catch_unwind(AssertUnwindSafe(|| {
                wharf::scope(|scope| {
                    scope.copy(queue, &device, &mut host)?;
                    if panics {
                        panic::resume_unwind(Box::new("on purpose"));
                    }
                    Ok::<(), Error>(())
                })
            }));
            ensure_eq!(ended.ok(), (!panics).then_some(Ok(())));
            same_bytes("the destination, right after the scope", &host, &noise)
        };
        waits_for_queue(fixture, "the scope", download)?;
    }
    Ok(())
}

struct Bell(mpsc::Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        // A case that has failed is no longer listening.
        let _ = self.0.send(());
    }
}

fn a_pending_transfer_gives_its_buffers_back_by_a_wait_or_as_a_future(
    fixture: &Fixture,
) -> Verdict {
    let (queue, noise) = (&fixture.queue, fixture.noise(STAGED));
    let (host, device) =
        queue.copy_owned(noise.clone(), queue.zeros(STAGED)?).wait().map_err(Error::from)?;
    same_bytes("the source", &host, &noise)?;

    let (bell, rung) = mpsc::channel();
    let waker = Waker::from(Arc::new(Bell(bell)));
    let (mut pending, was_ready) = hold(fixture, queue, || {
        let mut pending = queue.copy_owned(device, vec![0; STAGED]);
        // Only the latest waker counts.
        let mut poll = |waker| pin!(&mut pending).poll(&mut Context::from_waker(waker)).is_ready();
        let was_ready = poll(Waker::noop()) || poll(&waker) || pending.is_done();
        Ok((pending, was_ready))
    })?;
    ensure!(!was_ready, "a held transfer was ready");
    ensure!(rung.recv_timeout(Duration::from_secs(60)).is_ok(), "the future was never woken");
    match pin!(&mut pending).poll(&mut Context::from_waker(&waker)) {
        Poll::Ready(ended) => same_bytes("the destination", &ended.map_err(Error::from)?.1, &noise),
        Poll::Pending => Err(Stop::Fail("the future was woken too soon".into())),
    }
}

fn a_pending_transfer_that_is_dropped_or_forgotten_still_happens(fixture: &Fixture) -> Verdict {
    let (queue, noise) = (&fixture.queue, fixture.noise(STAGED));
    let device = Arc::new(queue.upload(&noise)?);
    waits_for_queue(fixture, "the drop", || {
        let download = queue.copy_owned_with(Arc::clone(&device), vec![0; STAGED], |src, dst| {
            Ok((src.view(), dst.into()))
        });
        drop(download);
        Ok(())
    })?;
    ensure_eq!(Arc::strong_count(&device), 1);

    // A forgotten transfer leaks its runtime, so use a host runtime that holds no GPU resources.
    let apart = Wharf::private(&Config::new().with_backend(Backend::Host).with_threads(0))?;
    let (queue, ones) = (apart.device(0)?.queue()?, Arc::new(vec![1u8; 10_000]));
    let target = queue.zeros::<u8>(ones.len())?;
    let start = target.as_ptr();
    forget(
        queue.copy_owned_with(Arc::clone(&ones), target, |src, dst| {
            Ok(((&**src).into(), dst.into()))
        }),
    );
    ensure_eq!(Arc::strong_count(&ones), 2);
    // SAFETY: the buffer has leaked, and the queue reads it only after the upload.
    let leaked = unsafe { View::from_raw_parts(start, &[ones.len()], &[1]) }?;
    same_bytes("the forgotten upload", &queue.download(leaked)?, &ones)
}

/// As `mem::forget`, but keeps the value reachable, so that a leak checker does not blame Wharf.
fn forget(value: impl Send + 'static) {
    static FORGOTTEN: Mutex<Vec<Box<dyn Send>>> = Mutex::new(Vec::new());
    FORGOTTEN.lock().expect("a push does not panic").push(Box::new(value));
}

fn a_refused_transfer_gives_its_buffers_back(fixture: &Fixture) -> Verdict {
    let pending = fixture.queue.copy_owned(vec![1u8, 2, 3], fixture.queue.zeros::<u8>(2)?);
    ensure!(pending.is_done(), "a refused transfer is in flight");
    let failed = pending.wait().err().ok_or(Stop::Fail("3 elements went into 2".into()))?;
    refused::<()>(Err(failed.error().clone()), Status::InvalidSize, "shape")?;
    let (host, device) = failed.into_buffers();
    ensure_eq!((host, fixture.queue.download(&device)?), (vec![1, 2, 3], vec![0, 0]));
    Ok(())
}

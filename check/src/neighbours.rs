//! A transfer must not disturb gaps, neighbouring pages, or memory that other libraries pinned.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::thread;

use crate::Case;
use crate::kit::{
    self, Axis, Context, KIB, Kind, Layout, MIB, MODES, Op, Setup, Side, Trial, Verdict, ensure,
    page_bytes, same_bytes,
};

pub(crate) fn cases() -> Vec<Case> {
    vec![
        Case::large("another_thread_may_own_the_gaps", another_thread_may_own_the_gaps),
        Case::large("a_page_without_an_element_is_not_touched", pages_without_an_element),
        Case::large("populating_a_destination_changes_no_byte", populating_a_destination),
        Case::small("memory_may_be_pinned_in_part", memory_may_be_pinned_in_part),
        Case::small("half_of_a_managed_buffer_is_left_alone", half_of_a_managed_buffer),
    ]
}

/// A transfer that read a gap and wrote it back would lose some of the other thread's increments.
fn another_thread_may_own_the_gaps(context: &Context) -> Verdict {
    const BYTES: usize = 48 * KIB;
    let fixture = context.fixture()?;
    let device = fixture.arena(Kind::DEVICE, BYTES)?;
    for width in [1, 2, 4, 8, 24] {
        let host: Vec<_> = (0..BYTES).map(|_| AtomicU8::new(0)).collect();
        let gaps = || host.iter().skip(width).step_by(2 * width);
        let layout = Layout::new(width, &[(BYTES / width / 2, 1, 2)]);
        let request = layout.request(device.at(0), host.as_ptr().cast_mut().cast())?;
        let over = AtomicBool::new(false);
        let lost = thread::scope(|scope| {
            let counter = kit::spawn(scope, || {
                let mut counts = (0..=u8::MAX).cycle().take_while(|_| !over.load(Relaxed));
                counts.any(|count| {
                    gaps().any(|gap| gap.swap(count.wrapping_add(1), Relaxed) != count)
                })
            })?;
            // SAFETY: both sides outlive the calls, and the other thread touches only gaps.
            let get = |mode| unsafe { fixture.complete(Op::Get, &request, mode) };
            let done = MODES.repeat(50).into_iter().try_for_each(get);
            over.store(true, Relaxed);
            Verdict::Ok(done.map(|()| counter.join().unwrap_or(true))?)
        })?;
        ensure!(!lost, "a get of {layout} wrote to a gap");
    }
    Ok(())
}

/// Each row starts at a page's first byte or ends at its last, and the pages between rows fault.
fn pages_without_an_element(context: &Context) -> Verdict {
    const ROWS: usize = 40;
    let page = page_bytes();
    for setup in [Setup::DEFAULT, Setup::TINY] {
        let fixture = setup.fixture(context)?;
        let (host, device) = (
            fixture.arena(Kind::Pageable, (2 * ROWS + 1) * page)?,
            fixture.arena(Kind::DEVICE, ROWS * page)?,
        );
        (0..=ROWS).try_for_each(|row| host.forbid(2 * row * page..(2 * row + 1) * page))?;
        let rows = || (0..ROWS).map(|row| (2 * row + 1) * page);

        // The widths and steps are those for which the packers load more than one element at once.
        let shapes = [1, 2, 3, 4, 8, 16]
            .into_iter()
            .flat_map(|width| [1, 2, 3, 4].map(|step| (width, step)));
        for ((width, step), mode) in shapes.flat_map(|shape| MODES.map(|mode| (shape, mode))) {
            let count = (page - width) / (width * step) + 1;
            let row = Layout::new(width, &[(count, step as isize, 1)]);
            let across = Axis { extent: ROWS, src: 2 * page as isize, dst: page as isize };
            let layout = Layout { axes: vec![row.axes[0], across], ..row };
            for start in [page, 2 * page - row.span(Side::Src)] {
                let mut image = fixture.noise(host.bytes());
                rows().try_for_each(|at| host.write(at, &image[at..at + page]))?;
                let mut expected = fixture.scramble(&device)?;
                layout.apply(&image[start..], &mut expected);
                // SAFETY: the arenas hold the elements.
                unsafe {
                    fixture.complete(Op::Set, &layout.request(host.at(start), device.at(0))?, mode)
                }?;
                device.holds("the device", &expected).map_err(|stop| stop.during(&layout))?;

                let back = layout.reversed();
                back.apply(&fixture.scramble(&device)?, &mut image[start..]);
                // SAFETY: as above.
                unsafe {
                    fixture.complete(Op::Get, &back.request(device.at(0), host.at(start))?, mode)
                }?;
                for at in rows() {
                    let what = format_args!("the page at {at}, after {back},");
                    same_bytes(what, &host.read(at..at + page)?, &image[at..at + page])?;
                }
            }
        }
    }
    Ok(())
}

/// The destination starts and ends within pages that hold other data. The pages between are new.
fn populating_a_destination(context: &Context) -> Verdict {
    const BYTES: usize = 13 * MIB + 77;
    let fixture = context.fixture_with(|config| config.with_threads(2))?;
    let (device, margin) = (fixture.arena(Kind::DEVICE, BYTES)?, fixture.noise(99));
    let expected = [&margin[..], &fixture.scramble(&device)?, &margin].concat();
    for mode in MODES {
        let host = fixture.arena(Kind::Pageable, expected.len())?;
        [0, margin.len() + BYTES].into_iter().try_for_each(|at| host.write(at, &margin))?;
        let request = Layout::new(BYTES, &[]).request(device.at(0), host.at(margin.len()))?;
        // SAFETY: the arenas hold the element.
        unsafe { fixture.complete(Op::Get, &request, mode) }?;
        host.holds("the destination", &expected)?;
    }
    Ok(())
}

/// Uses three pages, first with page 0 pinned, and then with page 2 pinned as well.
fn memory_may_be_pinned_in_part(context: &Context) -> Verdict {
    let (fixture, page) = (context.fixture()?, page_bytes());
    let (mut host, device) =
        (fixture.arena(Kind::Pageable, 3 * page)?, fixture.arena(Kind::DEVICE, 3 * page)?);
    for pinned in [0, 2 * page] {
        host.pin(pinned..pinned + page)?;
        for (mode, at) in MODES.into_iter().flat_map(|mode| [(mode, 0), (mode, page)]) {
            let layout = Layout::new(1, &[(3 * page - at, 1, 1)]);
            let set = Trial { op: Op::Set, mode, layout, src_at: at, dst_at: at };
            fixture.verify(&set, &host, &device)?;
            fixture.verify(&Trial { op: Op::Get, ..set }, &device, &host)?;
        }
    }
    Ok(())
}

fn half_of_a_managed_buffer(context: &Context) -> Verdict {
    const HALF: usize = 64 * 64 * 8;
    let fixture = context.fixture()?;
    let (host, managed) =
        (fixture.arena(Kind::Pageable, 2 * HALF)?, fixture.arena(Kind::Managed, 2 * HALF)?);
    for mode in MODES {
        let layout = Layout::new(8, &[(64, 1, 1), (64, 70, 64)]);
        let back = Trial { op: Op::Get, mode, layout: layout.reversed(), src_at: HALF, dst_at: 0 };
        fixture.verify(
            &Trial { op: Op::Set, mode, layout, src_at: 0, dst_at: HALF },
            &host,
            &managed,
        )?;
        fixture.verify(&back, &managed, &host)?;
    }
    Ok(())
}

//! Lists of calls to the C interface, against a model of the init count, the handles and the order.
//!
//! A call may name any handle that was ever given out, one of the other kind, or an invented one.
//! Async copies go along, and each must have arrived once a wait that covers it has returned.
#![no_main]

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::ptr;

use wharf_capi::*;
use wharf_fuzz::model::Dice;
use wharf_fuzz::{create_queue, expect, init, queue_info, refuse};

const DEVICES: i32 = 2;
const MAX_CALLS: usize = 64;

type Due<T = ()> = Result<T, wharf_status>;

/// The numbers of the copies that are known to come before some point.
type Copies = BTreeSet<usize>;

#[derive(Clone, Copy, Debug)]
enum Call {
    Init,
    Finalize,
    SetDevice(i32),
    CreateQueue { device: i32, flags: u64 },
    GetDefault(i32),
    SetDefault(i32, usize),
    Retain(usize),
    Release(usize),
    Sync(usize),
    Copy(usize),
    CreateEvent(i32),
    ReleaseEvent(usize),
    Record { event: usize, queue: usize },
    SyncEvent(usize),
    Wait { queue: usize, event: usize },
}

#[derive(Default)]
struct Queue {
    handle: Option<usize>,
    device: i32,
    references: u64,
    copies: Copies,
}

/// What lives from the first init to the last finalize. Queues go by their places in the list,
/// which starts with each device's queue on its null stream.
struct Session {
    count: u32,
    device: i32,
    queues: Vec<Queue>,
    defaults: [Option<usize>; DEVICES as usize],
    events: BTreeMap<usize, (i32, Copies)>,
}

impl Session {
    fn new() -> Self {
        let queues = (0..DEVICES).map(|device| Queue { device, ..Queue::default() }).collect();
        Self { count: 0, device: 0, queues, defaults: [None; _], events: BTreeMap::new() }
    }

    fn chosen(&self, device: i32) -> Option<usize> {
        self.defaults[device as usize].filter(|&queue| self.queues[queue].references > 0)
    }

    fn default(&self, device: i32) -> usize {
        self.chosen(device).unwrap_or(device as usize)
    }

    fn live(&self, handle: usize) -> Due<usize> {
        let is_it = |queue: &Queue| queue.handle == Some(handle) && queue.references > 0;
        self.queues.iter().position(is_it).ok_or(WHARF_INVALID_HANDLE)
    }

    fn queue(&self, handle: usize) -> Due<usize> {
        if handle == 0 { Ok(self.default(self.device)) } else { self.live(handle) }
    }

    fn event(&self, handle: usize) -> Due<(i32, Copies)> {
        self.events.get(&handle).cloned().ok_or(WHARF_INVALID_HANDLE)
    }
}

struct Model {
    session: Session,
    /// Every handle so far, after null and an invented one.
    handles: Vec<usize>,
    /// The destinations of the copies so far, each of which is to get its number and 1.
    cells: *mut u32,
    sources: Box<[u32; MAX_CALLS]>,
    copies: usize,
}

impl Model {
    fn choose(&self, dice: &mut Dice) -> Call {
        let (kind, device) = (dice.u8(..18), dice.pick(&[0, 0, 0, 1, 1, 1, DEVICES, -1]));
        // The newest handles are the likeliest.
        let mut handle =
            || self.handles[dice.usize(..self.handles.len()).max(dice.usize(..self.handles.len()))];
        match kind {
            0 => Call::Init,
            1 => Call::Finalize,
            2 => Call::SetDevice(device),
            3 | 4 => Call::CreateQueue {
                device,
                flags: u64::from(dice.u8(..64)) & !WHARF_QUEUE_ON_DEVICE,
            },
            5 => Call::GetDefault(device),
            6 => Call::SetDefault(device, handle()),
            7 => Call::Retain(handle()),
            8 => Call::Release(handle()),
            9 => Call::Sync(handle()),
            10 | 11 => Call::Copy(handle()),
            12 => Call::CreateEvent(device),
            13 => Call::ReleaseEvent(handle()),
            14 | 15 => Call::Record { event: handle(), queue: handle() },
            16 => Call::SyncEvent(handle()),
            _ => Call::Wait { queue: handle(), event: handle() },
        }
    }

    /// Makes the call, and gives its status and the handle that it gave out, or else 0.
    fn make(&self, call: Call) -> (wharf_status, usize) {
        fn at<T>(handle: usize) -> *mut T {
            ptr::without_provenance_mut(handle)
        }
        let (mut queue, mut event) = (ptr::null_mut(), ptr::null_mut());
        let status = match call {
            Call::Init => init(&[
                [WHARF_SETTING_BACKEND, WHARF_BACKEND_HOST.into()],
                [WHARF_SETTING_HOST_DEVICES, DEVICES.into()],
                [WHARF_SETTING_THREADS, self.handles.len() as i64 % 2],
            ]),
            Call::Finalize => wharf_finalize(),
            Call::SetDevice(device) => wharf_set_device(device),
            Call::CreateQueue { device, flags } => {
                create_queue(device, &[[WHARF_QUEUE_FLAGS, flags as i64]], &mut queue)
            }
            Call::GetDefault(device) => wharf_get_default_queue(device, Some(&mut queue)),
            Call::SetDefault(device, queue) => wharf_set_default_queue(device, at(queue)),
            Call::Retain(queue) => wharf_queue_retain(at(queue)),
            Call::Release(queue) => wharf_queue_release(at(queue)),
            Call::Sync(queue) => wharf_queue_sync(at(queue)),
            Call::Copy(queue) => {
                let src = ptr::from_ref(&self.sources[self.copies]).cast::<c_void>();
                let dst = self.cells.wrapping_add(self.copies).cast();
                // SAFETY: each copy has cells of its own, which outlive the last finalize.
                unsafe { wharf_copy_vector_async(1, 4, src, 1, dst, 1, at(queue)) }
            }
            Call::CreateEvent(device) => wharf_event_create(device, 0, Some(&mut event)),
            Call::ReleaseEvent(event) => wharf_event_release(at(event)),
            Call::Record { event, queue } => wharf_event_record(at(event), at(queue)),
            Call::SyncEvent(event) => wharf_event_sync(at(event)),
            Call::Wait { queue, event } => wharf_queue_wait_event(at(queue), at(event)),
        };
        (status, queue.addr() | event.addr())
    }

    /// Follows a call that gave out `handle`, and gives the copies that must have arrived by now.
    fn follow(&mut self, call: Call, handle: usize) -> Due<Copies> {
        let session = &mut self.session;
        refuse(session.count == 0 && !matches!(call, Call::Init), WHARF_NOT_INITIALIZED)?;
        if let Call::SetDevice(device)
        | Call::CreateQueue { device, .. }
        | Call::GetDefault(device)
        | Call::SetDefault(device, _)
        | Call::CreateEvent(device) = call
        {
            refuse(!(0..DEVICES).contains(&device), WHARF_INVALID_DEVICE)?;
        }
        match call {
            Call::Init => session.count += 1,
            Call::Finalize if session.count > 1 => session.count -= 1,
            Call::Finalize => {
                *session = Session::new();
                return Ok((0..self.copies).collect());
            }
            Call::SetDevice(device) => session.device = device,
            Call::CreateQueue { device, flags } => {
                let as_default = flags & WHARF_QUEUE_DEFAULT != 0;
                let queue = session.chosen(device).filter(|_| as_default).unwrap_or_else(|| {
                    session.queues.push(Queue { device, ..Queue::default() });
                    session.queues.len() - 1
                });
                if as_default {
                    session.defaults[device as usize] = Some(queue);
                }
                self.share(queue, handle);
            }
            Call::GetDefault(device) => self.share(self.session.default(device), handle),
            Call::SetDefault(device, queue) => {
                let queue = (queue != 0).then(|| session.live(queue)).transpose()?;
                refuse(
                    queue.is_some_and(|it| session.queues[it].device != device),
                    WHARF_INVALID_DEVICE,
                )?;
                session.defaults[device as usize] = queue.filter(|&it| it != device as usize);
            }
            Call::Retain(queue) => self.share(self.session.live(queue)?, queue),
            Call::Release(queue) => {
                let queue = session.live(queue).map(|queue| &mut session.queues[queue])?;
                queue.references -= 1;
                return Ok(if queue.references == 0 {
                    queue.copies.clone()
                } else {
                    Copies::new()
                });
            }
            Call::Sync(queue) => return Ok(session.queues[session.queue(queue)?].copies.clone()),
            Call::Copy(queue) => {
                session
                    .queue(queue)
                    .map(|queue| session.queues[queue].copies.insert(self.copies))?;
                self.copies += 1;
            }
            Call::CreateEvent(device) => {
                session.events.insert(handle, (device, Copies::new()));
                self.admit(handle);
            }
            Call::ReleaseEvent(event) => {
                drop(session.events.remove(&event).ok_or(WHARF_INVALID_HANDLE)?)
            }
            Call::Record { event, queue } => {
                let ((device, _), queue) =
                    (session.event(event)?, &session.queues[session.queue(queue)?]);
                refuse(device != queue.device, WHARF_INVALID_DEVICE)?;
                session.events.insert(event, (device, queue.copies.clone()));
            }
            Call::SyncEvent(event) => return Ok(session.event(event)?.1),
            Call::Wait { queue, event } => {
                let (queue, (_, copies)) = (session.queue(queue)?, session.event(event)?);
                session.queues[queue].copies.extend(copies);
            }
        }
        Ok(Copies::new())
    }

    fn admit(&mut self, handle: usize) {
        assert!(!self.handles.contains(&handle), "the handle {handle:#x} is not new");
        self.handles.push(handle);
    }

    /// Adds a reference to a queue, whose handle never changes.
    fn share(&mut self, queue: usize, handle: usize) {
        self.session.queues[queue].references += 1;
        match self.session.queues[queue].handle.replace(handle) {
            Some(earlier) => assert_eq!(handle, earlier),
            None => self.admit(handle),
        }
    }

    fn step(&mut self, call: Call) {
        let (status, handle) = self.make(call);
        let due = self.follow(call, handle);
        expect(status, due.as_ref().map(drop).map_err(|&status| status), call);
        assert!(due.is_ok() || handle == 0, "{call:?} was refused, and gave a handle");
        for copy in due.unwrap_or_default() {
            // SAFETY: the cell is one of the model's, and its copy is over.
            assert_eq!(unsafe { self.cells.add(copy).read() }, self.sources[copy], "{call:?}");
        }
        for &handle in &self.handles[1..] {
            let due = refuse(self.session.count == 0, WHARF_NOT_INITIALIZED)
                .and_then(|()| Ok(self.session.queues[self.session.live(handle)?].references));
            let found =
                queue_info(ptr::without_provenance_mut(handle), WHARF_QUEUE_INFO_REFERENCE_COUNT);
            assert_eq!(found, due, "the references of {handle:#x} after {call:?}");
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut dice, mut cells) = (Dice::loaded(input), [0; MAX_CALLS]);
    let mut model = Model {
        session: Session::new(),
        handles: vec![0, 0x1000],
        cells: cells.as_mut_ptr(),
        sources: Box::new(std::array::from_fn(|copy| copy as u32 + 1)),
        copies: 0,
    };
    model.step(Call::Init);
    for _ in 0..MAX_CALLS {
        if dice.is_loaded() {
            model.step(model.choose(&mut dice));
        }
    }
    while model.session.count > 0 {
        model.step(Call::Finalize);
    }
});

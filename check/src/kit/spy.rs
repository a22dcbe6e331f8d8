//! A platform wrapper that records each call, and then forwards it or injects a failure.
//!
//! A wait with an injected failure still waits, since a driver's wait may fail only once the work
//! has stopped. A release with an injected failure still releases, so any leak is a missing call.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, OnceLock};
use std::{fmt, mem};

use wharf_core::launch::Grid;
use wharf_core::platform::{
    Access, Devices, EventKind, Heap, ImageKind, Libraries, Library, Memories, MemoryUsage, Module,
    Modules, Platform, PointerMode, Pool, Pools, Properties, Region, StreamOptions, Streams,
};
use wharf_core::{
    Abilities, BoxCopy, Callback, Driver, Event, Function, Handle, Launch, Result, Stream,
};

use super::lock;

/// One call to the back end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DriverCall {
    /// The name of the method, such as `launch`.
    pub call: &'static str,
    /// The sizes in the call's arguments.
    pub detail: Detail,
}

/// The sizes of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// The call has no sizes.
    None,
    /// The call allocates this many bytes.
    Allocation(Heap, usize),
    /// The call copies this many rows, summed over all planes.
    Rows(usize),
}

impl DriverCall {
    /// Whether the call releases one of the driver's objects, or some of a pool's memory.
    pub fn releases(&self) -> bool {
        self.call.starts_with("destroy_")
            || ["free", "unpin", "unload", "reset_handle", "trim_pool"].contains(&self.call)
    }
}

/// One of the driver's objects: its kind, and its handle or address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DriverObject(pub &'static str, pub usize);

/// What a call did to the driver's objects, or revealed about their work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// None of the effects below.
    None,
    /// The call created this object.
    Created(DriverObject),
    /// The call released this object.
    Released(DriverObject),
    /// The call enqueued work that touches memory.
    Enqueued(Stream),
    /// The call recorded the event on the stream.
    Recorded(Stream, Event),
    /// The call made the stream wait for the event.
    WaitEnqueued(Stream, Event),
    /// The call polled, and the work was not complete.
    NotYet,
    /// The call found the stream's work complete.
    StreamDone(Stream),
    /// The call found the event complete.
    EventDone(Event),
    /// The call found the device's work complete.
    DeviceDone(u32),
}

fn made<T>(kind: &'static str, address: *mut T) -> Effect {
    Effect::Created(DriverObject(kind, address.addr()))
}

fn released<T>(kind: &'static str, address: *mut T) -> Effect {
    Effect::Released(DriverObject(kind, address.addr()))
}

type Observer = Box<dyn Fn(Effect, bool) + Send + Sync>;
type Rule = Arc<dyn Fn(&DriverCall) -> Result<()> + Send + Sync>;

/// Records each fallible call to the back end, except the choice of an image and `compile`.
#[derive(Default)]
pub struct Spy {
    behind: OnceLock<Arc<dyn Platform>>,
    seen: Mutex<Vec<DriverCall>>,
    rule: Mutex<Option<Rule>>,
    observer: OnceLock<Observer>,
}

impl Spy {
    /// Wraps a back end. A spy keeps only the first back end that it is given.
    pub fn watch(self: &Arc<Self>, platform: Arc<dyn Platform>) -> Arc<dyn Platform> {
        self.behind.get_or_init(|| platform);
        Arc::clone(self) as _
    }

    /// The wrapped back end, for calls that must bypass the spy.
    pub fn behind(&self) -> &Arc<dyn Platform> {
        self.behind.get().expect("a spy is a platform only through `watch`")
    }

    /// Takes the calls that were recorded since the last `take`, refused ones included.
    pub fn take(&self) -> Vec<DriverCall> {
        mem::take(&mut lock(&self.seen))
    }

    /// How many calls of this method were seen since the last [`take`](Self::take).
    pub fn count(&self, call: &str) -> usize {
        lock(&self.seen).iter().filter(|seen| seen.call == call).count()
    }

    /// Runs `rule` before each later call, replacing any earlier rule. If `rule` returns an error,
    /// the call fails with that error.
    pub fn rule(&self, rule: impl Fn(&DriverCall) -> Result<()> + Send + Sync + 'static) {
        *lock(&self.rule) = Some(Arc::new(rule));
    }

    /// Calls `observer` after each call, with the call's effect and whether it succeeded. A spy
    /// keeps only the first observer that it is given.
    pub fn observe(&self, observer: impl Fn(Effect, bool) + Send + Sync + 'static) {
        self.observer.get_or_init(|| Box::new(observer));
    }

    /// Records a call, applies the rule and forwards the call. `effect` gets the result, if any.
    fn pass<T>(
        &self,
        seen: DriverCall,
        call: impl FnOnce() -> Result<T>,
        effect: impl FnOnce(Option<&T>) -> Option<Effect>,
    ) -> Result<T> {
        let certain = seen.releases() || seen.call.starts_with("wait_");
        let admitted = self.admit(seen);
        let result = if certain { admitted.and(call()) } else { admitted.and_then(|()| call()) };
        if let Some(observer) = self.observer.get() {
            let effect = (certain || result.is_ok()).then(|| effect(result.as_ref().ok()));
            observer(effect.flatten().unwrap_or(Effect::None), result.is_ok());
        }
        result
    }

    fn admit(&self, seen: DriverCall) -> Result<()> {
        lock(&self.seen).push(seen);
        let rule = lock(&self.rule).clone();
        rule.map_or(Ok(()), |rule| rule(&seen))
    }
}

impl fmt::Debug for Spy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spy").field("seen", &self.seen).finish_non_exhaustive()
    }
}

/// Generates methods that record and forward a call. `=> detail` gives the call's sizes, and
/// `{ effect }` or `{ for result: effect }` gives its effect.
macro_rules! forward {
    (@detail) => { Detail::None };
    (@detail $detail:expr) => { $detail };
    (@effect) => { |_| None };
    (@effect for $out:ident: $effect:expr) => { |out| out.map(|&$out| $effect) };
    (@effect $effect:expr) => { |_| Some($effect) };
    ($($([$unsafe:tt])? fn $name:ident($($arg:ident: $type:ty),*) -> $out:ty
        $(=> $detail:expr)? $(, { $($effect:tt)+ })?;)*) => {$(
        $($unsafe)? fn $name(&self, $($arg: $type),*) -> Result<$out> {
            let detail = forward!(@detail $($detail)?);
            let seen = DriverCall { call: stringify!($name), detail };
            // SAFETY: the caller's contract is the same.
            let call = || $($unsafe)? { self.behind().$name($($arg),*) };
            self.pass(seen, call, forward!(@effect $($($effect)+)?))
        }
    )*};
}

// SAFETY: the back end keeps the promises, a refused call enqueues nothing, and a refused
// wait still waits.
unsafe impl Driver for Spy {
    forward! {
        [unsafe] fn copy(stream: Stream, copy: &BoxCopy) -> ()
            => Detail::Rows(copy.height * copy.depth), { Effect::Enqueued(stream) };
        [unsafe] fn wait_stream(stream: Stream) -> (), { Effect::StreamDone(stream) };
        [unsafe] fn launch(stream: Stream, launch: &Launch<'_>) -> (), { Effect::Enqueued(stream) };
        [unsafe] fn record_event(stream: Stream, event: Event) -> (),
            { Effect::Recorded(stream, event) };
        [unsafe] fn poll_event(event: Event) -> bool,
            { for done: if done { Effect::EventDone(event) } else { Effect::NotYet } };
        [unsafe] fn stream_wait_event(stream: Stream, event: Event) -> (),
            { Effect::WaitEnqueued(stream, event) };
        [unsafe] fn stream_write_value(stream: Stream, flag: &AtomicU32, value: u32) -> (),
            { Effect::Enqueued(stream) };
        [unsafe] fn stream_wait_value(stream: Stream, flag: &AtomicU32, value: u32) -> (),
            { Effect::Enqueued(stream) };
        [unsafe] fn call_back(stream: Stream, callback: Callback) -> (),
            { Effect::Enqueued(stream) };
    }
}

impl Devices for Spy {
    fn driver_version(&self) -> (u32, u32) {
        self.behind().driver_version()
    }

    fn device_count(&self) -> u32 {
        self.behind().device_count()
    }

    forward! {
        fn properties(device: u32) -> Properties;
        fn abilities(device: u32) -> Abilities;
        fn current_device() -> u32;
        fn set_current_device(device: u32) -> ();
        fn context(device: u32) -> Handle;
        fn memory_usage(device: u32) -> MemoryUsage;
        fn wait_device(device: u32) -> (), { Effect::DeviceDone(device) };
        fn enable_peer_access(device: u32, peer: u32) -> bool;
    }
}

// SAFETY: every allocation and every answer is the back end's.
unsafe impl Memories for Spy {
    forward! {
        fn allocate(device: u32, heap: Heap, bytes: usize) -> NonNull<u8>
            => Detail::Allocation(heap, bytes), { for start: made("memory", start.as_ptr()) };
        [unsafe] fn free(device: u32, heap: Heap, start: NonNull<u8>) -> (),
            { released("memory", start.as_ptr()) };
        [unsafe] fn pin(device: u32, start: NonNull<u8>, bytes: usize) -> (),
            { made("pin", start.as_ptr()) };
        [unsafe] fn unpin(device: u32, start: NonNull<u8>) -> (),
            { released("pin", start.as_ptr()) };
        fn locate(device: u32, span: Range<usize>) -> Region;
        fn peer_access(device: u32, owner: u32, at: usize) -> (Access, Range<usize>);
        fn host_grain_bytes(device: u32) -> usize;
    }
}

// SAFETY: as for `Memories`.
unsafe impl Pools for Spy {
    forward! {
        fn has_pools(device: u32) -> bool;
        fn create_pool(device: u32) -> Pool, { for pool: made("pool", pool.handle.0) };
        [unsafe] fn destroy_pool(pool: Pool) -> (), { released("pool", pool.handle.0) };
        [unsafe] fn allocate_on(stream: Stream, pool: Pool, bytes: usize) -> NonNull<u8>
            => Detail::Allocation(Heap::Device, bytes),
            { for start: made("memory", start.as_ptr()) };
        [unsafe] fn free_on(stream: Stream, start: NonNull<u8>) -> (),
            { released("memory", start.as_ptr()) };
        [unsafe] fn trim_pool(pool: Pool, keep_bytes: usize) -> ();
        [unsafe] fn reserved_bytes(pool: Pool) -> usize;
    }
}

// SAFETY: as for `Driver`.
unsafe impl Streams for Spy {
    fn is_per_thread(&self, handle: Handle) -> bool {
        self.behind().is_per_thread(handle)
    }

    forward! {
        fn create_stream(device: u32, options: &StreamOptions) -> Stream,
            { for stream: made("stream", stream.handle.0) };
        [unsafe] fn destroy_stream(stream: Stream) -> (), { released("stream", stream.handle.0) };
        [unsafe] fn poll_stream(stream: Stream) -> bool,
            { for done: if done { Effect::StreamDone(stream) } else { Effect::NotYet } };
        [unsafe] fn is_capturing(stream: Stream) -> bool;
        fn create_event(device: u32, kind: EventKind) -> Event,
            { for event: made("event", event.handle.0) };
        [unsafe] fn destroy_event(event: Event) -> (), { released("event", event.handle.0) };
        [unsafe] fn wait_event(event: Event) -> (), { Effect::EventDone(event) };
        [unsafe] fn elapsed_micros(start: Event, end: Event) -> f64;
    }
}

impl Modules for Spy {
    fn kernel_image(&self, device: u32, kind: ImageKind) -> Result<Option<&[u8]>> {
        self.behind().kernel_image(device, kind)
    }

    fn cast_image(&self, device: u32, kind: ImageKind) -> Result<Option<&[u8]>> {
        self.behind().cast_image(device, kind)
    }

    unsafe fn compile(&self, device: u32, image: &[u8], keep: &mut dyn FnMut(&[u8])) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.behind().compile(device, image, keep) }
    }

    forward! {
        [unsafe] fn load(device: u32, image: &[u8]) -> Module,
            { for module: made("module", module.handle.0) };
        [unsafe] fn function(module: Module, name: &CStr) -> Function;
        [unsafe] fn explain(device: u32, image: &[u8], log: &mut [u8]) -> ();
        [unsafe] fn allow_shared(device: u32, function: Function, bytes: u32) -> ();
        [unsafe] fn launch_grid(
            stream: Stream, function: Function, grid: &Grid, arguments: *const *const c_void
        ) -> (), { Effect::Enqueued(stream) };
        [unsafe] fn unload(module: Module) -> (), { released("module", module.handle.0) };
    }
}

impl Libraries for Spy {
    forward! {
        fn create_handle(library: Library, device: u32) -> Handle,
            { for handle: made("handle", handle.0) };
        [unsafe] fn destroy_handle(library: Library, device: u32, handle: Handle) -> (),
            { released("handle", handle.0) };
        [unsafe] fn bind_handle(library: Library, handle: Handle, stream: Stream) -> ();
        [unsafe] fn reset_handle(library: Library, device: u32, handle: Handle) -> ();
        [unsafe] fn pointer_mode(blas: Handle) -> PointerMode;
        [unsafe] fn set_pointer_mode(blas: Handle, mode: PointerMode) -> ();
    }
}

//! Watches and steers the stand-in driver of this process.

use std::env;
use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::OnceLock;

use libloading::Library;
use wharf_core::platform::Access;
use wharf_core::{Handle, Stream};

use crate::standin::DRIVER;
use crate::{Fault, Setting};

/// Something that the stand-in counts, in the order of `enum kind` in `engine.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Object {
    /// A hold on a primary context.
    Context,
    /// An allocation of device memory.
    DeviceMemory,
    /// An allocation of pinned memory.
    PinnedMemory,
    /// An allocation of managed memory.
    ManagedMemory,
    /// A range of the caller's that is pinned.
    Registration,
    /// A stream that was created.
    Stream,
    /// An event.
    Event,
    /// Loaded device code.
    Module,
    /// A share of a device's multiprocessors.
    Partition,
    /// A hold on mapped memory.
    MappingHandle,
    /// A handle of the BLAS library.
    BlasHandle,
    /// A handle of the sparse library.
    SparseHandle,
    /// A memory pool.
    Pool,
}

impl Object {
    const ALL: [Self; 13] = [
        Self::Context,
        Self::DeviceMemory,
        Self::PinnedMemory,
        Self::ManagedMemory,
        Self::Registration,
        Self::Stream,
        Self::Event,
        Self::Module,
        Self::Partition,
        Self::MappingHandle,
        Self::BlasHandle,
        Self::SparseHandle,
        Self::Pool,
    ];
}

/// The controls of the stand-in. A handle that is passed to them must be one that it made.
#[derive(Debug)]
pub struct Controls(OnceLock<Library>);

/// Calls one of the stand-in's `standin_` functions, with the C type of each argument.
macro_rules! control {
    ($controls:ident.$name:ident($($value:expr => $type:ty),*) -> $result:ty) => {{
        // SAFETY: each use below repeats the function's declaration in C.
        let function = unsafe {
            $controls.library().get::<extern "C" fn($($type),*) -> $result>(stringify!($name))
        };
        function.expect("the driver is a stand-in")($($value),*)
    }};
}

impl Controls {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    fn library(&self) -> &Library {
        let name = || env::var(DRIVER).unwrap_or("libcuda.so.1".into());
        // SAFETY: the stand-in's initialisers only read the environment, and it is never unloaded.
        self.0.get_or_init(|| unsafe { Library::new(name()) }.expect("there is a driver"))
    }

    /// How many calls with such a name there have been. `*` stands for any text.
    pub fn calls(&self, pattern: &str) -> u64 {
        control!(self.standin_calls(c_text(pattern).as_ptr() => *const c_char) -> u64)
    }

    /// How many of these exist.
    pub fn live(&self, object: Object) -> u64 {
        control!(self.standin_live(object => Object) -> u64)
    }

    /// Every kind of object that exists, and how many there are.
    pub fn leaks(&self) -> Vec<(Object, u64)> {
        let counts = Object::ALL.map(|object| (object, self.live(object)));
        counts.into_iter().filter(|&(_, count)| count > 0).collect()
    }

    /// Changes a setting.
    pub fn set(&self, setting: Setting) {
        let (name, value) = setting.variable();
        control!(self.standin_set(c_text(name).as_ptr() => *const c_char, value => u64) -> ());
    }

    /// Makes calls fail.
    pub fn fail(&self, Fault { calls, code, skip, times }: Fault<'_>) {
        let calls = c_text(calls);
        control!(self.standin_fail(
            calls.as_ptr() => *const c_char, code => u32, skip => u64, times => u64
        ) -> ());
    }

    /// Gives `code_for` the name of each call, under the stand-in's lock. A code other than 0 fails
    /// the call, and a wait then first lets all work end.
    pub fn intercept(&self, code_for: extern "C" fn(*const c_char) -> u32) {
        control!(self.standin_intercept(code_for => extern "C" fn(*const c_char) -> u32) -> ());
    }

    /// Undoes every [`fail`](Self::fail).
    pub fn heal(&self) {
        control!(self.standin_heal() -> ());
    }

    /// Stops the device for good, as a kernel that faults does. Its streams drop all their work but
    /// callbacks, and every wait and enqueue fails.
    pub fn fail_device(&self, device: u32) {
        control!(self.standin_fail_device(device => u32) -> ());
    }

    /// Destroys a device's memory, streams, events and modules, as `cudaDeviceReset` does. Any use
    /// of one then aborts. All but the memory still count as live.
    pub fn reset(&self, device: u32) {
        control!(self.standin_reset(device => u32) -> ());
    }

    /// Undoes every [`fail_device`](Self::fail_device), once the streams have dropped their work.
    pub fn revive_devices(&self) {
        control!(self.standin_revive_devices() -> ());
    }

    /// Runs `body` while no stream starts any work.
    pub fn holding<T>(&self, body: impl FnOnce() -> T) -> T {
        struct Release<'a>(&'a Controls);
        impl Drop for Release<'_> {
            fn drop(&mut self) {
                self.0.hold(false);
            }
        }
        self.hold(true);
        let _release = Release(self);
        body()
    }

    fn hold(&self, held: bool) {
        control!(self.standin_hold(held => bool) -> ());
    }

    /// Starts to capture a stream that was created, in the mode that restricts every thread.
    pub fn begin_capture(&self, stream: Stream) {
        control!(self.standin_begin_capture(stream.handle.0 => *mut c_void) -> ());
    }

    /// Ends the capture, and gives the number of its steps unless some call has spoiled it.
    pub fn end_capture(&self, stream: Stream) -> Option<u64> {
        control!(self.standin_end_capture(stream.handle.0 => *mut c_void) -> i64).try_into().ok()
    }

    /// Enqueues the steps of the stream's latest capture, which has ended.
    pub fn launch_graph(&self, stream: Stream) {
        control!(self.standin_launch_graph(stream.handle.0 => *mut c_void) -> ());
    }

    /// Makes a device allocation pose as adjoining mappings of `piece_bytes` each.
    pub fn split(&self, start: *const u8, piece_bytes: usize) {
        control!(self.standin_split(start => *const u8, piece_bytes => usize) -> ());
    }

    /// Sets what a peer may do with the pool, or the one mapping, that holds this address.
    pub fn set_access(&self, address: *const u8, peer: u32, access: Access) {
        control!(self.standin_set_access(address => *const u8, peer => u32, access as u32 => u32) -> ());
    }

    /// Makes an allocation pose as one that OpenMP offload made through HSA, and not through HIP.
    pub fn make_foreign(&self, start: *const u8) {
        control!(self.standin_make_foreign(start => *const u8) -> ());
    }

    /// The device of the calling thread's context, if it has one.
    pub fn current_device(&self) -> Option<u32> {
        control!(self.standin_current_device() -> c_int).try_into().ok()
    }

    /// What the application would get from `hipGetLastError` on this thread.
    pub fn take_hip_error(&self) -> u32 {
        control!(self.hipGetLastError() -> u32)
    }

    /// The priority of a stream that was created, from 0 down to -5, which goes first.
    pub fn priority(&self, stream: Stream) -> i32 {
        control!(self.standin_priority(stream.handle.0 => *mut c_void) -> c_int)
    }

    /// How many of its device's 12 multiprocessors a stream that was created may use.
    pub fn multiprocessors(&self, stream: Stream) -> u32 {
        control!(self.standin_multiprocessors(stream.handle.0 => *mut c_void) -> u32)
    }

    /// The stream that a BLAS or sparse handle sends its work to.
    pub fn bound_stream(&self, handle: Handle) -> Handle {
        Handle(control!(self.standin_bound_stream(handle.0 => *mut c_void) -> *mut c_void))
    }
}

fn c_text(text: &str) -> CString {
    CString::new(text).expect("a name has no NUL")
}

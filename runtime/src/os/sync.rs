//! The synchronisation primitives that the workers use to receive tasks, park and exit.
//!
//! In the crate's own tests under `--cfg loom`, loom implements all of them, so that the models
//! check the code that ships. No other build uses loom.

#[cfg(all(test, loom))]
pub(crate) use modelled::*;
#[cfg(not(all(test, loom)))]
pub(crate) use {
    crate::os::lock,
    std::sync::{Mutex, OnceLock, atomic},
    std::{thread, time::Instant},
};

#[cfg(all(test, loom))]
mod modelled {
    use std::sync::atomic::Ordering::{Acquire, Release};
    use std::time::Duration;

    pub(crate) use loom::sync::Mutex;
    use loom::sync::MutexGuard;

    pub(crate) mod atomic {
        use std::sync::atomic::Ordering;

        pub(crate) use loom::sync::atomic::{AtomicUsize, fence};

        /// Loom does not order a store after another thread's earlier swap, so that thread could
        /// read its own value for ever, which no processor allows. This type implements stores as
        /// swaps.
        pub(crate) struct AtomicBool(loom::sync::atomic::AtomicBool);

        impl AtomicBool {
            pub(crate) fn new(value: bool) -> Self {
                Self(value.into())
            }

            pub(crate) fn load(&self, order: Ordering) -> bool {
                self.0.load(order)
            }

            pub(crate) fn store(&self, value: bool, order: Ordering) {
                self.swap(value, order);
            }

            pub(crate) fn swap(&self, value: bool, order: Ordering) -> bool {
                self.0.swap(value, order)
            }
        }
    }

    pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }

    /// A value that one thread sets, and that other threads see only as the memory orderings allow.
    pub(crate) struct OnceLock<T>(atomic::AtomicBool, std::sync::OnceLock<T>);

    impl<T> OnceLock<T> {
        pub(crate) fn new() -> Self {
            Self(atomic::AtomicBool::new(false), std::sync::OnceLock::new())
        }

        pub(crate) fn get_or_init(&self, make: impl FnOnce() -> T) {
            self.1.get_or_init(make);
            self.0.store(true, Release);
        }

        pub(crate) fn get(&self) -> Option<&T> {
            self.0.load(Acquire).then(|| self.1.get())?
        }
    }

    /// A clock on which every timeout has already expired, so that a worker never spins.
    pub(crate) struct Instant;

    impl Instant {
        pub(crate) fn now() -> Self {
            Self
        }

        pub(crate) fn elapsed(&self) -> Duration {
            Duration::MAX
        }
    }

    /// Loom's own `unpark` also ends a wait for a lock, so each thread parks on a `Notify` instead.
    /// Like real parking, a `Notify` keeps a token and may wake spuriously.
    pub(crate) mod thread {
        use std::io;
        use std::sync::{Arc, OnceLock};
        use std::time::Duration;

        use loom::sync::Notify;

        loom::thread_local!(static CURRENT: OnceLock<Thread> = OnceLock::new());

        #[derive(Clone, Default)]
        pub(crate) struct Thread(Arc<Notify>);

        impl Thread {
            pub(crate) fn unpark(&self) {
                self.0.notify();
            }
        }

        pub(crate) fn current() -> Thread {
            CURRENT.with(|thread| thread.get_or_init(Thread::default).clone())
        }

        pub(crate) fn park() {
            current().0.wait();
        }

        pub(crate) fn park_timeout(_: Duration) {
            loom::thread::yield_now();
        }

        pub(crate) struct JoinHandle<T>(Thread, loom::thread::JoinHandle<T>);

        impl<T> JoinHandle<T> {
            pub(crate) fn thread(&self) -> &Thread {
                &self.0
            }

            pub(crate) fn join(self) -> std::thread::Result<T> {
                self.1.join()
            }
        }

        pub(crate) struct Builder(loom::thread::Builder);

        impl Builder {
            pub(crate) fn new() -> Self {
                Self(loom::thread::Builder::new())
            }

            pub(crate) fn name(self, name: String) -> Self {
                Self(self.0.name(name))
            }

            pub(crate) fn stack_size(self, _: usize) -> Self {
                self
            }

            pub(crate) fn spawn(
                self,
                run: impl FnOnce() + Send + 'static,
            ) -> io::Result<JoinHandle<()>> {
                let thread = Thread::default();
                let own = thread.clone();
                let handle = self.0.spawn(move || {
                    CURRENT.with(|current| drop(current.set(own)));
                    run();
                })?;
                Ok(JoinHandle(thread, handle))
            }
        }
    }
}

//! A second application thread, which frees memory at the worst times.
//!
//! A free waits for every stream's async transfers, and holds each stream's latest event meanwhile.
//! The bystander starts such a wait again whenever the scenario's thread makes a call that may
//! follow a new event, and stays in it until the next. No fault strikes its calls.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread;

use wharf::{Wharf, raw};
use wharf_check::kit::DriverCall;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Absent,
    /// It is told to end its wait, and to start another.
    Restarting,
    /// It is in a wait, or has found nothing to wait for.
    Waiting,
}

static STATE: Mutex<State> = Mutex::new(State::Absent);
static CHANGED: Condvar = Condvar::new();

thread_local! {
    static IS_BYSTANDER: Cell<bool> = const { Cell::new(false) };
    static IS_SCENARIO: Cell<bool> = const { Cell::new(false) };
    /// Whether the bystander's wait has yet to make its first poll.
    static IS_FRESH: Cell<bool> = const { Cell::new(false) };
}

/// Runs `scenario` with a bystander on its runtime.
pub(crate) fn beside<T>(wharf: &Wharf, scenario: impl FnOnce() -> T) -> T {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            IS_SCENARIO.set(false);
            drop(set(State::Absent));
        }
    }
    drop(set(State::Restarting));
    thread::scope(|threads| {
        threads.spawn(|| {
            IS_BYSTANDER.set(true);
            while *STATE.lock().unwrap() != State::Absent {
                IS_FRESH.set(true);
                // The scenario's thread hears of any failure for itself.
                let _ = raw::drain(wharf);
                stand_still();
            }
        });
        let _leave = Leave;
        IS_SCENARIO.set(true);
        scenario()
    })
}

/// Whether the calling thread is the bystander.
pub(crate) fn is_current() -> bool {
    IS_BYSTANDER.get()
}

/// Comes before each call of the platform, on any thread.
pub(crate) fn before(seen: &DriverCall) {
    if is_current() && seen.call == "poll_event" {
        stand_still();
    } else if IS_SCENARIO.get() && ["create_event", "record_event"].contains(&seen.call) {
        drop(CHANGED.wait_while(set(State::Restarting), |state| *state == State::Restarting));
    }
}

/// Stays here until it is told to go on, once in each wait.
fn stand_still() {
    let mut state = STATE.lock().unwrap();
    if IS_FRESH.take() && *state != State::Absent {
        *state = State::Waiting;
        CHANGED.notify_all();
        drop(CHANGED.wait_while(state, |state| *state == State::Waiting));
    }
}

fn set(new: State) -> MutexGuard<'static, State> {
    let mut state = STATE.lock().unwrap();
    *state = new;
    CHANGED.notify_all();
    state
}

//! Tells the program's own calls from those that Wharf or the vendor makes on its behalf.

use std::cell::Cell;

use wharf::Backend;

thread_local! {
    static DISPATCHING: Cell<Option<Backend>> = const { Cell::new(None) };
    static LOOKING_UP: Cell<bool> = const { Cell::new(false) };
}

/// Whether the thread is inside the library. A function that it looks up now must be the vendor's.
pub fn is_inside() -> bool {
    DISPATCHING.get().is_some() || LOOKING_UP.get()
}

/// Runs `call`, and tells it whether the thread was already in a call for the same back end.
pub(crate) fn dispatching<T>(backend: Backend, call: impl FnOnce(bool) -> T) -> T {
    let outer = DISPATCHING.replace(Some(backend));
    let result = call(outer == Some(backend));
    DISPATCHING.set(outer);
    result
}

/// Runs the library's own search for a function.
pub(crate) fn looking_up<T>(search: impl FnOnce() -> T) -> T {
    let outer = LOOKING_UP.replace(true);
    let result = search();
    LOOKING_UP.set(outer);
    result
}

//! Handles, which look like pointers to C but are only ever looked up.
//!
//! A handle combines a tag for its kind with a number that is never reused. So a handle that is
//! released, from before a finalize, of the wrong kind or made up is simply not in the table.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use wharf::raw::RawBatch;
use wharf::{Error, Event, Kernel, Module, Queue, Result};
use wharf_core::error;

/// The opaque type behind a queue's handle.
#[derive(Debug)]
pub struct wharf_queue;

/// A sequence of work on one device. Null means the current device's default queue.
pub type wharf_queue_t = *mut wharf_queue;

/// The opaque type behind an event's handle.
#[derive(Debug)]
pub struct wharf_event;

/// A point in a queue's work.
pub type wharf_event_t = *mut wharf_event;

/// The opaque type behind a prepared list's handle.
#[derive(Debug)]
pub struct wharf_list;

/// Transfers that were prepared once, and run as one.
pub type wharf_list_t = *mut wharf_list;

/// The opaque type behind a module's handle.
#[derive(Debug)]
pub struct wharf_module;

/// Device code that is loaded on one device.
pub type wharf_module_t = *mut wharf_module;

/// The opaque type behind a kernel's handle.
#[derive(Debug)]
pub struct wharf_kernel;

/// A kernel of a module.
pub type wharf_kernel_t = *mut wharf_kernel;

/// An object that C refers to by a handle.
pub(crate) trait Object: Clone {
    type Opaque;
    const NAME: &str;
    /// The top byte of its handles, which keeps them clear of small numbers and of real addresses.
    const TAG: u8;

    fn handle(id: u64) -> *mut Self::Opaque {
        ptr::without_provenance_mut(usize::from(Self::TAG) << (usize::BITS - 8) ^ id as usize)
    }
}

impl Object for Queue {
    type Opaque = wharf_queue;
    const NAME: &str = "queue";
    const TAG: u8 = b'Q';
}

impl Object for Arc<Event> {
    type Opaque = wharf_event;
    const NAME: &str = "event";
    const TAG: u8 = b'E';
}

impl Object for Arc<RawBatch> {
    type Opaque = wharf_list;
    const NAME: &str = "list";
    const TAG: u8 = b'L';
}

impl Object for Module {
    type Opaque = wharf_module;
    const NAME: &str = "module";
    const TAG: u8 = b'M';
}

impl Object for Kernel {
    type Opaque = wharf_kernel;
    const NAME: &str = "kernel";
    const TAG: u8 = b'K';
}

struct Entry<T> {
    object: T,
    references: u32,
}

/// The live objects of one kind, with their reference counts. No object is dropped under the lock,
/// since a queue's drop waits for its work and calls the application.
pub(crate) struct Table<T>(RwLock<BTreeMap<usize, Entry<T>>>);

impl<T: Object> Table<T> {
    pub(crate) const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    /// Returns a new reference to the object with this number, which may be in the table already.
    pub(crate) fn share(&self, id: u64, object: &T) -> Result<*mut T::Opaque> {
        let (handle, mut entries) = (T::handle(id), self.write());
        let entry = entries.entry(handle.addr());
        entry.or_insert_with(|| Entry { object: object.clone(), references: 0 }).retain()?;
        Ok(handle)
    }

    /// Returns the first reference to an object that has no number of its own.
    pub(crate) fn insert(&self, object: &T) -> Result<*mut T::Opaque> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        self.share(NEXT_ID.fetch_add(1, Relaxed), object)
    }

    pub(crate) fn get(&self, handle: *mut T::Opaque) -> Result<T> {
        let object = self.read().get(&handle.addr()).map(|entry| entry.object.clone());
        object.ok_or_else(|| Self::not_live(handle))
    }

    pub(crate) fn references(&self, id: u64) -> Option<u32> {
        self.read().get(&T::handle(id).addr()).map(|entry| entry.references)
    }

    pub(crate) fn retain(&self, handle: *mut T::Opaque) -> Result<()> {
        self.write().get_mut(&handle.addr()).ok_or_else(|| Self::not_live(handle))?.retain()
    }

    /// Drops a reference, and returns the object if that was the last.
    pub(crate) fn release(&self, handle: *mut T::Opaque) -> Result<Option<T>> {
        let mut entries = self.write();
        let entry = entries.get_mut(&handle.addr()).ok_or_else(|| Self::not_live(handle))?;
        entry.references -= 1;
        if entry.references > 0 {
            return Ok(None);
        }
        Ok(entries.remove(&handle.addr()).map(|entry| entry.object))
    }

    fn not_live(handle: *mut T::Opaque) -> Error {
        error!(InvalidHandle, "{0} is {handle:p}, which is not a live {0}", T::NAME;
            "a handle is good until its last release or the last finalize")
    }

    fn read(&self) -> RwLockReadGuard<'_, BTreeMap<usize, Entry<T>>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, BTreeMap<usize, Entry<T>>> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Object> Entry<T> {
    fn retain(&mut self) -> Result<()> {
        self.references = self.references.checked_add(1).ok_or_else(
            || error!(InvalidValue, "the {} has {} references", T::NAME, u32::MAX; "it can count no more"),
        )?;
        Ok(())
    }
}

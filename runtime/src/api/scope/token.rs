//! The tokens by which a scope orders the work on one piece of memory.
//!
//! A token holds the only view of its memory that safe code can reach, unless that view is shared.
//! It gives the view back only after a wait.

use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;
use wharf_core::Result;

use crate::engine::{Completion, visit_all};
use crate::{Batch, View, ViewMut};

/// A view that work in a [`scope`](crate::scope) is using. Give it to the next transfer or kernel,
/// or wait to get it back. `InFlight::from(view)` makes a token that nothing uses yet.
#[derive(Clone)]
pub struct InFlight<V> {
    pub(super) view: V,
    /// The view before it was narrowed, if it was.
    whole: Option<V>,
    pub(super) completions: Completions,
}

/// The work that a token waits for. Only a block-cyclic matrix has several entries.
pub(super) type Completions = Vec<Arc<Completion>>;

impl<V> InFlight<V> {
    const fn idle(view: V) -> Self {
        Self { view, whole: None, completions: Vec::new() }
    }

    /// Waits for the work, and gives the view back.
    pub fn wait(self) -> Result<V> {
        visit_all(&self.completions, |completion| completion.wait()).map(|()| self.view)
    }

    /// Whether the work has ended.
    pub fn poll(&self) -> Result<bool> {
        self.completions
            .iter()
            .try_fold(true, |done, completion| completion.poll().map(|it| it && done))
    }
}

// A token offers these itself, because a closure that was given the view could read it.
macro_rules! view_tokens {
    ($($view:ident),*) => {$(
        impl<'a, T: Pod> From<$view<'a, T>> for InFlight<$view<'a, T>> {
            fn from(view: $view<'a, T>) -> Self {
                Self::idle(view)
            }
        }

        impl<T: Pod> InFlight<$view<'_, T>> {
            /// The address of element (0, …, 0), for [the application's work](crate::Scope::enqueue).
            pub fn as_ptr(&self) -> *const T {
                self.view.as_ptr()
            }

            /// The extent of each axis.
            pub fn shape(&self) -> &[usize] {
                self.view.shape()
            }

            /// The bytes from one element to the next along each axis.
            pub fn byte_strides(&self) -> &[isize] {
                self.view.byte_strides()
            }

            /// Narrows the token to some indices of an axis, as [`View::range`] does.
            pub fn range(self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
                self.narrowed(|view| view.range(axis, range))
            }

            /// Narrows the token to a sub-block, as [`View::block`] does.
            pub fn block(self, corner: &[usize], shape: &[usize]) -> Result<Self> {
                self.narrowed(|view| view.block(corner, shape))
            }

            /// Undoes every [`range`](Self::range) and [`block`](Self::block). One part of a
            /// [split](Self::split_at) grows back only to that part.
            #[must_use]
            pub fn whole(self) -> Self {
                Self { view: self.whole.unwrap_or(self.view), whole: None, ..self }
            }

            /// Tokens for two parts, as [`View::split_at`] gives them.
            pub fn split_at(self, axis: usize, index: usize) -> Result<(Self, Self)> {
                let (first, second) = self.view.split_at(axis, index)?;
                let part = |view| Self { completions: self.completions.clone(), ..Self::idle(view) };
                Ok((part(first), part(second)))
            }

            fn narrowed(
                self,
                narrow: impl for<'v> FnOnce($view<'v, T>) -> Result<$view<'v, T>>,
            ) -> Result<Self> {
                // SAFETY: only `whole` uses the alias, and it drops the narrowed view.
                let whole = self.whole.or_else(|| Some(unsafe { self.view.alias() }));
                Ok(Self { view: narrow(self.view)?, whole, ..self })
            }
        }

        impl<'env, T: Pod> Tokens<'env> for InFlight<$view<'env, T>> {}
    )*};
}

view_tokens!(View, ViewMut);

impl<'a, T: Pod> InFlight<ViewMut<'a, T>> {
    /// As [`as_ptr`](Self::as_ptr), for work that writes the elements.
    pub fn as_mut_ptr(&self) -> *mut T {
        self.view.raw().start.cast()
    }

    /// A token that can be cloned, so that several transfers read the view and none writes it again.
    pub fn into_shared(self) -> InFlight<View<'a, T>> {
        let Self { view, whole, completions } = self;
        InFlight { view: view.into(), whole: whole.map(View::from), completions }
    }
}

impl<'b, 'a> From<&'b mut Batch<'a>> for InFlight<&'b mut Batch<'a>> {
    fn from(batch: &'b mut Batch<'a>) -> Self {
        Self::idle(batch)
    }
}

impl<'env> Tokens<'env> for InFlight<&'env mut Batch<'_>> {}

impl<V> sealed::Tokens for InFlight<V> {
    fn visit(&mut self, visitor: &mut sealed::Visitor<'_>) {
        (visitor.0)(&mut self.completions);
    }
}

impl<V: fmt::Debug> fmt::Debug for InFlight<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InFlight").field("view", &self.view).finish_non_exhaustive()
    }
}

/// The tokens of the memory that [the application's work](crate::Scope::enqueue) touches: one token
/// of a view or a batch, or a tuple of up to six, or a `Vec`. Tuples and `Vec`s may nest.
pub trait Tokens<'env>: sealed::Tokens {}

#[allow(unreachable_pub, reason = "a public trait names these, and nobody else may")]
pub(super) mod sealed {
    #[expect(missing_debug_implementations, reason = "no other crate can have one")]
    pub struct Visitor<'a>(pub(in super::super) &'a mut dyn FnMut(&mut super::Completions));

    pub trait Tokens {
        /// Shows the visitor the completions of each token.
        fn visit(&mut self, visitor: &mut Visitor<'_>);
    }
}

impl<'env, A: Tokens<'env>> Tokens<'env> for Vec<A> {}

impl<A: sealed::Tokens> sealed::Tokens for Vec<A> {
    fn visit(&mut self, visitor: &mut sealed::Visitor<'_>) {
        self.iter_mut().for_each(|tokens| tokens.visit(visitor));
    }
}

macro_rules! tuples {
    ($(($($member:ident $index:tt),*))*) => {$(
        impl<'env, $($member: Tokens<'env>),*> Tokens<'env> for ($($member,)*) {}

        impl<$($member: sealed::Tokens),*> sealed::Tokens for ($($member,)*) {
            fn visit(&mut self, visitor: &mut sealed::Visitor<'_>) {
                $(self.$index.visit(visitor);)*
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

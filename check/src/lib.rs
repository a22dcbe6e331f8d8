//! Wharf's conformance suite: the contract as cases, written once and run on every back end.
//!
//! ```
//! use wharf_check::{Options, Outcome, cases};
//!
//! let case = cases().into_iter().find(|case| case.is_small()).unwrap();
//! assert_eq!(case.run(&Options::default()), Outcome::Passed, "{}", case.name());
//! ```
//!
//! The crate only runs cases. Choosing them and reporting on them is left to `cargo test` and to
//! the `wharf check` command.
#![doc(hidden)]

mod batches;
mod blas;
mod case;
pub mod casts;
pub mod kit;
mod limits;
mod matrices;
mod neighbours;
mod order;
mod random;
mod refusals;
mod routes;
pub mod scale;
pub mod shapes;
pub mod soak;
mod streaming;
pub mod trips;
mod views;

pub use case::{Case, Options, Outcome};

/// Every case, group by group.
pub fn cases() -> Vec<Case> {
    let groups = [
        ("views", views::cases()),
        ("refusals", refusals::cases()),
        ("routes", routes::cases()),
        ("streaming", streaming::cases()),
        ("random", random::cases()),
        ("matrices", matrices::cases()),
        ("neighbours", neighbours::cases()),
        ("limits", limits::cases()),
        ("scale", scale::cases()),
        ("batches", batches::cases()),
        ("casts", casts::cases()),
        ("blas", blas::cases()),
        ("order", order::cases()),
    ];
    let named = |(group, cases): (&'static str, Vec<Case>)| {
        cases.into_iter().map(move |case| case.in_group(group))
    };
    groups.into_iter().flat_map(named).collect()
}

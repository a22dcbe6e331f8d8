//! Validation, layouts and plans: by example, and against naive models on seeded cases.
//!
//! `cargo mutants` runs these tests hundreds of times without optimisation, so they stay quick.

#[path = "../model/mod.rs"]
pub mod model;

mod layouts;
mod pieces;
mod requests;
mod routes;
mod seeded;
mod standalone;
mod streaming;
mod trial;

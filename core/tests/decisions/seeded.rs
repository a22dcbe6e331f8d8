//! The properties of the fuzz targets, on fair dice.

use std::collections::HashSet;

use crate::model::{self, Dice};

fn dice(count: u64) -> impl Iterator<Item = Dice> {
    (0..count).map(Dice::with_seed)
}

#[test]
fn arguments_are_judged_as_the_contract_says() {
    dice(20_000).for_each(|mut dice| model::validation_follows_the_contract(&mut dice));
}

#[test]
fn the_arguments_of_casts_are_judged_as_their_page_says() {
    dice(20_000).for_each(|mut dice| model::casts_are_validated_as_documented(&mut dice));
}

#[test]
fn steps_move_each_byte_once_on_every_route() {
    let routes = dice(1500).filter_map(|mut dice| model::steps_move_each_byte_once(&mut dice));
    let routes: HashSet<_> = routes.map(|route| route.name()).collect();
    assert_eq!(routes, ["vendor", "kernel", "carried", "small", "staged", "host", "relay"].into());
}

#[test]
fn plans_of_any_size_stay_in_bounds() {
    dice(5000).for_each(|mut dice| model::huge_plans_stay_in_bounds(&mut dice));
}

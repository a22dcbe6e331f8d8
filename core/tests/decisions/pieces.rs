//! The sizes of a plan's slots and pieces, and its workers.

use wharf_core::plan::Mode::Async;
use wharf_core::plan::{Plan, Tuning};
use wharf_core::platform::Memory::Unknown;

use crate::trial::{DEVICE, TUNING, Trial};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

fn upload() -> Trial {
    Trial::new(Unknown, DEVICE)
}

fn slots(Plan { schedule, .. }: Plan) -> Vec<usize> {
    schedule.slots().map(|slot| schedule.bytes(slot).len()).collect()
}

fn largest_slot(plan: Plan) -> usize {
    slots(plan).into_iter().max().unwrap()
}

#[test]
fn each_thread_needs_its_share_of_work() {
    let workers = |bytes| upload().workers(8).run(bytes).workers;
    assert_eq!([4095, 4096, 5119, 5120, MIB].map(workers), [0, 3, 3, 4, 8]);
    let on_host = Trial::new(Unknown, Unknown).workers(8);
    assert_eq!([[64, 1], [1, 64]].map(|pitches| on_host.rows(80, 1, pitches).workers), [4, 4]);
}

#[test]
fn a_slot_is_the_geometric_mean_of_the_payload_and_its_handovers_gap() {
    assert_eq!(largest_slot(upload().run(MIB)), 64 * KIB);
    let deferred = upload().mode(Async).workers(4);
    assert_eq!(largest_slot(deferred.run(4 * MIB)), 256 * KIB);
    assert_eq!(largest_slot(deferred.workers(0).run(4 * MIB)), 512 * KIB);
    assert_eq!(
        largest_slot(deferred.with(|it| it.abilities.flags = false).run(4 * MIB)),
        512 * KIB
    );
    assert_eq!(slots(Trial::relay().run(MIB)), [128 * KIB; 8]);
}

#[test]
fn sparse_blocks_halve_the_gap_and_shrink_the_pieces() {
    let plan = upload().rows(MIB / 8, 8, [32, 8]);
    assert_eq!((slots(plan)[4], plan.schedule.piece_bytes()), (KIB * (2 * KIB).isqrt(), 1536));
}

#[test]
fn a_ring_holds_four_slots_if_their_gaps_allow_and_else_at_least_two() {
    let plan = |ring| upload().ring(ring).run(MIB);
    for (ring, slot) in [(128 * KIB, 32 * KIB), (48 * KIB, 16 * KIB), (16 * KIB, 8 * KIB)] {
        assert_eq!((slots(plan(ring))[8], plan(ring).schedule.ring_bytes()), (slot, ring));
    }
    // The slots shrink to fill it evenly.
    assert_eq!(plan(60 * KIB).schedule.ring_bytes(), 60 * KIB);
    assert_eq!(plan(15 * KIB).schedule.window(), 15);
}

#[test]
fn a_payload_that_fits_the_ring_may_have_all_of_it() {
    let plan = upload().ring(4 * KIB).run(4 * KIB);
    assert!(plan.schedule.is_one_slot());
    assert_eq!(slots(upload().ring(4 * KIB - 1).run(4 * KIB))[0], KIB);
}

#[test]
fn slots_ramp_up_and_down_and_a_remnant_goes_with_its_neighbour() {
    let in_kib = |bytes| slots(upload().run(bytes)).into_iter().map(|slot| slot / KIB).collect();
    let (ramped, with_remnant): (Vec<_>, Vec<_>) = (in_kib(256 * KIB), in_kib(6 * KIB));
    assert_eq!(ramped, [8, 8, 16, 32, 32, 32, 32, 32, 32, 16, 8, 8]);
    assert_eq!((with_remnant, in_kib(7 * KIB)), (vec![6], vec![4, 3]));
}

#[test]
fn a_piece_is_a_threads_share_of_the_first_slot_in_whole_grains() {
    let piece = |trial: Trial| trial.run(MIB).schedule.piece_bytes();
    assert_eq!([0, 2, 3].map(|workers| piece(upload().workers(workers))), [8 * KIB, 5632, 4 * KIB]);
    assert_eq!(piece(upload().mode(Async).workers(8)), 4 * KIB);
    assert_eq!(Trial::new(Unknown, Unknown).run(16 * KIB).schedule.piece_bytes(), 4 * KIB);
}

#[test]
fn a_piece_is_whole_cache_lines_or_else_a_power_of_two() {
    let piece = |ring| upload().ring(ring).run(MIB).schedule.piece_bytes();
    assert_eq!([1, 6, 100, 400].map(piece), [1, 2, 32, 192]);
}

#[test]
fn no_threshold_makes_a_piece_smaller_than_a_cache_line() {
    static FINE: Tuning = Tuning { max_piece_bytes: 8, piece_grain_bytes: 6, ..TUNING };
    for trial in
        [upload(), Trial::new(DEVICE, Unknown), Trial::new(Unknown, Unknown), Trial::relay()]
    {
        assert_eq!(trial.with(|it| it.tuning = &FINE).run(MIB).schedule.piece_bytes(), 64);
    }
}

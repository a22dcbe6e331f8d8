//! The two (name, value) lists of the C interface: settings for init, and properties for a queue.
//! A list is refused exactly if the header says so, and otherwise each value can be read back.
#![no_main]
#![forbid(unsafe_code)]

use std::ptr;

use wharf_capi::*;
use wharf_fuzz::model::Dice;
use wharf_fuzz::{create_queue, expect, init, queue_info, refuse};

const MAX_STAGING_BYTES: i64 = isize::MAX as i64 / 2;

/// Pairs whose names are mostly up to `names`, and never the 0 that would end the list.
fn list(dice: &mut Dice, names: i64) -> Vec<[i64; 2]> {
    let pair = |dice: &mut Dice| {
        let name = if dice.u8(..16) == 0 { dice.extreme() } else { dice.i64(1..=names) };
        let value = if dice.bool() { dice.extreme() } else { dice.i64(0..=33) };
        [if name == 0 { -1 } else { name }, value]
    };
    (0..dice.usize(..=6)).map(|_| pair(dice)).collect()
}

fn value(list: &[[i64; 2]], name: i64) -> Option<i64> {
    list.iter().find(|pair| pair[0] == name).map(|pair| pair[1])
}

/// The statuses of all that is wrong with a list. Which of them is given is left open.
fn faults(
    list: &[[i64; 2]],
    judge: impl Fn(i64, i64) -> Result<(), wharf_status>,
) -> Vec<wharf_status> {
    let fault = |(place, &[name, given]): (usize, &[i64; 2])| {
        refuse(value(&list[..place], name).is_some(), WHARF_INVALID_VALUE)
            .and(judge(name, given))
            .err()
    };
    list.iter().enumerate().filter_map(fault).collect()
}

/// Checks a call's status, and says whether it succeeded.
fn agrees(status: wharf_status, faults: &[wharf_status], list: &[[i64; 2]]) -> bool {
    let due = faults.iter().find(|&&fault| fault == status).or(faults.first());
    expect(status, due.map_or(Ok(()), |&fault| Err(fault)), list);
    faults.is_empty()
}

fn judge_setting(name: i64, value: i64) -> Result<(), wharf_status> {
    let range = match name {
        WHARF_SETTING_BACKEND => 0..=4,
        WHARF_SETTING_THREADS => 0..=1024,
        WHARF_SETTING_STAGING_BYTES => 4096..=MAX_STAGING_BYTES,
        WHARF_SETTING_HOST_DEVICES => 1..=32,
        WHARF_SETTING_LOG => 0..=2,
        WHARF_SETTING_WAIT => 0..=1,
        _ => return Err(WHARF_INVALID_VALUE),
    };
    refuse(!range.contains(&value), WHARF_INVALID_VALUE)?;
    // The targets are built without the two GPU back ends.
    refuse(name == WHARF_SETTING_BACKEND && matches!(value, 1 | 2), WHARF_NO_DEVICE)
}

fn judge_property(name: i64, value: i64) -> Result<(), wharf_status> {
    let (range, supported) = match name {
        WHARF_QUEUE_FLAGS => (0..=63, value as u64 & WHARF_QUEUE_ON_DEVICE == 0),
        WHARF_QUEUE_PRIORITY => (0..=2, true),
        WHARF_QUEUE_SIZE => (4096..=MAX_STAGING_BYTES, true),
        // A device of the host back end has one multiprocessor, and cannot confine a stream.
        WHARF_QUEUE_COMPUTE_UNITS => (1..=1, false),
        _ => return Err(WHARF_INVALID_VALUE),
    };
    refuse(!range.contains(&value), WHARF_INVALID_VALUE)?;
    refuse(!supported, WHARF_NOT_SUPPORTED)
}

fn try_queue(dice: &mut Dice, device: i32, staging_bytes: i64) {
    let (properties, mut queue) = (list(dice, 4), ptr::null_mut());
    let status = create_queue(device, &properties, &mut queue);
    if !agrees(status, &faults(&properties, judge_property), &properties) {
        return assert!(queue.is_null(), "a refused call changes nothing");
    }
    for (query, name, default) in [
        (WHARF_QUEUE_INFO_FLAGS, WHARF_QUEUE_FLAGS, 0),
        (WHARF_QUEUE_INFO_PRIORITY, WHARF_QUEUE_PRIORITY, 0),
        (WHARF_QUEUE_INFO_SIZE, WHARF_QUEUE_SIZE, staging_bytes),
    ] {
        let due = value(&properties, name).unwrap_or(default);
        assert_eq!(queue_info(queue, query), Ok(due as u64), "{properties:?}");
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut dice = Dice::loaded(input);
    let mut settings = list(&mut dice, 6);
    if dice.bool() {
        settings.insert(0, [WHARF_SETTING_BACKEND, WHARF_BACKEND_HOST.into()]);
    }
    if !agrees(init(&settings), &faults(&settings, judge_setting), &settings) {
        return expect(
            wharf_finalize(),
            Err(WHARF_NOT_INITIALIZED),
            "a failed init does not count",
        );
    }
    let setting = |name, default| value(&settings, name).unwrap_or(default);
    let on_host = setting(WHARF_SETTING_BACKEND, 0) >= WHARF_BACKEND_HOST.into();
    let (devices, mut count) =
        (if on_host { setting(WHARF_SETTING_HOST_DEVICES, 1) } else { 0 }, -1);
    expect(wharf_device_count(Some(&mut count)), Ok(()), &settings);
    assert_eq!(i64::from(count), devices, "{settings:?}");
    if on_host {
        try_queue(&mut dice, count - 1, setting(WHARF_SETTING_STAGING_BYTES, 32 << 20));
    }
    expect(wharf_finalize(), Ok(()), &settings);
});

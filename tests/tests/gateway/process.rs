//! The gateway in a process that forks, handles signals, ends threads or cannot start any.

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{mem, ptr, thread};

use wharf::{Result, Status};
use wharf_gateway::{Format, Gateway, Matrix, Mode, Monoid, Multiply, Place, Product, Type};
use wharf_tests::{Setting, Standin, assert_fails};

use crate::open;

/// With this many entries, each job and the check of the structure use several tasks.
const ORDER: u32 = 200_000;

fn identity(order: u32) -> Result<Matrix<'static, u64>> {
    let (offsets, indices) = (Vec::from_iter(0..=order), Vec::from_iter(0..order));
    let n = order as usize;
    Matrix::new(Format::ByColumn, (n, n), offsets, indices, vec![1; n])
}

/// Squares an identity matrix, and checks the sum of the result and where it was computed.
fn square(gateway: &Gateway, order: u32, place: Place) -> Result<()> {
    let a = identity(order)?;
    let c = gateway.masked_dot(&Product::new(&a, &a, &a), Monoid::Plus, Multiply::Times)?;
    let sum = gateway.reduce(&c.value, Monoid::Plus)?;
    assert_eq!((sum.value, sum.place, c.place), (order.into(), place, place));
    Ok(())
}

/// Fails if `body` fails or hangs in a forked child.
fn in_forked_child(body: impl FnOnce() -> Result<()>) {
    let mut status = -1;
    // SAFETY: the child only runs the body, and exits without returning to the test harness.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(30);
            libc::_exit(panic::catch_unwind(AssertUnwindSafe(|| body().unwrap())).is_err().into());
        }
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!(status, 0, "the child failed or hung");
}

#[test]
fn a_child_forked_after_init_is_refused_every_job() {
    Standin::cuda().run(|_| {
        let (_, gateway) = open(Mode::Never)?;
        square(&gateway, ORDER, Place::Cpu)?;
        gateway.set_policy(gateway.policy().with_mode(Mode::Always));
        in_forked_child(|| {
            let mut a = identity(ORDER)?;
            let product = Product::new(&a, &a, &a);
            let results = [
                gateway.reduce_with(&a, 0, |x, y| x + y).map(drop),
                gateway.reduce(&a, Monoid::Plus).map(drop),
                gateway.reduce_place(&a, Monoid::Plus).map(drop),
                gateway.masked_dot(&product, Monoid::Plus, Multiply::Times).map(drop),
                gateway.masked_dot_with(&product, |x, y| x + y, |x, y| x * y).map(drop),
                gateway.masked_dot_place(&product, Monoid::Plus, Multiply::Times).map(drop),
                gateway.keep(&mut a),
                gateway.warm_up(),
            ];
            results.into_iter().for_each(|it| assert_fails(it, Status::NotSupported, "forked"));
            assert!(!gateway.takes_type(Type::U64));
            Ok(())
        });
        Ok(())
    });
}

#[test]
fn a_child_forked_before_init_works_without_its_parents_threads() {
    Standin::no_driver().run(|_| {
        identity(ORDER)?;
        in_forked_child(|| square(&open(Mode::Auto)?.1, ORDER, Place::Cpu));
        Ok(())
    });
}

#[test]
fn jobs_run_on_the_calling_thread_if_no_other_can_start() {
    Standin::cuda().set(Setting::Devices(2)).without_threads().run(|_| {
        assert!(thread::Builder::new().spawn(|| ()).is_err());
        square(&open(Mode::Never)?.1, ORDER, Place::Cpu)?;
        square(&open(Mode::Always)?.1, 100, Place::Gpus(2))
    });
}

#[test]
fn the_cpus_threads_take_no_signal() {
    Standin::no_driver().run(|_| {
        let (caller, checked) = (thread::current().id(), AtomicBool::new(false));
        let add = |x, y| {
            if thread::current().id() != caller {
                // SAFETY: the calls only read this thread's mask into a local set.
                let blocked = unsafe {
                    let mut mask = mem::zeroed();
                    libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
                    libc::sigismember(&mask, libc::SIGTERM)
                };
                assert_eq!(blocked, 1);
                checked.store(true, Relaxed);
            }
            x + y
        };
        open(Mode::Never)?.1.reduce_with(&identity(ORDER)?, 0, add)?;
        assert!(checked.into_inner());
        Ok(())
    });
}

#[test]
fn jobs_run_from_a_pthread_keys_destructor() {
    static RAN: AtomicBool = AtomicBool::new(false);
    fn jobs() {
        square(&open(Mode::Never).unwrap().1, ORDER, Place::Cpu).unwrap();
        square(&open(Mode::Always).unwrap().1, 100, Place::Gpus(2)).unwrap();
    }
    extern "C" fn destructor(_: *mut c_void) {
        jobs();
        RAN.store(true, Relaxed);
    }
    Standin::cuda().set(Setting::Devices(2)).run(|_| {
        let body = || {
            jobs();
            let mut key = 0;
            // SAFETY: the key is new, and its destructor ignores the value.
            unsafe {
                libc::pthread_key_create(&mut key, Some(destructor));
                libc::pthread_setspecific(key, ptr::dangling());
            }
        };
        thread::spawn(body).join().unwrap();
        assert!(RAN.load(Relaxed));
        Ok(())
    });
}

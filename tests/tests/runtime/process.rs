//! Wharf as a guest in someone else's process: its signals, its threads' ends and their stacks.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use std::{fs, pin::pin, ptr, thread};

use wharf::{Backend, Batch, Config, Lent, LogLevel, Queue, Result, View, Wharf};
use wharf_tests::Standin;

use crate::{STAGED, config, linger, on, words};

/// Whether each of Wharf's threads blocks this signal, by the thread's name.
fn threads_blocking(signal: i32) -> Vec<(String, bool)> {
    let thread = |task: fs::DirEntry| {
        let status = fs::read_to_string(task.path().join("status")).ok()?;
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let blocked = u64::from_str_radix(field("SigBlk:")?, 16).ok()? >> (signal - 1) & 1 == 1;
        field("Name:").filter(|name| name.starts_with("wharf-")).map(|name| (name.into(), blocked))
    };
    let tasks = fs::read_dir("/proc/self/task").expect("Linux lists a process's threads");
    tasks.filter_map(|task| thread(task.ok()?)).collect()
}

#[test]
fn no_thread_of_wharfs_takes_the_programs_signals() {
    on(Standin::cuda(), |_, queue, controls| {
        let on_host = Wharf::private(&config().with_backend(Backend::Host))?.device(0)?.queue()?;
        on_host.upload(&words(STAGED))?;
        let (source, host) = (queue.upload(&words(STAGED))?, vec![0; STAGED]);
        let signals = [libc::SIGTERM, libc::SIGINT, libc::SIGALRM, libc::SIGCHLD, libc::SIGSEGV];
        let (_pending, masks) = controls.holding(|| {
            let mut pending = queue.copy_owned(source, host);
            let _ = pin!(&mut pending).poll(&mut Context::from_waker(Waker::noop()));
            linger();
            (pending, signals.map(threads_blocking))
        });
        for (signal, threads) in signals.into_iter().zip(masks) {
            for name in ["wharf-0", "wharf-stream", "wharf-waker"] {
                assert!(threads.iter().any(|it| it.0 == name), "no {name} in {threads:?}");
            }
            // A fault in a worker must still reach the program's handler.
            assert!(threads.iter().all(|it| it.1 == (signal != libc::SIGSEGV)), "{threads:?}");
        }
        Ok(())
    });
}

/// A call of every kind of transfer.
fn round_trips(queue: &Queue) -> Result<()> {
    let sent = words(STAGED);
    let (_, device) = queue.copy_owned(sent.clone(), queue.zeros(STAGED)?).wait()?;
    assert!(queue.download(&device)? == sent);
    let (mut picked, mut edges, mut list) = (queue.pooled_zeros(2)?, [[0; 2]; 2], Batch::new());
    queue.copy_batch(&mut Batch::gather(&sent, 0, &[5, 2], &mut picked)?)?;
    let [first, second] = &mut edges;
    list.push(&picked, first)?;
    list.push(View::vector(&device, 2, 3)?, second)?;
    list.prepare(queue)?;
    wharf::scope(|scope| scope.copy_batch(queue, &mut list).map(drop))?;
    drop(list);
    assert_eq!(edges, [[6, 3], [1, 4]]);
    Ok(())
}

#[test]
fn calls_work_from_the_destructor_of_a_pthread_key() {
    static WORKED: AtomicBool = AtomicBool::new(false);
    extern "C" fn destructor(_: *mut c_void) {
        let on = |backend, stream| {
            let wharf = Wharf::private(&config().with_backend(backend))?;
            // SAFETY: the null stream and the per-thread stream are always live.
            round_trips(&unsafe { wharf.current_device()?.queue_from_raw(Lent::stream(stream)) }?)
        };
        let per_thread = ptr::without_provenance_mut(2);
        let both = on(Backend::Host, ptr::null_mut()).and(on(Backend::Cuda, per_thread));
        WORKED.store(both.is_ok(), SeqCst);
    }
    Standin::cuda().run(|_| {
        let thread = thread::spawn(|| {
            let mut key = 0;
            // SAFETY: the key is writable, and its value is never followed. The standard library's
            // own key is older, so its destructor runs first.
            unsafe {
                libc::pthread_key_create(&mut key, Some(destructor));
                libc::pthread_setspecific(key, ptr::dangling());
            }
        });
        thread.join().expect("the thread does not panic");
        assert!(WORKED.load(SeqCst));
        Ok(())
    });
}

#[test]
fn settings_that_cannot_apply_give_a_warning() {
    Standin::cuda().run(|_| {
        let lines = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&lines);
        let first = config().with_log_sink(move |level, line| {
            assert_eq!(level, LogLevel::Warn);
            sink.lock().unwrap().push(line.to_owned());
        });
        let _hold = Wharf::with_config(&first)?;
        for same in [&first, &config(), &Config::new()] {
            Wharf::with_config(same)?;
        }
        assert_eq!(*lines.lock().unwrap(), [""; 0]);
        Wharf::with_config(&config().with_threads(5).with_backend(Backend::Host))?;
        let expected = "Wharf is running already, so these settings are ignored: backend, threads";
        assert_eq!(*lines.lock().unwrap(), [expected]);
        Ok(())
    });
}

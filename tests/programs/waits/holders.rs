// A thread waits for Rust's mutex, whose data reads as the rest of a held mutex of glibc's.
use std::sync::{Condvar, Mutex};
use std::{process, thread, time};

#[repr(align(8))]
struct Aligned(Mutex<[u32; 8]>);

static LOCK: Aligned = Aligned(Mutex::new([0; 8]));

fn start(name: &str, wait: fn()) {
    thread::Builder::new().name(name.into()).spawn(wait).unwrap();
}

fn main() {
    let mut data = LOCK.0.lock().unwrap();
    data[..2].copy_from_slice(&[process::id(), 1]);
    start("mutex", || drop(LOCK.0.lock()));
    start("condition", || drop(Condvar::new().wait(Mutex::new(()).lock().unwrap())));
    thread::sleep(time::Duration::from_millis(500));
    process::exit(0);
}

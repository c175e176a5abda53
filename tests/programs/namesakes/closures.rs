// Two closures of one function, two instances of another, and time in a HashMap.
use std::collections::HashMap;
use std::time::{Duration, Instant};

// Older compilers lack std::hint::black_box.
fn black_box<T>(value: T) -> T {
    let value = std::mem::ManuallyDrop::new(value);
    unsafe { std::ptr::read_volatile(&*value) }
}

#[inline(never)]
fn generic<T>(value: T) {
    std::thread::sleep(Duration::from_millis(40));
    black_box(value);
}

#[inline(never)]
fn count_words() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(250) {
        black_box((0..50_000u64).map(|i| (i, i)).fold(HashMap::new(), insert));
    }
}

fn insert(mut map: HashMap<u64, u64>, (key, value): (u64, u64)) -> HashMap<u64, u64> {
    map.insert(key, value);
    map
}

fn main() {
    let first = || { generic(1u8); black_box(1) };
    let second = || { generic(1u64); black_box(2) };
    black_box(&first as &dyn Fn() -> i32)();
    black_box(&second as &dyn Fn() -> i32)();
    count_words();
}

//! Optimized Rust as people write it: maps, iterators and closures, many calls deep.
use std::collections::HashMap;

#[inline(never)]
fn größe(numbers: &[u64]) -> u64 {
    numbers.iter().filter(|n| *n % 3 != 0).sum()
}

fn main() {
    let start = std::time::Instant::now();
    let mut seen: HashMap<String, u64> = HashMap::new();
    let mut round = 0;
    while start.elapsed().as_millis() < 500 {
        round += 1;
        let mut numbers: Vec<u64> = (0..100).map(|n| n * round % 101).collect();
        numbers.sort();
        *seen.entry(format!("key {}", round % 999)).or_default() += größe(&numbers);
    }
    assert!(!seen.is_empty());
}

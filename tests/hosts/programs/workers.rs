// Input for rustc: blocks that cross threads, a panic that unwinds, and one leak of 4321 bytes.
use std::{collections::BTreeMap, sync::mpsc, thread};

#[inline(never)]
fn forget_buffer() {
    let buffer = vec![1u8; 4321];
    unsafe { std::ptr::read_volatile(buffer.as_ptr()) };
    std::mem::forget(buffer);
}

fn main() {
    let (sender, receiver) = mpsc::channel();
    let workers: Vec<_> = (1..5)
        .map(|seed| {
            let sender = sender.clone();
            thread::spawn(move || (0..50000).for_each(|i| sender.send(format!("row-{}", i * seed % 977)).unwrap()))
        })
        .collect();
    drop(sender);
    let mut counts = BTreeMap::new();
    for row in receiver {
        *counts.entry(row).or_insert(0) += 1;
    }
    workers.into_iter().for_each(|worker| worker.join().unwrap());
    let panicked = thread::spawn(|| {
        forget_buffer();
        panic!("on purpose")
    });
    println!("{} {} {}", counts.len(), counts["row-0"], panicked.join().is_err());
}

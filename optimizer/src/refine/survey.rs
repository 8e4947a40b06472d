//! Tries each function of a module, on several threads if there are many.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use rustc_hash::FxHashSet;

use super::trial::{Finding, Pair};
use super::{Options, selection};
use crate::interp::{Choices, Linker, Program};
use crate::ir::{GlobalId, Module};

/// Each thread links the modules for itself, which fewer functions would not repay.
const FUNCTIONS_PER_THREAD: usize = 8;

/// Each may hold a run's whole memory.
const MOST_THREADS: usize = 8;

/// As much as a main thread has, since the interpreter recurses.
const STACK_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Survey {
    /// In any order, with each function's position. An internal one is not tried on its own.
    pub findings: Vec<(usize, GlobalId, Option<Finding>)>,
    /// The functions that ran on an input that settled something.
    pub reached: FxHashSet<GlobalId>,
}

pub(super) fn survey(before: &Module, after: &Module, options: &Options) -> Survey {
    let functions: Vec<GlobalId> = before.definitions().map(|(id, _)| id).collect();
    let threads = (functions.len() / FUNCTIONS_PER_THREAD).min(options.threads.min(MOST_THREADS));
    let next = AtomicUsize::new(0);
    let take_a_share = || {
        let linker = Linker::new(before, after);
        let original = Program::new(before, &linker, Choices::All);
        let optimized = Program::new(after, &linker, Choices::One);
        let taken = selection::addresses_taken(&optimized);
        let mut share = Survey::default();
        loop {
            let position = next.fetch_add(1, Ordering::Relaxed);
            let Some(&function) = functions.get(position) else {
                return share;
            };
            let is_tried = options.include_internal
                || !original.attributes(before[function].leading).local
                || taken.contains(&original.address_of(function));
            let finding = is_tried.then(|| match Pair::new(&original, &optimized, function) {
                Ok(pair) => pair.search(options, &mut share.reached),
                Err(reason) => Finding::Undecided(reason),
            });
            share.findings.push((position, function, finding));
        }
    };
    thread::scope(|scope| {
        let builder = || thread::Builder::new().stack_size(STACK_BYTES);
        // The share of a thread that cannot be started falls to the others.
        let helpers = (1..threads).flat_map(|_| builder().spawn_scoped(scope, take_a_share));
        let helpers: Vec<_> = helpers.collect();
        let mut all = take_a_share();
        for helper in helpers {
            let share = (helper.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            all.findings.extend(share.findings);
            all.reached.extend(share.reached);
        }
        all
    })
}

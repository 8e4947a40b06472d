//! Every pass terminates, leaves valid IR and refines its input.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use firstbad_optimizer::ir::Module;
use firstbad_optimizer::parse::parse;
use firstbad_optimizer::passes::PASSES;
use firstbad_optimizer::refine::{self, Options, Outcome};
use firstbad_optimizer::verify::verify;

use crate::function::Function;
use crate::types::Target;

/// A function takes milliseconds, so one that takes this long never finishes.
const HANG: Duration = Duration::from_secs(120);

/// For one pass, how many functions it changed and on how many of those the check could run.
#[derive(Clone, Copy, Default)]
struct Tally {
    changed: u64,
    checked: u64,
}

#[test]
fn passes_terminate_verify_and_refine() {
    let (seeds, (progress, watched)) = (crate::seeds(200), channel());
    let count = seeds.end - seeds.start;
    let worker = std::thread::spawn(move || {
        let mut tallies = vec![Tally::default(); PASSES.len()];
        for seed in seeds {
            let source = module_for(seed);
            progress.send(source.clone()).unwrap();
            check_passes(seed, &source, &mut tallies);
        }
        tallies
    });
    let mut latest = String::new();
    loop {
        match watched.recv_timeout(HANG) {
            Ok(source) => latest = source,
            Err(RecvTimeoutError::Timeout) => panic!("a pass does not terminate on\n{latest}"),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let tallies = worker
        .join()
        .unwrap_or_else(|_| panic!("failed on\n{latest}"));
    for (pass, Tally { changed, checked }) in PASSES.iter().zip(tallies) {
        println!(
            "{}: changed {changed} of {count} functions, of which {checked} could run",
            pass.name
        );
        assert!(
            checked >= count / 50,
            "too few functions exercise {}",
            pass.name
        );
    }
}

fn module_for(seed: u64) -> String {
    let target = Target::ALL[seed as usize % Target::ALL.len()];
    Function::generate(seed, target).module(target)
}

fn check_passes(seed: u64, source: &str, tallies: &mut [Tally]) {
    let before = valid_module(source);
    let (function, _) = before.definitions().next().unwrap();
    let options = Options {
        seed,
        inputs: 24,
        exhaustive_bits: 4,
        ..Options::default()
    };
    for (pass, tally) in PASSES.iter().zip(tallies) {
        let mut after = before.clone();
        if !pass.run_on(&mut after, function) {
            continue;
        }
        let printed = after.to_string();
        let report = refine::check(&before, &valid_module(&printed), &options);
        assert!(
            report.outcome() != Outcome::Counterexample,
            "{} gave\n{printed}\n{report}",
            pass.name
        );
        tally.changed += 1;
        tally.checked += u64::from(report.outcome() == Outcome::NoDifference);
    }
}

pub fn valid_module(source: &str) -> Module {
    let module = parse(source).unwrap_or_else(|error| panic!("{error} in\n{source}"));
    verify(&module).unwrap_or_else(|broken| panic!("{:?} in\n{source}", broken.complaints));
    module
}

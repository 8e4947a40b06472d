//! Property tests on seeded, cast-heavy functions.
//!
//! `FIRSTBAD_FUNCTIONS` sets how many functions each test makes, and `FIRSTBAD_SEED` the seed of
//! the first.

mod control_flow;
mod function;
mod instructions;
mod lli;
mod passes;
mod types;

use std::ops::Range;

/// The seeds that a test should try.
fn seeds(default_count: u64) -> Range<u64> {
    let setting = |name, default| match std::env::var(name) {
        Ok(text) => text
            .parse()
            .unwrap_or_else(|_| panic!("{name} must be a number, not `{text}`")),
        Err(_) => default,
    };
    let first = setting("FIRSTBAD_SEED", 0);
    first..first + setting("FIRSTBAD_FUNCTIONS", default_count)
}

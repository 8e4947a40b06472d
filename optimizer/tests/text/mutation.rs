//! Damages the file tests at random. Whatever comes of it, the optimizer must refuse the input, or
//! run every pass and print something that it reads back.
//!
//! `MUTATION_SECONDS=600 MUTATION_SEED=7` makes it a long run.

use std::time::{Duration, Instant};

use firstbad_optimizer::driver::Outcome;

use crate::cases::{TestFile, opt};

const QUICK_RUNS: u64 = 5000;

#[test]
fn damaged_input_is_refused_or_handled() {
    let setting = |name| std::env::var(name).map_or(0, |value| value.parse::<u64>().unwrap());
    let deadline = Instant::now() + Duration::from_secs(setting("MUTATION_SECONDS"));
    let mut random = Random(setting("MUTATION_SEED"));
    let files = TestFile::all();
    let samples: Vec<_> = files.iter().flat_map(TestFile::cases).map(words).collect();
    let (mut runs, mut accepted) = (0, 0);
    while runs < QUICK_RUNS || Instant::now() < deadline {
        let input = damage(&samples, &mut random);
        let is_valid = std::panic::catch_unwind(|| check(&input))
            .unwrap_or_else(|_| panic!("on this input:\n{}", input.escape_ascii()));
        accepted += u64::from(is_valid);
        runs += 1;
    }
    println!("{runs} inputs, {accepted} of them valid");
    assert!(accepted > 0 && accepted < runs);
}

fn check(input: &[u8]) -> bool {
    let run = opt(
        "-mtriple=aarch64 -verify-each -passes=typepromotion,instcombine,instsimplify,dce",
        input,
    );
    assert_ne!(run.outcome, Outcome::Crashed, "{}", run.errors);
    if run.outcome == Outcome::Succeeded {
        assert_eq!(opt("-disable-output", &run.output).errors, "");
    }
    run.outcome == Outcome::Succeeded
}

/// Cuts where names begin and end, so that the pieces join up again.
fn words(case: &str) -> Vec<&[u8]> {
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"%@!#._-".contains(byte);
    let code = case
        .split_inclusive('\n')
        .filter(|line| !line.starts_with(';'));
    code.flat_map(|line| {
        line.as_bytes()
            .chunk_by(move |a, b| is_name(a) && is_name(b))
    })
    .collect()
}

fn damage(samples: &[Vec<&[u8]>], random: &mut Random) -> Vec<u8> {
    const ODD_WORDS: &[&str] = &[
        "undef",
        "poison",
        "zeroinitializer",
        "0",
        "-1",
        "4294967296",
        "i1",
        "i129",
        "token",
        "metadata",
        "label",
        "void",
    ];
    let sample = random.pick(samples);
    let mut words = sample.clone();
    for _ in 0..=random.below(3) {
        let (at, other) = (random.below(words.len()), random.pick(samples));
        let (old, start) = (words[at], random.below(other.len()));
        let kin: Vec<_> = sample.iter().filter(|word| word[0] == old[0]).collect();
        let like_it = if kin.is_empty() {
            old
        } else {
            random.pick(&kin)
        };
        match random.below(8) {
            0 if words.len() > 1 => _ = words.remove(at),
            1 => {
                _ = words.splice(
                    at..=at,
                    other[start..].iter().take(1 + random.below(30)).copied(),
                )
            }
            2 => words[at] = random.pick(ODD_WORDS).as_bytes(),
            // Changing every mention of a type or value often leaves the module valid.
            3 | 4 => words
                .iter_mut()
                .filter(|word| **word == old)
                .for_each(|word| *word = like_it),
            _ => words[at] = like_it,
        }
    }
    let mut bytes = words.concat();
    let at = random.below(bytes.len());
    match random.below(16) {
        0 => bytes.truncate(at),
        1 => bytes[at] = random.below(256) as u8,
        _ => {}
    }
    bytes
}

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }
}

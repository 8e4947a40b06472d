//! Checks the logs in `tests/logs/`. Each file holds the expected fields, a blank line and the log.

use std::fs;

use crate::signature::{Ending, Signature};

struct Fixture {
    name: String,
    fields: String,
    log: String,
}

fn fixtures() -> Vec<Fixture> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/logs")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert!(!paths.is_empty());
    let read = |path: std::path::PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let (fields, log) = text
            .split_once("\n\n")
            .expect("a blank line follows the fields");
        Fixture {
            name: path.display().to_string(),
            fields: fields.to_owned(),
            log: log.to_owned(),
        }
    };
    paths.into_iter().map(read).collect()
}

/// The fields as a fixture lists them, leaving out those that are empty.
fn fields(log: &[u8]) -> String {
    let Some(signature) = Signature::from_log(log) else {
        return "kind: none".to_owned();
    };
    let fields = [
        ("kind", signature.kind.to_string()),
        ("title", signature.title),
        ("key", signature.key),
        ("pass", signature.pass.unwrap_or_default()),
        ("function", signature.function.unwrap_or_default()),
        ("source_file", signature.source_file.unwrap_or_default()),
        ("test", signature.test.unwrap_or_default()),
        ("frames", signature.frames.join(", ")),
    ];
    let present = fields.iter().filter(|(_, value)| !value.is_empty());
    Vec::from_iter(present.map(|(name, value)| format!("{name}: {value}"))).join("\n")
}

#[test]
fn each_log_gives_its_fields() {
    for fixture in fixtures() {
        assert_eq!(
            fields(fixture.log.as_bytes()),
            fixture.fields,
            "{}",
            fixture.name
        );
    }
}

#[test]
fn how_a_log_was_saved_does_not_matter() {
    let wrappers = [
        ("", "\r\n"),
        ("", "\r"),
        ("", " \n\n"),
        ("\x1b[1;31m", "\x1b[0m\x1b[K\n"),
        ("2026-03-04T05:06:07.1234567Z ", "\n"),
        ("linux\tBuild\t2026-03-04T05:06:07.1234567Z ", "\n"),
        ("2026-03-04T05:06:07.123456Z 01E ", "\n"),
        ("[2026-03-04T05:06:07.123Z] ", "\n"),
        ("05:06:07 ", "\n"),
        ("[  412s] ", "\n"),
        ("#14 93.27 ", "\n"),
        ("\x1b_bk;t=1772600767000\x07", "\n"),
    ];
    for Fixture { name, log, .. } in fixtures() {
        let clean = Signature::from_log(log.as_bytes());
        let marked = format!("\u{feff}{log}");
        let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let wrapped = wrappers.map(|(start, end)| {
            log.lines()
                .flat_map(|line| [start, line, end])
                .collect::<String>()
        });
        for saved in wrapped
            .into_iter()
            .chain([marked, log.replace(' ', "\u{a0}")])
            .map(String::into_bytes)
            .chain([utf16])
        {
            let start = String::from_utf8_lossy(&saved[..saved.len().min(40)]);
            assert_eq!(Signature::from_log(&saved), clean, "{name} as {start:?}");
        }
    }
}

#[test]
fn a_failure_is_found_in_the_middle_of_a_build() {
    let progress = "[7/90] Building CXX object lib/Error.cpp.o\n".repeat(50);
    for Fixture {
        name,
        fields: expected,
        log,
    } in fixtures()
    {
        let build = format!("{progress}{log}{progress}");
        assert_eq!(fields(build.as_bytes()), expected, "{name}");
    }
}

#[test]
fn damaged_logs_give_bounded_signatures_that_match_symmetrically() {
    let mut random = fastrand::Rng::with_seed(3);
    let fixtures = fixtures();
    let mut signatures = Vec::new();
    for _ in 0..4 {
        for fixture in &fixtures {
            let mut log = fixture.log.clone().into_bytes();
            for _ in 0..random.usize(..4) {
                let other = fixtures[random.usize(..fixtures.len())].log.as_bytes();
                let start = random.usize(..=log.len());
                let end = log.len().min(start + random.usize(..30));
                let patch = match random.u8(..3) {
                    0 => vec![random.u8(..); random.usize(..4)],
                    1 => other[random.usize(..other.len())..].to_vec(),
                    _ => "é".repeat(random.usize(..12_000)).into_bytes(),
                };
                log.splice(start..end, patch);
            }
            signatures.push(Signature::of_run(Ending::Exit(random.i32(-2..260)), &log));
        }
    }
    for (index, a) in signatures.iter().enumerate() {
        assert!(
            a.title.chars().count() <= 161 && a.excerpt.lines().count() <= 12,
            "{a:?}"
        );
        assert!(
            !a.excerpt.contains(['\x1b', '\r']) && !a.key.contains('\n'),
            "{a:?}"
        );
        for b in &signatures[..index] {
            assert_eq!(a.matches(b), b.matches(a), "{a:?} {b:?}");
        }
        assert!(a.matches(a), "{a:?}");
    }
}

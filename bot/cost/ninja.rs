//! Reads the two logs that ninja keeps in its build folder. In both, a later record of an output
//! replaces an earlier one.

use std::collections::{BTreeMap, HashMap};

use crate::text;

/// `.ninja_deps`, into which ninja moves depfiles.
#[derive(Default)]
pub struct Deps {
    pub paths: Vec<String>,
    /// By output. All are indices into `paths`.
    pub inputs: BTreeMap<usize, Vec<usize>>,
}

/// Version 4, which ninja has written since 1.9.
const HEADER: &[u8] = b"# ninjadeps\n\x04\0\0\0";
const LISTS_INPUTS: usize = 1 << 31;

impl Deps {
    /// Gives what comes before any damage, and nothing for another version.
    pub fn parse(log: &[u8]) -> Self {
        let mut deps = Self::default();
        let mut rest = log.strip_prefix(HEADER).unwrap_or_default();
        let word = |bytes: &[u8; 4]| u32::from_le_bytes(*bytes) as usize;
        while let Some((size, after)) = rest.split_first_chunk()
            && let Some((record, after)) = after.split_at_checked(word(size) % LISTS_INPUTS)
        {
            rest = after;
            match (word(size) >= LISTS_INPUTS, record.as_chunks().0) {
                (true, [output, _, _, inputs @ ..]) => {
                    (deps.inputs).insert(word(output), inputs.iter().map(word).collect());
                }
                (false, [name @ .., _checksum]) => {
                    let name = text::decode(name.as_flattened());
                    deps.paths.push(name.trim_end_matches('\0').to_owned());
                }
                _ => break,
            }
        }
        deps
    }
}

/// From `.ninja_log`, how long each output last took to make.
pub fn seconds(log: &str) -> HashMap<String, f64> {
    let entry = |line: &str| {
        let [start, end, _, output, _] = line.split('\t').collect::<Vec<_>>()[..] else {
            return None;
        };
        let milliseconds = end.parse::<f64>().ok()? - start.parse::<f64>().ok()?;
        Some((output.to_owned(), milliseconds.max(1.0) / 1000.0))
    };
    log.lines().filter_map(entry).collect()
}

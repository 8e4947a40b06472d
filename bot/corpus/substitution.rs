//! Replaces names such as `%{cc}` in a file's `RUN:` lines, within a budget for the whole file.

use std::collections::BTreeMap;

/// Clang's test suite spells its compilers this way.
const CLANG: [(&str, &str); 3] = [
    ("%clang_cc1", "clang -cc1"),
    ("%clangxx", "clang --driver-mode=g++"),
    ("%clang", "clang"),
];

/// Definitions may use each other; more levels than this is a cycle.
const MOST_LEVELS: usize = 16;

/// For all the commands of a file, once they are expanded.
const MOST_MIB: usize = 4;

/// The bytes that may be searched for names, which is what takes the time.
const MOST_SEARCHED: usize = 512 << 20;

pub struct Substitutions {
    values: BTreeMap<String, String>,
    /// What is left of the two budgets, in bytes.
    room: usize,
    fuel: usize,
}

impl Substitutions {
    pub fn new(configured: &BTreeMap<String, String>) -> Self {
        let clang = CLANG.map(|(name, value)| (name.to_owned(), value.to_owned()));
        Self {
            values: clang.into_iter().chain(configured.clone()).collect(),
            room: MOST_MIB << 20,
            fuel: MOST_SEARCHED,
        }
    }

    pub fn define(&mut self, name: &str, value: &str) {
        self.values.insert(name.to_owned(), value.to_owned());
    }

    pub fn expand(&mut self, line: &str) -> Result<String, String> {
        let mut text = line.to_owned();
        for level in 0..=MOST_LEVELS {
            let next = self.expand_once(text.clone(), level == 0)?;
            if next == text {
                self.room -= text.len();
                return Ok(text);
            }
            text = next;
        }
        Err("its substitutions never end; one uses itself".to_owned())
    }

    /// A name without `%` is replaced only in the line as written, since it may be in its own value.
    fn expand_once(&mut self, mut text: String, is_as_written: bool) -> Result<String, String> {
        // Backwards, so that `%clangxx` comes before its prefix `%clang`.
        for (name, value) in self.values.iter().rev() {
            self.fuel = (self.fuel.checked_sub(text.len() + name.len() + 64))
                .ok_or("its substitutions take too long; use fewer, or split the file")?;
            if !is_as_written && !name.starts_with('%') {
                continue;
            }
            // The size is worked out first: one replacement can ask for more memory than there is.
            let count = text.matches(name).count();
            let kept = text.len() - count * name.len();
            if kept.saturating_add(count.saturating_mul(value.len())) > self.room {
                return Err(format!(
                    "its substitutions make more than {MOST_MIB} MiB of commands; split the file"
                ));
            }
            if count > 0 {
                text = text.replace(name, value);
            }
        }
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searching_is_paid_for_even_if_nothing_is_found() {
        let mut substitutions = Substitutions::new(&BTreeMap::new());
        substitutions.fuel = 1000;
        assert_eq!(substitutions.expand("%clang a").unwrap(), "clang a");
        let error = substitutions.expand(&"a".repeat(400)).unwrap_err();
        assert!(error.contains("take too long"));
    }
}

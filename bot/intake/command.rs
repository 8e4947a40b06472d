//! One run of a compiler, as a build recorded it.

use std::path::{Path, PathBuf};

use crate::corpus::shell::{self, Redirect, Stage};
use crate::reduce::{is_input_name, unversioned};
use crate::text;

/// Flags whose value may be named like an input.
#[rustfmt::skip]
const NAME_OTHER_FILES: [&str; 9] = [
    "-o", "-MF", "-MT", "-MQ", "-include", "-main-file-name", "-dependency-file", "-dumpbase",
    "-Xclang",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// Where it ran. Empty if that is not known.
    pub directory: PathBuf,
    pub program: String,
    pub arguments: Vec<String>,
    /// The place of the input among the arguments.
    pub input: usize,
}

impl Command {
    /// The first compiler in a line for the shell, such as `cd build && ccache cc -c a.c`.
    pub fn in_line(line: &str) -> Option<Self> {
        let mut directory = PathBuf::new();
        for stage in shell::parse(line).ok()?.stages() {
            match words_of(stage).as_slice() {
                [cd, folder] if cd == "cd" => directory.push(folder),
                words => {
                    if let Some(command) = Self::of_words(words) {
                        return Some(Self {
                            directory,
                            ..command
                        });
                    }
                }
            }
        }
        None
    }

    /// `None` unless the words start a compiler, perhaps through a launcher, on an input.
    pub fn of_words(words: &[String]) -> Option<Self> {
        let is_launcher = |word: &&String| {
            ["ccache", "sccache", "distcc", "icecc", "env", "time", "not"]
                .contains(&unversioned(word))
                || word.contains('=')
        };
        let mut words = words.iter().skip_while(is_launcher).cloned();
        let program = words.next().filter(|word| portable_name(word).is_some())?;
        let arguments: Vec<String> = words.collect();
        let input = (0..arguments.len()).rfind(|&at| {
            let before = at.checked_sub(1).map_or("", |before| &arguments[before]);
            is_input_name(&arguments[at])
                && !arguments[at].starts_with('-')
                && !NAME_OTHER_FILES.contains(&before)
        })?;
        Some(Self {
            directory: PathBuf::new(),
            program,
            arguments,
            input,
        })
    }

    pub fn input_path(&self) -> PathBuf {
        self.directory.join(&self.arguments[self.input])
    }

    /// The arguments with `%s` for the input, and with what each `@file` holds in its place.
    pub fn flags(&self) -> Vec<String> {
        let expand = |(at, argument): (usize, &String)| {
            if at == self.input {
                return vec!["%s".to_owned()];
            }
            let file = argument.strip_prefix('@').map(|f| self.directory.join(f));
            let held = file.and_then(|file| shlex::split(&text::read(&file).ok()?));
            let words = held.unwrap_or_else(|| vec![argument.clone()]);
            words.iter().map(|w| crate::reduce::escaped(w)).collect()
        };
        self.arguments.iter().enumerate().flat_map(expand).collect()
    }

    /// The same command on this machine, if its input is in or under one of `folders`. The paths
    /// of another machine are moved by as little as leads to the input.
    pub fn located(&self, folders: &[PathBuf]) -> Option<Self> {
        let in_folder = |folder: &PathBuf| Self {
            directory: folder.join(&self.directory),
            ..self.clone()
        };
        let mut as_it_is = folders.iter().map(in_folder);
        if let Some(found) = as_it_is.find(|command| command.input_path().is_file()) {
            return Some(found);
        }
        let input = crate::files::tidy(&self.input_path());
        let mut prefixes: Vec<&Path> = input.ancestors().skip(1).collect();
        prefixes.reverse();
        let mut moves =
            (prefixes.into_iter()).flat_map(|old| folders.iter().map(move |f| (old, f)));
        let (old, new) = moves.find(|(old, new)| {
            (input.strip_prefix(old)).is_ok_and(|rest| new.join(rest).is_file())
        })?;
        Some(self.moved(old, new, &input))
    }

    fn moved(&self, old: &Path, new: &Path, input: &Path) -> Self {
        let there = |path: &Path| path.strip_prefix(old).ok().map(|rest| new.join(rest));
        let move_path = |word: &String| {
            let start = word.find('/').filter(|_| old.parent().is_some());
            let moved = start.and_then(|start| Some((start, there(Path::new(&word[start..]))?)));
            moved.map_or(word.clone(), |(at, path)| {
                format!("{}{}", &word[..at], path.display())
            })
        };
        let mut arguments: Vec<String> = self.arguments.iter().map(move_path).collect();
        arguments[self.input] = there(input).unwrap_or_default().display().to_string();
        let directory = there(&self.directory).filter(|folder| folder.is_dir());
        Self {
            directory: directory.unwrap_or_else(|| new.to_owned()),
            arguments,
            ..self.clone()
        }
    }
}

/// A file read through `<` counts as an argument.
fn words_of(stage: &Stage) -> Vec<String> {
    let read = stage
        .redirects
        .iter()
        .filter_map(|redirect| match redirect {
            Redirect::Read(path) => Some(path),
            _ => None,
        });
    let words = stage.words.iter().map(|word| &word.text);
    words.chain(read).cloned().collect()
}

/// What a build of the compiler calls it: `clang++` for `/opt/bin/aarch64-linux-clang++-19`.
pub fn portable_name(program: &str) -> Option<&'static str> {
    const NAMES: [&str; 8] = ["clang++", "clang", "g++", "gcc", "c++", "cc", "opt", "llc"];
    let name = unversioned(program).rsplit('-').next()?;
    NAMES.into_iter().find(|known| *known == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_compiler_and_its_input_in_a_line() {
        for (line, expected) in [
            (
                "cd b && ccache /x/clang++-19 -c '../a b.cc' -o a.c",
                ("b", "/x/clang++-19", "b/../a b.cc"),
            ),
            (
                ": && A=1 cc -MT x.c -include y.c -c z.c && :",
                ("", "cc", "z.c"),
            ),
            (
                "bin/llc < /t/a.ll -O1 | FileCheck /t/b.ll",
                ("", "bin/llc", "/t/a.ll"),
            ),
        ] {
            let command = Command::in_line(line).unwrap();
            let (folder, input) = (command.directory.clone(), command.input_path());
            let found = (
                folder.to_str().unwrap(),
                &*command.program,
                input.to_str().unwrap(),
            );
            assert_eq!(found, expected);
        }
        for line in [
            "cc a.o -o a",
            "rm a.c",
            "echo cc a.c",
            "Building C object a.c",
        ] {
            assert_eq!(Command::in_line(line), None, "{line}");
        }
    }
}

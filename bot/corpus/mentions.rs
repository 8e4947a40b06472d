//! Finds the files that a command depends on, so that a changed one never gets a stored answer.
//!
//! It reads the command, the scripts that it names, and the headers that its inputs include. A
//! name that a script puts together at run time is found if its parts are written out, as in
//! `$dir/$1.c`. Finding too much only costs a repeated run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use walkdir::WalkDir;

use super::shell::Redirect;
use super::{Form, NO_SCRATCH, Reproducer, is_executable};
use crate::files::{self, tidy};
use crate::text;

/// A folder with more files than this is part of the machine, not an input.
const MOST_FILES_IN_A_FOLDER: usize = 500;

const SYSTEM_FOLDERS: [&str; 4] = ["/dev", "/proc", "/sys", "/run"];

/// Variables that differ between terminals without changing what a command does.
const VARYING: [&str; 6] = ["PWD", "OLDPWD", "PATH", "SHLVL", "TERM", "_"];

#[derive(Debug, Default)]
pub struct Mentions {
    /// Every word that could name a program or a file.
    pub words: BTreeSet<String>,
    /// The user's files among them, by absolute path.
    pub files: BTreeSet<PathBuf>,
    /// The files that some word names by their whole absolute path.
    pub absolute_files: BTreeSet<PathBuf>,
    /// The words that name something that it writes.
    pub outputs: BTreeSet<String>,
    /// The environment variables that it reads.
    pub variables: BTreeMap<String, String>,
    folders: BTreeSet<PathBuf>,
    unread: Vec<PathBuf>,
}

impl Mentions {
    pub fn of_reproducer(reproducer: &Reproducer) -> Self {
        Self::without_reading(reproducer, &[])
    }

    /// The files in `unread` are not searched for the names of others.
    pub fn without_reading(reproducer: &Reproducer, unread: &[PathBuf]) -> Self {
        let mut mentions = Self {
            unread: unread.to_vec(),
            ..Self::default()
        };
        let mut arguments = Vec::new();
        for line in reproducer.commands(Path::new(NO_SCRATCH)) {
            for stage in line.stages() {
                arguments.extend(stage.words.iter().map(|word| word.text.clone()));
                for redirect in &stage.redirects {
                    match redirect {
                        Redirect::Read(path) => arguments.push(path.clone()),
                        Redirect::Write { path, .. } => {
                            arguments.extend([">".into(), path.clone()])
                        }
                        Redirect::Join(_) => {}
                    }
                }
            }
        }
        let folder = match &reproducer.form {
            // The sandbox shows it no other file, so nothing that it names is opened here either.
            form if reproducer.is_untrusted() => {
                mentions.words.extend(arguments);
                if let Form::Lit { path } = form {
                    mentions.files.insert(path.clone());
                }
                return mentions;
            }
            Form::Lit { path } => {
                mentions.add_file(path.clone());
                None
            }
            Form::Command { folder } => Some(folder.as_path()),
        };
        mentions.add_arguments(&arguments, folder);
        mentions
    }

    /// Only absolute paths count, since a build runs in firstbad's own worktree.
    pub fn of_build_command(command: &str) -> Self {
        let mut mentions = Self::default();
        mentions.add_script(command, &[]);
        mentions.drop_outputs(None);
        mentions
    }

    /// The folders that it runs from or names, but for those that belong to the whole machine.
    pub fn folders(&self) -> Vec<PathBuf> {
        let is_users = |folder: &&PathBuf| {
            folder.components().count() > 2
                && !SYSTEM_FOLDERS
                    .iter()
                    .chain(&["/usr"])
                    .any(|top| folder.starts_with(top))
        };
        self.folders.iter().filter(is_users).cloned().collect()
    }

    fn add_arguments(&mut self, arguments: &[String], folder: Option<&Path>) {
        self.folders.extend(folder.map(Path::to_owned));
        let folders = Vec::from_iter(folder.map(Path::to_owned));
        self.add_script(&arguments.join(" "), &folders);
        // Again as whole arguments, which may have spaces, be patterns or name folders.
        for (index, argument) in arguments.iter().enumerate() {
            if index > 0 && ["-o", ">"].contains(&arguments[index - 1].as_str()) {
                self.outputs.insert(without_dot(argument).to_owned());
                continue;
            }
            let value = argument.strip_prefix("-I").unwrap_or(argument);
            let value = value.rsplit_once('=').map_or(value, |(_, value)| value);
            self.words.insert(without_dot(value).to_owned());
            for path in resolve(value, &folders) {
                self.add_path(path, folder);
            }
        }
        self.add_files_named_by_stem(arguments);
        self.drop_outputs(folder);
    }

    fn add_path(&mut self, path: PathBuf, working_folder: Option<&Path>) {
        let text = path.to_string_lossy();
        if !path.exists() && text.contains(['*', '?']) {
            let matches = glob::glob(&text).into_iter().flatten().flatten();
            return matches.for_each(|path| self.add_file(path));
        }
        // `.` and its parents hold much besides inputs, and so does `%S`.
        let holds_the_test = working_folder.is_some_and(|folder| folder.starts_with(&path))
            || self.files.iter().any(|file| file.parent() == Some(&path));
        if !path.is_dir() || holds_the_test {
            return self.add_file(path);
        }
        let entries = WalkDir::new(&path).into_iter().flatten();
        let entries: Vec<_> = entries.take(MOST_FILES_IN_A_FOLDER + 1).collect();
        if entries.len() <= MOST_FILES_IN_A_FOLDER {
            entries
                .into_iter()
                .for_each(|e| self.add_file(e.into_path()));
        }
    }

    fn add_script(&mut self, script: &str, folders: &[PathBuf]) {
        static WORD: LazyLock<Regex> = LazyLock::new(|| {
            let word = r#"[^\s"'`;|&<>(){}=:,$\\]+"#;
            let writes = r#"(?:>|(?:^|\s)(?:-o|tee|tee -a|touch|rm|rm -f)\s)\s*["']??"#;
            let variable = r#"\$(?:\{[^}]*\}|\([^)]*\)|[A-Za-z0-9_]+)["']?/"#;
            let quoted_path = r#""(/[^"$\n]+)"|'(/[^'\n]+)'"#;
            Regex::new(&format!(
                "({writes})?(?:{quoted_path}|(?:{variable})?({word}))"
            ))
            .expect("it is valid")
        });
        static OPENED_TO_WRITE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"open\((?:["']([^"'\n]+)["']|([A-Za-z_0-9]+)), *["'][wa]"#)
                .expect("it is valid")
        });
        // Comments may name inputs, but an arrow in one writes nothing.
        let harmless = |line: &str| {
            if line.trim_start().starts_with('#') {
                line.replace('>', " ")
            } else {
                line.to_owned()
            }
        };
        let script = self.expand_variables(
            &script
                .split_inclusive('\n')
                .map(harmless)
                .collect::<String>(),
        );
        for opened in OPENED_TO_WRITE.captures_iter(&script) {
            let assigned = |name: regex::Match| {
                script
                    .split(&format!("{} = ", name.as_str()))
                    .nth(1)?
                    .split(['"', '\''])
                    .nth(1)
            };
            let path = opened
                .get(1)
                .map(|path| path.as_str())
                .or_else(|| assigned(opened.get(2)?));
            self.outputs
                .extend(path.map(|path| without_dot(path).to_owned()));
        }
        let mut found = Vec::new();
        for captures in WORD.captures_iter(&script) {
            let word = (2..=4).find_map(|group| captures.get(group));
            let word = word.expect("one alternative matched").as_str();
            if captures.get(1).is_some() {
                self.outputs.insert(without_dot(word).to_owned());
                continue;
            }
            // A quoted path may instead be a whole command that starts with one.
            let parts = word.split(' ').filter(|part| *part != word);
            found.extend(parts.chain([word]).filter(|part| !part.starts_with('-')));
        }
        let mut folders = folders.to_vec();
        let named_folders = found.iter().map(Path::new);
        folders.extend(
            named_folders
                .filter(|p| p.is_absolute() && p.is_dir())
                .map(Path::to_owned),
        );
        for word in found {
            self.words.insert(without_dot(word).to_owned());
            resolve(word, &folders).for_each(|path| self.add_file(path));
        }
        self.folders.extend(folders);
    }

    /// Fills in the variables that the script sets to plain text, or takes from the environment.
    fn expand_variables(&mut self, script: &str) -> String {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
            let set = r#"(?-u:\b)([A-Za-z_][A-Za-z0-9_]*)=("[^"\n]*"|'[^'\n]*'|[^\s;]*)"#;
            let read = r"\$\{?([A-Za-z_][A-Za-z0-9_]*)\}?";
            Regex::new(&format!("{set}|{read}")).expect("it is valid")
        });
        let mut own: BTreeMap<String, String> = BTreeMap::new();
        let mut text = String::new();
        let mut copied = 0;
        while let Some(found) = VARIABLE.captures_at(script, copied) {
            let Some(name) = found.get(3) else {
                let known = |used: &regex::Captures| {
                    let value = used.get(3).and_then(|name| {
                        own.get(name.as_str()).or(self.variables.get(name.as_str()))
                    });
                    value.map_or(&used[0], |value| value).to_owned()
                };
                let value = VARIABLE
                    .replace_all(&found[2], known)
                    .replace(['"', '\''], "");
                // What a command prints is unknown, and stays a variable.
                if !value.contains(['(', '`']) && value.len() < 4096 {
                    own.insert(found[1].to_owned(), value);
                }
                let value_start = found.get(2).expect("it matched").start();
                text += &script[copied..value_start];
                copied = value_start;
                continue;
            };
            let name = name.as_str();
            if !own.contains_key(name)
                && !VARYING.contains(&name)
                && let Ok(value) = std::env::var(name)
            {
                self.variables.insert(name.to_owned(), value);
            }
            let value = own.get(name).or(self.variables.get(name));
            text += &script[copied..found.get_match().start()];
            text += value.map_or(&found[0], |value| value);
            copied = found.get_match().end();
        }
        text + &script[copied..]
    }

    fn add_file(&mut self, path: PathBuf) {
        static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?m)^[ \t]*#?[ \t]*include[ \t]*["<]([^">\n]+)"#).expect("it is valid")
        });
        let is_system = SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
        if is_system || !path.is_file() || !self.files.insert(path.clone()) {
            return;
        }
        let start = files::start_of(&path);
        if start.contains(&0) || self.unread.contains(&path) {
            return;
        }
        let start = text::decode(&start);
        let folder = path.parent().unwrap_or(&path).to_owned();
        let extension = path.extension().unwrap_or_default();
        if start.starts_with("#!")
            || (is_executable(&path) && extension.is_empty())
            || ["sh", "bash", "py", "pl", "mk", "rsp"]
                .iter()
                .any(|script| extension == *script)
        {
            let folders: Vec<_> = self.folders.iter().cloned().chain([folder]).collect();
            self.add_script(&start, &folders);
        } else if start.contains("include") {
            for captures in INCLUDE.captures_iter(&start) {
                self.add_file(tidy(&folder.join(&captures[1])));
            }
        }
    }

    /// A script given `NAME` or `NAME.c` often reads `NAME.c` and `NAME.expect`.
    fn add_files_named_by_stem(&mut self, arguments: &[String]) {
        let suffixes: Vec<String> = (self.words.iter())
            .filter_map(|word| word.rfind('.').map(|dot| word[dot..].to_owned()))
            .filter(|suffix| self.words.iter().any(|word| is_bare_suffix(word, suffix)))
            .collect();
        let folders: Vec<PathBuf> = self.folders.iter().cloned().collect();
        for argument in arguments {
            let stem = Path::new(argument).with_extension("");
            for suffix in &suffixes {
                let name = format!("{}{suffix}", stem.display());
                resolve(&name, &folders).for_each(|path| self.add_file(path));
            }
        }
    }

    fn drop_outputs(&mut self, folder: Option<&Path>) {
        if self.words.contains("a.out") {
            self.outputs.insert("a.out".to_owned());
        }
        let logs = self.words.iter().filter(|word| word.ends_with(".log"));
        self.outputs.extend(logs.cloned());
        let folders: Vec<_> = self
            .folders
            .iter()
            .map(PathBuf::as_path)
            .chain(folder)
            .collect();
        let absolute = self.words.iter().filter(|word| word.starts_with('/'));
        self.absolute_files = absolute.map(|word| tidy(Path::new(word))).collect();
        for output in &self.outputs {
            self.words.remove(output);
            self.files.remove(Path::new(output));
            for folder in &folders {
                self.files.remove(&tidy(&folder.join(output)));
            }
        }
    }
}

/// Whether `word` is what is left of `$name.c` or `$1.c` once the `$` or the variable is gone.
fn is_bare_suffix(word: &str, suffix: &str) -> bool {
    let variable = word.strip_suffix(suffix);
    suffix.len() > 1 && variable.is_some_and(|name| !name.contains(['/', '.']))
}

/// The places that `word` may name.
fn resolve<'a>(word: &'a str, folders: &'a [PathBuf]) -> impl Iterator<Item = PathBuf> + 'a {
    let path = Path::new(word.strip_prefix('@').unwrap_or(word));
    let absolute = path.is_absolute().then(|| tidy(path));
    let relative = folders
        .iter()
        .filter(move |_| path.is_relative() && !word.is_empty());
    absolute
        .into_iter()
        .chain(relative.map(move |folder| tidy(&folder.join(path))))
}

fn without_dot(word: &str) -> &str {
    word.trim_start_matches("./")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files_of(command: &[&str], files: &[(&str, &str)]) -> Vec<String> {
        let folder = tempfile::Builder::new()
            .prefix("my tests")
            .tempdir()
            .unwrap();
        let root = folder.path().display().to_string();
        for (name, content) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content.replace("ROOT", &root)).unwrap();
        }
        let command: Vec<_> = command.iter().map(|w| w.replace("ROOT", &root)).collect();
        let mentions = Mentions::of_reproducer(&Reproducer::of_command(&command, folder.path()));
        let ours = mentions
            .files
            .iter()
            .filter_map(|f| f.strip_prefix(&root).ok());
        ours.map(|path| path.display().to_string()).collect()
    }

    #[test]
    fn follows_scripts_and_includes_but_not_outputs() {
        let script = "cc \"$(dirname \"$0\")/in.c\" -o out\ndiff - 'ROOT/want'\n\
                      log='ROOT/log'; date >>\"$log\"";
        let files = [
            ("t/run.sh", script),
            ("t/in.c", "#include \"../in.h\""),
            ("in.h", ""),
            ("want", ""),
            ("out", ""),
            ("log", ""),
            ("unrelated", ""),
        ];
        let found = files_of(&["sh", "ROOT/t/run.sh"], &files);
        assert_eq!(found, ["in.h", "t/in.c", "t/run.sh", "want"]);
    }

    #[test]
    fn finds_names_put_together_from_an_argument() {
        let script = "dir=\"ROOT/cases\"\ncc $dir/$1.c | diff - \"$dir/${1}.expect\"";
        let files = [
            ("run.sh", script),
            ("cases/a.c", ""),
            ("cases/a.expect", ""),
            ("cases/b.c", ""),
        ];
        let found = files_of(&["./run.sh", "a"], &files);
        assert_eq!(found, ["cases/a.c", "cases/a.expect", "run.sh"]);
    }

    #[test]
    fn looks_inside_shell_strings_and_named_folders() {
        let files = [("a.c", ""), ("headers/b.h", ""), ("c.c", "")];
        assert_eq!(files_of(&["sh", "-c", "cc a.c&&./a.out"], &files), ["a.c"]);
        assert_eq!(
            files_of(&["cc", "-Iheaders", "-I."], &files),
            ["headers/b.h"]
        );
    }
}

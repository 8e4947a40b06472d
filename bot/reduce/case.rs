//! An input together with the command that exercises it, and how large the two are.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use firstbad_optimizer::ir::{Constant, GlobalKind, Module, Op};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::corpus::shell::Line;
use crate::corpus::{Form, Mentions, Reproducer, UNTRUSTED, comment_mark};
use crate::files;
use crate::probe::Test;
use crate::text::counted;

const C_EXTENSIONS: [&str; 9] = ["c", "cc", "cpp", "cxx", "C", "i", "ii", "m", "mm"];

#[derive(Clone)]
pub struct Case {
    /// In its lines, `%s` is the input.
    pub test: Test,
    /// The input's file name, which may decide its language.
    pub name: String,
    /// Without `RUN:` lines.
    pub text: Arc<[u8]>,
    /// Whether the file states its command. A reducer's script is no part of a reproducer.
    pub has_run_lines: bool,
    /// Known once the text has been read as IR.
    pub(super) shape: Option<Shape>,
}

/// Ordered by what matters most in a reproducer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shape {
    instructions: usize,
    definitions: usize,
    /// Operands that are globals or constant expressions.
    links: usize,
    arguments: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Size {
    /// Missing unless it is IR that we can read.
    pub instructions: Option<usize>,
    pub bytes: usize,
}

impl Case {
    /// `None` if the test names no one input.
    pub fn of_test(test: &Test) -> Result<Option<Self>> {
        let mut test = test.clone();
        let (path, lines) = match &test.reproducer.form {
            Form::Lit { path } => (path.clone(), with_folder_named(&test.reproducer, path)),
            Form::Command { folder } => match with_input_marked(&test.reproducer, folder) {
                Some(found) => found,
                None => return Ok(None),
            },
        };
        test.loans.retain(|loan| loan.from != path);
        test.reproducer.lines = lines;
        test.reproducer.form = Form::Lit { path: path.clone() };
        Self::read(test, &path).map(Some)
    }

    /// A case that runs the system's programs, after those in `bins`.
    pub fn of_reproducer(reproducer: Reproducer, bins: Vec<String>) -> Result<Option<Self>> {
        let outputs = Mentions::of_reproducer(&reproducer).outputs;
        Self::of_test(&Test {
            runs_alone: outputs
                .iter()
                .any(|path| !path.starts_with("/dev/") && path != "-"),
            reproducer,
            bins,
            tools: Default::default(),
            loans: Vec::new(),
            folders_in_reach: Vec::new(),
            key: String::new(),
        })
    }

    /// `%s` in `arguments` stands for the file at `path`.
    pub fn of_command(path: &Path, arguments: &[String], bins: Vec<String>) -> Result<Self> {
        let reproducer = Reproducer {
            form: Form::Lit {
                path: std::path::absolute(path)?,
            },
            ..Reproducer::of_command(arguments, path)
        };
        Self::of_reproducer(reproducer, bins)?.context("a file is its own input")
    }

    fn read(test: Test, path: &Path) -> Result<Self> {
        static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
            let directive = format!(r"(?m-u)^[ \t]*(?:[;/#].*\b)?(?:RUN:|{UNTRUSTED}).*\n?");
            Regex::new(&directive).expect("it is valid")
        });
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let has_directives = !is_bitcode(bytes) && memchr::memmem::find(bytes, b"RUN:").is_some();
        Ok(Self {
            test,
            name: (path.file_name().unwrap_or_default().display()).to_string(),
            text: match has_directives {
                true => DIRECTIVE.replace_all(bytes, b"").into(),
                false => bytes.into(),
            },
            has_run_lines: true,
            shape: None,
        })
    }

    /// What to save: a lit test that stands alone.
    pub fn file(&self) -> Vec<u8> {
        let comment = comment_mark(&self.name);
        let stated = self.has_run_lines && !self.is_bitcode();
        let commands = self.commands().into_iter().filter(|_| stated);
        let is_marked = self.test.reproducer.is_untrusted() && !self.is_bitcode();
        let origin = is_marked.then(|| format!("{comment} {UNTRUSTED}\n"));
        let run_lines = commands.map(|c| format!("{comment} RUN: {c}\n"));
        let header: String = origin.into_iter().chain(run_lines).collect();
        [header.as_bytes(), &self.text].concat()
    }

    /// Writes [`Self::file`], and beside it the output that it must print, if there is any.
    pub fn save(&self, path: &Path) -> Result<()> {
        if let Some(expected) = &self.test.reproducer.expected_output {
            files::replace(&path.with_added_extension("expect"), expected.as_bytes())?;
        }
        files::replace(path, &self.file())
    }

    pub fn commands(&self) -> Vec<String> {
        self.lines().iter().map(Line::to_string).collect()
    }

    pub fn lines(&self) -> &[Line] {
        &self.test.reproducer.lines
    }

    /// The same input under other commands, of which nothing is expected but to succeed.
    pub fn with_lines(&self, lines: Vec<Line>) -> Self {
        let mut case = self.clone();
        case.test.reproducer.lines = lines;
        case.test.reproducer.expected_output = None;
        case
    }

    pub fn with_text(&self, text: impl Into<Arc<[u8]>>) -> Self {
        Self {
            text: text.into(),
            shape: None,
            ..self.clone()
        }
    }

    /// The same command on a text that is IR.
    pub fn with_ir(&self, text: impl Into<Arc<[u8]>>) -> Self {
        let name = Path::new(&self.name).with_extension("ll");
        Self {
            name: name.display().to_string(),
            ..self.with_text(text)
        }
    }

    pub(super) fn with_module(&self, module: &Module) -> Self {
        let text = module.to_string();
        Self {
            shape: Some(Shape::of(module)),
            ..self.with_text(text.trim_start().as_bytes())
        }
    }

    pub fn size(&self) -> Size {
        Size {
            instructions: self.shape.map(|shape| shape.instructions),
            bytes: self.text.len(),
        }
    }

    pub fn is_smaller_than(&self, other: &Self) -> bool {
        let rank = |case: &Self| (case.shape, case.text.len() + case.commands().concat().len());
        rank(self) < rank(other)
    }

    pub fn is_c(&self) -> bool {
        has_extension(&self.name, &C_EXTENSIONS)
    }

    pub fn is_bitcode(&self) -> bool {
        is_bitcode(&self.text)
    }
}

impl Shape {
    pub fn of(module: &Module) -> Self {
        let mut shape = Self::default();
        for &global in &module.order {
            shape.definitions += usize::from(match &module[global].kind {
                GlobalKind::Variable { initializer, .. } => initializer.is_some(),
                GlobalKind::Function(_) => false,
                GlobalKind::Alias { .. } | GlobalKind::IFunc { .. } => true,
            });
        }
        for (_, body) in module.definitions() {
            shape.arguments += body.arguments.len();
            for inst in body.all_insts().map(|inst| &body[inst]) {
                let is_link = |constant: &_| {
                    let constant = &module.constants[*constant];
                    matches!(constant, Constant::Global(_) | Constant::Expr(_))
                };
                let constants = inst.operands.iter().filter_map(|value| value.as_const());
                shape.links += constants.filter(is_link).count();
                shape.instructions += usize::from(!matches!(inst.op, Op::DebugRecord(_)));
            }
        }
        shape
    }
}

/// Such as `5 instructions (378 B)`.
impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let bytes = bytesize::ByteSize(self.bytes as u64).display().si();
        match self.instructions {
            Some(count) => write!(f, "{} ({bytes})", counted(count, "instruction")),
            None => write!(f, "{bytes}"),
        }
    }
}

/// Candidates are kept elsewhere, but what lies beside the input stays where it is.
fn with_folder_named(reproducer: &Reproducer, input: &Path) -> Vec<Line> {
    let folder = escaped(&input.parent().unwrap_or(input).to_string_lossy());
    let fill = |word: &str| {
        let fill_part = |part: &str| part.replace("%S", &folder).replace("%p", &folder);
        word.split("%%")
            .map(fill_part)
            .collect::<Vec<_>>()
            .join("%%")
    };
    (reproducer.lines.iter().map(|line| line.map_words(fill))).collect()
}

/// The one input that a plain command names, and the command with `%s` in its place.
fn with_input_marked(reproducer: &Reproducer, folder: &Path) -> Option<(PathBuf, Vec<Line>)> {
    let stages = reproducer.lines.iter().flat_map(Line::stages);
    let mut inputs = (stages.flat_map(|stage| &stage.words))
        .map(|word| word.text.as_str())
        .filter(|word| is_input_name(word) && folder.join(word).is_file());
    let input = inputs
        .next()
        .filter(|&one| inputs.all(|other| other == one))?;
    let mark = |word: &str| match word == input {
        true => "%s".to_owned(),
        false => escaped(word),
    };
    let lines = reproducer.lines.iter().map(|line| line.map_words(mark));
    Some((folder.join(input), lines.collect()))
}

/// A word as a `RUN:` line must spell it, so that no part of it is substituted.
pub fn escaped(word: &str) -> String {
    word.replace('%', "%%")
}

pub fn is_input_name(name: &str) -> bool {
    has_extension(name, &["ll", "bc"]) || has_extension(name, &C_EXTENSIONS)
}

fn has_extension(name: &str, extensions: &[&str]) -> bool {
    (name.rsplit_once('.')).is_some_and(|(_, extension)| extensions.contains(&extension))
}

/// Bare, or in Apple's wrapper.
fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b")
}

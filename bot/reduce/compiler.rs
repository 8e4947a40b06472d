//! Finds the LLVM tool among a case's commands, and changes its arguments.

use super::Case;
use crate::corpus::shell::{Line, Pipeline, Redirect, Stage, When, Word};
use crate::probe::Invocation;

/// The first stage of a case that gives its input to a tool we know.
pub struct Compiler<'a> {
    case: &'a Case,
    stage: &'a Stage,
    pub family: Family,
    pub program: &'a str,
    /// Where the program stands among the stage's words.
    position: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Opt,
    Llc,
    Clang,
}

impl Family {
    pub fn of(program: &str) -> Option<Self> {
        match unversioned(program) {
            "opt" | "firstbad-opt" => Some(Self::Opt),
            "llc" => Some(Self::Llc),
            "clang" | "clang++" => Some(Self::Clang),
            _ => None,
        }
    }
}

/// `llc` for `/usr/bin/llc-19`.
pub fn unversioned(program: &str) -> &str {
    let name = program.rsplit('/').next().unwrap_or(program);
    match name.rsplit_once('-') {
        Some((name, version)) if version.starts_with(|c: char| c.is_ascii_digit()) => name,
        _ => name,
    }
}

impl<'a> Compiler<'a> {
    pub fn of(case: &'a Case) -> Option<Self> {
        stages_with_input(case).find_map(|stage| {
            let program = Invocation::of(stage).external_program()?;
            Some(Self {
                case,
                stage,
                family: Family::of(program)?,
                program,
                position: stage.words.iter().position(|word| word.text == program)?,
            })
        })
    }

    pub fn arguments(&self) -> Vec<String> {
        let words = &self.stage.words[self.position + 1..];
        words.iter().map(|word| word.text.clone()).collect()
    }

    /// The whole case, with other arguments for this stage.
    pub fn with_arguments(&self, arguments: impl IntoIterator<Item = String>) -> Case {
        let changed = self.stage_with(arguments);
        let mut case = self.case.clone();
        let pipelines = (case.test.reproducer.lines.iter_mut()).flat_map(|line| &mut line.0);
        let mut stages = pipelines.flat_map(|pipeline| &mut pipeline.stages);
        if let Some(stage) = stages.find(|stage| *stage == self.stage) {
            *stage = changed;
        }
        case
    }

    /// The whole case, with more of the options that `opt` and `llc` take.
    pub fn with_options(&self, options: &[&str]) -> Case {
        let prefix = (self.family == Family::Clang).then_some("-mllvm");
        let options = options.iter().flat_map(|&o| prefix.into_iter().chain([o]));
        self.with_arguments(
            self.arguments()
                .into_iter()
                .chain(options.map(str::to_owned)),
        )
    }

    /// Only this stage, with `output` in the place of its flags about output.
    pub fn alone_with_output(&self, output: &[&str]) -> Case {
        let mut groups = flag_groups(self.arguments());
        groups.retain(|group| !["o", "S", "c", "disable-output"].contains(&flag_name(&group[0])));
        let output = output.iter().map(|&word| word.to_owned());
        alone(
            self.case,
            self.stage_with(groups.into_iter().flatten().chain(output)),
        )
    }

    /// How to start another tool of the same build: `llvm-dis-19` beside `llc-19`.
    pub fn sibling(&self, tool: &str) -> String {
        let name = unversioned(self.program);
        let (before, after) = self.program.rsplit_once(name).unwrap_or_default();
        format!("{before}{tool}{after}")
    }

    fn stage_with(&self, arguments: impl IntoIterator<Item = String>) -> Stage {
        let mut stage = self.stage.clone();
        stage.words.truncate(self.position + 1);
        let is_glob = false;
        (stage.words).extend(arguments.into_iter().map(|text| Word { text, is_glob }));
        stage
    }
}

pub fn stages_with_input(case: &Case) -> impl Iterator<Item = &Stage> {
    let reads_input = |stage: &&Stage| {
        stage.words.iter().any(|word| word.text.contains("%s"))
            || stage.redirects.contains(&Redirect::Read("%s".to_owned()))
    };
    let stages = case.lines().iter().flat_map(Line::stages);
    stages.filter(reads_input)
}

/// A case with this one stage, whose messages are no longer sent anywhere else.
pub fn alone(case: &Case, mut stage: Stage) -> Case {
    (stage.redirects).retain(|redirect| matches!(redirect, Redirect::Read(_)));
    case.with_lines(vec![Line(vec![Pipeline {
        when: When::Always,
        stages: vec![stage],
    }])])
}

/// Each flag with the word after it, if that seems to be its value.
pub fn flag_groups(arguments: Vec<String>) -> Vec<Vec<String>> {
    let mut groups: Vec<Vec<String>> = Vec::new();
    for argument in arguments {
        let takes_it = |flag: &str| match flag {
            "-mllvm" | "-Xclang" | "-o" | "-target-feature" => true,
            _ => {
                flag.starts_with('-')
                    && !flag.contains('=')
                    && !argument.starts_with('-')
                    && !argument.contains("%s")
            }
        };
        match groups.last_mut() {
            Some(last) if last.len() == 1 && takes_it(&last[0]) => last.push(argument),
            _ => groups.push(vec![argument]),
        }
    }
    groups
}

/// `passes` for `--passes=dce`; empty for what is no flag.
pub fn flag_name(word: &str) -> &str {
    let flag = word.strip_prefix('-').unwrap_or_default();
    let name = flag.split('=').next().unwrap_or_default();
    name.trim_start_matches('-')
}

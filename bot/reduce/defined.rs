//! Keeps a miscompiled program from being reduced into one that is simply wrong.
//!
//! `check-ir` needs none of this: it ignores inputs on which the original is undefined.

use anyhow::Result;
use firstbad_optimizer::arith::Int;
use firstbad_optimizer::interp::{self, Stop, Val};
use firstbad_optimizer::ir::{Module, Type};

use super::compiler::unversioned;
use super::search::{NO_PASSES, Search};
use super::{Case, Compiler, Parent, Side, obstacle};
use crate::corpus::shell::Line;
use crate::probe::Invocation;
use crate::signature::Kind;
use crate::verdict::Verdict;

const ENTRY_POINT: &str = "main";

/// How many instructions a program may run in our interpreter: the first of these that is enough
/// for the original. Many candidates loop for ever, and each of them uses it all.
const FUEL: [u64; 4] = [20_000, 200_000, 2_000_000, 20_000_000];

/// How `main` must end in our interpreter, if the failure is in what the program does.
#[derive(Default)]
pub struct Guard(Option<Behaviour>);

struct Behaviour {
    end: End,
    fuel: u64,
}

#[derive(PartialEq)]
enum End {
    Returns(Option<Int>),
    Exits,
}

impl Guard {
    /// Also makes the search compare with a run that skips the compiler's passes, if it can.
    pub async fn set_up(search: &mut Search<'_, '_>, module: &Module) -> Result<Self> {
        let case = search.best().clone();
        let Some(signature) = search.sought.signature() else {
            return Ok(Self(None));
        };
        if !runs_the_program(&case) {
            // A script that we cannot see into may run it all the same.
            let may_run_it = matches!(signature.kind, Kind::WrongOutput | Kind::Other)
                && signature.function.is_none();
            return Ok(if may_run_it {
                Self::if_possible(module)
            } else {
                Self(None)
            });
        }
        let next_step = "compare with `firstbad check-ir`, or give a script with --test";
        let behaviour = behaviour_of(module).map_err(|why| {
            let risk = "so a smaller program could not be kept free of undefined behaviour";
            obstacle(
                format!("in firstbad's interpreter it {why}, {risk}"),
                next_step,
            )
        })?;
        if let Some(compiler) = Compiler::of(&case) {
            let control = compiler.with_options(&[NO_PASSES]);
            let verdict = search.lab.verdict(Side::Failing, &control).await?;
            search.needs_control = verdict == Verdict::Passes;
        }
        if !search.needs_control && search.lab.parent() == Parent::None {
            let cause = format!("it also fails with {NO_PASSES}, so no run shows what is right");
            return Err(obstacle(cause, next_step));
        }
        Ok(Self(Some(behaviour)))
    }

    /// Admits anything, unless the module is a program that our interpreter can run.
    pub fn if_possible(module: &Module) -> Self {
        Self(behaviour_of(module).ok())
    }

    pub fn entry_point(&self) -> Option<&'static str> {
        self.0.as_ref().map(|_| ENTRY_POINT)
    }

    pub fn admits(&self, module: &Module) -> bool {
        let Some(Behaviour { end, fuel }) = &self.0 else {
            return true;
        };
        end_of(module, *fuel).is_ok_and(|found| found == *end)
    }
}

/// Whether the commands run what they compile.
pub fn runs_the_program(case: &Case) -> bool {
    let stages = case.lines().iter().flat_map(Line::stages);
    let mut programs = stages.filter_map(|stage| Invocation::of(stage).external_program());
    case.test.reproducer.expected_output.is_some()
        || programs.any(|program| unversioned(program) == "lli" || program.starts_with("%t"))
}

pub fn can_be_run(module: &Module) -> bool {
    behaviour_of(module).is_ok()
}

fn behaviour_of(module: &Module) -> Result<Behaviour, String> {
    let with = |fuel| end_of(module, fuel).map(|end| Behaviour { end, fuel });
    let [least, more @ ..] = FUEL;
    (more.into_iter()).fold(with(least), |found, fuel| found.or_else(|_| with(fuel)))
}

fn end_of(module: &Module, fuel: u64) -> Result<End, String> {
    let main = module.find_global(ENTRY_POINT);
    let (main, body) = (main.and_then(|main| Some((main, module[main].body()?))))
        .ok_or_else(|| format!("has no @{ENTRY_POINT}"))?;
    let argument = |ty| match ty {
        Type::I32 => Val::Bits(Int::new(32, 1)),
        _ => Val::Poison,
    };
    let arguments: Vec<Val> = body.arguments.iter().map(|a| argument(a.ty)).collect();
    match interp::call(module, main, &arguments, fuel) {
        Ok(Val::Bits(status)) => Ok(End::Returns(Some(status))),
        Ok(Val::Parts(parts)) if parts.is_empty() => Ok(End::Returns(None)),
        Ok(_) => Err("returns an undefined value".to_owned()),
        Err(Stop::NoReturn) => Ok(End::Exits),
        Err(Stop::Undefined(how)) => Err(format!("has undefined behaviour ({how})")),
        Err(Stop::GaveUp(why)) => Err(format!("cannot be run ({why})")),
    }
}

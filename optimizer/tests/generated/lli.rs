//! The interpreter agrees with `lli`, wherever it finds a function's behaviour defined.
//!
//! Random code also finds faults in LLVM's back end. So where `lli` disagrees, LLVM's optimizer
//! folds the calls to constants, and that result decides.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

use firstbad_optimizer::arith::Int;
use firstbad_optimizer::interp::{self, Rng, Val};

use crate::function::{Function, random_bits, struct_of};
use crate::passes::valid_module;
use crate::types::{Target, Ty};

const LLI: &str = "lli-22";
const OPT: &str = "opt-22";
/// A batch takes about a second.
const TOOL_SECONDS: &str = "60";
const FUNCTIONS_PER_MODULE: usize = 250;
const CALLS_PER_FUNCTION: usize = 3;

/// The format for a lane: its 64-bit words in hexadecimal, the highest first.
const PRINTF: &str = r#"
@format = private constant [30 x i8] c"%016llx%016llx%016llx%016llx\0A\00"
declare i32 @printf(ptr, ...)
"#;

/// Functions, and a `main` that prints each lane of their results.
#[derive(Default)]
struct Batch {
    definitions: String,
    declarations: BTreeSet<String>,
    main: String,
    /// One for each line that `main` prints.
    expected: Vec<Lane>,
    functions: usize,
}

struct Lane {
    seed: u64,
    call: String,
    member: usize,
    width: u32,
    value: Val,
}

#[derive(Default)]
struct Tally {
    functions: usize,
    lanes: usize,
    /// The seeds on which `lli` disagreed, crashed or hung.
    disputed: Vec<u64>,
}

#[test]
#[ignore = "needs LLVM; run .ci/full"]
fn the_interpreter_agrees_with_lli() {
    let (seeds, mut tally): (Vec<u64>, _) = (crate::seeds(1000).collect(), Tally::default());
    seeds
        .chunks(FUNCTIONS_PER_MODULE)
        .for_each(|chunk| compare(chunk, &mut tally));
    let Tally {
        functions,
        lanes,
        disputed,
    } = tally;
    println!(
        "compared {lanes} lanes from {functions} of {} functions",
        seeds.len()
    );
    println!("{LLI} disputes these seeds: {disputed:?}");
    disputed.iter().for_each(|&seed| compare_with_folded(seed));
    assert!(
        disputed.len() <= 1 + seeds.len() / 500,
        "{LLI} disputes too many"
    );
    assert!(
        functions >= seeds.len() / 2,
        "too few functions are defined"
    );
}

fn compare(seeds: &[u64], tally: &mut Tally) {
    let batch = Batch::of(seeds);
    // `optnone` keeps LLVM's own optimizations out of the reference.
    match (
        pipe(LLI, &["-O0"], batch.module("noinline optnone").as_bytes()),
        seeds,
    ) {
        (Some(printed), _) => {
            tally.disputed.extend(
                batch
                    .disagreements(&printed)
                    .iter()
                    .map(|(lane, _)| lane.seed),
            );
            tally.disputed.dedup();
            tally.functions += batch.functions;
            tally.lanes += batch.expected.len();
        }
        (None, [seed]) => tally.disputed.push(*seed),
        (None, _) => seeds
            .chunks(seeds.len().div_ceil(2))
            .for_each(|half| compare(half, tally)),
    }
}

fn compare_with_folded(seed: u64) {
    let batch = Batch::of(&[seed]);
    let text = Function::generate(seed, Target::HOST).text;
    // Volatile loads would stop the folding, and mean nothing on a stack slot.
    let module = batch.module("alwaysinline").replace(" volatile ", " ");
    // Once inlined, an internal function never reaches the back end.
    let module = module.replace("define {", "define internal {");
    let printed =
        pipe(OPT, &["-O2"], module.as_bytes()).and_then(|folded| pipe(LLI, &["-O0"], &folded));
    let printed = printed.unwrap_or_else(|| panic!("LLVM cannot run\n{text}"));
    if let Some((
        Lane {
            call,
            member,
            value,
            ..
        },
        actual,
    )) = batch.disagreements(&printed).first()
    {
        panic!("{text}{call}: member {member} has {value:?}, but {actual:?} under LLVM");
    }
}

/// What a tool prints, unless it crashes or hangs.
fn pipe(tool: &str, arguments: &[&str], input: &[u8]) -> Option<Vec<u8>> {
    let mut command = Command::new("timeout");
    command
        .args([TOOL_SECONDS, tool])
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let written = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    assert_ne!(output.status.code(), Some(127), "{tool} is not installed");
    assert_ne!(output.status.code(), Some(1), "{tool} rejected the module");
    (written.is_ok() && output.status.success()).then_some(output.stdout)
}

impl Batch {
    fn of(seeds: &[u64]) -> Batch {
        let mut batch = Batch::default();
        seeds.iter().for_each(|&seed| batch.add(seed));
        batch
    }

    fn add(&mut self, seed: u64) {
        let function = Function::generate(seed, Target::HOST);
        let module = valid_module(&function.module(Target::HOST));
        let (id, _) = module.definitions().next().unwrap();
        let (mut rng, lanes_before) = (Rng::new(!seed), self.expected.len());
        for _ in 0..CALLS_PER_FUNCTION {
            let (spelt, arguments): (Vec<String>, Vec<Val>) = function
                .parameters
                .iter()
                .map(|&ty| argument(&mut rng, ty))
                .unzip();
            if let Ok(result) = interp::call(&module, id, &arguments, 100_000) {
                self.add_call(
                    seed,
                    &format!("@f{seed}({})", spelt.join(", ")),
                    &function.results,
                    &result,
                );
            }
        }
        if self.expected.len() > lanes_before {
            self.functions += 1;
            self.definitions += &function.text;
            self.declarations.extend(function.declarations);
        }
    }

    fn add_call(&mut self, seed: u64, call: &str, members: &[Ty], result: &Val) {
        let (whole, mut body) = (struct_of(members), String::new());
        for (member, (ty, value)) in members.iter().zip(result.parts()).enumerate() {
            writeln!(
                body,
                "  %m{member} = extractvalue {whole} %result, {member}"
            )
            .unwrap();
            for (lane, value) in value
                .parts()
                .iter()
                .enumerate()
                .filter(|(_, value)| **value != Val::Poison)
            {
                body += &print_lane(*ty, &format!("%m{member}"), lane);
                let width = ty.width().unwrap_or(64);
                self.expected.push(Lane {
                    seed,
                    call: call.to_owned(),
                    member,
                    width,
                    value: value.clone(),
                });
            }
        }
        if body.contains("@printf") {
            let name = format!("@call{}", self.expected.len());
            writeln!(
                self.definitions,
                "define void {name}() {{\n  %result = call {whole} {call}\n{body}  ret void\n}}"
            )
            .unwrap();
            writeln!(self.main, "  call void {name}()").unwrap();
        }
    }

    /// The whole program, with `attributes` on each function but `main`.
    fn module(&self, attributes: &str) -> String {
        let declarations = Target::HOST.preamble() + &String::from_iter(self.declarations.clone());
        let definitions = self
            .definitions
            .replace(") {\n", &format!(") {attributes} {{\n"));
        format!(
            "{declarations}{PRINTF}{definitions}define i32 @main() {{\n{}  ret i32 0\n}}\n",
            self.main
        )
    }

    /// The lanes for which `main` printed something else, with what it printed.
    fn disagreements(&self, printed: &[u8]) -> Vec<(&Lane, Val)> {
        let lines = str::from_utf8(printed).unwrap().lines();
        assert_eq!(lines.clone().count(), self.expected.len());
        let lanes = self
            .expected
            .iter()
            .zip(lines)
            .map(|(lane, line)| (lane, Val::Bits(Int::parse_hex(lane.width, line).unwrap())));
        lanes
            .filter(|(lane, actual)| !lane.value.covers(actual))
            .collect()
    }
}

/// The instructions that print one lane of `value`.
fn print_lane(ty: Ty, value: &str, lane: usize) -> String {
    let (name, scalar, width) = (
        format!("{value}.{lane}"),
        ty.scalar(),
        ty.width().unwrap_or(64),
    );
    let take = match ty.lanes {
        Some(_) => format!("extractelement {ty} {value}, i32 {lane}"),
        None => format!("bitcast {ty} {value} to {ty}"),
    };
    let to_int = if ty.width().is_some() {
        "bitcast"
    } else {
        "ptrtoint"
    };
    let resize = match width {
        ..64 => "zext",
        64 => "bitcast",
        _ => "trunc",
    };
    let mut text =
        format!("  {name} = {take}\n  {name}.int = {to_int} {scalar} {name} to i{width}\n");
    let mut words = ["0"; 4].map(String::from);
    for word in 0..width.div_ceil(64) {
        let (part, shift) = (format!("{name}.word{word}"), 64 * word);
        writeln!(text, "  {part}.low = lshr i{width} {name}.int, {shift}").unwrap();
        writeln!(text, "  {part} = {resize} i{width} {part}.low to i64").unwrap();
        words[3 - word as usize] = part;
    }
    text + &format!(
        "  call i32 (ptr, ...) @printf(ptr @format, i64 {})\n",
        words.join(", i64 ")
    )
}

/// A random argument, as text and as a value.
fn argument(rng: &mut Rng, ty: Ty) -> (String, Val) {
    let lanes: Vec<Int> = (0..ty.lanes.unwrap_or(1))
        .map(|_| random_bits(rng, ty))
        .collect();
    let mut literals = lanes.iter().map(|lane| ty.literal(lane));
    let extension = if ty.is_int() && ty.lanes.is_none() {
        " zeroext"
    } else {
        ""
    };
    let text = format!(
        "{ty}{extension} {}",
        ty.spell(&mut || literals.next().unwrap())
    );
    let mut values = lanes.into_iter().map(Val::Bits);
    (
        text,
        if ty.lanes.is_some() {
            Val::Parts(values.collect())
        } else {
            values.next().unwrap()
        },
    )
}

//! Runs both versions of one function on input after input.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::compare::{Difference, compare};
use super::inputs::{self, Parameter};
use super::{Counterexample, Options};
use crate::arith::Int;
use crate::interp::{Invention, Machine, Program, Run, Setup, Shape, Stop, Val, World};
use crate::ir::{Body, GlobalId, Value};
use crate::print::Excerpts;

/// A difference counts only if it is the same under each of these other variations.
const CONFIRMATIONS: u64 = 4;
/// One function may use this many times the fuel of one run, over its seeded inputs.
const FUEL_PER_FUNCTION: u64 = 10;
/// And this many times, to try every input or to get through a whole program.
const FUEL_FOR_ALL_INPUTS: u64 = 200;
/// How much of the memory that a counterexample read is listed.
const LISTED_INVENTIONS: usize = 24;

/// The two versions of a function.
pub(super) struct Pair<'p> {
    original: Version<'p>,
    optimized: Version<'p>,
    parameters: Vec<Parameter>,
    result: Rc<Shape>,
    hints: Vec<Int>,
}

struct Version<'p> {
    program: &'p Program<'p>,
    function: GlobalId,
    body: &'p Body,
}

pub(super) enum Finding {
    Agreed {
        inputs: u64,
        exhaustive: bool,
    },
    Differed {
        counterexample: Counterexample,
        functions_entered: usize,
    },
    /// No input settled anything, mostly for this reason.
    Undecided(String),
}

/// How the inputs so far have gone.
#[derive(Default)]
struct Tally {
    agreed: u64,
    undefined: BTreeMap<&'static str, u64>,
    gave_up: BTreeMap<String, u64>,
    fuel_used: u64,
    /// Whether a run used more than its arguments.
    asked_world: bool,
}

impl<'p> Pair<'p> {
    /// The error says why the function cannot be compared.
    pub fn new(
        original: &'p Program<'p>,
        optimized: &'p Program<'p>,
        function: GlobalId,
    ) -> Result<Self, String> {
        let counterpart = optimized.global_at(original.address_of(function));
        let version = |program: &'p Program<'p>, function: Option<GlobalId>| {
            Some(Version {
                program,
                function: function?,
                body: program.module[function?].body()?,
            })
        };
        let (Some(original), Some(optimized)) = (
            version(original, Some(function)),
            version(optimized, counterpart),
        ) else {
            return Err("is not defined in the second module".into());
        };
        if original
            .program
            .linker
            .is_movable(original.program.address_of(function))
            && original.program.module.order.len() != optimized.program.module.order.len()
        {
            return Err("has a number for a name, which may have changed".into());
        }
        let mut shapes = original.signature()?;
        if shapes != optimized.signature()? {
            return Err("has another signature in the second module".into());
        }
        let result = shapes.pop().expect("the result comes last");
        let module = original.program.module;
        let lists = module[function]
            .function()
            .map_or(&[][..], |function| &function.param_attributes);
        let parameter = |(shape, &list)| Parameter {
            shape,
            attributes: original.program.attributes(list),
        };
        let parameters = shapes.into_iter().zip(lists).map(parameter).collect();
        let hints = inputs::hints([
            (module, original.body),
            (optimized.program.module, optimized.body),
        ]);
        Ok(Pair {
            original,
            optimized,
            parameters,
            result,
            hints,
        })
    }

    /// Also adds to `reached` the functions that ran on an input that settled something.
    pub fn search(&self, options: &Options, reached: &mut FxHashSet<GlobalId>) -> Finding {
        let mut tally = Tally::default();
        let world = |index| {
            World::new(
                self.original.program.linker,
                options.seed,
                index,
                &self.hints,
            )
        };
        let narrow = inputs::total_bits(&self.parameters)
            .filter(|&bits| bits <= options.exhaustive_bits.min(32).into());
        // Seeded inputs come first: they find most faults at once, and only they include poison.
        for index in 0..options.inputs {
            let whole_program = index == 0 && self.parameters.is_empty();
            let fuel = options.fuel.saturating_mul(if whole_program {
                FUEL_FOR_ALL_INPUTS
            } else {
                1
            });
            let mut world = world(index);
            let arguments = inputs::random(
                &self.parameters,
                &mut world,
                index % 8 == 7 && index > options.inputs / 2,
            );
            if let Some(finding) = self.try_input(world, &arguments, fuel, &mut tally, reached) {
                return finding;
            }
            let repeats_itself = self.parameters.is_empty() && !tally.asked_world && index >= 8;
            if repeats_itself || tally.fuel_used / FUEL_PER_FUNCTION > options.fuel {
                break;
            }
        }
        let mut exhaustive = false;
        if let Some(bits) = narrow.filter(|_| tally.gave_up.is_empty() && !tally.asked_world) {
            exhaustive = true;
            for index in (0..1 << bits).filter(|_| bits > 0) {
                let arguments = inputs::numbered(&self.parameters, index);
                if let Some(finding) =
                    self.try_input(world(index), &arguments, options.fuel, &mut tally, reached)
                {
                    return finding;
                }
                if tally.fuel_used / FUEL_FOR_ALL_INPUTS > options.fuel {
                    exhaustive = false;
                    break;
                }
            }
        }
        tally.conclude(exhaustive)
    }

    fn try_input(
        &self,
        mut world: World<'p>,
        arguments: &[Val],
        fuel: u64,
        tally: &mut Tally,
        reached: &mut FxHashSet<GlobalId>,
    ) -> Option<Finding> {
        let setup = Setup { fuel, variation: 0 };
        let (original, verdict) = self.run_both(&mut world, arguments, setup);
        tally.fuel_used += original.fuel_used;
        tally.asked_world |= !world.inventions.is_empty() || !original.calls.is_empty();
        let stop = match verdict {
            Ok(None) => {
                tally.agreed += 1;
                reached.extend(original.entered);
                return None;
            }
            Ok(Some(difference)) if self.confirm(&mut world, arguments, setup, &difference) => {
                let counterexample = self.counterexample(&world, arguments, difference);
                let functions_entered = original.entered.len();
                reached.extend(original.entered);
                return Some(Finding::Differed {
                    counterexample,
                    functions_entered,
                });
            }
            Ok(Some(_)) => {
                Stop::GaveUp("depends on the addresses of its locals, or on aliasing".into())
            }
            Err(stop) => stop,
        };
        match stop {
            Stop::Undefined(reason) => *tally.undefined.entry(reason).or_default() += 1,
            Stop::GaveUp(reason) => *tally.gave_up.entry(reason.into_owned()).or_default() += 1,
            Stop::NoReturn => unreachable!("a run that ends so is compared"),
        }
        None
    }

    /// The original's run, and the difference from it or what kept the two from being compared.
    fn run_both(
        &self,
        world: &mut World<'p>,
        arguments: &[Val],
        setup: Setup,
    ) -> (Run<'p>, Result<Option<Difference>, Stop>) {
        let original = Machine::run(
            self.original.program,
            world,
            self.original.function,
            arguments,
            setup,
        );
        if let Err(stop @ (Stop::Undefined(_) | Stop::GaveUp(_))) = &original.result {
            let stop = stop.clone();
            return (original, Err(stop));
        }
        // Optimized code can take more steps, as when a library call is expanded.
        let setup = Setup {
            fuel: original
                .fuel_used
                .saturating_mul(4)
                .saturating_add(setup.fuel),
            ..setup
        };
        let optimized = Machine::run(
            self.optimized.program,
            world,
            self.optimized.function,
            arguments,
            setup,
        );
        let verdict = compare(&original, &optimized, &self.result, world);
        (original, verdict)
    }

    fn confirm(
        &self,
        world: &mut World<'p>,
        arguments: &[Val],
        setup: Setup,
        difference: &Difference,
    ) -> bool {
        (1..=CONFIRMATIONS).all(|variation| {
            let (_, verdict) = self.run_both(world, arguments, Setup { variation, ..setup });
            matches!(verdict, Ok(Some(again)) if again.before == difference.before)
        })
    }

    fn counterexample(
        &self,
        world: &World,
        arguments: &[Val],
        difference: Difference,
    ) -> Counterexample {
        let (module, linker) = (self.original.program.module, self.original.program.linker);
        let mut excerpts = Excerpts::new(module, self.original.body);
        let mut inputs = Vec::new();
        for (index, (Parameter { shape, .. }, value)) in
            self.parameters.iter().zip(arguments).enumerate()
        {
            inputs.push(format!(
                "{} = {}",
                excerpts.value(Value::Argument(index as u32)),
                linker.describe(shape, value)
            ));
        }
        for (invention, shape, value) in world.inventions.iter().take(LISTED_INVENTIONS) {
            let source = match invention {
                Invention::Memory(origin) if origin.call == 0 => {
                    format!("at {}", linker.describe_address(origin.place))
                }
                Invention::Memory(origin) => format!("written by external call {}", origin.call),
                Invention::Result { callee } => {
                    format!("from {}", linker.describe_address(*callee))
                }
            };
            inputs.push(format!(
                "{shape} {source} = {}",
                linker.describe(shape, value)
            ));
        }
        if let Some(more @ 1..) = world.inventions.len().checked_sub(LISTED_INVENTIONS) {
            inputs.push(format!("and {more} more from memory and calls"));
        }
        let Difference { before, after } = difference;
        Counterexample {
            function: module.global_name(self.original.function),
            inputs,
            before,
            after,
        }
    }
}

impl Version<'_> {
    /// The shapes of the parameters, then of the result.
    fn signature(&self) -> Result<Vec<Rc<Shape>>, String> {
        let module = self.program.module;
        let signature = module
            .types
            .signature(module[self.function].value_type)
            .expect("a function has one");
        let shape = |&ty| {
            self.program
                .shape(ty)
                .cloned()
                .map_err(|_| format!("uses the type {}", module.type_text(ty)))
        };
        signature
            .params
            .iter()
            .chain([&signature.result])
            .map(shape)
            .collect()
    }
}

impl Tally {
    fn conclude(self, exhaustive: bool) -> Finding {
        if self.agreed > 0 {
            return Finding::Agreed {
                inputs: self.agreed,
                exhaustive: exhaustive && self.gave_up.is_empty() && !self.asked_world,
            };
        }
        let gave_up = self
            .gave_up
            .into_iter()
            .max_by_key(|(_, count)| *count)
            .map(|(reason, _)| reason);
        let undefined = self.undefined.into_iter().max_by_key(|(_, count)| *count);
        let undefined = undefined
            .map(|(reason, _)| format!("has undefined behaviour on every input tried: {reason}"));
        Finding::Undecided(
            gave_up
                .or(undefined)
                .unwrap_or_else(|| "was given no inputs".into()),
        )
    }
}

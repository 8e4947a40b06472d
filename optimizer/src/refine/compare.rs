//! Decides whether one run refines another: the same external calls, result and memory.
//!
//! Locals may be moved, merged or replaced by constants, so a pointer to one is compared by what
//! it points to rather than by its address.

use rustc_hash::FxHashSet;

use crate::interp::{
    Byte, Cell, ExternalCall, Linker, Memory, Object, REACH, Region, Run, Shape, Stop, Val, World,
};
use crate::print::Excerpts;

/// How much of a movable object is compared.
const MAX_CONTENTS: u64 = 4096;
/// How many bytes of differing memory are shown.
const SHOWN_BYTES: u64 = 8;

/// What each version does, each as a phrase that starts with a verb.
pub(super) struct Difference {
    pub before: String,
    pub after: String,
}

/// Why a comparison stopped early.
enum Halt {
    Differ(Difference),
    Unsure(Stop),
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Halt {
        Halt::Unsure(stop)
    }
}

fn differ(before: String, after: String) -> Result<(), Halt> {
    Err(Halt::Differ(Difference { before, after }))
}

/// `before` must have returned, or have ended in a call that does not.
pub(super) fn compare(
    before: &Run,
    after: &Run,
    result: &Shape,
    world: &mut World,
) -> Result<Option<Difference>, Stop> {
    match compare_runs(before, after, result, world) {
        Ok(()) => Ok(None),
        Err(Halt::Differ(difference)) => Ok(Some(difference)),
        Err(Halt::Unsure(stop)) => Err(stop),
    }
}

fn compare_runs(before: &Run, after: &Run, result: &Shape, world: &mut World) -> Result<(), Halt> {
    let linker = before.memory.program.linker;
    if let Err(stop @ Stop::GaveUp(_)) = &after.result {
        return Err(stop.clone().into());
    }
    let differ_at = |step| {
        differ(
            describe_step(before, step, result),
            describe_step(after, step, result),
        )
    };
    for (step, (expected, actual)) in before.calls.iter().zip(&after.calls).enumerate() {
        let mut comparison = Comparison::new(
            &expected.memory,
            &actual.memory,
            world,
            expected.reads_anything,
        );
        if !comparison.same_call(expected, actual) {
            return differ_at(step);
        }
        comparison.moment = Some((step, expected.callee));
        if expected.reads_anything {
            comparison.written_objects(&|address| {
                linker
                    .symbol_at(address)
                    .is_some_and(|symbol| !symbol.local)
            })?;
        }
        comparison.follow_pointers()?;
    }
    let step = before.calls.len().min(after.calls.len());
    let mut comparison = Comparison::new(&before.memory, &after.memory, world, true);
    match (&before.result, &after.result) {
        // Whatever follows a call that never returns does not happen.
        (Err(_), _) if step == before.calls.len() => Ok(()),
        (Ok(expected), Ok(actual))
            if before.calls.len() == after.calls.len()
                && comparison.same_value(result, expected, actual, u64::MAX) =>
        {
            comparison.written_objects(&|_| true)?;
            comparison.follow_pointers()
        }
        _ => differ_at(step),
    }
}

/// The external call with this index, or else how the run ended.
fn describe_step(run: &Run, step: usize, result: &Shape) -> String {
    let (module, linker) = (run.memory.program.module, run.memory.program.linker);
    let typed = |shape: &Shape, value| format!("{shape} {}", linker.describe(shape, value));
    match (run.calls.get(step), &run.result) {
        (Some(call), _) => {
            let arguments: Vec<String> = call
                .arguments
                .iter()
                .map(|argument| typed(argument.shape, &argument.value))
                .collect();
            format!(
                "calls {}({}) as external call {}",
                linker.describe_address(call.callee),
                arguments.join(", "),
                step + 1
            )
        }
        (None, Ok(value)) if value.parts().is_empty() => "returns".into(),
        (None, Ok(value)) => format!("returns {}", typed(result, value)),
        (None, Err(Stop::Undefined(reason))) => {
            let place = run.position.and_then(|(function, inst)| {
                let text = Excerpts::new(module, module[function].body()?).instruction(inst);
                Some(format!(
                    ", at `{}` in @{}",
                    text.trim(),
                    module.global_name(function)
                ))
            });
            format!(
                "has undefined behaviour: {reason}{}",
                place.unwrap_or_default()
            )
        }
        (None, Err(_)) => "does not return".into(),
    }
}

/// Compares the two runs at one moment.
struct Comparison<'a, 'w> {
    linker: &'a Linker,
    before: &'a Memory<'a>,
    after: &'a Memory<'a>,
    world: &'a mut World<'w>,
    /// The index and callee of the external call, unless the function is returning.
    moment: Option<(usize, u64)>,
    /// Whether pointers found in memory lead to more that must match.
    transitive: bool,
    /// Pointers from the two runs, and how many of the bytes behind them must match.
    pending: Vec<(u64, u64, u64)>,
    seen: FxHashSet<(u64, u64)>,
}

impl<'a, 'w> Comparison<'a, 'w> {
    fn new(
        before: &'a Memory<'a>,
        after: &'a Memory<'a>,
        world: &'a mut World<'w>,
        transitive: bool,
    ) -> Self {
        let linker = before.program.linker;
        Comparison {
            linker,
            before,
            after,
            world,
            moment: None,
            transitive,
            pending: Vec::new(),
            seen: FxHashSet::default(),
        }
    }

    fn same_call(&mut self, expected: &ExternalCall, actual: &ExternalCall) -> bool {
        expected.callee == actual.callee
            && expected.arguments.len() == actual.arguments.len()
            && expected
                .arguments
                .iter()
                .zip(&actual.arguments)
                .all(|(expected, actual)| {
                    if let (true, Val::Bits(from), Val::Bits(to)) =
                        (expected.copied, &expected.value, &actual.value)
                    {
                        self.pending
                            .push((from.low_u64(), to.low_u64(), expected.readable));
                        return true;
                    }
                    expected.shape == actual.shape
                        && self.same_value(
                            expected.shape,
                            &expected.value,
                            &actual.value,
                            expected.readable,
                        )
                })
    }

    /// Also queues `readable` bytes behind each pointer in the value.
    fn same_value(&mut self, shape: &Shape, expected: &Val, actual: &Val, readable: u64) -> bool {
        match (shape, expected, actual) {
            (_, Val::Parts(expected), Val::Parts(actual)) => {
                let mut parts = expected.iter().zip(actual.iter()).enumerate();
                parts.all(|(index, (expected, actual))| {
                    self.same_value(shape.part(index), expected, actual, readable)
                })
            }
            (Shape::Pointer(_), Val::Bits(expected), Val::Bits(actual)) => {
                self.pending
                    .push((expected.low_u64(), actual.low_u64(), readable));
                expected == actual
                    || (self.linker.is_movable(expected.low_u64()) && !actual.is_zero())
            }
            // A pointer to a local that has died is as good as any other.
            (Shape::Pointer(_), Val::Bits(expected), _) if self.is_dangling(expected.low_u64()) => {
                true
            }
            _ => expected.covers(actual),
        }
    }

    fn is_dangling(&self, address: u64) -> bool {
        self.linker.space.region(address) == Region::Local
            && self.before.object(address).is_ok_and(|object| !object.live)
    }

    /// Compares what either run wrote to the objects that others can see, among those `wanted`.
    fn written_objects(&mut self, wanted: &dyn Fn(u64) -> bool) -> Result<(), Halt> {
        let mut objects = [self.before.touched(), self.after.touched()].concat();
        objects.sort_unstable();
        objects.dedup();
        for address in objects {
            let reshaped = self
                .linker
                .symbol_at(address)
                .is_some_and(|symbol| symbol.changed);
            if wanted(address)
                && !self.linker.is_movable(address)
                && !reshaped
                && !self.before.object(address)?.private
            {
                self.contents(address, address, u64::MAX)?;
            }
        }
        Ok(())
    }

    fn follow_pointers(&mut self) -> Result<(), Halt> {
        while let Some((from, to, size)) = self.pending.pop() {
            let is_code = self
                .before
                .program
                .global_at(from)
                .is_some_and(|global| self.before.program.module[global].function().is_some());
            if size > 0 && !is_code && self.seen.insert((from, to)) {
                let limit = if self.linker.is_movable(from) {
                    MAX_CONTENTS
                } else {
                    REACH
                };
                self.contents(from, to, size.min(limit))?;
            }
        }
        Ok(())
    }

    /// Compares up to `size` bytes at `from` in the original's memory with those at `to`.
    fn contents(&mut self, from: u64, to: u64, size: u64) -> Result<(), Halt> {
        let expected = self.before.object(from)?;
        if !expected.live {
            return Ok(());
        }
        let actual = self.after.object(to)?;
        let size = size.min(expected.extent.end.saturating_sub(from));
        let in_place = from == to && !self.linker.is_movable(from);
        let mut offsets: Vec<u64> = if in_place || expected.started_undefined() {
            let ours = expected
                .written_addresses()
                .map(|address| address.wrapping_sub(from));
            let theirs = actual
                .written_addresses()
                .map(|address| address.wrapping_sub(to));
            ours.chain(theirs).filter(|&offset| offset < size).collect()
        } else {
            (0..size).collect()
        };
        offsets.sort_unstable();
        offsets.dedup();
        let pointer_size = u64::from(self.linker.pointer_bits / 8).max(1);
        let mut resume = 0;
        for offset in offsets {
            let (here, there) = (from + offset, to.wrapping_add(offset));
            if offset < resume {
                continue;
            }
            if here.is_multiple_of(pointer_size)
                && self.same_movable_pointer(
                    self.pointer_in(&expected, here),
                    self.pointer_in(&actual, there),
                )
            {
                resume = offset + pointer_size;
                continue;
            }
            let (ours, theirs) = (expected.read(here), actual.read(there));
            if ours != theirs
                && !self
                    .world
                    .resolve_byte(ours)
                    .covers(self.world.resolve_byte(theirs))
            {
                let place = if in_place {
                    self.linker.describe_address(here)
                } else {
                    format!(
                        "offset {offset} from a pointer to {}",
                        self.linker.describe_address(from)
                    )
                };
                let count = SHOWN_BYTES.min(size - offset);
                return differ(
                    self.describe_bytes(&expected, here, count, &place),
                    self.describe_bytes(&actual, there, count, &place),
                );
            }
        }
        Ok(())
    }

    fn pointer_in(&self, object: &Object, address: u64) -> Option<u64> {
        let byte = |offset| match object.read(address.wrapping_add(offset)) {
            Cell::Byte(byte) => Some(byte),
            Cell::Foreign(_) => None,
        };
        let shape = Shape::Pointer(self.linker.pointer_bits);
        let bytes: Vec<Byte> = (0..shape.store_size()).map(byte).collect::<Option<_>>()?;
        Some(self.linker.codec.decode(&shape, &bytes).bits()?.low_u64())
    }

    /// Whether the original stored a pointer to a movable object, and the other run a fitting one.
    fn same_movable_pointer(&mut self, expected: Option<u64>, actual: Option<u64>) -> bool {
        let Some(from) = expected.filter(|&address| self.linker.is_movable(address)) else {
            return false;
        };
        if self.is_dangling(from) {
            return true;
        }
        // It could be a number that happens to look like an address.
        let inside = self
            .before
            .extent(from)
            .is_some_and(|extent| (extent.start..=extent.end).contains(&from));
        let Some(to) = actual.filter(|&address| inside && address != 0) else {
            return false;
        };
        if self.transitive {
            self.pending.push((from, to, u64::MAX));
        }
        true
    }

    fn describe_bytes(&mut self, object: &Object, address: u64, count: u64, place: &str) -> String {
        let cells = (0..count).map(|offset| object.read(address.wrapping_add(offset)));
        let bytes = cells.map(|cell| match self.world.resolve_byte(cell) {
            Byte { poison: 1.., .. } => "poison".to_owned(),
            Byte { unknown: 0xff, .. } => "undef".to_owned(),
            Byte { value, .. } => format!("{value:02x}"),
        });
        let bytes = bytes.collect::<Vec<_>>().join(" ");
        match self.moment {
            Some((step, callee)) => format!(
                "has the bytes {bytes} at {place} when it calls {} as external call {}",
                self.linker.describe_address(callee),
                step + 1
            ),
            None => format!("returns with the bytes {bytes} at {place}"),
        }
    }
}

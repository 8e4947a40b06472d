//! Notices when an invented input may break a promise about aliasing: `!tbaa`, `!noalias` scopes
//! or `!invariant.load`. The original then has undefined behaviour, and a difference proves nothing.

use rustc_hash::{FxHashMap, FxHashSet};

use super::access::Place;
use super::{Machine, Program, Step, give_up};
use crate::ir::Symbol;

/// By address, the attachments of each access since the start, and whether it wrote.
#[derive(Default)]
pub(super) struct AliasLog {
    accesses: FxHashMap<u64, Vec<(Symbol, bool)>>,
    compatible: FxHashSet<(Symbol, Symbol)>,
}

/// Type trees are shallow; this only stops a malformed one that goes in a circle.
const MAX_TYPE_DEPTH: usize = 64;

impl Machine<'_, '_> {
    pub(super) fn check_aliasing(&mut self, place: Place, size: u64, writes: bool) -> Step<()> {
        let Some(log) = &mut self.alias_log else {
            return Ok(());
        };
        let ours = place.attachments;
        for address in place.address..place.address + size {
            let earlier = log.accesses.entry(address).or_default();
            for &(theirs, wrote) in earlier.iter() {
                if (writes || wrote)
                    && log.compatible.insert((ours, theirs))
                    && promise_no_overlap(self.program, ours, theirs)
                {
                    return give_up("may break a promise about aliasing");
                }
            }
            if !earlier.contains(&(ours, writes)) {
                earlier.push((ours, writes));
            }
        }
        Ok(())
    }
}

fn promise_no_overlap(program: &Program, a: Symbol, b: Symbol) -> bool {
    let (first, second) = (program.attributes(a), program.attributes(b));
    let by_type = match (&first.tbaa, &second.tbaa) {
        (Some(first), Some(second)) => {
            !may_contain(program, first, second) && !may_contain(program, second, first)
        }
        _ => false,
    };
    by_type
        || first.invariant
        || second.invariant
        || excludes_scope(program, a, b)
        || excludes_scope(program, b, a)
}

/// Whether an access tagged `outer` is sure to be allowed to touch what `inner` does. A tag is
/// `!{base type, access type, offset}`, and a scalar type is `!{name, parent, ...}`.
fn may_contain(program: &Program, outer: &str, inner: &str) -> bool {
    let field = |node, index| {
        program
            .reader
            .node(node)
            .rsplit('"')
            .next()?
            .split(',')
            .nth(index)
            .map(str::trim)
    };
    let plain = field(outer, 0) == field(outer, 1);
    let ancestors = std::iter::successors(field(inner, 1), |&ty| field(ty, 1));
    outer == inner
        || (plain
            && ancestors
                .take(MAX_TYPE_DEPTH)
                .any(|ty| Some(ty) == field(outer, 1)))
}

fn excludes_scope(program: &Program, excluder: Symbol, member: Symbol) -> bool {
    let scopes = |list, wanted: &str| -> Vec<&str> {
        let nodes = program
            .module
            .attachments(list)
            .into_iter()
            .filter(|(kind, _)| *kind == wanted);
        nodes
            .flat_map(|(_, node)| program.reader.node(node).split(','))
            .map(str::trim)
            .collect()
    };
    let excluded = scopes(excluder, "!noalias");
    scopes(member, "!alias.scope")
        .iter()
        .any(|scope| excluded.contains(scope))
}

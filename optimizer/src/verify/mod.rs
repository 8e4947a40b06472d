//! Checks that a module is well formed, and complains in LLVM's words.
//!
//! - Every block ends in its one terminator, and nothing branches to the entry.
//! - Phis come first, with one entry for each incoming edge.
//! - Exception pads come next, and are reached only by unwinding.
//! - Operand and result types agree ([`Module::check_types`]), as do returns and arguments.
//! - Every definition dominates its uses.
//! - Nothing refers to a removed instruction, block or global.
//!
//! Attributes, metadata and the signatures of intrinsics are not checked.

mod function;
mod references;

use std::fmt;

use crate::ir::{GlobalId, GlobalKind, Module};
use references::References;

/// What is wrong with one global. Displays as LLVM's verifier prints it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Broken {
    pub global: GlobalId,
    /// Each is a sentence, then a line for each value involved.
    pub complaints: Vec<String>,
    /// The function's name, if the global is one.
    pub function: Option<String>,
}

/// Checks every global, and reports the first broken one.
pub fn verify(module: &Module) -> Result<(), Broken> {
    let mut references = References::new(module);
    module
        .order
        .iter()
        .try_for_each(|&global| check(module, global, &mut references))
}

/// Checks one function or variable.
pub fn verify_global(module: &Module, global: GlobalId) -> Result<(), Broken> {
    check(module, global, &mut References::new(module))
}

fn check(module: &Module, id: GlobalId, references: &mut References) -> Result<(), Broken> {
    let global = &module[id];
    let constants = match &global.kind {
        GlobalKind::Variable { initializer, .. } => [*initializer, None, None],
        GlobalKind::Alias { target } | GlobalKind::IFunc { resolver: target } => {
            [Some(*target), None, None]
        }
        GlobalKind::Function(function) => {
            [function.prefix, function.prologue, function.personality]
        }
    };
    let mut complaints = function::check(module, global, references);
    let mut complain =
        |complaint| complaints.push(format!("{complaint}\n@{}", module.global_name(id)));
    if !constants
        .into_iter()
        .flatten()
        .all(|constant| references.are_present(constant))
    {
        complain(references::COMPLAINT);
    }
    if let GlobalKind::Variable {
        initializer: Some(initializer),
        ..
    } = global.kind
        && module.constants.type_of(initializer) != global.value_type
    {
        complain("Global variable initializer type does not match global variable type!");
    }
    if complaints.is_empty() {
        return Ok(());
    }
    Err(Broken {
        global: id,
        complaints,
        function: global.function().map(|_| module.global_name(id)),
    })
}

impl fmt::Display for Broken {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.complaints.join("\n"))?;
        self.function
            .iter()
            .try_for_each(|name| write!(f, "\nin function {name}"))
    }
}

impl std::error::Error for Broken {}

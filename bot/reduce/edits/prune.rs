//! Drops the declarations, types, comdats, attribute groups and metadata that nothing mentions.

use std::mem::take;

use firstbad_optimizer::ir::{ConstId, Constant, GlobalId, GlobalKind, Module, Name, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

use super::globals::is_definition;

pub fn prune(module: &mut Module) {
    let definitions = (module.order.iter().copied()).filter(|&id| is_definition(module, id));
    let mut kept = references(module, definitions.clone());
    kept.extend(definitions);
    module.order.retain(|global| kept.contains(global));
    prune_comdats(module);
    prune_tables(module);
}

/// The globals that the definitions of `users` mention.
pub(super) fn references(
    module: &Module,
    users: impl IntoIterator<Item = GlobalId>,
) -> FxHashSet<GlobalId> {
    let constants = users
        .into_iter()
        .flat_map(|user| constants_of(module, user));
    globals_in(module, constants.collect())
}

/// Every use of a constant in a global's definition.
pub(super) fn constants_of(module: &Module, global: GlobalId) -> Vec<ConstId> {
    match &module[global].kind {
        GlobalKind::Variable { initializer, .. } => Vec::from_iter(*initializer),
        GlobalKind::Alias { target } | GlobalKind::IFunc { resolver: target } => vec![*target],
        GlobalKind::Function(function) => {
            let operands = (function.body.iter())
                .flat_map(|body| body.all_insts().flat_map(|inst| &body[inst].operands))
                .map(|operand| operand.as_const());
            let extras = [function.prefix, function.prologue, function.personality];
            operands.chain(extras).flatten().collect()
        }
    }
}

pub(super) fn globals_in(module: &Module, mut pending: Vec<ConstId>) -> FxHashSet<GlobalId> {
    let (mut globals, mut seen) = (FxHashSet::default(), FxHashSet::default());
    while let Some(constant) = pending.pop() {
        match &module.constants[constant] {
            &Constant::Global(global)
            | &Constant::BlockAddress {
                function: global, ..
            } => _ = globals.insert(global),
            whole if !whole.operands().is_empty() && seen.insert(constant) => {
                pending.extend(whole.operands());
            }
            _ => {}
        }
    }
    globals
}

fn prune_comdats(module: &mut Module) {
    if module.comdats.is_empty() {
        return;
    }
    let comdat_of = |&global: &GlobalId| match module.attribute(module[global].trailing, "comdat") {
        Some("") => Some(format!("${}", module.global_name(global))),
        named => named.map(str::to_owned),
    };
    let used: FxHashSet<String> = module.order.iter().filter_map(comdat_of).collect();
    module.comdats.retain(|line| {
        let name = line.rsplit_once('=').map(|(name, _)| name.trim_end());
        name.is_none_or(|name| used.contains(name))
    });
}

/// Attributes and metadata are held as text, so what is in use is read off the printed module.
fn prune_tables(module: &mut Module) {
    let mut types = take(&mut module.types.definitions);
    let mut groups = take(&mut module.attribute_groups);
    let mut metadata = take(&mut module.metadata);
    let code = module.to_string();

    let type_texts: Vec<(String, String)> = (types.iter())
        .map(|&named| {
            let body = module.types.body(named).map(|body| module.type_text(body));
            (module.type_text(named), body.unwrap_or_default())
        })
        .collect();
    let mut unseen: FxHashMap<Mention, &str> = (type_texts.iter())
        .map(|(name, body)| (Mention::Type(name), body.as_str()))
        .collect();
    let group_text = |(&number, &list): (&u32, &Symbol)| (number, &module.symbols[list]);
    unseen.extend((groups.iter().map(group_text)).map(|(n, text)| (Mention::Group(n), text)));
    let mut pending = vec![code.as_str()];
    for definition in &metadata {
        match definition.name {
            Name::Number(number) => _ = unseen.insert(Mention::Node(number), &definition.text),
            _ => pending.push(&definition.text),
        }
    }
    while let Some(text) = pending.pop().filter(|_| !unseen.is_empty()) {
        pending.extend(mentions(text).filter_map(|mention| unseen.remove(&mention)));
    }

    let mut type_names = type_texts.iter().map(|(name, _)| Mention::Type(name));
    types.retain(|_| {
        type_names
            .next()
            .is_some_and(|ty| !unseen.contains_key(&ty))
    });
    let unused: FxHashSet<Mention> = unseen.keys().filter_map(Mention::numbered).collect();
    groups.retain(|&number, _| !unused.contains(&Mention::Group(number)));
    metadata.retain(|definition| {
        !matches!(definition.name, Name::Number(number) if unused.contains(&Mention::Node(number)))
    });
    module.types.definitions = types;
    (module.attribute_groups, module.metadata) = (groups, metadata);
}

#[derive(PartialEq, Eq, Hash)]
enum Mention<'a> {
    /// With its `%`.
    Type(&'a str),
    Group(u32),
    Node(u32),
}

impl Mention<'_> {
    fn numbered(&self) -> Option<Mention<'static>> {
        match *self {
            Mention::Type(_) => None,
            Mention::Group(number) => Some(Mention::Group(number)),
            Mention::Node(number) => Some(Mention::Node(number)),
        }
    }
}

/// Also finds values' names, and what only looks like a mention inside a string. That at worst
/// keeps something unused.
fn mentions(text: &str) -> impl Iterator<Item = Mention<'_>> {
    memchr::memchr3_iter(b'%', b'#', b'!', text.as_bytes()).filter_map(|at| {
        let rest = &text[at + 1..];
        let length = match rest.strip_prefix('"') {
            Some(quoted) => quoted.find('"')? + 2,
            None => (rest.bytes())
                .take_while(|byte| byte.is_ascii_alphanumeric() || b"-$._".contains(byte))
                .count(),
        };
        match text.as_bytes()[at] {
            b'%' => Some(Mention::Type(&text[at..=at + length])),
            b'#' => rest[..length].parse().ok().map(Mention::Group),
            _ => rest[..length].parse().ok().map(Mention::Node),
        }
    })
}

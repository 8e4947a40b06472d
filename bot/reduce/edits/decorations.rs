//! Removes attributes, linkage, metadata, flags and the module's header.
//!
//! An attribute goes from the whole module at once, so that calls and callees keep agreeing.

use std::collections::BTreeSet;

use firstbad_optimizer::ir::{
    DataLayout, Flags, GlobalId, GlobalKind, Instruction, Module, Name, Op, Symbol,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Edits;

/// Without these, what they stand on is malformed or has another type.
#[rustfmt::skip]
const NEEDED: [&str; 6] = [
    "addrspace", "external", "extern_weak", "appending", "elementtype", "immarg",
];

const DEBUG_LOCATION: &str = "!dbg";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Decoration {
    /// An attribute, a keyword, a kind of attachment, or named metadata.
    Word(String),
    SourceName,
    InlineAsm,
    Personalities,
    Flags,
    DataLayout,
}

pub fn all(module: &Module) -> Edits {
    let mut lists = FxHashSet::default();
    map_lists(&mut module.clone(), |_, list| {
        lists.insert(list);
        list
    });
    let words = lists.into_iter().flat_map(|list| module.attributes(list));
    let mut words: BTreeSet<String> = words.map(|(name, _)| name.to_owned()).collect();
    words.extend((module.metadata.iter()).filter_map(|each| named_metadata(module, each.name)));
    words.retain(|word| !NEEDED.contains(&word.as_str()));
    let others = [
        Decoration::SourceName,
        Decoration::InlineAsm,
        Decoration::Personalities,
        Decoration::Flags,
        Decoration::DataLayout,
    ];
    let all = words.into_iter().map(Decoration::Word).chain(others);
    Edits::of(all.collect(), remove)
}

fn remove(module: &mut Module, chosen: &[Decoration]) {
    let mut words = FxHashSet::default();
    for decoration in chosen {
        match decoration {
            Decoration::Word(word) => _ = words.insert(word.as_str()),
            Decoration::SourceName => module.source_filename = None,
            Decoration::InlineAsm => module.inline_asm.clear(),
            Decoration::Personalities => remove_personalities(module),
            Decoration::Flags => edit_instructions(module, |_, inst| {
                inst.flags = Flags::NONE;
                true
            }),
            Decoration::DataLayout => module.types.set_data_layout(DataLayout::default()),
        }
    }
    if words.contains(DEBUG_LOCATION) {
        edit_instructions(module, |module, inst| !describes_a_variable(module, inst));
    }
    let mut metadata = std::mem::take(&mut module.metadata);
    metadata.retain(|each| {
        named_metadata(module, each.name).is_none_or(|name| !words.contains(name.as_str()))
    });
    module.metadata = metadata;

    let mut groups = std::mem::take(&mut module.attribute_groups);
    for list in groups.values_mut() {
        *list = module.without_attributes(*list, &|name| words.contains(name));
    }
    groups.retain(|_, list| *list != Symbol::EMPTY);
    let is_unwanted = |name: &str| match name.strip_prefix('#').map(str::parse) {
        Some(Ok(group)) => !groups.contains_key(&group),
        _ => words.contains(name),
    };
    let mut stripped = FxHashMap::default();
    map_lists(module, |module, list| {
        *(stripped.entry(list)).or_insert_with(|| module.without_attributes(list, &is_unwanted))
    });
    module.attribute_groups = groups;
}

fn named_metadata(module: &Module, name: Name) -> Option<String> {
    match name {
        Name::Text(text) => Some(format!("!{}", &module.symbols[text])),
        _ => None,
    }
}

fn describes_a_variable(module: &Module, inst: &Instruction) -> bool {
    let is_intrinsic = |callee| module.global_name(callee).starts_with("llvm.dbg.");
    matches!(inst.op, Op::DebugRecord(_)) || module.callee(inst).is_some_and(is_intrinsic)
}

/// From the functions that handle no exceptions.
fn remove_personalities(module: &mut Module) {
    for global in module.order.clone() {
        if let Some(function) = module[global].function_mut()
            && let Some(body) = &function.body
            && !(body.all_insts())
                .any(|inst| body[inst].op.is_exception_pad() || body[inst].op == Op::Resume)
        {
            function.personality = None;
        }
    }
}

/// Passes every list of attributes or attachments through `map`.
fn map_lists(module: &mut Module, mut map: impl FnMut(&mut Module, Symbol) -> Symbol) {
    for global in module.order.clone() {
        let mut lists: Vec<Symbol> = lists_of(module, global).map(|list| *list).collect();
        lists.iter_mut().for_each(|list| *list = map(module, *list));
        (lists_of(module, global).zip(lists)).for_each(|(place, list)| *place = list);
    }
    edit_instructions(module, |module, inst| {
        inst.attachments = map(module, inst.attachments);
        if let Op::Call(call) = &mut inst.op {
            let call = &mut **call;
            let lists = [&mut call.leading, &mut call.trailing].into_iter();
            (lists.chain(&mut call.argument_attributes))
                .for_each(|list| *list = map(module, *list));
        }
        true
    });
}

fn lists_of(module: &mut Module, id: GlobalId) -> impl Iterator<Item = &mut Symbol> {
    let global = &mut module[id];
    let mut lists = vec![&mut global.leading, &mut global.trailing];
    if let GlobalKind::Function(function) = &mut global.kind {
        lists.push(&mut function.attachments);
        lists.extend(&mut function.param_attributes);
    }
    lists.into_iter()
}

/// `edit` says whether the instruction stays. One that goes must have no users.
fn edit_instructions(
    module: &mut Module,
    mut edit: impl FnMut(&mut Module, &mut Instruction) -> bool,
) {
    for global in module.order.clone() {
        let Some(mut body) = module[global].function_mut().and_then(|f| f.body.take()) else {
            continue;
        };
        for inst in body.all_insts().collect::<Vec<_>>() {
            if !edit(module, &mut body[inst]) {
                body.unlink(inst);
            }
        }
        if let Some(function) = module[global].function_mut() {
            function.body = Some(body);
        }
    }
}

//! A module: its globals, and the tables that their ids point into.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use super::ids::id_type;
use super::{Access, Body, ConstId, Constants, Name, Op, Symbol, Symbols, Type, Types, Value};

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub symbols: Symbols,
    pub types: Types,
    pub constants: Constants,
    pub dialect: Dialect,
    /// This and the next two are as written between their quotes.
    pub source_filename: Option<String>,
    pub triple: Option<String>,
    pub inline_asm: Vec<String>,
    /// Whole lines, such as `$f = comdat any`.
    pub comdats: Vec<String>,
    /// The globals that are part of the module. Take one out of here to remove it.
    pub order: Vec<GlobalId>,
    /// The text between the braces of each `attributes #N`.
    pub attribute_groups: BTreeMap<u32, Symbol>,
    pub metadata: Vec<MetadataDefinition>,
    globals: Vec<Global>,
}

/// The spellings that differ between LLVM releases, as the source had them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dialect {
    /// `i8*` rather than `ptr`.
    pub typed_pointers: bool,
    /// `splat (i8 1)` rather than `<i8 1, i8 1>`.
    pub splats: bool,
}

id_type! {
    /// A function, variable or alias in a [`Module`].
    GlobalId
}

#[derive(Clone, Debug)]
pub struct Global {
    pub name: Name,
    /// The type of its address.
    pub ty: Type,
    /// The type of its contents; a function's signature.
    pub value_type: Type,
    /// Linkage, visibility and the like; for a function also its convention and return attributes.
    pub leading: Symbol,
    /// Section, comdat, alignment and the like; for a function also its attributes.
    pub trailing: Symbol,
    pub kind: GlobalKind,
}

#[derive(Clone, Debug)]
pub enum GlobalKind {
    Variable {
        constant: bool,
        initializer: Option<ConstId>,
    },
    Alias {
        target: ConstId,
    },
    IFunc {
        resolver: ConstId,
    },
    Function(Box<Function>),
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    /// One list for each parameter of the signature.
    pub param_attributes: Vec<Symbol>,
    pub prefix: Option<ConstId>,
    pub prologue: Option<ConstId>,
    pub personality: Option<ConstId>,
    /// Such as `!dbg !7 !prof !8`.
    pub attachments: Symbol,
    /// An intrinsic that the source calls without declaring, as LLVM 18 and later allow.
    /// It is not printed.
    pub is_implicit: bool,
    /// Absent in a declaration.
    pub body: Option<Body>,
}

impl Global {
    pub fn function(&self) -> Option<&Function> {
        match &self.kind {
            GlobalKind::Function(function) => Some(function),
            _ => None,
        }
    }

    pub fn function_mut(&mut self) -> Option<&mut Function> {
        match &mut self.kind {
            GlobalKind::Function(function) => Some(function),
            _ => None,
        }
    }

    pub fn body(&self) -> Option<&Body> {
        self.function()?.body.as_ref()
    }
}

/// `!name = ...` or `!7 = ...`, held as text.
#[derive(Clone, Debug)]
pub struct MetadataDefinition {
    pub name: Name,
    /// What follows the `=`, with the names of globals cut out.
    pub text: Box<str>,
    /// Where in `text` each global goes. One that was removed prints as `undef`.
    pub globals: Vec<(usize, GlobalId)>,
}

impl Module {
    /// Makes a global that is not yet in [`Module::order`].
    pub fn create_global(&mut self, global: Global) -> GlobalId {
        self.globals.push(global);
        GlobalId::at(self.globals.len() - 1)
    }

    /// The length of a table indexed by [`GlobalId::index`].
    pub fn global_capacity(&self) -> usize {
        self.globals.len()
    }

    /// Finds a global by its name, without the `@`.
    pub fn find_global(&self, name: &str) -> Option<GlobalId> {
        let name = match name.parse() {
            Ok(number) => Name::Number(number),
            Err(_) => Name::Text(self.symbols.find(name)?),
        };
        self.order
            .iter()
            .copied()
            .find(|&global| self[global].name == name)
    }

    /// The name or number that a global had in the source, without the `@`.
    pub fn global_name(&self, global: GlobalId) -> String {
        match self[global].name {
            Name::Text(text) => self.symbols[text].to_owned(),
            Name::Number(number) => number.to_string(),
            Name::Unnamed => String::new(),
        }
    }

    /// The functions that have a body, in order.
    pub fn definitions(&self) -> impl Iterator<Item = (GlobalId, &Body)> {
        self.order
            .iter()
            .filter_map(|&global| Some((global, self[global].body()?)))
    }

    #[inline]
    pub fn type_of(&self, body: &Body, value: Value) -> Type {
        match value {
            Value::Inst(inst) => body[inst].ty,
            Value::Argument(index) => body.arguments[index as usize].ty,
            Value::Const(constant) => self.constants.type_of(constant),
            Value::Metadata(_) => Type::METADATA,
        }
    }

    /// Spells out the alignment of each load and store that leaves it to the data layout.
    pub fn state_alignments(&mut self) {
        for index in 0..self.globals.len() {
            let Some(mut body) = self.globals[index]
                .function_mut()
                .and_then(|function| function.body.take())
            else {
                continue;
            };
            let unstated = body.all_insts().filter_map(|inst| match body[inst].op {
                Op::Load(Access { align: None, .. }) => Some((inst, body[inst].ty)),
                Op::Store(Access { align: None, .. }) => {
                    Some((inst, self.type_of(&body, body[inst].operands[0])))
                }
                _ => None,
            });
            for (inst, ty) in unstated.collect::<Vec<_>>() {
                if let Op::Load(access) | Op::Store(access) = &mut body[inst].op {
                    access.align = self.types.abi_align(ty);
                }
            }
            if let Some(function) = self.globals[index].function_mut() {
                function.body = Some(body);
            }
        }
    }

    /// The type of a pointer to `pointee` in this module's dialect.
    pub fn pointer_to(&mut self, pointee: Type, space: u32) -> Type {
        self.types
            .pointer(self.dialect.typed_pointers.then_some(pointee), space)
    }
}

impl Index<GlobalId> for Module {
    type Output = Global;

    fn index(&self, global: GlobalId) -> &Global {
        &self.globals[global.index()]
    }
}

impl IndexMut<GlobalId> for Module {
    fn index_mut(&mut self, global: GlobalId) -> &mut Global {
        &mut self.globals[global.index()]
    }
}

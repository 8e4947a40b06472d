//! The module's top level.

use super::Printer;
use super::numbering::printing_order;
use crate::ir::{Body, Function, GlobalId, GlobalKind, MetadataDefinition, Name, Symbol, Type};

impl<'a> Printer<'a> {
    /// Calls `flush` between entities, which may take the output so far.
    pub(super) fn module(&mut self, flush: &mut dyn FnMut(&mut String)) {
        let module = self.module;
        self.header();
        self.type_definitions();
        self.paragraph(module.comdats.len());
        for comdat in &module.comdats {
            self.format(format_args!("{comdat}\n"));
        }
        for (position, global) in printing_order(module).into_iter().enumerate() {
            self.text_if(position == 0 || module[global].function().is_some(), "\n");
            self.global(global);
            flush(&mut self.out);
        }
        self.paragraph(module.attribute_groups.len());
        for (number, &attributes) in &module.attribute_groups {
            self.format(format_args!(
                "attributes #{number} = {{ {} }}\n",
                &module.symbols[attributes]
            ));
        }
        self.paragraph(module.metadata.len());
        for definition in &module.metadata {
            self.metadata_definition(definition);
            flush(&mut self.out);
        }
    }

    fn paragraph(&mut self, lines: usize) {
        self.text_if(lines > 0, "\n");
    }

    fn header(&mut self) {
        let module = self.module;
        let layout = Some(&module.types.data_layout().text).filter(|text| !text.is_empty());
        let properties = [
            ("source_filename", module.source_filename.as_ref()),
            ("target datalayout", layout),
            ("target triple", module.triple.as_ref()),
        ];
        for (property, value) in properties {
            if let Some(value) = value {
                self.format(format_args!("{property} = \"{value}\"\n"));
            }
        }
        self.paragraph(module.inline_asm.len());
        for line in &module.inline_asm {
            self.format(format_args!("module asm \"{line}\"\n"));
        }
    }

    fn type_definitions(&mut self) {
        let types = &self.module.types;
        self.paragraph(types.nicknames.len() + types.definitions.len());
        for &(name, ty) in &types.nicknames {
            self.name("%", name, None);
            self.type_body(Some(ty));
        }
        for &named in &types.definitions {
            self.ty(named);
            self.type_body(types.body(named));
        }
    }

    fn type_body(&mut self, body: Option<Type>) {
        self.text(" = type ");
        match body {
            Some(body) => self.ty(body),
            None => self.text("opaque"),
        }
        self.text("\n");
    }

    fn global(&mut self, id: GlobalId) {
        let global = &self.module[id];
        let (keyword, operand) = match &global.kind {
            GlobalKind::Function(function) => return self.function(id, function),
            GlobalKind::Variable {
                constant: true,
                initializer,
            } => (" constant ", *initializer),
            GlobalKind::Variable {
                constant: false,
                initializer,
            } => (" global ", *initializer),
            GlobalKind::Alias { target } => (" alias ", Some(*target)),
            GlobalKind::IFunc { resolver } => (" ifunc ", Some(*resolver)),
        };
        self.global_name(id);
        self.text(" =");
        self.optional(" ", global.leading);
        self.text(keyword);
        self.ty(global.value_type);
        if let Some(operand) = operand {
            let is_variable = matches!(global.kind, GlobalKind::Variable { .. });
            self.text(if is_variable { " " } else { ", " });
            // Older releases take an alias's expression only without its type.
            if is_variable || self.module.constants.expr(operand).is_some() {
                self.constant(operand);
            } else {
                self.typed_constant(operand);
            }
        }
        let has_comma = self.module.symbols[global.trailing].starts_with(',');
        self.optional(if has_comma { "" } else { " " }, global.trailing);
        self.text("\n");
    }

    fn function(&mut self, id: GlobalId, function: &'a Function) {
        let global = &self.module[id];
        match &function.body {
            Some(body) => {
                self.enter(body);
                self.text("define");
            }
            None => {
                self.text("declare");
                self.optional(" ", function.attachments);
            }
        }
        self.optional(" ", global.leading);
        self.prototype(id, function);
        self.optional(" ", global.trailing);
        let extras = [
            (" prefix ", function.prefix),
            (" prologue ", function.prologue),
            (" personality ", function.personality),
        ];
        for (keyword, constant) in extras {
            if let Some(constant) = constant {
                self.text(keyword);
                self.typed_constant(constant);
            }
        }
        if let Some(body) = &function.body {
            self.optional(" ", function.attachments);
            self.blocks(body);
        }
        self.text("\n");
    }

    fn prototype(&mut self, id: GlobalId, function: &Function) {
        let signature = self
            .module
            .types
            .signature(self.module[id].value_type)
            .expect("a function has a function type");
        self.text(" ");
        self.ty(signature.result);
        self.text(" ");
        self.global_name(id);
        self.text("(");
        for (position, &param) in signature.params.iter().enumerate() {
            self.text_if(position > 0, ", ");
            self.ty(param);
            self.optional(
                " ",
                function
                    .param_attributes
                    .get(position)
                    .copied()
                    .unwrap_or(Symbol::EMPTY),
            );
            if let Some(argument) = function
                .body
                .as_ref()
                .and_then(|body| body.arguments.get(position))
            {
                self.name(" %", argument.name, self.numbers.arguments[position]);
            }
        }
        self.close_parameters(signature);
    }

    fn blocks(&mut self, body: &Body) {
        self.text(" {");
        for (position, &block) in body.order.iter().enumerate() {
            self.text("\n");
            if position > 0 || matches!(body[block].name, Name::Text(_)) {
                self.name("", body[block].name, self.numbers.blocks[block.index()]);
                self.text(":\n");
            }
            for inst in body.insts(block) {
                self.instruction(inst);
                self.text("\n");
            }
        }
        self.text("}");
    }

    fn metadata_definition(&mut self, definition: &MetadataDefinition) {
        self.name("!", definition.name, None);
        self.text(" = ");
        let mut printed = 0;
        for &(offset, global) in &definition.globals {
            self.text(&definition.text[printed..offset]);
            printed = offset;
            match self.global_numbers[global.index()] {
                Some(_) => self.global_name(global),
                None => self.text("undef"),
            }
        }
        self.text(&definition.text[printed..]);
        self.text("\n");
    }
}

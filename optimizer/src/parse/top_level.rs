//! The entities that make up a module, and the checks that wait for its end.

use super::Parser;
use super::error::{Parsed, error_at};
use super::lexer::Kind;
use crate::ir::{BlockLabels, DataLayout};

impl Parser<'_> {
    pub(super) fn module(&mut self) -> Parsed<()> {
        loop {
            match (self.token.kind, self.token.text) {
                (Kind::End, _) => return self.finish(),
                (Kind::Metadata, _) => self.metadata_definition()?,
                (Kind::Global, _) => self.global()?,
                (Kind::Local, _) => self.type_definition()?,
                (Kind::Comdat, _) => self.comdat()?,
                (_, "define" | "declare") => self.function()?,
                (_, "attributes") => self.attribute_group()?,
                (_, "source_filename" | "target" | "module") => self.header_line()?,
                (_, "uselistorder" | "uselistorder_bb") => self.skip_use_list_order()?,
                (_, "^") => self.skip_summary_entry()?,
                _ => return self.expected("top-level entity"),
            }
        }
    }

    fn header_line(&mut self) -> Parsed<()> {
        let keyword = self.advance().text;
        if keyword == "module" {
            self.expect_word("asm")?;
            let line = self.string()?;
            self.module.inline_asm.push(line.to_owned());
            return Ok(());
        }
        let property = if keyword == "target" {
            self.advance()
        } else {
            self.token
        };
        self.expect(b'=')?;
        let at = self.token.start;
        let text = self.string()?;
        match (keyword, property.text) {
            ("source_filename", _) => self.module.source_filename = Some(text.to_owned()),
            (_, "triple") => self.module.triple = Some(text.to_owned()),
            (_, "datalayout") => {
                let layout = DataLayout::parse(text).or_else(|message| error_at(at, message))?;
                self.module.types.set_data_layout(layout);
            }
            _ => return error_at(property.start, "unknown target property"),
        }
        Ok(())
    }

    fn comdat(&mut self) -> Parsed<()> {
        let name = self.advance().text;
        self.expect(b'=')?;
        self.expect_word("comdat")?;
        let kind = self.expect_kind(Kind::Word, "comdat selection kind")?.text;
        self.module.comdats.push(format!("{name} = comdat {kind}"));
        Ok(())
    }

    /// The IR keeps no order among uses, so the directive is dropped.
    pub(super) fn skip_use_list_order(&mut self) -> Parsed<()> {
        while !(self.eat(b',') && self.at(b'{')) {
            if self.advance().kind == Kind::End {
                return self.expected("use-list order");
            }
        }
        self.skip_brackets()
    }

    /// `^0 = gv: (...)`, which describes the module for ThinLTO. `opt` drops these too.
    fn skip_summary_entry(&mut self) -> Parsed<()> {
        self.advance();
        self.unsigned::<u32>()?;
        self.expect(b'=')?;
        self.expect_kind(Kind::Label, "summary kind")?;
        if self.at(b'(') {
            self.skip_brackets()
        } else {
            self.unsigned::<u64>().map(drop)
        }
    }

    fn finish(&mut self) -> Parsed<()> {
        self.declare_intrinsics();
        self.struct_names.finish(self.source, "type")?;
        self.globals.finish(self.source, "value")?;
        self.check_metadata_defined()?;
        self.check_struct_nesting()?;
        let mut labels = BlockLabels::default();
        for &(function, block, at) in &self.block_addresses {
            if labels.find(&self.module, function, block).is_none() {
                return error_at(
                    at,
                    "referenced value is not a basic block of a defined function",
                );
            }
        }
        Ok(())
    }
}

//! Attributes, linkage and calling conventions: recognised, then kept as text.

use super::Parser;
use super::error::{Parsed, error_at};
use super::lexer::Kind;
use crate::ir::Symbol;

impl Parser<'_> {
    /// A possibly empty list of attributes.
    pub(super) fn attributes(&mut self) -> Parsed<Symbol> {
        let start = self.token.start;
        self.skip_attributes()?;
        Ok(self.text_since(start))
    }

    pub(super) fn skip_attributes(&mut self) -> Parsed<()> {
        loop {
            match self.token.kind {
                Kind::Word if is_attribute(self.token.text) => self.keyword_attribute()?,
                Kind::Hash if self.token.text[1..].parse::<u32>().is_ok() => _ = self.advance(),
                Kind::String => {
                    self.advance();
                    if self.eat(b'=') {
                        self.string()?;
                    }
                }
                _ => return Ok(()),
            }
        }
    }

    fn keyword_attribute(&mut self) -> Parsed<()> {
        let keyword = self.advance().text;
        if self.at(b'(') {
            if matches!(
                keyword,
                "byval" | "byref" | "sret" | "inalloca" | "preallocated" | "elementtype"
            ) {
                // Read in full, to learn of undefined names and of typed pointers.
                self.advance();
                self.any_type()?;
                return self.expect(b')');
            }
            return self.skip_brackets();
        }
        if self.eat(b'=') || keyword == "align" {
            self.alignment()?;
        }
        Ok(())
    }

    /// Linkage, visibility and the like. Says whether they mark a declaration.
    pub(super) fn skip_linkage(&mut self) -> Parsed<bool> {
        let mut is_external = false;
        loop {
            match self.token.text {
                "external" | "extern_weak" => is_external = true,
                "private"
                | "internal"
                | "available_externally"
                | "linkonce"
                | "linkonce_odr"
                | "weak"
                | "weak_odr" => {}
                "common" | "appending" | "dso_local" | "dso_preemptable" | "default" | "hidden"
                | "protected" => {}
                "dllimport" | "dllexport" | "thread_local" | "unnamed_addr"
                | "local_unnamed_addr" => {}
                _ => return Ok(is_external),
            }
            if self.advance().text == "thread_local" && self.at(b'(') {
                self.skip_brackets()?;
            }
        }
    }

    pub(super) fn skip_calling_convention(&mut self) -> Parsed<()> {
        let word = self.token.text;
        let numbered = word
            .strip_prefix("cc")
            .is_some_and(|number| number.parse::<u32>().is_ok());
        let of_a_target = [
            "amdgpu_",
            "ptx_",
            "spir_",
            "aarch64_",
            "riscv_",
            "intel_ocl_",
        ]
        .iter()
        .any(|prefix| word.starts_with(prefix));
        if self.token.kind == Kind::Word && (word.ends_with("cc") || numbered || of_a_target) {
            self.advance();
            if word == "cc" {
                self.unsigned::<u32>()?;
            } else if self.at(b'(') {
                self.skip_brackets()?;
            }
        }
        Ok(())
    }

    /// Skips `section "s"`, `comdat($c)` or the like, if one is next.
    pub(super) fn skip_placement(&mut self) -> Parsed<bool> {
        match self.token.text {
            "section" | "partition" | "gc" | "code_model" => {
                self.advance();
                self.string()?;
            }
            "align" | "comdat" => self.keyword_attribute()?,
            "no_sanitize_address"
            | "no_sanitize_hwaddress"
            | "sanitize_address_dyninit"
            | "sanitize_memtag" => _ = self.advance(),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// `attributes #N = { ... }`
    pub(super) fn attribute_group(&mut self) -> Parsed<()> {
        self.advance();
        let id = self.expect_kind(Kind::Hash, "attribute group id")?;
        let Ok(number) = id.text[1..].parse() else {
            return error_at(id.start, "expected attribute group id");
        };
        self.expect(b'=')?;
        self.expect(b'{')?;
        let mut attributes = self.attributes()?;
        if !self.eat(b'}') {
            return self.expected("a known attribute or '}'");
        }
        if let Some(&earlier) = self.module.attribute_groups.get(&number) {
            let symbols = &mut self.module.symbols;
            attributes = symbols.intern(&format!("{} {}", &symbols[earlier], &symbols[attributes]));
        }
        self.module.attribute_groups.insert(number, attributes);
        Ok(())
    }
}

/// The keyword attributes of LLVM 13 to 22.
#[rustfmt::skip]
fn is_attribute(word: &str) -> bool {
    matches!(word,
        "noundef" | "nonnull" | "align" | "dereferenceable" | "nocapture" | "readonly" | "signext"
        | "zeroext" | "noalias" | "captures" | "range" | "alignstack" | "allocalign" | "allockind"
        | "allocptr" | "allocsize" | "alwaysinline" | "argmemonly" | "builtin" | "byref" | "byval"
        | "cold" | "convergent" | "coro_elide_safe" | "coro_only_destroy_when_complete"
        | "dead_on_return" | "dead_on_unwind" | "dereferenceable_or_null"
        | "disable_sanitizer_instrumentation" | "elementtype" | "fn_ret_thunk_extern" | "hot"
        | "hybrid_patchable" | "immarg" | "inaccessiblemem_or_argmemonly" | "inaccessiblememonly"
        | "inalloca" | "initializes" | "inlinehint" | "inreg" | "jumptable" | "memory" | "minsize"
        | "mustprogress" | "naked" | "nest" | "nobuiltin" | "nocallback" | "nocf_check"
        | "nocreateundeforpoison" | "nodivergencesource" | "noduplicate" | "noext" | "nofpclass"
        | "nofree" | "noimplicitfloat" | "noinline" | "nomerge" | "nonlazybind" | "noprofile"
        | "norecurse" | "noredzone" | "noreturn" | "nosanitize_bounds" | "nosanitize_coverage"
        | "nosync" | "nounwind" | "null_pointer_is_valid" | "optdebug" | "optforfuzzing"
        | "optnone" | "optsize" | "preallocated" | "presplitcoroutine" | "readnone" | "returned"
        | "returns_twice" | "safestack" | "sanitize_address" | "sanitize_alloc_token"
        | "sanitize_hwaddress" | "sanitize_memory" | "sanitize_memtag"
        | "sanitize_numerical_stability" | "sanitize_realtime" | "sanitize_realtime_blocking"
        | "sanitize_thread" | "sanitize_type" | "shadowcallstack" | "skipprofile" | "speculatable"
        | "speculative_load_hardening" | "sret" | "ssp" | "sspreq" | "sspstrong" | "strictfp"
        | "swiftasync" | "swifterror" | "swiftself" | "uwtable" | "vscale_range" | "willreturn"
        | "writable" | "writeonly"
    )
}

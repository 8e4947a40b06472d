//! The functions in an ELF file's symbol table.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, ensure};
use cpp_demangle::DemangleOptions;
use elf::ElfStream;
use elf::abi::{PF_X, PT_LOAD, STT_FUNC};
use elf::endian::NativeEndian;
use elf::file::Class;

use crate::signature::function_name;

pub struct Symbols {
    /// In the order of their offsets. Functions with the same code may share one.
    pub functions: Vec<Symbol>,
    /// Only what it exports is known.
    pub is_stripped: bool,
}

pub struct Symbol {
    mangled: String,
    /// Where its code starts in the file.
    pub offset: u64,
    pub bytes: u64,
}

impl Symbols {
    pub fn read(path: &Path) -> Result<Self> {
        let mut file = ElfStream::<NativeEndian, _>::open_stream(File::open(path)?)?;
        ensure!(file.ehdr.class == Class::ELF64, "it is no 64-bit program");
        let mut code = file.segments().clone();
        code.retain(|segment| segment.p_type == PT_LOAD && segment.p_flags & PF_X != 0);
        let offset_of = |address: u64| {
            code.iter().find_map(|segment| {
                let inside = address.checked_sub(segment.p_vaddr)?;
                (inside < segment.p_filesz).then(|| segment.p_offset.saturating_add(inside))
            })
        };
        let is_stripped = file.symbol_table()?.is_none();
        let table = match is_stripped {
            true => file.dynamic_symbol_table()?,
            false => file.symbol_table()?,
        };
        let mut functions = Vec::new();
        if let Some((table, names)) = table {
            let defined = table.iter().filter(|symbol| !symbol.is_undefined());
            for symbol in defined.filter(|symbol| symbol.st_symtype() == STT_FUNC) {
                let named = names
                    .get(symbol.st_name as usize)
                    .ok()
                    .zip(offset_of(symbol.st_value));
                functions.extend(named.map(|(mangled, offset)| Symbol {
                    mangled: mangled.to_owned(),
                    offset,
                    bytes: symbol.st_size,
                }));
            }
        }
        functions.sort_unstable_by_key(|symbol| symbol.offset);
        Ok(Self {
            functions,
            is_stripped,
        })
    }
}

impl Symbol {
    /// Qualified, without types. A closure or a split-off part has the name of its function.
    pub fn name(&self) -> String {
        let as_rust = rustc_demangle::try_demangle(&self.mangled).ok();
        let demangled = as_rust.map(|name| format!("{name:#}")).or_else(|| {
            let options = DemangleOptions::new().no_params().no_return_type();
            let mangled = Some(self.mangled.as_bytes()).filter(|name| name.starts_with(b"_Z"))?;
            cpp_demangle::Symbol::new(mangled)
                .ok()?
                .demangle_with_options(&options)
                .ok()
        });
        function_name(demangled.as_deref().unwrap_or(&self.mangled)).unwrap_or_default()
    }
}

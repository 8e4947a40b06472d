//! Finds the shared libraries that a program loads through its run path.
//!
//! They are stored with it: without them it would load the system's, and be another compiler.

use std::fs::File;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::abi::{DT_NEEDED, DT_RPATH, DT_RUNPATH, SHT_DYNAMIC};
use elf::endian::AnyEndian;

/// Every place where the loader would look. Empty for anything but a dynamic ELF file.
pub fn loaded_by(program: &Path) -> Vec<PathBuf> {
    let entries = dynamic_strings(program).unwrap_or_default();
    let origin = program.parent().unwrap_or(program).to_string_lossy();
    let folders = (entries.iter().filter(|(tag, _)| *tag != DT_NEEDED))
        .flat_map(|(_, folders)| folders.split(':'))
        .map(|folder| {
            folder
                .replace("${ORIGIN}", &origin)
                .replace("$ORIGIN", &origin)
        });
    let needed = entries.iter().filter(|(tag, _)| *tag == DT_NEEDED);
    folders
        .flat_map(|folder| {
            needed
                .clone()
                .map(move |(_, name)| Path::new(&folder).join(name))
        })
        .collect()
}

fn dynamic_strings(path: &Path) -> Option<Vec<(i64, String)>> {
    let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(file).ok()?;
    let headers = elf.section_headers();
    let dynamic = headers
        .iter()
        .find(|header| header.sh_type == SHT_DYNAMIC)?;
    let names = *headers.get(dynamic.sh_link as usize)?;
    let entries: Vec<_> = (elf.dynamic().ok()??.iter())
        .filter(|entry| [DT_NEEDED, DT_RPATH, DT_RUNPATH].contains(&entry.d_tag))
        .collect();
    let names = elf.section_data_as_strtab(&names).ok()?;
    let named = |entry: elf::dynamic::Dyn| {
        Some((
            entry.d_tag,
            names.get(entry.d_val() as usize).ok()?.to_owned(),
        ))
    };
    entries.into_iter().map(named).collect()
}

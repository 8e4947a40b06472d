//! The processors that compilers have back ends for, and how logs and paths spell them.

/// Each with the starts of its other names. The first match wins, so `arm64` is not `ARM`.
const TARGETS: [(&str, &[&str]); 15] = [
    ("AArch64", &["aarch64", "arm64"]),
    ("AMDGPU", &["amdgpu", "amdgcn", "r600"]),
    ("ARM", &["arm", "thumb"]),
    ("AVR", &["avr"]),
    ("BPF", &["bpf"]),
    ("Hexagon", &["hexagon"]),
    ("LoongArch", &["loongarch"]),
    ("MIPS", &["mips"]),
    ("NVPTX", &["nvptx"]),
    ("PowerPC", &["powerpc", "ppc", "rs6000"]),
    ("RISC-V", &["riscv"]),
    ("SPARC", &["sparc"]),
    ("SystemZ", &["systemz", "s390"]),
    ("WebAssembly", &["webassembly", "wasm"]),
    ("x86", &["x86", "i386", "i686", "amd64"]),
];

/// The targets that `text` names, perhaps more than once.
pub fn named_in(text: &str) -> impl Iterator<Item = &'static str> {
    let names = text.split(|c: char| !c.is_ascii_alphanumeric());
    names.filter_map(|name| {
        let is_spelt = |start: &&str| {
            let Some((head, rest)) = name.split_at_checked(start.len()) else {
                return false;
            };
            // `armv7`, `mipsel` and `ARMISelLowering`, but not `arms`.
            let ends_there = !rest.starts_with(|c: char| c.is_ascii_lowercase())
                || ["v", "el", "eb"].iter().any(|more| rest.starts_with(more));
            head.eq_ignore_ascii_case(start) && ends_there
        };
        let found = TARGETS
            .iter()
            .find(|(_, starts)| starts.iter().any(is_spelt));
        found.map(|(target, _)| *target)
    })
}

//! The `target datalayout` string: byte order, pointer sizes and alignments.

/// What the optimizer needs of a data layout. Widths are in bits, alignments in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataLayout {
    /// As written; empty for LLVM's defaults.
    pub text: String,
    pub big_endian: bool,
    /// The address space of functions that name none.
    pub program_space: u32,
    /// The address spaces that `addrspace("A")` and `addrspace("G")` stand for.
    pub alloca_space: u32,
    pub global_space: u32,
    /// The integer widths that the target has registers for.
    pub native_widths: Vec<u32>,
    pub aggregate_align: u64,
    non_integral_spaces: Vec<u32>,
    // In these a later entry overrides an earlier one.
    pointers: Vec<(u32, PointerLayout)>,
    ints: Vec<(u32, u64)>,
    floats: Vec<(u32, u64)>,
    vectors: Vec<(u32, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PointerLayout {
    pub bits: u32,
    /// The width in which `getelementptr` computes offsets.
    pub index_bits: u32,
    pub align: u64,
}

const DEFAULT_POINTER: PointerLayout = PointerLayout {
    bits: 64,
    index_bits: 64,
    align: 8,
};

impl Default for DataLayout {
    fn default() -> Self {
        Self {
            text: String::new(),
            big_endian: false,
            program_space: 0,
            alloca_space: 0,
            global_space: 0,
            native_widths: Vec::new(),
            aggregate_align: 1,
            non_integral_spaces: Vec::new(),
            pointers: Vec::new(),
            ints: vec![(1, 1), (8, 1), (16, 2), (32, 4), (64, 4)],
            floats: Vec::new(),
            vectors: Vec::new(),
        }
    }
}

impl DataLayout {
    /// Reads a layout string; the error names the part that is wrong.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut layout = Self {
            text: text.to_owned(),
            ..Self::default()
        };
        for spec in text.split_terminator('-') {
            layout
                .apply(spec)
                .ok_or_else(|| format!("malformed data layout specification '{spec}'"))?;
        }
        Ok(layout)
    }

    fn apply(&mut self, spec: &str) -> Option<()> {
        if let Some(spaces) = spec.strip_prefix("ni:") {
            self.non_integral_spaces
                .extend(numbers(spaces, usize::MAX)?);
            return Some(());
        }
        let (letter, rest) = spec.split_at_checked(1)?;
        if matches!(letter, "m" | "F" | "S" | "s") {
            return Some(());
        }
        // `u` and `e` mark pointers whose bits are not just a stable address.
        let unflagged = if letter == "p" {
            rest.trim_start_matches(['u', 'e'])
        } else {
            rest
        };
        let align =
            |bits: u32| (bits >= 8 && bits.is_power_of_two()).then_some(u64::from(bits / 8));
        // Releases up to 19 ignore whatever follows a type's alignments.
        let read = if matches!(letter, "i" | "f" | "v" | "a") {
            3
        } else {
            usize::MAX
        };
        match (letter, numbers(unflagged, read)?.as_slice()) {
            ("e", [0]) => self.big_endian = false,
            ("E", [0]) => self.big_endian = true,
            ("P", &[space]) => self.program_space = space,
            ("A", &[space]) => self.alloca_space = space,
            ("G", &[space]) => self.global_space = space,
            ("n", widths) => self.native_widths = widths.to_vec(),
            ("a", &[_, abi, ..]) => self.aggregate_align = align(abi.max(8))?,
            ("i", &[bits @ (1..), abi, ..]) => self.ints.push((bits, align(abi)?)),
            ("f", &[bits @ (1..), abi, ..]) => self.floats.push((bits, align(abi)?)),
            ("v", &[bits @ (1..), abi, ..]) => self.vectors.push((bits, align(abi)?)),
            ("p", &[space, bits @ (1..), abi, ref optional @ ..]) => {
                let index_bits = optional.get(1).copied().unwrap_or(bits);
                if !(1..=bits).contains(&index_bits) {
                    return None;
                }
                self.pointers.push((
                    space,
                    PointerLayout {
                        bits,
                        index_bits,
                        align: align(abi)?,
                    },
                ));
                if unflagged != rest {
                    self.non_integral_spaces.push(space);
                }
            }
            _ => return None,
        }
        Some(())
    }

    pub fn pointer(&self, space: u32) -> PointerLayout {
        latest(&self.pointers, space)
            .or_else(|| latest(&self.pointers, 0))
            .unwrap_or(DEFAULT_POINTER)
    }

    /// Whether pointers of this space survive a round trip through an integer.
    pub fn is_integral(&self, space: u32) -> bool {
        !self.non_integral_spaces.contains(&space)
    }

    /// That of the next listed width up, or else of the widest.
    pub(super) fn int_align(&self, bits: u32) -> u64 {
        let widths = || self.ints.iter().map(|&(width, _)| width);
        let width = widths()
            .filter(|&width| width >= bits)
            .min()
            .or_else(|| widths().max());
        width
            .and_then(|width| latest(&self.ints, width))
            .unwrap_or(1)
    }

    pub(super) fn float_align(&self, bits: u32) -> u64 {
        latest(&self.floats, bits).unwrap_or_else(|| natural_align(bits.into()))
    }

    pub(super) fn vector_align(&self, bits: u64) -> u64 {
        let listed = u32::try_from(bits)
            .ok()
            .and_then(|bits| latest(&self.vectors, bits));
        listed.unwrap_or_else(|| natural_align(bits))
    }
}

fn natural_align(bits: u64) -> u64 {
    bits.div_ceil(8).next_power_of_two()
}

fn latest<T: Copy>(entries: &[(u32, T)], key: u32) -> Option<T> {
    entries
        .iter()
        .rev()
        .find(|entry| entry.0 == key)
        .map(|entry| entry.1)
}

/// The first `count` colon-separated numbers of up to 24 bits, where an omitted one is 0.
fn numbers(text: &str, count: usize) -> Option<Vec<u32>> {
    let number = |part: &str| {
        if part.is_empty() {
            Some(0)
        } else {
            part.parse().ok()
        }
    };
    text.split(':')
        .take(count)
        .map(|part| number(part).filter(|&n| n < 1 << 24))
        .collect()
}

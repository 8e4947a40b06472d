//! What type promotion knows of ARM and AArch64.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    AArch64,
    Arm,
    Thumb1,
    Thumb2,
}

impl Target {
    pub fn from_triple(triple: &str) -> Option<Target> {
        let architecture = triple.split('-').next()?;
        if architecture.starts_with("aarch64") || architecture.starts_with("arm64") {
            return Some(Target::AArch64);
        }
        let Some(version) = architecture.strip_prefix("thumb") else {
            return architecture.starts_with("arm").then_some(Target::Arm);
        };
        let has_thumb2 = ["v6t2", "v7", "v8", "v9"]
            .iter()
            .any(|newer| version.contains(newer))
            && !version.ends_with(".base");
        Some(if has_thumb2 {
            Target::Thumb2
        } else {
            Target::Thumb1
        })
    }

    pub fn register_width(self) -> u32 {
        if self == Target::AArch64 { 64 } else { 32 }
    }

    /// Whether one instruction can subtract this constant.
    pub fn can_subtract(self, amount: u64) -> bool {
        let word = u32::try_from(amount);
        let is_shifted_byte = |word: u32| word.leading_zeros() + word.trailing_zeros() >= 24;
        let is_repeated_byte = |word: u32| {
            let [low, high, ..] = word.to_le_bytes().map(u32::from);
            [low * 0x0001_0001, high * 0x0100_0100, low * 0x0101_0101].contains(&word)
        };
        match self {
            Target::AArch64 => amount & !0xfff == 0 || amount & !0xff_f000 == 0,
            Target::Arm => {
                word.is_ok_and(|word| (0..16).any(|pairs| word.rotate_left(2 * pairs) <= 0xff))
            }
            Target::Thumb1 => amount <= 0xff,
            Target::Thumb2 => {
                word.is_ok_and(|word| is_shifted_byte(word) || is_repeated_byte(word))
            }
        }
    }
}

/// The width that the back end would give an integer, if that is not its own.
pub(super) fn legal_width_above(width: u32) -> Option<u32> {
    [32, 64]
        .into_iter()
        .find(|&legal| legal >= width)
        .filter(|&legal| legal > width)
}

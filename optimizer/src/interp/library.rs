//! The C and C++ library functions that LLVM knows by name.
//!
//! An optimizer may fold these, or swap one for another, so the world cannot play them as it does
//! other declarations. Each is either modelled here or makes the interpreter give up.

use std::cmp::Ordering;

use super::access::{Place, length};
use super::attributes::effect;
use super::calls::{Site, Slot};
use super::{Byte, Machine, Region, Shape, Step, Stop, Val, give_up};
use crate::arith::Int;

impl<'p> Machine<'p, '_> {
    /// The call's result, unless the callee is an ordinary function.
    pub(super) fn library_call(&mut self, name: &str, site: &Site<'p>) -> Option<Step<Val>> {
        let symbol = self
            .program
            .linker
            .symbol_at(site.address)
            .filter(|symbol| !symbol.local)?;
        let name = plain_name(name);
        // LLVM infers `noundef` on the arguments of the functions that it knows.
        if symbol.library && !site.arguments.iter().all(Val::is_defined) {
            return Some(give_up(format!("passes an undefined value to @{name}")));
        }
        let lists = self.lists(site, Slot::Function);
        let allocator = lists.iter().find(|list| !list.alloc_kind.is_empty());
        let (kind, size) = allocator.map_or(("", ""), |list| {
            (list.alloc_kind.trim_matches('"'), &list.alloc_size)
        });
        let allocates = name == "malloc" || name.starts_with("_Znw") || name.starts_with("_Zna");
        let frees = name == "free"
            || name.starts_with("_ZdlPv")
            || name.starts_with("_ZdaPv")
            || kind == "free";
        // One letter for the result and for each argument.
        let letter = |shape: &Shape| match shape {
            Shape::Pointer(_) => 'p',
            Shape::Int(_) => 'i',
            _ => '-',
        };
        let signature: String = [&site.result]
            .into_iter()
            .chain(&site.shapes)
            .map(|shape| letter(shape))
            .collect();
        let arguments = &site.arguments;
        Some(match (name, signature.as_str()) {
            ("calloc", "pii") => self.allocate_on_heap(site, arguments, Byte::known(0)),
            _ if signature.starts_with("pi")
                && (allocates || (kind.starts_with("alloc") && size == "0")) =>
            {
                let fill = if kind.contains("zeroed") {
                    Byte::known(0)
                } else {
                    Byte::UNDEF
                };
                self.allocate_on_heap(site, &arguments[..1], fill)
            }
            _ if signature.starts_with("-p") && frees => {
                self.free(&arguments[0]).map(|()| Val::void())
            }
            ("memcpy" | "memmove", "pppi") => self
                .copy(site.inst, arguments, name == "memmove")
                .map(|()| arguments[0].clone()),
            ("memset", "ppii") => self
                .fill(site.inst, arguments)
                .map(|()| arguments[0].clone()),
            ("strlen", "ip") => self
                .string(site, &arguments[0])
                .map(|text| Val::number(site.result.width(), text.len() as u64)),
            ("memcmp" | "bcmp" | "strncmp", "ippi") | ("strcmp", "ipp") => {
                self.compare(site, name.starts_with("str"))
            }
            ("printf", _) if signature.starts_with("ip") => self.print(site, &arguments[0]),
            ("fprintf", _) if signature.starts_with("ipp") => self.print(site, &arguments[1]),
            ("puts" | "putchar" | "putc" | "fputc" | "fputs" | "fwrite", _) => {
                self.plain_output(site)
            }
            _ if allocates || frees || !kind.is_empty() || symbol.library => {
                give_up(format!("calls the library function @{name}"))
            }
            _ => return None,
        })
    }

    /// An allocation is no visible effect, since it may be removed; nor does it ever fail.
    fn allocate_on_heap(&mut self, site: &Site, factors: &[Val], fill: Byte) -> Step<Val> {
        let mut size = 1u64;
        for factor in factors {
            size = size.saturating_mul(length(factor)?.unwrap_or(0));
        }
        let [ours, theirs] = self.lists(site, Slot::Result);
        let address = self.allocate(size, ours.align.max(theirs.align).max(16), fill)?;
        Ok(Val::number(site.result.width(), address))
    }

    fn free(&mut self, pointer: &Val) -> Step<()> {
        let address = pointer.decisive("frees a poison pointer")?.low_u64();
        if address == 0 {
            return Ok(());
        }
        let object = self.evaluator.memory.accessible(address, 0)?;
        let on_stack = self
            .callers
            .iter()
            .any(|caller| caller.allocas.contains(&address));
        match self.program.linker.space.region(address) {
            Region::Local if object.extent.start == address && !on_stack => {
                self.evaluator.memory.release(address)
            }
            // A buffer could hold several of the caller's objects, so not all of it is surely dead.
            Region::Buffer(_) | Region::Elsewhere => {
                self.evaluator.memory.object_mut(address)?.live = !self.program.covers_all()
            }
            _ => return Err(Stop::Undefined("frees something that was not allocated")),
        }
        Ok(())
    }

    fn byte_at(&mut self, start: Place, offset: u64) -> Step<u8> {
        let cell = self.read(
            Place {
                address: start.address + offset,
                ..start
            },
            1,
        )?[0];
        self.burn(1)?;
        match self.world.resolve_byte(cell) {
            Byte {
                value,
                unknown: 0,
                poison: 0,
            } => Ok(value),
            _ => give_up("passes undefined bytes to a library function"),
        }
    }

    fn string(&mut self, site: &Site, pointer: &Val) -> Step<Vec<u8>> {
        let start = self.place(pointer, 1, site.inst)?;
        let mut text = Vec::new();
        while let byte @ 1.. = self.byte_at(start, text.len() as u64)? {
            text.push(byte);
        }
        Ok(text)
    }

    fn compare(&mut self, site: &Site, stops_at_zero: bool) -> Step<Val> {
        let limit = site
            .arguments
            .get(2)
            .map_or(Ok(Some(u64::MAX)), length)?
            .unwrap_or(0);
        let mut order = Ordering::Equal;
        if limit > 0 {
            let (left, right) = (
                self.place(&site.arguments[0], 1, site.inst)?,
                self.place(&site.arguments[1], 1, site.inst)?,
            );
            if !stops_at_zero {
                self.evaluator.memory.accessible(left.address, limit)?;
                self.evaluator.memory.accessible(right.address, limit)?;
            }
            for offset in 0..limit {
                let (a, b) = (self.byte_at(left, offset)?, self.byte_at(right, offset)?);
                order = a.cmp(&b);
                if order.is_ne() || (stops_at_zero && a == 0) {
                    break;
                }
            }
        }
        // Only the sign is specified.
        let magnitude = 1 + 37 * i128::from(self.variation);
        Ok(Val::Bits(Int::from_signed(
            site.result.width(),
            order as i128 * magnitude,
        )))
    }

    /// A format that prints a number stays as it is; LLVM turns others into `puts` and the like.
    fn print(&mut self, site: &Site<'p>, format: &Val) -> Step<Val> {
        let format = self.string(site, format)?;
        let mut conversions = format.split(|&byte| byte == b'%').skip(1);
        if format.windows(2).all(|pair| pair != b"%%")
            && conversions.any(|rest| !matches!(rest.first(), None | Some(b's' | b'c')))
        {
            self.call_with_effects(site, effect::WRITE_HIDDEN)
        } else {
            self.plain_output(site)
        }
    }

    /// These stand in for one another, so they are left out of the comparison.
    fn plain_output(&mut self, site: &Site) -> Step<Val> {
        Ok(site
            .result
            .build(&mut |scalar| self.evaluator.arbitrary(scalar.width())))
    }
}

/// Without a suffix that picks a variant of the same function.
fn plain_name(name: &str) -> &str {
    name.trim_matches('"')
        .trim_end_matches("$UNIX2003")
        .trim_end_matches("_unlocked")
}

pub(super) fn is_known_to_llvm(name: &str) -> bool {
    let name = plain_name(name);
    let wrapped = name
        .strip_prefix("__")
        .map(|rest| rest.trim_end_matches("_finite").trim_end_matches("_stret"));
    let plain = wrapped.unwrap_or(name);
    let is_listed = |list: &str, name| list.split_ascii_whitespace().any(|listed| listed == name);
    // Mangled names are most of what C++ and Rust call, and none of them is listed.
    !name.starts_with("_Z")
        && (wrapped.is_some_and(|rest| rest.ends_with("_chk"))
            || is_listed(FUNCTIONS, plain)
            || is_listed(MATHS, plain)
            || plain
                .strip_suffix(['f', 'l'])
                .is_some_and(|base| is_listed(MATHS, base)))
}

/// Those that LLVM folds, rewrites, or treats as allocating or as touching only their arguments.
const FUNCTIONS: &str = "
    abs aligned_alloc atexit atof atoi atol atoll bcmp bcopy bzero calloc cxa_atexit ffs ffsl ffsll
    fiprintf fls flsl flsll fprintf fputc fputs fwrite htonl htons iprintf isascii isdigit
    kmpc_alloc_shared kmpc_free_shared labs llabs memalign memccpy memchr memcmp memcpy memmove
    mempcpy memrchr memset memset_pattern4 memset_pattern8 memset_pattern16 ntohl ntohs
    posix_memalign printf putc putchar puts pvalloc realloc reallocarray reallocf siprintf small_fprintf
    small_printf small_sprintf snprintf sprintf stpcpy stpncpy strcat strchr strcmp strcpy strcspn
    strdup strlcat strlcpy strlen strncat strncmp strncpy strndup strnlen strpbrk strrchr strspn
    strstr strtol strtoll strtoul strtoull toascii valloc vsnprintf vsprintf wcslen";

/// Each also stands for its `float` and `long double` forms.
const MATHS: &str = "
    acos acosh asin asinh atan atan2 atanh cabs cbrt ceil copysign cos cosh cospi erf exp exp10 exp2
    expm1 fabs fdim floor fma fmax fmaximum_num fmin fminimum_num fmod frexp hypot ilogb ldexp log
    log10 log1p log2 logb modf nan nearbyint nextafter nexttoward pow remainder remquo rint round
    roundeven scalbln scalbn sin sincos sincospi sinh sinpi sqrt tan tanh tgamma trunc";

//! Calls to intrinsics, and those among them that touch memory or make promises.

use std::rc::Rc;

use super::attributes::effect;
use super::calls::{Site, Slot};
use super::pure_intrinsics::has_expected_types;
use super::{Attributes, Machine, Region, Shape, Step, Stop, Val, give_up};
use crate::arith::Int;

impl<'p> Machine<'p, '_> {
    /// Takes the name without `llvm.`, and the operands of the call's bundles.
    pub(super) fn intrinsic(
        &mut self,
        full_name: &str,
        site: &Site<'p>,
        bundled: &[Val],
    ) -> Step<Val> {
        let (name, arguments) = (without_types(full_name), &site.arguments);
        match (name, arguments.len()) {
            ("dbg.value" | "dbg.declare" | "dbg.assign" | "dbg.label" | "dbg.addr", _) => {}
            (
                "donothing" | "sideeffect" | "prefetch" | "pseudoprobe" | "fake.use"
                | "stackrestore",
                _,
            ) => {}
            ("experimental.noalias.scope.decl" | "invariant.end", _) => {}
            ("invariant.start", _) if self.alias_log.is_some() => {
                return give_up("promises that memory stays the same");
            }
            ("invariant.start" | "stacksave", _) => return Ok(Val::number(site.result.width(), 0)),
            ("expect" | "expect.with.probability" | "threadlocal.address" | "ssa.copy", 1..) => {
                return Ok(arguments[0].clone());
            }
            ("lifetime.start" | "lifetime.end", count @ 1..) => {
                self.lifetime(&arguments[count - 1], name == "lifetime.start")?
            }
            ("memcpy" | "memcpy.inline" | "memmove", 4) => {
                self.copy(site.inst, arguments, name == "memmove")?
            }
            ("memset" | "memset.inline", 4) => self.fill(site.inst, arguments)?,
            ("assume", 1) => self.assume(site, bundled)?,
            ("trap" | "ubsantrap", _) => {
                return self
                    .call_with_effects(site, effect::WRITE_HIDDEN)
                    .and(Err(Stop::NoReturn));
            }
            ("masked.load" | "masked.gather", 3 | 4) => return self.masked(site, false),
            ("masked.store" | "masked.scatter", 3 | 4) => return self.masked(site, true),
            ("vscale", 0) => {
                return Ok(Val::number(
                    site.result.width(),
                    self.program.linker.vscale.into(),
                ));
            }
            _ if has_expected_types(name, site) => {
                return self.evaluator.pure_intrinsic(name, site.operation());
            }
            _ => return give_up(format!("calls @llvm.{name}")),
        }
        Ok(Val::void())
    }

    fn lifetime(&mut self, pointer: &Val, starts: bool) -> Step<()> {
        let Some(address) = pointer.bits().map(Int::low_u64) else {
            return Ok(());
        };
        if self.program.linker.space.region(address) != Region::Local {
            return give_up("marks the lifetime of something that is not on the stack");
        }
        // Loading from a dead stack slot is harmless, so only the original is held to the markers.
        let live = starts || !self.program.covers_all();
        let object = self.evaluator.memory.object_mut(address)?;
        if object.extent.start != address {
            return give_up("marks the lifetime of part of an object");
        }
        object.forget_contents();
        object.live = live;
        Ok(())
    }

    fn assume(&mut self, site: &Site, mut bundled: &[Val]) -> Step<()> {
        if site.arguments[0].decisive("assumes poison")?.is_zero() {
            return Err(Stop::Undefined("assumes something false"));
        }
        for bundle in &site.call.bundles {
            let operands;
            (operands, bundled) = bundled.split_at(bundle.operand_count as usize);
            let mut limits = Attributes {
                noundef: true,
                ..Attributes::default()
            };
            match (
                self.program.module.symbols[bundle.tag].trim_matches('"'),
                operands,
            ) {
                ("ignore" | "cold", _) => continue,
                ("nonnull", [_]) => limits.nonnull = true,
                ("align", [_, Val::Bits(align)]) => limits.align = align.low_u64(),
                ("dereferenceable", [_, Val::Bits(size)]) => {
                    limits.dereferenceable = size.low_u64()
                }
                (tag, _) => return give_up(format!("assumes `{tag}`")),
            }
            self.enforce(
                &limits,
                &Shape::Pointer(self.program.linker.pointer_bits),
                operands[0].clone(),
            )?;
        }
        Ok(())
    }

    /// The masked loads take `[pointer, mask, fallback]` and the stores `[value, pointer, mask]`.
    /// Before LLVM 22 an alignment followed the pointer.
    fn masked(&mut self, site: &Site, stores: bool) -> Step<Val> {
        let (at, mut arguments) = (usize::from(stores), site.arguments.clone());
        let align = match arguments.len() {
            4 => arguments.remove(at + 1).bits().map_or(1, Int::low_u64),
            _ => self.lists(site, Slot::Argument(at))[0].align,
        };
        let (pointer, mask, values) = (
            &arguments[at],
            arguments[at + 1].parts(),
            &arguments[if stores { 0 } else { 2 }],
        );
        let element = Rc::new(
            if stores { site.shapes[0] } else { site.result }
                .scalar()
                .clone(),
        );
        if !element.width().is_multiple_of(8) || mask.len() != values.parts().len() {
            return give_up("masks lanes that are not whole bytes");
        }
        let mut lanes = values.parts().to_vec();
        for (index, lane) in lanes.iter_mut().enumerate() {
            match mask[index].bits() {
                Some(enabled) if enabled.is_zero() => continue,
                Some(_) => {}
                None => return give_up("accesses memory under an undefined mask"),
            }
            let mut place = self.place(
                pointer.parts().get(index).unwrap_or(pointer),
                align,
                site.inst,
            )?;
            if !matches!(pointer, Val::Parts(_)) {
                place.address = place
                    .address
                    .wrapping_add(index as u64 * element.store_size());
            }
            if stores {
                self.store(place, &element, lane)?;
            } else {
                *lane = self.load(place, &element, &[])?;
            }
        }
        Ok(if stores {
            Val::void()
        } else {
            Val::Parts(lanes.into())
        })
    }
}

/// `fshl` from `fshl.v4i32`.
fn without_types(name: &str) -> &str {
    let is_type = |rest: &str| {
        let size = ["nxv", "ppcf", "bf", "v", "i", "f", "p"]
            .iter()
            .find_map(|prefix| rest.strip_prefix(prefix));
        size.is_some_and(|size| size.starts_with(|c: char| c.is_ascii_digit()))
    };
    let end = name
        .match_indices('.')
        .find(|(dot, _)| is_type(&name[dot + 1..]));
    end.map_or(name, |(dot, _)| &name[..dot])
}

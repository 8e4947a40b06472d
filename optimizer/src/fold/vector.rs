//! Vectors and aggregates. The lanes of a scalable vector cannot be listed, so it folds only when
//! they are all the same.

use super::Folder;
use crate::ir::{ConstId, Constant, Lanes, Type};

/// Taking a longer vector or array apart would cost more than the instruction it saves.
const MAX_MEMBERS: u64 = 256;

/// Folds one lane, given its result type and its operands.
type LaneFold<'f, F> = &'f dyn Fn(&mut F, Type, &[ConstId]) -> Option<ConstId>;

impl Folder<'_> {
    /// Applies `fold` to scalars, or to each lane of vectors. A scalar operand goes to every lane.
    pub(super) fn lanewise(
        &mut self,
        ty: Type,
        operands: &[ConstId],
        fold: LaneFold<Self>,
    ) -> Option<ConstId> {
        if !self.module.types.is_vector(ty) {
            return fold(self, ty, operands);
        }
        let lane_type = self.module.types.scalar(ty);
        let fold_lane = |folder: &mut Self, index| {
            let lanes: Vec<_> = operands
                .iter()
                .map(|&operand| folder.lane(operand, index))
                .collect::<Option<_>>()?;
            fold(folder, lane_type, &lanes)
        };
        if operands.iter().all(|&operand| self.is_uniform(operand)) {
            let lane = fold_lane(self, 0)?;
            return Some(self.module.splat(ty, lane));
        }
        let lanes = (0..self.listable_members(ty)?)
            .map(|index| fold_lane(self, index))
            .collect::<Option<_>>()?;
        Some(self.vector(lanes))
    }

    fn lane(&mut self, operand: ConstId, index: u64) -> Option<ConstId> {
        if self.module.types.is_vector(self.type_of(operand)) {
            self.module.member(operand, index)
        } else {
            Some(operand)
        }
    }

    fn is_uniform(&self, operand: ConstId) -> bool {
        !self.module.types.is_vector(self.type_of(operand))
            || !matches!(
                self.module.constants[operand],
                Constant::Aggregate(_) | Constant::Expr(_)
            )
    }

    pub(super) fn listable_members(&self, ty: Type) -> Option<u64> {
        self.module
            .types
            .member_count(ty)
            .filter(|&count| count <= MAX_MEMBERS)
    }

    pub(super) fn members(&mut self, aggregate: ConstId) -> Option<Vec<ConstId>> {
        (0..self.listable_members(self.type_of(aggregate))?)
            .map(|index| self.module.member(aggregate, index))
            .collect()
    }

    /// The fixed vector with these lanes.
    pub(super) fn vector(&mut self, lanes: Vec<ConstId>) -> ConstId {
        let shape = Lanes {
            count: lanes.len() as u32,
            scalable: false,
        };
        let ty = self
            .module
            .types
            .with_lanes(self.module.constants.type_of(lanes[0]), Some(shape));
        self.module.aggregate(ty, lanes)
    }

    fn is_out_of_range(&self, index: ConstId, vector: ConstId) -> bool {
        let count = self.module.types.fixed_lanes(self.type_of(vector));
        let is_past_end = self
            .module
            .constants
            .int(index)
            .zip(count)
            .is_some_and(|(index, count)| index.to_u64().is_none_or(|index| index >= count.into()));
        is_past_end || self.is_poison(index)
    }

    pub(super) fn extract_element(
        &mut self,
        vector: ConstId,
        index: ConstId,
        ty: Type,
    ) -> Option<ConstId> {
        if self.is_out_of_range(index, vector) {
            return Some(self.module.poison(ty));
        }
        self.module
            .member(vector, self.module.constants.uniform_index(index)?)
    }

    pub(super) fn insert_element(
        &mut self,
        vector: ConstId,
        element: ConstId,
        index: ConstId,
    ) -> Option<ConstId> {
        if self.is_out_of_range(index, vector) {
            return Some(self.module.poison(self.type_of(vector)));
        }
        let index = u32::try_from(self.module.constants.uniform_index(index)?).ok()?;
        self.insert_value(vector, element, &[index])
    }

    pub(super) fn insert_value(
        &mut self,
        aggregate: ConstId,
        member: ConstId,
        path: &[u32],
    ) -> Option<ConstId> {
        let Some((&index, rest)) = path.split_first() else {
            return self.are_small(&[member]).then_some(member);
        };
        let mut members = self.members(aggregate)?;
        let slot = &mut members[index as usize];
        *slot = self.insert_value(*slot, member, rest)?;
        Some(self.module.aggregate(self.type_of(aggregate), members))
    }

    pub(super) fn shuffle(
        &mut self,
        left: ConstId,
        right: ConstId,
        mask: ConstId,
        ty: Type,
    ) -> Option<ConstId> {
        let count = u64::from(self.module.types.lanes(self.type_of(left))?.count);
        self.lanewise(ty, &[mask], &|folder, lane_type, picks| match folder
            .module
            .constants
            .uniform_index(picks[0])
        {
            Some(pick) if pick < count => folder.module.member(left, pick),
            Some(pick) => folder.module.member(right, pick - count),
            // An undef pick gave undef up to LLVM 16 and gives poison since; undef refines both.
            None if folder.is_undef(picks[0]) => Some(folder.module.undef(lane_type)),
            None => Some(folder.module.poison(lane_type)),
        })
    }
}

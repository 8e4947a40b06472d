//! Removes blocks, the edges between them, and jumps that lead nowhere else.

use firstbad_optimizer::ir::{BlockId, Body, Cfg, Module, Op};
use rustc_hash::FxHashSet;

use super::Edits;
use super::surgery::{Mending, Surgery};

/// Each block but the entry. Those that remain stay reachable.
pub fn removals(module: &Module) -> Edits {
    let list = |body: &Body| body.order[1..].to_vec();
    Edits::in_bodies(module, list, Mending::KeepAlive, |surgery, blocks| {
        let removed: FxHashSet<BlockId> = blocks.iter().copied().collect();
        surgery.remove_blocks(&removed);
        for block in surgery.body.order.clone() {
            let successors = surgery.body.successors(block);
            let cut: Vec<bool> = successors.iter().map(|to| removed.contains(to)).collect();
            cut_edges(surgery, block, &cut);
        }
    })
}

/// Each edge, together with whatever only it leads to.
pub fn edges(module: &Module) -> Edits {
    let list = |body: &Body| {
        let edges_of = |&block| (0..body.successors(block).len()).map(move |edge| (block, edge));
        body.order.iter().flat_map(edges_of).collect()
    };
    Edits::in_bodies(module, list, Mending::Arguments, |surgery, edges| {
        for same_block in edges.chunk_by(|a, b| a.0 == b.0) {
            let block = same_block[0].0;
            let mut cut = vec![false; surgery.body.successors(block).len()];
            same_block.iter().for_each(|&(_, edge)| cut[edge] = true);
            cut_edges(surgery, block, &cut);
        }
    })
}

/// `cut` has an entry for each successor. A block that is left with none returns.
fn cut_edges(surgery: &mut Surgery, block: BlockId, cut: &[bool]) {
    let last = surgery.body.terminator(block);
    let Some(last) = last.filter(|_| cut.contains(&true)) else {
        return;
    };
    let last = &mut surgery.body[last];
    let kept: Vec<usize> = (0..cut.len()).filter(|&edge| !cut[edge]).collect();
    let blocks: Vec<BlockId> = kept.iter().map(|&edge| last.blocks[edge]).collect();
    match last.op {
        Op::Switch if kept.len() > 1 => {
            // The first edge that is kept is, or becomes, the default.
            let operands = [0].iter().chain(&kept[1..]);
            last.operands = operands.map(|&edge| last.operands[edge]).collect();
            last.blocks = blocks;
        }
        Op::IndirectBr if !kept.is_empty() => last.blocks = blocks,
        Op::Br | Op::Switch => surgery.end_block(block, blocks.first().copied()),
        Op::Call(_) if !cut[0] => surgery.end_block(block, Some(blocks[0])),
        _ => surgery.end_block(block, None),
    }
}

/// Each unconditional jump: its target joins its block, or its block is passed by if empty.
pub fn folds(module: &Module) -> Edits {
    let list = |body: &Body| {
        let jumps = body.order.iter().filter(|&&b| target_of(body, b).is_some());
        // Last first, so that a chain's blocks are still there when their turn comes.
        jumps.rev().copied().collect()
    };
    Edits::in_bodies(module, list, Mending::Arguments, |surgery, blocks| {
        blocks.iter().for_each(|&block| fold(surgery, block));
    })
}

fn target_of(body: &Body, block: BlockId) -> Option<BlockId> {
    let last = &body[body.terminator(block)?];
    match (&last.op, last.blocks.as_slice()) {
        (Op::Br, &[target]) if target != block => Some(target),
        _ => None,
    }
}

fn fold(surgery: &mut Surgery, block: BlockId) {
    let body = &surgery.body;
    let (Some(target), Some(jump)) = (target_of(body, block), body.terminator(block)) else {
        return;
    };
    let cfg = Cfg::new(body);
    if cfg.predecessors(target) == [block] {
        for phi in surgery.phis(target) {
            let incoming = surgery.body[phi].blocks.iter().position(|&b| b == block);
            surgery.replace(phi, surgery.body[phi].operands[incoming.unwrap_or(0)]);
        }
        surgery.body.unlink(jump);
        if let Some(first) = surgery.body.first(target) {
            surgery.move_tail(first, block);
        }
        surgery.remove_blocks(&FxHashSet::from_iter([target]));
    } else if body.first(block) == Some(jump) && block != body.order[0] {
        pass_by(surgery, block, target, cfg.predecessors(block));
    }
}

fn pass_by(surgery: &mut Surgery, block: BlockId, target: BlockId, predecessors: &[BlockId]) {
    for phi in surgery.phis(target) {
        let phi = &mut surgery.body[phi];
        if let Some(incoming) = phi.blocks.iter().position(|&from| from == block) {
            phi.blocks.extend(predecessors);
            phi.operands
                .resize(phi.blocks.len(), phi.operands[incoming]);
        }
    }
    for &from in predecessors {
        if let Some(last) = surgery.body.terminator(from) {
            let successors = surgery.body[last].blocks.iter_mut();
            successors
                .filter(|to| **to == block)
                .for_each(|to| *to = target);
        }
    }
    surgery.remove_blocks(&FxHashSet::from_iter([block]));
}

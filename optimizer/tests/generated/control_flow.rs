//! Random branches and loops, whose phis are often surrounded by bitcasts.

use crate::function::{Builder, Operand};
use crate::types::Ty;

/// A phi's type, and the type that its values are cast from and back to, if any.
#[derive(Clone, Copy)]
struct Web {
    ty: Ty,
    outside: Option<Ty>,
}

impl Builder {
    pub fn diamond(&mut self, depth: u32) {
        let condition = self.compare(&|ty| ty.lanes.is_none());
        self.mark_used(&condition);
        let (web, [left, right, join]) = (self.web(), [(); 3].map(|()| self.name()));
        self.line(format!("br {condition}, label {left}, label {right}"));
        let edges = [left, right].map(|arm| {
            let visible = self.available.len();
            self.start_block(&arm);
            self.nested_statements(depth);
            let edge = self.edge(web);
            self.line(format!("br label {join}"));
            self.available.truncate(visible);
            edge
        });
        self.start_block(&join);
        let phi = self.emit(web.ty, format!("phi {} {}", web.ty, edges.join(", ")));
        self.leave_web(web, &phi);
    }

    pub fn counted_loop(&mut self, depth: u32) {
        let (web, [header, exit, next, later]) = (self.web(), [(); 4].map(|()| self.name()));
        let (entering, preheader) = (self.edge(web), self.block.clone());
        self.line(format!("br label {header}"));
        self.start_block(&header);
        // The back edges are not known yet, so these two names stand in for them.
        let (carried_edge, latch) = (format!("{later}.edge"), format!("{later}.latch"));
        let counter_type = Ty::int(*self.rng.pick(&[8, 16]));
        let counter = self.emit(
            counter_type,
            format!("phi {counter_type} [0, %{preheader}], [{next}, {latch}]"),
        );
        let carried = self.emit(web.ty, format!("phi {} {entering}, {carried_edge}", web.ty));
        self.leave_web(web, &carried);
        self.nested_statements(depth);
        let edge = self.edge(web);
        self.body = self
            .body
            .replace(&carried_edge, &edge)
            .replace(&latch, &format!("%{}", self.block));
        let (flag, trips) = (*self.rng.pick(&["", "nuw"]), 1 + self.rng.below(3));
        self.line(format!("{next} = add {flag} {counter}, 1"));
        let again = self.emit_private(
            Ty::int(1),
            format!("icmp ult {counter_type} {next}, {trips}"),
        );
        self.line(format!("br {again}, label {header}, label {exit}"));
        self.start_block(&exit);
    }

    fn start_block(&mut self, label: &str) {
        self.block = label[1..].to_owned();
        self.body += &format!("{}:\n", self.block);
    }

    fn nested_statements(&mut self, depth: u32) {
        for _ in 0..self.rng.below(3) {
            self.statement(depth);
        }
    }

    fn web(&mut self) -> Web {
        let ty = self.ty(&|_| true);
        Web {
            ty,
            outside: (ty.width().is_some() && !self.rng.one_in(3)).then(|| self.same_size_as(ty)),
        }
    }

    /// A phi's `[value, block]` for the edge that leaves the current block.
    fn edge(&mut self, web: Web) -> String {
        let value = match (web.outside, self.rng.below(6)) {
            (_, 0) => self.load(web.ty),
            (Some(outside), 2..) => {
                let value = self.operand_of(outside);
                self.bitcast(&value, web.ty)
            }
            _ => self.operand_of(web.ty),
        };
        self.mark_used(&value);
        format!("[{}, %{}]", value.text, self.block)
    }

    fn leave_web(&mut self, web: Web, phi: &Operand) {
        if self.rng.one_in(4) {
            self.store(phi);
        }
        if let Some(outside) = web.outside {
            self.bitcast(phi, outside);
        }
    }
}

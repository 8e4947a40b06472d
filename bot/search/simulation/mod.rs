//! The search against random histories with known answers. `FIRSTBAD_HISTORIES` sets how many.

mod play;
mod world;

use fastrand::Rng;

use super::{Conclusion, Guide, Hint, Node, Work};
use play::{Player, plain_bisection};
use world::World;

#[derive(Debug, Default)]
struct Score {
    named: usize,
    wrong: usize,
    /// Earlier breaks named because their fix was out of reach of every check.
    hidden_gaps: usize,
    could_tell: usize,
    found: usize,
    /// The number of wrong answers that the stated confidences allow.
    admitted_error: f64,
    builds: usize,
    runs: usize,
}

impl Score {
    fn record(&mut self, world: &World, named: Option<Node>) {
        self.could_tell += usize::from(world.testing_can_tell());
        self.found += usize::from(world.testing_can_tell() && named == world.culprit);
        let Some(named) = named else { return };
        self.named += 1;
        if Some(named) != world.culprit {
            match is_hidden_gap(world, named) {
                true => self.hidden_gaps += 1,
                false => self.wrong += 1,
            }
        }
    }
}

/// Whether `named` is an earlier break whose passing gap nothing points to and no probe must hit.
fn is_hidden_gap(world: &World, named: Node) -> bool {
    let Some(gap) = world.gap.filter(|gap| gap.broke == named) else {
        return false;
    };
    let graph = &world.graph;
    let shows_a_pass = |n: Node| !world.buggy[n] && !world.unbuildable[n] && !world.masked[n];
    let later = (named..=graph.tip()).filter(|&n| graph.on_mainline(n));
    let passing = later.clone().filter(|&n| shows_a_pass(n)).count();
    let parents = world.culprit.iter().flat_map(|&c| graph.parents(c));
    let revert_exposes = gap.break_reverts && !gap.relanded && parents.copied().all(shows_a_pass);
    let fix_exposes = gap.fix_touches_same_code && shows_a_pass(gap.fixed);
    // A revert that cures, as a relanded commit's does, is taken to show that the failure lasted.
    let evenly_probed = !(gap.relanded && gap.break_reverts);
    let spread_exposes = evenly_probed && passing > (later.count() / 8).max(3);
    !revert_exposes && !fix_exposes && !spread_exposes
}

#[test]
fn names_the_right_commit_or_none() {
    let histories: u64 = std::env::var("FIRSTBAD_HISTORIES").map_or(80, |n| n.parse().unwrap());
    let (mut ours, mut plain) = (Score::default(), Score::default());
    for seed in 0..histories {
        let mut rng = Rng::with_seed(seed);
        let world = World::random(&mut rng);

        let mut player = Player::new(&world, &mut rng);
        let mut named = None;
        if let Some(Conclusion::Culprit {
            node, confidence, ..
        }) = player.search()
        {
            named = Some(node);
            ours.admitted_error += 1.0 - confidence;
        }
        let wrong_before = ours.wrong;
        ours.record(&world, named);
        ours.builds += player.builds;
        ours.runs += player.runs;
        if ours.wrong > wrong_before {
            println!("seed {seed}: named {named:?}, not {:?}", world.culprit);
        }

        let (named, builds) = plain_bisection(&world, &mut rng);
        plain.record(&world, named);
        plain.builds += builds;
        plain.runs += builds;
    }
    println!("firstbad: {ours:#?}\nplain bisection: {plain:#?}");
    assert!(ours.wrong as f64 <= 0.001 * ours.named as f64);
    assert!(ours.wrong as f64 <= ours.admitted_error.ceil());
    assert!(ours.found as f64 >= 0.95 * ours.could_tell as f64);
}

#[test]
fn seven_slots_narrow_500_commits_in_three_rounds_after_the_ends() {
    let mut rng = Rng::with_seed(0);
    for culprit in (1..=500).step_by(37).chain([500]) {
        let world = World::plain(500, culprit, 7);
        let mut player = Player::new(&world, &mut rng);
        let found = player.search();
        assert!(matches!(found, Some(Conclusion::Culprit { node, .. }) if node == culprit));
        assert!(player.rounds_to_revert <= Some(2 + 3), "{culprit}");
    }
}

#[test]
fn a_confident_ranking_that_is_wrong_costs_few_builds() {
    let hint = |node: Node| Hint {
        weight: if node.is_multiple_of(20) { 1000.0 } else { 1.0 },
        rebuilds: Work::between(node as f64 / 201.0, (node + 1) as f64 / 201.0),
        dependents: Some(Vec::new()),
    };
    let mut rng = Rng::with_seed(0);
    for culprit in [7, 63, 111] {
        let mut world = World::plain(200, culprit, 1);
        world.guide = Some(Guide {
            hints: (0..=200).map(hint).collect(),
            first: 0,
            overhead: 0.02,
            clean: Some(1.05),
            older: Some(0.02),
        });
        let mut player = Player::new(&world, &mut rng);
        let found = player.search();
        assert!(matches!(found, Some(Conclusion::Culprit { node, .. }) if node == culprit));
        assert!(player.builds <= 24, "{} for {culprit}", player.builds);
    }
}

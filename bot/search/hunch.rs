//! Where the change probably is, once the guide and the trials are believed as well as the runs.
//!
//! It only chooses what to try next. Conclusions rest on the [`Posterior`] alone.

use super::posterior::{PRIOR_EVERYWHERE, Posterior};
use super::view::View;
use super::{Cure, Guide, Node};

/// From this chance on, a commit is tried as if it were known to be the culprit.
pub const FAVOURITE: f64 = 0.8;

pub struct Hunch {
    pub belief: Posterior,
    /// For each commit, its share of the belief if it agrees with every trial.
    pub unrefuted: Vec<f64>,
    /// The share of the belief that agrees with every trial.
    pub trust_in_trials: f64,
}

/// The chance that trials point the wrong way, as when two commits both cause the failure.
const MISLED: f64 = 0.005;

/// The ranking is fitted to name the culprit, not to bound the cost when it fails. This share of
/// the belief is spread evenly over the commits that rebuild anything.
const RANKING_IS_WRONG: f64 = 0.1;

/// The share of the belief that goes to the culprits of similar failures.
const LEADS: f64 = 0.6;

impl Hunch {
    pub fn new(view: &View, posterior: &Posterior, guide: &Guide) -> Self {
        let graph = view.search.graph;
        let is_candidate = |node: Node| node != graph.base() && !graph.is_inert(node);
        let candidates = graph.nodes().filter(|&node| is_candidate(node)).count();
        let weight = |node: Node| guide.hint(node).weight * f64::from(is_candidate(node));
        let ranked = to_shares(graph.nodes().map(weight).collect());
        let is_input = |node: Node| is_candidate(node) && guide.hint(node).rebuilds.share() > 0.0;
        let even = to_shares(graph.nodes().map(|n| f64::from(is_input(n))).collect());
        let mut prior: Vec<f64> = (ranked.iter().zip(even))
            .map(|(ranked, even)| ranked + RANKING_IS_WRONG * (even - ranked))
            .collect();
        let leads = &view.search.settings.leads;
        for &lead in leads {
            prior[lead] += LEADS / (1.0 - LEADS) / leads.len() as f64;
        }
        let older = guide.older.unwrap_or(PRIOR_EVERYWHERE);
        // The last share is for a change older than the range.
        prior.push(prior.iter().sum::<f64>() * older / (1.0 - older));
        let prior = to_shares(prior);

        let (fits, has_cure) = fit_trials(view);
        // A cure is as surprising if the trials mislead as if they do not, but its absence is not.
        let fitting = prior.iter().zip(&fits).filter(|&(_, &fits)| fits);
        let surprise = match has_cure {
            true => fitting.map(|(share, _)| share).sum::<f64>().max(1e-9),
            false => 1.0,
        };
        // Dividing by the posterior's own prior leaves what the runs say.
        let runs = (posterior.of_node.iter())
            .map(|chance| chance * candidates as f64 / (1.0 - PRIOR_EVERYWHERE))
            .chain([posterior.everywhere / PRIOR_EVERYWHERE]);
        let weights = (prior.iter().zip(&fits).zip(runs))
            .map(|((prior, &fits), runs)| prior * runs * (f64::from(fits) + MISLED * surprise));
        let mut of_node = to_shares(weights.collect());
        let fitting = of_node.iter().zip(fits);
        let mut unrefuted = Vec::from_iter(fitting.map(|(share, fits)| share * f64::from(fits)));
        let trust_in_trials = unrefuted.iter().sum();
        unrefuted.pop();
        let everywhere = of_node.pop().expect("it was pushed");
        Self {
            belief: Posterior {
                of_node,
                everywhere,
            },
            unrefuted,
            trust_in_trials,
        }
    }
}

/// Marks the commits that were undone in each trial that cured and in no other, with older history
/// last. Also says whether any trial cured.
fn fit_trials(view: &View) -> (Vec<bool>, bool) {
    let graph = view.search.graph;
    let mut fits = vec![true; graph.nodes().len() + 1];
    let mut has_cure = false;
    let trials = view.search.evidence.trials.iter();
    for trial in trials.filter(|trial| trial.cure != Cure::Unknown) {
        let cured = trial.cure == Cure::Cures;
        has_cure |= cured;
        let mut undone = vec![false; fits.len()];
        for &node in &trial.undone {
            graph.landed_by(node).for_each(|node| undone[node] = true);
        }
        for (fits, undone) in fits.iter_mut().zip(undone) {
            *fits &= undone == cured;
        }
    }
    (fits, has_cure)
}

fn to_shares(weights: Vec<f64>) -> Vec<f64> {
    let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    weights.into_iter().map(|weight| weight / total).collect()
}

/// What a build that settles something with this chance is worth, where halving the suspects is worth 1.
///
/// Bits would overrate a lopsided split: the cheap suspects go first, so its likely outcome leaves
/// the dear ones.
pub fn worth(chance: f64) -> f64 {
    bits(chance).powi(2)
}

pub fn bits(chance: f64) -> f64 {
    let chance = chance.clamp(1e-12, 1.0 - 1e-12);
    -(chance * chance.log2() + (1.0 - chance) * (1.0 - chance).log2())
}

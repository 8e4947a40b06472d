//! Opens, closes and reopens regressions to match a suite's newest verdicts.
//!
//! It compares state with state, and so may be repeated on the same commit without harm.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result};

use super::Service;
use crate::db::{
    Fix, Happened, Order, Priority, Regression, Stage, Standing, State, Symptom, Tx, Watched, Work,
    now,
};
use crate::repo::{Commit, Id};
use crate::search::Goal;
use crate::signature::Signature;
use crate::text::counted;

/// A bisection that some regressions need.
pub struct Errand {
    pub order: Order,
    pub regressions: Vec<i64>,
}

/// A suite on its newest commit, and on the one that it ran on before that.
struct Comparison<'a> {
    suite: &'a str,
    commit: &'a Watched,
    now: HashMap<String, Standing>,
    previous: Option<Watched>,
    before: HashMap<String, Standing>,
}

pub async fn update(tx: &mut Tx, suite: &str, commit: &Watched) -> Result<Vec<Errand>> {
    let mut comparison = Comparison {
        suite,
        commit,
        now: tx.standings(suite, commit.position).await?,
        previous: None,
        before: HashMap::new(),
    };
    if let Some(replay) = tx.replay_up_to(suite, commit.position - 1).await? {
        comparison.previous = tx.commit_at(replay.position).await?;
        comparison.before = tx.standings(suite, replay.position).await?;
    }
    let mut errands = comparison.close_cured(tx).await?;
    comparison.open_new(tx).await?;
    errands.extend(comparison.unexplained(tx).await?);
    Ok(errands)
}

impl Errand {
    /// Queues it, and makes its regressions wait for it. Returns the job.
    pub async fn queue(self, tx: &mut Tx, priority: Priority) -> Result<i64> {
        let goal = self.order.goal;
        let job = tx.enqueue(&Work::Bisect(self.order), priority).await?;
        for id in self.regressions {
            let mut regression = tx.regression(id).await?.context("no such regression")?;
            match goal {
                Goal::Break => regression.job = Some(job),
                Goal::Fix => regression.fix_job = Some(job),
            }
            tx.save_regression(&mut regression).await?;
        }
        Ok(job)
    }
}

impl Comparison<'_> {
    /// Returns the searches for their fixes.
    async fn close_cured(&self, tx: &mut Tx) -> Result<Vec<Errand>> {
        let mut errands = Vec::new();
        for mut regression in tx.live_regressions().await? {
            let symptoms = uncured(tx, regression.id).await?;
            let is_cured = |symptom: &&Symptom| {
                symptom.suite.is_none() || self.state_of(symptom) == Some(State::Passes)
            };
            let cured: Vec<&Symptom> = symptoms.iter().filter(is_cured).collect();
            for symptom in &cured {
                tx.update_symptom(symptom.id, regression.id, true).await?;
            }
            if cured.len() == symptoms.len() {
                errands.extend(self.close(tx, &mut regression, &cured).await?);
            }
        }
        Ok(errands)
    }

    async fn close(
        &self,
        tx: &mut Tx,
        regression: &mut Regression,
        cured: &[&Symptom],
    ) -> Result<Option<Errand>> {
        let was_flaky = regression.state == Stage::Flaky;
        (regression.state, regression.closed) = (Stage::Closed, Some(now()));
        let at = self.commit.id.short();
        let witness = (cured.iter()).find(|symptom| {
            self.was(&symptom.reproducer)
                .is_some_and(|was| was != State::Passes)
        });
        let (text, errand) = match (witness, &self.previous) {
            _ if cured.iter().all(|symptom| symptom.suite.is_none()) => (
                "Closed, since its reproducers were removed.".to_owned(),
                None,
            ),
            _ if was_flaky => (format!("Closed, since it passed every run at {at}."), None),
            (Some(_), Some(previous)) if previous.position + 1 == self.commit.position => {
                regression.fixed_by = Some(Fix {
                    id: self.commit.id.clone(),
                    subject: self.commit.subject.clone(),
                });
                (format!("Fixed by {at} {}", self.commit.subject), None)
            }
            (Some(witness), Some(previous)) => {
                let order = Order {
                    goal: Goal::Fix,
                    good: Some(self.commit.id.to_string()),
                    bad: Some(previous.id.to_string()),
                    names: vec![witness.reproducer.clone()],
                    ..Order::default()
                };
                let regressions = vec![regression.id];
                (
                    format!("It passes at {at}."),
                    Some(Errand { order, regressions }),
                )
            }
            _ => (
                format!(
                    "It passes at {at}, after a change to the reproducer, the machine or the branch's history."
                ),
                None,
            ),
        };
        tx.log(regression, Happened::Closed, &text).await?;
        Ok(errand)
    }

    async fn open_new(&self, tx: &mut Tx) -> Result<()> {
        let mut failing: Vec<(&Standing, &Signature)> = (self.now.values())
            .filter_map(|standing| Some((standing, standing.mark.signature.as_ref()?)))
            .collect();
        failing.sort_by_key(|(standing, _)| &standing.name);
        let mut groups: BTreeMap<_, Vec<(&Standing, &Signature)>> = BTreeMap::new();
        for (standing, signature) in failing {
            let mut known = tx.symptoms_in(&standing.name).await?;
            known.retain(|symptom| symptom.signature.matches(signature));
            match known.iter().min_by_key(|symptom| symptom.is_cured) {
                Some(symptom) => self.recur(tx, symptom, standing).await?,
                None => {
                    let is_flaky = standing.mark.state == State::Flaky;
                    let key = (&signature.key, is_flaky, self.last_good(&standing.name));
                    groups.entry(key).or_default().push((standing, signature));
                }
            }
        }
        for ((_, _, last_good), members) in groups {
            let (standing, signature) = members[0];
            let mut regression = Regression {
                state: stage_for(standing),
                ..Regression::new(signature, self.commit.id.clone(), last_good)
            };
            let (count, at) = (counted(members.len(), "reproducer"), self.commit.id.short());
            let text = format!("{} ({count}, first seen at {at})", signature.title);
            tx.log(&mut regression, Happened::Opened, &text).await?;
            for (standing, signature) in members {
                tx.add_symptom(regression.id, &standing.name, signature)
                    .await?;
            }
        }
        Ok(())
    }

    /// For a failure that some regression has, or had.
    async fn recur(&self, tx: &mut Tx, symptom: &Symptom, standing: &Standing) -> Result<()> {
        let regression = tx.regression_or_heir(symptom.regression).await?;
        let regression = regression.context("no such regression")?;
        if symptom.is_cured {
            tx.update_symptom(symptom.id, regression.id, false).await?;
        }
        let (stage, at) = (stage_for(standing), self.commit.id.short());
        let text = match regression.state {
            Stage::Closed => format!("It fails again at {at}."),
            Stage::Flaky if stage == Stage::Open => format!("It fails in every run at {at}."),
            _ => return Ok(()),
        };
        let is_known_flake = stage == Stage::Flaky
            && (regression.finding.as_ref()).is_some_and(|found| found.culprit.is_none());
        let last_good = self.last_good(&standing.name);
        let mut reopened = Regression {
            id: regression.id,
            state: stage,
            times_reopened: regression.times_reopened + 1,
            job: regression.job.filter(|_| is_known_flake),
            finding: regression.finding.filter(|_| is_known_flake),
            ..Regression::new(&symptom.signature, self.commit.id.clone(), last_good)
        };
        tx.log(&mut reopened, Happened::Reopened, &text).await
    }

    /// A search for each range in which regressions wait for one. Those that share a search may
    /// turn out to share a culprit.
    async fn unexplained(&self, tx: &mut Tx) -> Result<Vec<Errand>> {
        let mut by_range: BTreeMap<Option<Id>, Errand> = BTreeMap::new();
        for regression in tx.live_regressions().await? {
            if regression.job.is_some() || regression.state == Stage::Accepted {
                continue;
            }
            let mut symptoms = uncured(tx, regression.id).await?;
            symptoms.retain(|symptom| {
                self.state_of(symptom)
                    .is_some_and(|s| s != State::Untestable)
            });
            if symptoms.is_empty() {
                continue;
            }
            let errand = by_range
                .entry(regression.last_good.clone())
                .or_insert(Errand {
                    order: Order {
                        good: regression.last_good.map(|id| id.0),
                        bad: Some(self.commit.id.to_string()),
                        ..Order::default()
                    },
                    regressions: Vec::new(),
                });
            errand.regressions.push(regression.id);
            errand
                .order
                .names
                .extend(symptoms.into_iter().map(|symptom| symptom.reproducer));
        }
        Ok(by_range.into_values().collect())
    }

    fn state_of(&self, symptom: &Symptom) -> Option<State> {
        let standing = self.now.get(&symptom.reproducer);
        let standing = standing.filter(|_| symptom.suite.as_deref() == Some(self.suite));
        standing.map(|standing| standing.mark.state)
    }

    /// What the reproducer, as it is now, did on the previous commit.
    fn was(&self, name: &str) -> Option<State> {
        let (before, previous) = (self.before.get(name)?, self.previous.as_ref()?);
        (before.since <= previous.position).then_some(before.mark.state)
    }

    fn last_good(&self, name: &str) -> Option<Id> {
        let previous = self.previous.as_ref()?;
        (self.was(name)? == State::Passes).then(|| previous.id.clone())
    }
}

fn stage_for(standing: &Standing) -> Stage {
    match standing.mark.state {
        State::Flaky => Stage::Flaky,
        _ => Stage::Open,
    }
}

pub async fn uncured(tx: &mut Tx, regression: i64) -> Result<Vec<Symptom>> {
    let mut symptoms = tx.symptoms_of(regression).await?;
    symptoms.retain(|symptom| !symptom.is_cured);
    Ok(symptoms)
}

/// The culprits of live regressions that a force-push has taken off the branch.
pub async fn culprits_not_in(service: &Service, tip: &Id) -> Result<HashSet<Id>> {
    let mut tx = service.db.read().await?;
    let (regressions, old_tip) = (tx.live_regressions().await?, tx.tip().await?);
    drop(tx);
    let mut gone = HashSet::new();
    if let Some(old_tip) = old_tip
        && !service.repo.contains(tip, &old_tip.id).await?
    {
        for Commit { id, .. } in regressions.iter().filter_map(Regression::culprit) {
            if !service.repo.contains(tip, id).await? {
                gone.insert(id.clone());
            }
        }
    }
    Ok(gone)
}

/// Such regressions are bisected again if the new tip shows them too.
pub async fn forget_findings(tx: &mut Tx, culprits: &HashSet<Id>) -> Result<()> {
    for mut regression in tx.live_regressions().await? {
        if regression
            .culprit()
            .is_some_and(|culprit| culprits.contains(&culprit.id))
        {
            (regression.job, regression.finding, regression.last_good) = (None, None, None);
            tx.save_regression(&mut regression).await?;
        }
    }
    Ok(())
}

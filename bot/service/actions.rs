//! What people ask of the service, whichever way they came in.

use anyhow::Result;

use super::Service;
use super::regressions::{Errand, uncured};
use crate::db::{Happened, JobState, Order, Priority, Regression, Stage, Tx, Work};
use crate::error::advise;
use crate::search::Goal;

/// What a person may decide about a regression.
#[derive(Clone, Copy)]
pub enum Decision {
    Accept,
    /// Until this many seconds since 1970.
    Snooze(i64),
    /// Takes back either.
    Restore,
}

impl Service {
    /// Queues a person's bisection, or joins the same one. Returns its job.
    pub async fn bisect(&self, order: Order) -> Result<i64> {
        let regressions = Vec::new();
        let tx = self.db.write().await?;
        self.queue(tx, Errand { order, regressions }).await
    }

    /// Bisects a regression on the newest commit that it was tested on, and replaces its answer.
    pub async fn bisect_regression(&self, id: i64) -> Result<i64> {
        let mut tx = self.db.write().await?;
        let regression = live(&mut tx, id).await?;
        let symptoms = uncured(&mut tx, id).await?;
        let suite = symptoms.iter().find_map(|symptom| symptom.suite.clone());
        let head = tx.head_of(&suite.unwrap_or_default()).await?;
        let order = Order {
            good: regression.last_good.map(|id| id.0),
            bad: head.map(|head| head.id.0),
            names: symptoms
                .into_iter()
                .map(|symptom| symptom.reproducer)
                .collect(),
            ..Order::default()
        };
        let regressions = vec![id];
        self.queue(tx, Errand { order, regressions }).await
    }

    /// Runs an ended bisection again, with the builds and verdicts of its probes struck out.
    pub async fn redo(&self, job: i64) -> Result<i64> {
        let mut tx = self.db.write().await?;
        let has_ended = tx.job(job).await?.is_some_and(|job| job.state.has_ended());
        let (true, Ok(Work::Bisect(mut order))) = (has_ended, tx.work(job).await) else {
            let cause = format!("job {job} is not a bisection that has ended");
            return Err(advise(cause, "wait for it, or cancel it first"));
        };
        let reports = tx.reports_of(job).await?;
        let failures = reports.iter().flat_map(|stored| &stored.report.failures);
        let steps = failures.flat_map(|failure| &failure.steps);
        order.redo = steps.map(|step| step.commit.to_string()).collect();
        order.redo.sort();
        order.redo.dedup();
        let waiting = tx.regressions_of_job(job).await?.into_iter();
        let regressions = waiting.filter(|r| r.is_live() == (order.goal == Goal::Break));
        let regressions = regressions.map(|regression| regression.id).collect();
        self.queue(tx, Errand { order, regressions }).await
    }

    async fn queue(&self, mut tx: Tx, errand: Errand) -> Result<i64> {
        let job = errand.queue(&mut tx, Priority::Person).await?;
        tx.commit().await?;
        self.wake_worker();
        Ok(job)
    }

    pub async fn cancel(&self, job: i64) -> Result<()> {
        let mut tx = self.db.write().await?;
        if !tx.end_job(job, JobState::Cancelled).await? {
            let cause = format!("job {job} is neither queued nor running");
            return Err(advise(cause, "it may just have ended"));
        }
        tx.commit().await?;
        self.wake_worker();
        Ok(())
    }

    pub async fn decide(&self, id: i64, decision: Decision, reason: &str) -> Result<()> {
        let mut tx = self.db.write().await?;
        let mut regression = live(&mut tx, id).await?;
        let finding = regression.finding.as_ref();
        let is_flaky = regression.state == Stage::Flaky
            || finding.is_some_and(|found| found.answer == "flaky");
        let usual = if is_flaky { Stage::Flaky } else { Stage::Open };
        let (state, until, happened, text) = match decision {
            Decision::Accept => (
                Stage::Accepted,
                None,
                Happened::Accepted,
                "Accepted as intended.".to_owned(),
            ),
            Decision::Snooze(until) => {
                let day = jiff::Timestamp::from_second(until)?.strftime("%Y-%m-%d");
                (
                    usual,
                    Some(until),
                    Happened::Snoozed,
                    format!("Snoozed until {day}."),
                )
            }
            Decision::Restore => (
                usual,
                None,
                Happened::Restored,
                "It alarms again.".to_owned(),
            ),
        };
        (regression.state, regression.snoozed_until) = (state, until);
        tx.log(&mut regression, happened, format!("{text} {reason}").trim())
            .await?;
        tx.commit().await
    }
}

async fn live(tx: &mut Tx, id: i64) -> Result<Regression> {
    (tx.regression(id).await?.filter(Regression::is_live)).ok_or_else(|| {
        let cause = format!("regression {id} is not open");
        advise(cause, "it may just have closed, or merged with another")
    })
}

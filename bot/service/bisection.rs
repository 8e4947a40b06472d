//! Turns a queued order into a [`Bisection`], and runs it.

use std::collections::HashSet;

use anyhow::Result;

use super::Service;
use super::corpus::{self, BUILD, MAIN};
use crate::corpus::Reproducer;
use crate::db::{Order, Position, State, Work};
use crate::error::advise;
use crate::repo::Id;
use crate::search::Goal;
use crate::triage::{Bisection, Event, Observer, Triage};

pub async fn run(
    service: &Service,
    triage: &mut Triage,
    job: i64,
    order: &Order,
    observer: &Observer,
) -> Result<()> {
    let has_started_before = !service
        .db
        .read()
        .await?
        .job_events(job, 0, 1)
        .await?
        .is_empty();
    let mut request = Bisection {
        goal: order.goal,
        good: (order.good.clone()).or((order.goal == Goal::Fix).then(|| service.branch.clone())),
        bad: Some(order.bad.clone().unwrap_or(service.branch.clone())),
        most_probes: order.most_probes,
        // What was struck out has since been redone in part.
        redo: if has_started_before {
            Vec::new()
        } else {
            order.redo.clone()
        },
        ..Bisection::default()
    };
    for revision in request.good.iter().chain(&request.bad) {
        // It may have been pushed since the last poll.
        if service.repo.resolve(revision).await.is_err() {
            service.repo.try_to_refresh().await?;
        }
    }
    let reports = if order.names.iter().any(|name| name == BUILD) {
        let (mut triage, build) = triage.for_broken_build()?;
        let name = BUILD.to_owned();
        request.reproducers.push(Reproducer { name, ..build });
        triage.bisect(request, observer).await?
    } else {
        (request.reproducers, request.bystanders) = reproducers(service, order).await?;
        triage.bisect(request, observer).await?
    };
    // Each was an event already. Only now is the count of builds in it final.
    for report in reports {
        observer(Event::Report(Box::new(report)));
    }
    Ok(())
}

/// Those asked about, and those of the corpus that pass, which a revert must not break.
async fn reproducers(
    service: &Service,
    order: &Order,
) -> Result<(Vec<Reproducer>, Vec<Reproducer>)> {
    let standings = service
        .db
        .read()
        .await?
        .standings(MAIN, Position::MAX)
        .await?;
    let passes = |name: &str| {
        standings
            .get(name)
            .is_some_and(|s| s.mark.state == State::Passes)
    };
    let names: HashSet<&String> = order.names.iter().collect();
    let (mut asked, mut bystanders) = (order.one_offs.clone(), Vec::new());
    for suite in corpus::suites(service) {
        for entry in corpus::load(service, suite).await? {
            match entry.reproducer {
                Ok(found) if names.contains(&entry.name) => asked.push(Reproducer {
                    is_named: true,
                    ..found
                }),
                Ok(found) if passes(&entry.name) => bystanders.push(found),
                _ => {}
            }
        }
    }
    if asked.is_empty() {
        let cause = format!(
            "the corpus has no reproducer `{}` that can be read",
            order.names.join("`, `")
        );
        return Err(advise(cause, "the dashboard lists the reproducers by name"));
    }
    Ok((asked, bystanders))
}

/// The commit from which a bisection's probes are measured.
pub async fn new_end(service: &Service, work: &Work) -> Option<Id> {
    let Work::Bisect(order) = work else {
        return None;
    };
    let resolve = async |end: &Option<String>| {
        service
            .repo
            .resolve(end.as_ref().unwrap_or(&service.branch))
            .await
            .ok()
    };
    let bad = resolve(&order.bad).await?;
    match order.goal {
        Goal::Break => Some(bad),
        Goal::Fix => {
            let good = resolve(&order.good).await?;
            let is_newer = service.repo.contains(&bad, &good).await.ok()?;
            Some(if is_newer { bad } else { good })
        }
    }
}

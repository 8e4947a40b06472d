//! Takes jobs from the queue, one at a time: runs and stops them, and logs their events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::corpus::MAIN;
use super::setbacks::Setbacks;
use super::{Service, answers, bisection, routine, upkeep};
use crate::db::{Job, JobState, Priority, Work};
use crate::repo::Id;
use crate::text::counted;
use crate::triage::{Event, Observer, Triage};

/// How often the queue is looked at, for what other processes have queued or cancelled.
const GLANCE: Duration = Duration::from_millis(500);

/// How long to wait when the queue itself cannot be read or written.
const REST: Duration = Duration::from_secs(3);

enum Ending {
    Finished(Result<()>),
    /// It was cancelled, or must make way for another.
    Stopped,
}

pub async fn run(service: &Arc<Service>, mut triage: Triage) -> Infallible {
    let mut setbacks = Setbacks::default();
    upkeep::release_memory();
    loop {
        let mut outcome = take_turn(service, &mut triage, &mut setbacks).await;
        while let Err(error) = outcome {
            tracing::warn!(error = format!("{error:#}"), "The queue is held up");
            upkeep::make_room_if_full(service).await;
            tokio::time::sleep(REST).await;
            outcome = put_back(service).await;
        }
    }
}

/// Does one job, or waits a moment for one. An error is the database's.
async fn take_turn(
    service: &Arc<Service>,
    triage: &mut Triage,
    setbacks: &mut Setbacks,
) -> Result<()> {
    let Some(job) = take_job(service).await? else {
        pause(service).await;
        return Ok(());
    };
    tracing::info!(job = job.id, "{}", job.title);
    let work = service.db.read().await?.work(job.id).await?;
    let ending = attend(service, triage, &job, &work).await?;
    let mut tx = service.db.write().await?;
    match ending {
        Ending::Stopped => tx.requeue_running_jobs().await?,
        Ending::Finished(Ok(())) => {
            setbacks.forget(&job);
            tx.end_job(job.id, JobState::Done).await?;
        }
        Ending::Finished(Err(error)) => {
            (setbacks.take(service, &mut tx, (&job, &work), &error)).await?
        }
    }
    tx.forget_routine_jobs().await?;
    tx.commit().await?;
    service.note_change();
    upkeep::after(service, &work).await;
    Ok(())
}

/// A job whose end could not be written down goes on as it would after a crash.
async fn put_back(service: &Service) -> Result<()> {
    let mut tx = service.db.write().await?;
    tx.requeue_running_jobs().await?;
    tx.commit().await
}

async fn pause(service: &Service) {
    let _ = tokio::time::timeout(GLANCE, service.queued.notified()).await;
}

async fn take_job(service: &Service) -> Result<Option<Job>> {
    let mut tx = service.db.read().await?;
    let (next, gap) = (tx.next_job().await?, tx.newest_gap().await?);
    drop(tx);
    if next.is_none() && gap.is_none() {
        return Ok(None);
    }
    let mut tx = service.db.write().await?;
    if let (None, Some(gap)) = (next, gap) {
        tx.enqueue(&Work::Fill(gap.id), Priority::Background)
            .await?;
    }
    let job = tx.next_job().await?;
    if let Some(job) = &job {
        tx.start_job(job.id).await?;
    }
    tx.commit().await?;
    Ok(job)
}

/// Does the work while a task of its own writes down the events, to the last one.
async fn attend(
    service: &Arc<Service>,
    triage: &mut Triage,
    job: &Job,
    work: &Work,
) -> Result<Ending> {
    let (sender, events) = unbounded_channel();
    let observer: Observer = Arc::new(move |event| _ = sender.send(event));
    let new_end = bisection::new_end(service, work).await;
    let recorder = tokio::spawn(record(Arc::clone(service), job.clone(), new_end, events));
    let ending = tokio::select! {
        result = perform(service, triage, job, work, &observer) => Ending::Finished(result),
        stopped = must_stop(service, job.id) => stopped.map(|()| Ending::Stopped)?,
    };
    drop(observer);
    Ok(match (ending, recorder.await?) {
        (Ending::Finished(Ok(())), recorded) => Ending::Finished(recorded),
        (ending, _) => ending,
    })
}

async fn perform(
    service: &Service,
    triage: &mut Triage,
    job: &Job,
    work: &Work,
    observer: &Observer,
) -> Result<()> {
    match work {
        Work::Tip => routine::test_tip(service, triage, observer).await,
        Work::Fill(commit) => routine::test(service, triage, commit, MAIN, observer).await,
        Work::Suite(name) => routine::run_suite(service, triage, name, observer).await,
        Work::Bisect(order) => bisection::run(service, triage, job.id, order, observer).await,
        Work::Replay {
            revision,
            reproducers,
        } => {
            service.repo.try_to_refresh().await?;
            let replay = triage
                .replay(revision, reproducers.clone(), observer)
                .await?;
            let mut tx = service.db.write().await?;
            tx.set_job_result(job.id, &replay).await?;
            tx.commit().await
        }
    }
}

/// Background work makes way for any other, and all work for a person's. It resumes afterwards.
async fn must_stop(service: &Service, id: i64) -> Result<()> {
    loop {
        pause(service).await;
        let mut tx = service.db.read().await?;
        let Some(job) = tx.job(id).await?.filter(|job| !job.state.has_ended()) else {
            return Ok(());
        };
        if tx.next_job().await?.is_some_and(|next| {
            next.priority > job.priority
                && (job.priority == Priority::Background || next.priority == Priority::Person)
        }) {
            return Ok(());
        }
    }
}

async fn record(
    service: Arc<Service>,
    job: Job,
    new_end: Option<Id>,
    mut events: UnboundedReceiver<Event>,
) -> Result<()> {
    while let Some(event) = events.recv().await {
        let behind = match (&event, &new_end) {
            (Event::Probed { step, .. }, Some(end)) => {
                service.repo.distance(&step.commit, end).await.ok()
            }
            _ => None,
        };
        let mut tx = service.db.write().await?;
        match &event {
            Event::Building { what, .. } => {
                tx.set_activity(job.id, &format!("building {what}")).await?
            }
            Event::Running { what, tests } => {
                let activity = format!("running {} on {what}", counted(*tests, "reproducer"));
                tx.set_activity(job.id, &activity).await?;
            }
            Event::Report(report) => answers::take(&mut tx, job.id, report).await?,
            _ => {
                tx.add_job_event(job.id, &event, behind.map(|n| n as u32))
                    .await?
            }
        }
        tx.commit().await?;
        service.note_change();
        (service.observer)(event);
    }
    Ok(())
}

//! `/bisect`: one command, behind three doors.
//!
//! A door (`web/hooks`, or the polling in `comments`) turns what was `typed` into a [`Request`],
//! which is stored before it is acknowledged. The `desk` takes each in turn: it asks who may, reads
//! the `grammar`, and carries out the `commands`, on what `lookup` finds or on a new `input` made of
//! what `gather` finds. `follow` then keeps the channel told of the job.

mod commands;
pub mod comments;
mod desk;
mod follow;
mod gather;
mod grammar;
mod input;
mod lookup;
mod retention;
pub mod typed;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::delivery::Courier;
use crate::remote::Door;
use typed::Typed;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Equal for a request that arrives again, by whatever way.
    pub key: String,
    pub door: Door,
    /// On GitHub, the number of the issue or pull request.
    pub channel: String,
    pub user: String,
    /// On Discord, the ids of the user's roles.
    pub roles: Vec<String>,
    pub typed: Typed,
    /// The text of the issue that it stands under, if that came with it.
    pub issue: Option<String>,
}

pub struct Chat {
    courier: Arc<Courier>,
    /// By key, the requests whose HTTP response can still carry their reply.
    callers: Mutex<HashMap<String, oneshot::Sender<String>>>,
}

/// Slack and Discord allow three seconds, of which the network needs some.
const PATIENCE: Duration = Duration::from_millis(1500);

const RECEIVED: &str = "Received. The answer will follow here.";
const REPEATED: &str = "That request has been received before.";

impl Chat {
    pub async fn open(courier: Arc<Courier>) -> Result<Arc<Self>> {
        comments::begin(&courier).await?;
        let callers = Mutex::default();
        Ok(Arc::new(Self { courier, callers }))
    }

    /// Starts all the work of chat and delivery. It stops when the result is dropped.
    pub fn start(self: &Arc<Self>) -> JoinSet<()> {
        let mut tasks = JoinSet::new();
        self.courier.start(&mut tasks);
        for door in Door::ALL {
            let chat = Arc::clone(self);
            tasks.spawn(async move {
                let serve = || desk::serve_all(&chat, door);
                chat.courier.repeat(Duration::from_secs(2), serve).await
            });
            if self.courier.can_post(door) {
                let courier = Arc::clone(&self.courier);
                tasks.spawn(async move {
                    let update = || follow::update(&courier, door);
                    courier.repeat(Duration::from_secs(5), update).await
                });
            }
        }
        tasks.spawn(comments::poll(Arc::clone(self)));
        tasks
    }

    /// Stores a request for the desk. `false` if it has been here before.
    pub async fn receive(&self, request: &Request) -> Result<bool> {
        let (service, scope) = (&self.courier.service, self.courier.scope(request.door));
        let mut tx = self.courier.db.write().await?;
        let is_new = tx.add_request(&scope, request).await?;
        tx.commit().await?;
        service.note_change();
        Ok(is_new)
    }

    /// Receives a request, and gives what to answer it with before its deadline. A reply that is
    /// not ready by then goes through the outbox.
    pub async fn ask(self: &Arc<Self>, request: Request) -> String {
        let (key, (caller, mut reply)) = (request.key.clone(), oneshot::channel());
        match self.callers().entry(key.clone()) {
            Entry::Occupied(_) => return REPEATED.to_owned(),
            Entry::Vacant(place) => place.insert(caller),
        };
        let chat = Arc::clone(self);
        tokio::spawn(async move {
            let reply = match chat.receive(&request).await {
                Ok(true) => return,
                Ok(false) => REPEATED,
                Err(error) => {
                    tracing::warn!(error = format!("{error:#}"), "Could not store a request");
                    "That could not be stored. Please try again."
                }
            };
            if let Some(caller) = chat.callers().remove(&request.key) {
                let _ = caller.send(reply.to_owned());
            }
        });
        let mut answer = timeout(PATIENCE, &mut reply).await;
        // If the desk has just taken the caller, only a commit stands between it and the reply.
        if answer.is_err() && self.callers().remove(&key).is_none() {
            answer = timeout(PATIENCE / 2, reply).await;
        }
        let answer = answer.ok().and_then(Result::ok);
        answer.unwrap_or_else(|| RECEIVED.to_owned())
    }

    fn callers(&self) -> MutexGuard<'_, HashMap<String, oneshot::Sender<String>>> {
        self.callers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

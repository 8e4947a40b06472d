//! Threads that share a list of work.
//!
//! Starting a process blocks its thread until the program is loaded. One thread therefore cannot
//! keep many cores busy with tests that take milliseconds.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

/// Gives the results in any order. On an error, or when this is dropped, the work in hand is dropped
/// before it returns, and so its processes are killed.
pub async fn work_through<T: Send + 'static>(
    items: Vec<T>,
    workers: usize,
    work: impl AsyncFn(T) -> Result<T> + Send + Sync + 'static,
) -> Result<Vec<T>> {
    let workers = workers.min(items.len());
    let shared = Arc::new((Mutex::new(items.into_iter()), work));
    let mut crew = Crew::default();
    let shares = FuturesUnordered::new();
    for _ in 0..workers {
        let (shared, stop, runtime) = (Arc::clone(&shared), crew.stop.clone(), Handle::current());
        let (sender, share) = tokio::sync::oneshot::channel();
        crew.threads.push(thread::Builder::new().spawn(move || {
            let (queue, work) = &*shared;
            let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
            let all = async {
                let mut done = Vec::new();
                while let Some(item) = next().filter(|_| !stop.is_cancelled()) {
                    done.push(work(item).await?);
                }
                anyhow::Ok(done)
            };
            if let Some(done) = runtime.block_on(stop.run_until_cancelled(all)) {
                _ = sender.send(done);
            }
        })?);
        shares.push(async { share.await.context("a worker thread panicked")? });
    }
    shares.try_concat().await
}

#[derive(Default)]
struct Crew {
    stop: CancellationToken,
    threads: Vec<JoinHandle<()>>,
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.stop.cancel();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn does_each_item_once() {
        let doubled = work_through((0..500).collect(), 7, async |n: u32| Ok(n * 2));
        let mut doubled = doubled.await.unwrap();
        doubled.sort_unstable();
        assert!(doubled.into_iter().eq((0..1000).step_by(2)));
    }

    #[tokio::test]
    async fn an_error_drops_the_work_of_the_others() {
        let held = Arc::new(());
        let items = (0..40).map(|n| (n, Arc::clone(&held))).collect();
        let work = async |item: (u32, Arc<()>)| match item.0 {
            35 => anyhow::bail!("broken"),
            _ => std::future::pending().await,
        };
        let error = work_through(items, 40, work).await.unwrap_err();
        assert_eq!(error.to_string(), "broken");
        assert_eq!(Arc::strong_count(&held), 1);
    }
}

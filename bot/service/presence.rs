//! Whether a service is running on a state folder: it holds a lock there for as long as it lives.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::db::Db;
use crate::error::advise;

const FILE_NAME: &str = "service.lock";

pub struct Presence {
    _lock: File,
}

impl Presence {
    /// Refused while another service has it.
    pub async fn claim(state: &Path) -> Result<Self> {
        let file = fs::create_dir_all(state).and_then(|()| File::create(state.join(FILE_NAME)));
        let file =
            file.with_context(|| format!("cannot create the state folder {}", state.display()))?;
        // Whoever only asks `is_claimed` holds the lock for a moment too.
        for _ in 0..20 {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    tokio::time::sleep(Duration::from_millis(50)).await
                }
                locked => return Ok(locked.map(|()| Self { _lock: file })?),
            }
        }
        Err(advise(
            format!("another firstbad is already serving {}", state.display()),
            "stop it first, or give this one its own folder with --state",
        ))
    }

    /// The state's database, if it has one. Its tables are never changed under a running service.
    pub async fn database(state: &Path) -> Result<Option<Db>> {
        // A service that has just started is about to bring them up to date itself.
        for _ in 0..100 {
            if !(Self::is_claimed(state) && Db::is_outdated(state).await?) {
                return Db::join(state).await;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Err(advise(
            format!("an older firstbad is serving {}", state.display()),
            "restart the service, so that it runs this version too",
        ))
    }

    pub fn is_claimed(state: &Path) -> bool {
        File::open(state.join(FILE_NAME))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

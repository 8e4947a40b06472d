//! What is to be posted, and the memos that say how far each destination has been served.

use anyhow::Result;
use sqlx::types::Json;

use super::{LONGEST_PAUSE, Tx, now};
use crate::delivery::{Post, Receipt};

/// A post on its way.
#[derive(Debug, sqlx::FromRow)]
pub struct Letter {
    pub id: i64,
    pub scope: String,
    pub key: String,
    /// Goes out with it, so that it can be found again. Nobody can guess it beforehand.
    pub marker: String,
    pub created: i64,
    #[sqlx(json)]
    pub wanted: Post,
    /// Without a receipt, it may or may not have arrived.
    #[sqlx(json(nullable))]
    pub sent: Option<Post>,
    #[sqlx(json(nullable))]
    pub receipt: Option<Receipt>,
    /// How many have failed in a row.
    pub tries: u32,
    pub error: Option<String>,
    pub is_given_up: bool,
    pub is_pending: bool,
}

impl Letter {
    /// The id of what is known to stand at the destination.
    pub fn standing(&self) -> Option<&str> {
        Some(self.receipt.as_ref()?.id.as_str()).filter(|id| !id.is_empty())
    }
}

impl Tx {
    /// Asks for `post` to stand at the destination, in the place of any earlier one with this key.
    pub async fn post(&mut self, scope: &str, key: &str, post: &Post) -> Result<()> {
        self.post_unhurried(scope, key, post, 0).await
    }

    /// An edit waits until this many seconds after the last.
    pub async fn post_unhurried(
        &mut self,
        scope: &str,
        key: &str,
        post: &Post,
        seconds: i64,
    ) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO outbox (scope, key, marker, created, wanted)
             VALUES (?1, ?2, lower(hex(randomblob(8))), ?3, ?4)
             ON CONFLICT (scope, key) DO UPDATE SET wanted = ?4, is_given_up = 0,
                 not_before = iif(receipt IS NULL OR tries > 0, not_before, tried + ?5)
             WHERE wanted != ?4",
        );
        let query = query.bind(scope).bind(key).bind(now()).bind(Json(post));
        query.bind(seconds).execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn letter(&mut self, scope: &str, key: &str) -> Result<Option<Letter>> {
        let query = sqlx::query_as("SELECT * FROM outbox WHERE scope = ? AND key = ?");
        let query = query.bind(scope).bind(key);
        Ok(query.fetch_optional(&mut *self.0).await?)
    }

    /// New posts go before edits.
    pub async fn next_letter(&mut self, scope: &str) -> Result<Option<Letter>> {
        let query = sqlx::query_as(
            "SELECT * FROM outbox INDEXED BY pending_letters
             WHERE is_pending AND scope = ? AND not_before - ? NOT BETWEEN 1 AND ?
             ORDER BY receipt IS NOT NULL, id LIMIT 1",
        );
        let query = query.bind(scope).bind(now()).bind(LONGEST_PAUSE);
        Ok(query.fetch_optional(&mut *self.0).await?)
    }

    /// Oldest first.
    pub async fn latest_letters(&mut self, most: u32) -> Result<Vec<Letter>> {
        let query = sqlx::query_as(
            "SELECT * FROM (SELECT * FROM outbox ORDER BY id DESC LIMIT ?) ORDER BY id",
        );
        Ok(query.bind(most).fetch_all(&mut *self.0).await?)
    }

    /// Records what is about to be sent for the first time, or with `None` that it did not arrive.
    pub async fn set_attempt(&mut self, id: i64, post: Option<&Post>, wait: i64) -> Result<()> {
        let query =
            sqlx::query("UPDATE outbox SET sent = ?, receipt = NULL, not_before = ? WHERE id = ?");
        let query = query.bind(post.map(Json)).bind(now() + wait).bind(id);
        query.execute(&mut *self.0).await?;
        Ok(())
    }

    /// `sent` is what now stands at the destination. It may have been overtaken meanwhile.
    pub async fn set_delivered(&mut self, id: i64, sent: &Post, receipt: &Receipt) -> Result<()> {
        let query = sqlx::query(
            "UPDATE outbox SET sent = ?, receipt = ?, tried = ?, tries = 0, not_before = 0,
             error = NULL WHERE id = ?",
        );
        let query = query.bind(Json(sent)).bind(Json(receipt)).bind(now());
        query.bind(id).execute(&mut *self.0).await?;
        Ok(())
    }

    /// Without a time to `wait`, it is given up until it changes.
    pub async fn set_undelivered(&mut self, id: i64, error: &str, wait: Option<i64>) -> Result<()> {
        let query = sqlx::query(
            "UPDATE outbox SET error = ?1, tries = tries + 1, tried = ?2, is_given_up = ?3 IS NULL,
             not_before = max(iif(not_before > ?2 + ?5, 0, not_before), ?2 + coalesce(?3, 0))
             WHERE id = ?4",
        );
        let query = query.bind(error).bind(now()).bind(wait).bind(id);
        query.bind(LONGEST_PAUSE).execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn memo(&mut self, scope: &str, name: &str) -> Result<Option<i64>> {
        let query = sqlx::query_scalar("SELECT value FROM memos WHERE scope = ? AND name = ?");
        let query = query.bind(scope).bind(name);
        Ok(query.fetch_optional(&mut *self.0).await?)
    }

    pub async fn set_memo(&mut self, scope: &str, name: &str, value: Option<i64>) -> Result<()> {
        let query = sqlx::query(match value {
            Some(_) => "INSERT OR REPLACE INTO memos VALUES (?1, ?2, ?3)",
            None => "DELETE FROM memos WHERE scope = ?1 AND name = ?2 AND ?3 IS NULL",
        });
        let query = query.bind(scope).bind(name).bind(value);
        query.execute(&mut *self.0).await?;
        Ok(())
    }
}

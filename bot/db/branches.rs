//! Where branches have stood, for noticing a force-push.

use anyhow::Result;

use super::Db;
use crate::repo::Id;

#[derive(Clone, Debug, PartialEq)]
pub struct BranchTip {
    pub branch: String,
    pub tip: Id,
    /// The branch was since rewritten, and no longer contains this commit.
    pub abandoned: bool,
}

impl Db {
    pub async fn branch_tips(&self) -> Result<Vec<BranchTip>> {
        let rows = sqlx::query_as("SELECT branch, tip, abandoned FROM branch_tips");
        let tip = |(branch, tip, abandoned)| BranchTip {
            branch,
            tip: Id(tip),
            abandoned,
        };
        Ok(rows
            .fetch_all(&self.0)
            .await?
            .into_iter()
            .map(tip)
            .collect())
    }

    pub async fn set_branch_tips(&self, tips: &[BranchTip]) -> Result<()> {
        let mut transaction = self.begin().await?;
        sqlx::query("DELETE FROM branch_tips")
            .execute(&mut *transaction)
            .await?;
        for tip in tips {
            sqlx::query("INSERT OR REPLACE INTO branch_tips VALUES (?, ?, ?)")
                .bind(&tip.branch)
                .bind(&tip.tip.0)
                .bind(tip.abandoned)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }
}

//! `firstbad report`

use anyhow::Result;

use super::Printout;
use super::place::Place;
use crate::db::{Regression, Tx};
use crate::error::advise;
use crate::report::Report;
use crate::service::status::regression_json;

/// Print the report of one of the service's regressions, or of all that are open
#[derive(clap::Args)]
pub struct Args {
    /// Its number, as `firstbad status` shows it
    #[arg(value_name = "REGRESSION", value_parser = |text: &str| text.trim_start_matches('#').parse::<i64>())]
    id: Option<i64>,

    /// Print it as Markdown
    #[arg(long, conflicts_with = "json", help_heading = "Output")]
    markdown: bool,

    #[command(flatten)]
    place: Place,
}

pub async fn run(args: Args) -> Result<Printout> {
    let (mut tx, status) = args.place.read().await?;
    let regressions = match args.id {
        Some(id) => vec![find(&mut tx, id).await?],
        None => status.alarming().cloned().collect(),
    };
    let render = if args.markdown {
        Report::markdown
    } else {
        Report::text
    };
    let (mut texts, mut results) = (Vec::new(), Vec::new());
    for regression in &regressions {
        let Regression { id, title, .. } = regression;
        texts.push(match tx.report_on(regression).await? {
            Some(stored) => render(&stored.report),
            None => format!("Regression {id} has no report yet: {title}\n"),
        });
        results.push(regression_json(&mut tx, regression).await?);
    }
    if texts.is_empty() {
        texts.push("No regression is open.\n".to_owned());
    }
    Ok(Printout {
        text: texts.join("\n"),
        json: if args.id.is_some() {
            results.remove(0)
        } else {
            results.into()
        },
        status: 0,
    })
}

async fn find(tx: &mut Tx, id: i64) -> Result<Regression> {
    tx.regression_or_heir(id).await?.ok_or_else(|| {
        advise(
            format!("there is no regression {id}"),
            "`firstbad status` lists the open ones",
        )
    })
}

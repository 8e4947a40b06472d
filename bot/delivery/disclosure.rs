//! What may be shown at a destination. Inputs, logs and the build's command may all be private.

use anyhow::Result;

use super::Courier;
use crate::config::Delivery;
use crate::db::Tx;
use crate::remote::{Door, GitHub};
use crate::report::Report;
use crate::service::corpus::BUILD;
use crate::text::first_line;

/// The memo that says that the reporting repository was private when it was last looked at.
const PRIVATE: &str = "private";

/// Every report and every error passes through one of these on its way out.
pub struct Disclosure<'a> {
    settings: &'a Delivery,
    /// Everybody who reads the destination may see the corpus and the build.
    is_private: bool,
    /// The input came from the destination. That says nothing of the build.
    may_quote: bool,
}

impl Courier {
    /// Until the reporting repository is known to be private, it counts as public.
    pub async fn check_privacy(&self, github: &GitHub) -> Result<()> {
        let is_private = github.get(&github.path("")).await?["private"] == true;
        let (mut tx, scope) = (self.db.write().await?, self.scope(Door::GitHub));
        tx.set_memo(&scope, PRIVATE, is_private.then_some(1))
            .await?;
        tx.commit().await
    }

    pub async fn disclosure(&self, tx: &mut Tx, door: Door) -> Result<Disclosure<'_>> {
        let is_private = match self.channels(door) {
            Some(options) => options.private,
            None => tx.memo(&self.scope(door), PRIVATE).await?.is_some(),
        };
        Ok(Disclosure {
            settings: &self.service.config.delivery,
            is_private,
            may_quote: false,
        })
    }
}

impl Disclosure<'_> {
    pub fn quoting(self, may_quote: bool) -> Self {
        Self { may_quote, ..self }
    }

    pub fn is_private(&self) -> bool {
        self.is_private
    }

    pub fn shows(&self, reproducer: &str) -> bool {
        self.is_private
            || self.may_quote && reproducer != BUILD
            || self.settings.is_publishable(reproducer)
    }

    pub fn report(&self, report: &Report) -> Report {
        let mut shown = report.for_posting(|name| self.shows(name));
        shown.build_command.take_if(|_| !self.shows(BUILD));
        shown
    }

    /// Of the error of some work on `reproducers`. Up to its first colon an error is in our own
    /// words. The rest may quote the build, or a reproducer if it starts with that one's name.
    pub fn error<'e>(&self, error: &'e str, reproducers: &[&str]) -> &'e str {
        let line = first_line(error);
        let shows_all = !reproducers.is_empty() && reproducers.iter().all(|name| self.shows(name));
        if self.is_private || shows_all && self.shows(BUILD) {
            error
        } else if shows_all && reproducers.iter().any(|name| line.starts_with(name)) {
            line
        } else {
            line.split_once(": ").map_or(line, |(own, _)| own)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_quotes_only_what_may_be_shown() {
        let (build, input) = ("c1 does not build: 1\nlog", "a.c cannot be tested: int x");
        let own = ["c1 does not build", "a.c cannot be tested"];
        for (publishable, is_private, may_quote, expected) in [
            (&[][..], false, false, own),
            (&[], false, true, [own[0], input]),
            (&["a.c"], false, false, [own[0], input]),
            (&[BUILD], false, false, own),
            (&[BUILD], false, true, [build, input]),
            (&[], true, false, [build, input]),
        ] {
            let settings = &Delivery {
                publishable: publishable.iter().map(|&name| name.to_owned()).collect(),
                ..Delivery::default()
            };
            let disclosure = Disclosure {
                settings,
                is_private,
                may_quote,
            };
            let shown = [build, input].map(|error| disclosure.error(error, &["a.c"]));
            assert_eq!(shown, expected);
        }
    }
}

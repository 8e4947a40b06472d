//! Progress on standard error: lines that stay, and in a terminal one that shows the work in hand.

use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

pub struct Spinner(ProgressBar);

impl Spinner {
    pub fn start() -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed_precise} {wide_msg}");
        let bar = ProgressBar::new_spinner().with_style(style.expect("it is valid"));
        bar.enable_steady_tick(Duration::from_millis(120));
        Self(bar)
    }

    pub fn doing(&self, work: String) {
        self.0.set_message(work);
    }

    pub fn say(&self, text: &str) {
        // Progress that cannot be shown is no reason to stop working.
        self.0
            .suspend(|| _ = writeln!(anstream::stderr(), "{text}"));
    }

    /// Lines can still be said afterwards.
    pub fn stop(&self) {
        self.0.finish_and_clear();
    }
}

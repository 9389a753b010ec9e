//! Progress bars. They go to standard error, and only when that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Such as "Enrolling ████░░░ 12/40 files, 3s left". It is wiped when dropped.
pub fn bar(verb: &str, length: usize, things: &str) -> ProgressBar {
    let template = format!("{verb} {{wide_bar}} {{pos}}/{{len}} {things}, {{eta}} left");
    let style = ProgressStyle::with_template(&template).expect("the template is well formed");
    let bar =
        ProgressBar::new(length as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.tick();
    bar
}

/// Shows each task of a backup or a restore as a bar.
#[derive(Default)]
pub struct Bars(Option<ProgressBar>);

impl ridgeline_backup::Progress for Bars {
    fn begin(&mut self, task: &str, total: u64, unit: &str) {
        self.0.take();
        self.0 = Some(bar(task, total as usize, unit));
    }

    fn advance(&mut self, done: u64) {
        self.0.iter().for_each(|bar| bar.inc(done));
    }

    fn warn(&mut self, warning: &str) {
        crate::output::remark(&format!("warning: {warning}"));
    }
}

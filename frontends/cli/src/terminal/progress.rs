//! A progress bar on a terminal, and a line anywhere when the engine waits out a pause.

use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use stash_engine::{Progress, ProgressEvent};

use super::{PLAIN, aside, wording};

const SPINNER: &str = "{spinner:.cyan} {prefix}";
const BAR: &str = "{spinner:.cyan} {prefix}: {msg} [{wide_bar:.cyan}] {human_pos}/{human_len}";

pub(super) fn show<T>(title: &str, work: impl FnOnce(Progress) -> T) -> T {
    if io::stderr().is_terminal() {
        let bar = ProgressBar::new_spinner().with_style(style(SPINNER));
        bar.set_prefix(super::escape::line(title).into_owned());
        bar.enable_steady_tick(Duration::from_millis(100));
        *shown() = Some(bar);
    }
    let result = work(Progress::new(hear));
    if let Some(bar) = shown().take() {
        bar.finish_and_clear();
    }
    result
}

/// Takes the bar off the screen while `write` runs.
pub(super) fn suspend<T>(write: impl FnOnce() -> T) -> T {
    match &*shown() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

fn hear(event: ProgressEvent<'_>) {
    match event {
        ProgressEvent::Step { stage, done, total, .. } if total > 0 => {
            let Some(bar) = &*shown() else { return };
            bar.update(|state| {
                state.set_len(total as u64);
                state.set_pos(done as u64);
            });
            if bar.message() != stage {
                bar.set_style(style(BAR));
                bar.set_message(stage);
            }
        }
        ProgressEvent::Waiting { delay, reason, .. } => {
            aside(PLAIN, "", &format!("Trying again in {}: {reason}", wording::duration(delay)));
        }
        _ => {}
    }
}

/// The bar on the screen. It is global, as the screen is, so that a log line can step around it.
fn shown() -> MutexGuard<'static, Option<ProgressBar>> {
    static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

fn style(template: &str) -> ProgressStyle {
    let style = ProgressStyle::with_template(template);
    style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ")
}

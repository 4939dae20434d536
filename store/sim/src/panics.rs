//! Notices a panic in any task of a run, which tokio would otherwise swallow.

use std::cell::RefCell;
use std::panic;
use std::sync::Once;

use crate::{Promise, Violation, replay_command};

struct Watched {
    seed: u64,
    first_panic: Option<String>,
}

thread_local! {
    /// A run stays on one thread.
    static RUN: RefCell<Option<Watched>> = const { RefCell::new(None) };
}

pub fn watch<T>(seed: u64, run: impl FnOnce() -> T) -> (T, Option<Violation>) {
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            print(panic);
            RUN.with_borrow_mut(|run| {
                if let Some(Watched { seed, first_panic: first @ None }) = run {
                    // A release build aborts before the run can report.
                    eprintln!("replay: {}", replay_command(*seed));
                    *first = Some(panic.to_string());
                }
            });
        }));
    });
    RUN.set(Some(Watched { seed, first_panic: None }));
    let result = run();
    (result, RUN.take().and_then(|run| run.first_panic).map(|how| Promise::Survival.broken(how)))
}

//! A node's background tasks, and the first fatal error among them.

use std::cell::{Cell, RefCell};
use std::panic;

use openraft::WatchSender;
use tokio::task::JoinSet;

use crate::{Error, watch};

#[derive(Default)]
pub struct Tasks {
    running: RefCell<JoinSet<()>>,
    stopped: Cell<bool>,
    pub failure: Failure,
}

impl Tasks {
    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        if self.stopped.get() {
            return;
        }
        let mut running = self.running.borrow_mut();
        while let Some(ended) = running.try_join_next() {
            if let Err(Ok(panic)) = ended.map_err(|error| error.try_into_panic()) {
                panic::resume_unwind(panic);
            }
        }
        running.spawn_local(task);
    }

    /// Runs a task that the node cannot do without.
    pub fn spawn_vital(&self, task: impl Future<Output = Result<(), Error>> + 'static) {
        let failure = self.failure.clone();
        self.spawn(async move {
            if let Err(error) = task.await {
                failure.raise(error);
            }
        });
    }

    /// Aborts every task. The future that it returns waits until they are gone.
    pub fn stop(&self) -> impl Future<Output = ()> + use<> {
        self.stopped.set(true);
        let mut running = self.running.take();
        async move { running.shutdown().await }
    }
}

#[derive(Clone, Default)]
pub struct Failure(watch::Sender<Option<Error>>);

impl Failure {
    /// Keeps the first error, since later ones follow from it. Returns its argument.
    pub fn raise(&self, error: Error) -> Error {
        self.0.replace(Some(self.first_or(error.clone())));
        error
    }

    pub fn first_or(&self, error: Error) -> Error {
        self.0.borrow_watched().clone().unwrap_or(error)
    }

    pub async fn raised(&self) -> Error {
        self.0.until(Clone::clone).await
    }
}

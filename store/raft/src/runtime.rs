//! openraft's tokio runtime, with [`LocalWatch`] in place of tokio's watch channel.

use std::time::Duration;

use openraft::{AsyncRuntime, TokioRuntime as Tokio};

use crate::watch::LocalWatch;

#[derive(Debug)]
pub struct Runtime(Tokio);

impl AsyncRuntime for Runtime {
    type Watch = LocalWatch;

    type Instant = <Tokio as AsyncRuntime>::Instant;
    type JoinError = <Tokio as AsyncRuntime>::JoinError;
    type JoinHandle<T: 'static> = <Tokio as AsyncRuntime>::JoinHandle<T>;
    type Mpsc = <Tokio as AsyncRuntime>::Mpsc;
    type Mutex<T: 'static> = <Tokio as AsyncRuntime>::Mutex<T>;
    type Oneshot = <Tokio as AsyncRuntime>::Oneshot;
    type Sleep = <Tokio as AsyncRuntime>::Sleep;
    type ThreadLocalRng = <Tokio as AsyncRuntime>::ThreadLocalRng;
    type Timeout<R, F: Future<Output = R>> = <Tokio as AsyncRuntime>::Timeout<R, F>;
    type TimeoutError = <Tokio as AsyncRuntime>::TimeoutError;

    fn spawn<F: Future<Output: 'static> + 'static>(task: F) -> Self::JoinHandle<F::Output> {
        Tokio::spawn(task)
    }

    fn sleep(duration: Duration) -> Self::Sleep {
        Tokio::sleep(duration)
    }

    fn sleep_until(deadline: Self::Instant) -> Self::Sleep {
        Tokio::sleep_until(deadline)
    }

    fn timeout<R, F: Future<Output = R>>(duration: Duration, step: F) -> Self::Timeout<R, F> {
        Tokio::timeout(duration, step)
    }

    fn timeout_at<R, F: Future<Output = R>>(
        deadline: Self::Instant,
        step: F,
    ) -> Self::Timeout<R, F> {
        Tokio::timeout_at(deadline, step)
    }

    fn is_panic(error: &Self::JoinError) -> bool {
        Tokio::is_panic(error)
    }

    fn thread_rng() -> Self::ThreadLocalRng {
        Tokio::thread_rng()
    }

    fn new(threads: usize) -> Self {
        Self(Tokio::new(threads))
    }

    fn block_on<F: Future<Output = T>, T>(&mut self, task: F) -> T {
        self.0.block_on(task)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_passes_the_conformance_suite_of_openraft() {
        openraft::testing::runtime::Suite::<super::Runtime>::test_all();
    }
}

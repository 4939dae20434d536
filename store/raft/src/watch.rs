//! A watch channel for one thread, which wakes its receivers in the order that they waited.
//!
//! tokio's wakes them in a random order, so a simulation on it could not be replayed from a seed.

use std::cell::{Cell, Ref, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

use openraft::async_runtime::watch::{RecvError, SendError, Watch, WatchReceiver, WatchSender};

pub struct LocalWatch;

struct Shared<T> {
    value: RefCell<T>,
    version: Cell<u64>,
    senders: Cell<usize>,
    last_receiver: Cell<u64>,
    /// At most one for each receiver.
    waiting: RefCell<Vec<(u64, Waker)>>,
}

pub struct Sender<T>(Rc<Shared<T>>);

pub struct Receiver<T> {
    shared: Rc<Shared<T>>,
    id: u64,
    seen: u64,
}

impl Watch for LocalWatch {
    type Sender<T> = Sender<T>;
    type Receiver<T> = Receiver<T>;
    type Ref<'a, T: 'a> = Ref<'a, T>;

    fn channel<T>(value: T) -> (Sender<T>, Receiver<T>) {
        let sender = Sender::new(value);
        let receiver = sender.subscribe();
        (sender, receiver)
    }
}

impl<T> Shared<T> {
    fn wake_all(&self) {
        self.waiting.borrow_mut().drain(..).for_each(|(_, waker)| waker.wake());
    }

    fn receiver(self: &Rc<Self>, seen: u64) -> Receiver<T> {
        self.last_receiver.update(|id| id + 1);
        Receiver { shared: self.clone(), id: self.last_receiver.get(), seen }
    }
}

impl<T> Sender<T> {
    pub fn new(value: T) -> Self {
        let (version, last_receiver, waiting) = Default::default();
        Self(Rc::new(Shared {
            value: value.into(),
            version,
            senders: 1.into(),
            last_receiver,
            waiting,
        }))
    }

    /// Waits until `pick` finds what it looks for in the value.
    pub async fn until<U>(&self, pick: impl Fn(&T) -> Option<U>) -> U {
        let mut receiver = self.subscribe();
        loop {
            if let Some(found) = pick(&self.borrow_watched()) {
                return found;
            }
            _ = receiver.changed().await;
        }
    }

    /// Unlike `send`, this keeps the value when there is no receiver.
    pub fn replace(&self, value: T) -> T {
        let old = self.0.value.replace(value);
        self.send_if_modified(|_| true);
        old
    }
}

impl<T> WatchSender<LocalWatch, T> for Sender<T> {
    fn send(&self, value: T) -> Result<(), SendError<T>> {
        if Rc::strong_count(&self.0) == self.0.senders.get() {
            return Err(SendError(value));
        }
        self.replace(value);
        Ok(())
    }

    fn send_if_modified<F: FnOnce(&mut T) -> bool>(&self, modify: F) -> bool {
        let modified = modify(&mut self.0.value.borrow_mut());
        if modified {
            self.0.version.update(|version| version + 1);
            self.0.wake_all();
        }
        modified
    }

    fn borrow_watched(&self) -> Ref<'_, T> {
        self.0.value.borrow()
    }

    fn subscribe(&self) -> Receiver<T> {
        self.0.receiver(self.0.version.get())
    }
}

impl<T> WatchReceiver<LocalWatch, T> for Receiver<T> {
    fn changed(&mut self) -> impl Future<Output = Result<(), RecvError>> {
        poll_fn(|context| {
            if self.seen != self.shared.version.get() {
                self.seen = self.shared.version.get();
                return Poll::Ready(Ok(()));
            }
            if self.shared.senders.get() == 0 {
                return Poll::Ready(Err(RecvError(())));
            }
            let mut waiting = self.shared.waiting.borrow_mut();
            match waiting.iter_mut().find(|(id, _)| *id == self.id) {
                Some((_, waker)) => waker.clone_from(context.waker()),
                None => waiting.push((self.id, context.waker().clone())),
            }
            Poll::Pending
        })
    }

    fn borrow_watched(&self) -> Ref<'_, T> {
        self.shared.value.borrow()
    }

    fn borrow_and_update(&mut self) -> Ref<'_, T> {
        self.seen = self.shared.version.get();
        self.shared.value.borrow()
    }
}

impl<T: Default> Default for Sender<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.0.senders.update(|count| count + 1);
        Self(self.0.clone())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.0.senders.update(|count| count - 1);
        if self.0.senders.get() == 0 {
            self.0.wake_all();
        }
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        self.shared.receiver(self.seen)
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.shared.waiting.borrow_mut().retain(|(id, _)| *id != self.id);
    }
}

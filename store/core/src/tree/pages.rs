//! A list that grows without moving its items, so a large tree never stalls to copy itself.

use std::ops::{Index, IndexMut};

use super::Slot;

const PAGE: usize = 4096;

/// All pages but the last are full.
#[derive(Default)]
pub(super) struct Pages<T>(Vec<Vec<T>>);

impl<T> Pages<T> {
    pub fn count(&self) -> u32 {
        let count = self.0.last().map_or(0, |last| (self.0.len() - 1) * PAGE + last.len());
        u32::try_from(count).expect("a shard holds under 2^32 znodes")
    }

    pub fn push(&mut self, item: T) -> Slot {
        let slot = Slot(self.count());
        match self.0.last_mut() {
            Some(last) if last.len() < PAGE => last.push(item),
            Some(_) => self.0.push_mut(Vec::with_capacity(PAGE)).push(item),
            None => self.0.push(vec![item]),
        }
        slot
    }
}

impl<T> Index<Slot> for Pages<T> {
    type Output = T;

    fn index(&self, Slot(index): Slot) -> &T {
        &self.0[index as usize / PAGE][index as usize % PAGE]
    }
}

impl<T> IndexMut<Slot> for Pages<T> {
    fn index_mut(&mut self, Slot(index): Slot) -> &mut T {
        &mut self.0[index as usize / PAGE][index as usize % PAGE]
    }
}

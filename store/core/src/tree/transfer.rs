//! Takes the tree's entries out for a snapshot, and puts them back.

use std::borrow::Cow;
use std::ops::Range;

use minicbor::{Decode, Encode};

use super::{Position, Slot, State, Tree, Version};
use crate::{Timestamp, path};

#[derive(Encode, Decode)]
pub(crate) struct Stored<'a> {
    #[n(0)]
    pub path: Cow<'a, str>,
    #[n(1)]
    pub state: Cow<'a, State>,
    #[n(2)]
    pub since: Timestamp,
}

/// Walks the tree as it was when it was pinned.
pub(crate) struct Cursor {
    pin: Position,
    slots: Range<u32>,
}

impl Tree {
    /// Keeps the present state readable until [`Self::unpin`].
    pub fn pin(&mut self) -> Cursor {
        Cursor { pin: *self.history.pin.insert(self.history.end()), slots: 1..self.entries.count() }
    }

    pub fn unpin(&mut self) {
        self.history.pin = None;
    }

    pub fn next_stored(&self, cursor: &mut Cursor) -> Option<Stored<'_>> {
        cursor.slots.by_ref().map(Slot).find_map(|slot| {
            let version = self.versions(slot).find(|version| version.previous < cursor.pin)?;
            version.state.exists().then(|| Stored {
                path: self.path(slot).into(),
                state: Cow::Borrowed(&version.state),
                since: version.since,
            })
        })
    }

    /// Entries may come in any order. [`Self::finish_loading`] must follow.
    pub fn load(&mut self, stored: Stored) {
        let mut state = stored.state.into_owned();
        if let State::Present(znode) = &mut state {
            znode.acl = self.share(&znode.acl);
        }
        let slot = self.allocate(&stored.path);
        self.place_under(Slot::ELSEWHERE, slot, &stored.path);
        self.replace(slot, Version { state, since: stored.since, previous: Position::default() });
    }

    /// Moves each entry under its parent.
    pub fn finish_loading(&mut self) {
        for slot in (1..self.entries.count()).map(Slot) {
            let path = self.path(slot);
            let parent = self.find(path::parent(&path));
            if let Some(parent) =
                parent.filter(|&parent| parent != slot && self.state(parent).znode().is_some())
            {
                self.unlink(slot);
                self.place_under(parent, slot, &path);
                self.link(slot);
            }
        }
    }
}

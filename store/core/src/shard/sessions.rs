//! The records of sessions: one on the home shard, and one on each shard that the session writes to.
//!
//! Joining, resuming and closing are transactions over those records, and all work locks and checks
//! its session's record. So nothing from an old connection follows a resumption, and no ephemeral
//! outlives its session (P6).

use minicbor::{Decode, Encode};
use truekeeper_wire::ErrorCode;

use super::Key;
use super::command::{Action, Home, SessionAction, Step};
use super::execution::Execution;
use crate::SessionId;

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Session {
    /// Only rises, and is the same on all shards outside a prepared resumption.
    #[n(0)]
    pub epoch: u64,
    #[n(1)]
    pub home: Option<Home>,
}

impl Execution<'_> {
    pub(super) fn check_fence(&mut self) -> Result<(), ErrorCode> {
        let Some(fence) = self.work.fence else { return Ok(()) };
        self.touch(Key::session(fence.session));
        let action = match &self.work.steps[..] {
            [Step { action: Action::Session(SessionAction::Join), .. }] => return Ok(()),
            [Step { action: Action::Session(action), .. }] => Some(action),
            _ => None,
        };
        let session = self.sessions.get(&fence.session).ok_or(ErrorCode::SessionExpired)?;
        let closes = matches!(action, Some(SessionAction::Close { .. }));
        if session.home.as_ref().is_some_and(|home| home.expired) && !closes {
            return Err(ErrorCode::SessionExpired);
        }
        let missed_a_shard = match (action, &session.home) {
            (
                Some(SessionAction::Resume { listed, .. } | SessionAction::Close { listed }),
                Some(home),
            ) => *listed != home.shards.len(),
            _ => false,
        };
        if session.epoch != fence.epoch || missed_a_shard {
            Err(ErrorCode::SessionMoved)
        } else {
            Ok(())
        }
    }

    pub(super) fn change_session(&mut self, action: &SessionAction) -> Result<(), ErrorCode> {
        let Some(fence) = self.work.fence else {
            let SessionAction::Open(home) = action else { return Err(ErrorCode::SystemError) };
            let session = Session { epoch: 0, home: Some(home.clone()) };
            self.session_update = Some((SessionId(self.at.zxid()), Some(session)));
            return Ok(());
        };
        let known = self.sessions.get(&fence.session).cloned();
        let mut session = known.unwrap_or(Session { epoch: fence.epoch, home: None });
        match action {
            SessionAction::Open(_) | SessionAction::Join => {}
            SessionAction::List(shards) => {
                // Two of the sidecar's connections may join a shard at once.
                for home in session.home.iter_mut() {
                    home.shards.extend(shards);
                    home.shards.sort_unstable();
                    home.shards.dedup();
                }
            }
            SessionAction::Resume { timeout_millis, .. } => {
                session.epoch += 1;
                session.home.iter_mut().for_each(|home| home.timeout_millis = *timeout_millis);
            }
            SessionAction::Close { .. } => {
                self.remove_all(self.tree.owned_by(fence.session).collect())
            }
        }
        let closed = matches!(action, SessionAction::Close { .. });
        self.session_update = Some((fence.session, (!closed).then_some(session)));
        Ok(())
    }
}

//! When a silent clock starts, and at what value.
//!
//! For safety it must start at or above every `earliest` that its last life vouched for. Its own
//! mark is such a value. So is the `latest` that a majority of the others give, and so is the
//! highest of a majority's marks and clocks. For a narrow interval it must also start in step, so
//! it follows a running clock where it can, and stopped clocks take turns to go first.

use std::time::Duration;

use truetime::{Interval, RawInstant, nanos};

use super::dial::Mark;
use super::packet::Standing;
use super::peer::Peer;
use super::{SILENCE, majority};
use crate::host::NANOS_PER_SECOND;
use crate::quorum;

/// How long each clock ahead in the line gets to go first.
const TURN: Duration = Duration::from_secs(1);
/// If the running clocks are further than this behind our mark, they must come to us.
const MAX_WAIT_FOR_MARK: Duration = Duration::from_secs(12);
/// 2020-01-01, from which zxids count. Steering would take for ever to mend an earlier start.
const FIRST_DAY: i64 = 1_577_836_800 * NANOS_PER_SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Hold {
    #[error("silent until the samples of its last run have expired")]
    Silence,
    #[error("has no mark, so it waits to hear from all other clocks or a majority that have one")]
    NoMark,
    #[error("waits to hear from a majority of the clocks")]
    Alone,
    #[error("waits for the hosts' date to be set, since it is before 2020")]
    NoDate,
    #[error("waits for the running clocks to pass its mark")]
    BelowMark,
    #[error("waits for another clock to start first")]
    Turn,
    #[error("waits for its mark to reach the disk")]
    Disk,
}

pub struct Start {
    silent_until: RawInstant,
    mark: Option<Mark>,
    /// Since when only its turn has kept it from going first.
    in_line_since: Option<RawInstant>,
}

/// What a starting clock sees.
pub struct View<'a> {
    pub now: RawInstant,
    pub index: usize,
    pub clocks: usize,
    /// The other clocks of its set, by index. Some may be in another set for now.
    pub peers: Vec<(usize, &'a Peer)>,
    pub time_of_day: Option<Interval>,
}

impl View<'_> {
    /// Only clocks that are in the same set can stand in for its mark.
    fn counted(&self) -> impl Iterator<Item = &Peer> {
        self.peers.iter().map(|&(_, peer)| peer).filter(|peer| peer.is_in(self.clocks, self.now))
    }
}

impl Start {
    pub fn new(mark: Option<Mark>, now: RawInstant) -> Self {
        Self { silent_until: now + SILENCE, mark, in_line_since: None }
    }

    /// The highest value that anyone has counted on, once the silence is over.
    pub fn ceiling(&self) -> Option<i64> {
        self.mark.map(|mark| mark.ceiling(self.silent_until))
    }

    pub fn decide(&mut self, view: &View) -> Result<i64, Hold> {
        let in_line_since = self.in_line_since.take().unwrap_or(view.now);
        if view.clocks == 1 {
            // A lone clock's only observer is the page, which it takes over from here.
            self.silent_until = view.now;
        }
        // When all clocks are blank the cluster is being formed, and has no past to wait out.
        let forming = self.mark.is_none() && view.peers.iter().all(|(_, peer)| peer.seen_blank);
        if view.now < self.silent_until && !forming {
            return Err(Hold::Silence);
        }
        let interval = |peer: &Peer| Some(peer.reading(view.now)?.interval);
        let counted: Vec<_> = view.counted().filter_map(interval).collect();
        if let Some(agreed) = quorum::interval(&counted, majority(view.clocks)) {
            return Ok(agreed.latest);
        }
        let floor = match self.ceiling() {
            Some(ceiling) => ceiling,
            None => self.others_marks(view, forming)?,
        };
        let running = view.peers.iter().filter_map(|(_, peer)| interval(peer));
        if let Some(highest) = running.map(|clock| clock.latest).max() {
            let too_far_behind = floor.saturating_sub(highest) > nanos(MAX_WAIT_FOR_MARK);
            let go = highest >= floor || too_far_behind;
            return go.then_some(highest.max(floor)).ok_or(Hold::BelowMark);
        }
        let time_of_day = view.time_of_day.ok_or(Hold::Alone)?;
        let value = floor.max(time_of_day.earliest);
        if value < FIRST_DAY {
            return Err(Hold::NoDate);
        }
        self.in_line_since = Some(in_line_since);
        if view.now < in_line_since + TURN * self.place_in_line(view) {
            return Err(Hold::Turn);
        }
        Ok(value)
    }

    /// The highest mark among the others, once every majority has a witness among those heard.
    /// If all have answered, nothing more can be learnt.
    fn others_marks(&self, view: &View, forming: bool) -> Result<i64, Hold> {
        // An answer from within our silence says nothing about the rest of it.
        let standings: Vec<_> = (view.counted())
            .filter_map(|peer| peer.answer(view.now))
            .filter(|answer| forming || answer.asked >= self.silent_until)
            .map(|answer| answer.standing)
            .collect();
        let witnesses = standings.iter().filter(|&&standing| standing != Standing::Blank).count();
        if witnesses < majority(view.clocks) && standings.len() < view.peers.len() {
            return Err(Hold::NoMark);
        }
        let marks = standings.iter().filter_map(|standing| match standing {
            Standing::Marked(mark) => Some(*mark),
            _ => None,
        });
        Ok(marks.max().unwrap_or(0))
    }

    /// Clocks with a mark go first, then those with a lower index.
    fn place_in_line(&self, view: &View) -> u32 {
        let ahead = view.peers.iter().filter(|(index, peer)| {
            peer.answer(view.now).is_some_and(|answer| {
                (answer.standing == Standing::Blank, *index) < (self.mark.is_none(), view.index)
            })
        });
        ahead.count() as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::packet::Packet;
    use crate::cluster::resize::Sizes;
    use crate::exchange;

    fn running_at(value: i64, now: RawInstant) -> Peer {
        let mut peer = Peer::default();
        let ntp = exchange::reply_to(&peer.ask(1, now, value), value, value);
        let (from, to, sizes, standing) = (1, 0, Sizes { set: 3, listed: 3 }, Standing::Running);
        let reply =
            Packet { ntp, is_reply: true, from, to, sizes, standing, nonce: 1, time_of_day: 0 };
        assert!(peer.hear(&reply, now));
        peer
    }

    /// Its last life may have formed a majority with the higher one.
    #[test]
    fn a_clock_joins_two_that_differ_at_the_higher_one() {
        let (stopped, value) = (RawInstant::from_nanos(0), 1_800_000_000_000_000_000);
        let now = stopped + SILENCE;
        let (low, high) = (running_at(value - 5_000_000, now), running_at(value, now));
        let peers = vec![(1, &low), (2, &high)];
        let view = View { now, index: 0, clocks: 3, peers, time_of_day: None };
        assert!(Start::new(None, stopped).decide(&view).unwrap() >= value);
    }
}

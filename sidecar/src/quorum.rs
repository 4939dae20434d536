//! What enough clocks agree on.

use truetime::Interval;

/// `earliest` is a value that `needed` of the clocks have surely passed, and `latest` one that
/// `needed` have surely not passed. Returns `None` if there are fewer clocks than that.
pub fn interval(clocks: &[Interval], needed: usize) -> Option<Interval> {
    let earliest = ascending(clocks.iter().map(|clock| clock.earliest));
    let latest = ascending(clocks.iter().map(|clock| clock.latest));
    Some(Interval {
        earliest: earliest[clocks.len().checked_sub(needed)?],
        latest: latest[needed - 1],
    })
}

pub fn ascending(values: impl Iterator<Item = i64>) -> Vec<i64> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values
}

pub const fn exactly(time: i64) -> Interval {
    Interval { earliest: time, latest: time }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wild_clock_of_three_decides_neither_end() {
        let between = |earliest, latest| Interval { earliest, latest };
        let clocks = [between(10, 20), between(12, 24), between(900, 901)];
        assert_eq!(interval(&clocks, 2), Some(between(12, 24)));
        assert_eq!(interval(&clocks[..2], 2), Some(between(10, 24)));
        assert_eq!(interval(&clocks[..1], 2), None);
    }
}

//! Compares the tree with a plain copy of it for each timestamp.

use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use truekeeper_wire::Acl;

use super::*;

const PARENT: &str = "/p";

/// Each child's version.
type Plain = BTreeMap<String, i32>;

fn present(version: i32) -> State {
    State::Present(Znode { version, ..Znode::default() })
}

fn with_parent() -> (Tree, Slot) {
    let mut tree = Tree::new(0, Timestamp::ZERO);
    let parent = tree.insert(PARENT, Slot::ELSEWHERE, present(0), Timestamp::ZERO);
    (tree, parent)
}

fn listed(tree: &Tree, at: Timestamp) -> Plain {
    let children: Vec<_> = tree.children_at(tree.find(PARENT).unwrap(), at).collect();
    let plain: Plain = children
        .iter()
        .map(|&(child, state)| (tree.path(child), state.znode().unwrap().version))
        .collect();
    assert_eq!(plain.len(), children.len(), "a child is listed twice");
    plain
}

fn change(tree: &mut Tree, parent: Slot, plain: &mut Plain, at: Timestamp, rng: &mut SmallRng) {
    let (path, version) = (format!("{PARENT}/{}", rng.random_range(0..12)), rng.random());
    if plain.insert(path.clone(), version).is_none() {
        tree.insert(&path, parent, present(version), at);
    } else if rng.random() {
        return tree.put(tree.find(&path).unwrap(), present(version), at);
    } else {
        plain.remove(&path);
        tree.put(tree.find(&path).unwrap(), State::Absent, at);
    }
    tree.put(parent, present(0), at);
}

#[test]
fn old_versions_and_snapshots_match_plain_copies() {
    for seed in 0..20 {
        let mut rng = SmallRng::seed_from_u64(seed);
        let ((mut tree, parent), mut copies) = (with_parent(), vec![Plain::new()]);
        let mut snapshot = None;
        for at in (1..300).map(Timestamp::from_zxid) {
            let (position, mut plain) = (tree.position(), copies.last().unwrap().clone());
            (0..rng.random_range(1..4))
                .for_each(|_| change(&mut tree, parent, &mut plain, at, &mut rng));
            if rng.random_ratio(1, 4) {
                tree.undo(position);
                plain = copies.last().unwrap().clone();
            }
            copies.push(plain.clone());
            tree.trim(Timestamp::ZERO, 4096);

            let past = rng.random_range(tree.oldest().zxid()..=at.zxid());
            assert_eq!(
                listed(&tree, Timestamp::from_zxid(past)),
                copies[past as usize],
                "seed {seed}"
            );
            assert_eq!(tree.totals().znodes as usize, plain.len() + 1);

            let (cursor, loaded, expected) =
                snapshot.get_or_insert_with(|| (tree.pin(), Tree::new(1, at), plain));
            if let Some(stored) = tree.next_stored(cursor) {
                loaded.load(stored);
            } else {
                loaded.finish_loading();
                assert_eq!(listed(loaded, Timestamp::MAX), *expected, "seed {seed}");
                tree.unpin();
                snapshot = None;
            }
        }
    }
}

#[test]
fn replaced_acls_count_against_the_history() {
    let (mut tree, parent) = with_parent();
    for acl_version in 1..=10 {
        let acl = AclList::new(vec![Acl {
            perms: acl_version,
            scheme: "sasl".into(),
            id: "x".repeat(10_000),
        }]);
        let znode = Znode { acl, acl_version, ..Znode::default() };
        tree.put(parent, State::Present(znode), Timestamp::from_zxid(acl_version.into()));
    }
    tree.trim(Timestamp::ZERO, 25_000);
    assert_eq!(tree.versions(parent).count(), 3);
}

#[test]
fn paths_outlast_deletions_undoing_and_trimming_at_any_depth() {
    let all = ["/", "/a", "/a/b", "/a/b/c", "/a/bc", "/ab", "/ab/c", "/é", "/é/名"];
    for seed in 0..50 {
        let (mut rng, mut tree) = (SmallRng::seed_from_u64(seed), Tree::new(0, Timestamp::ZERO));
        tree.insert("/", Slot::ELSEWHERE, present(0), Timestamp::ZERO);
        for at in (1..200).map(Timestamp::from_zxid) {
            let position = tree.position();
            for _ in 0..3 {
                let path = all[rng.random_range(1..all.len())];
                let living = |path| tree.find(path).filter(|&slot| tree.state(slot).exists());
                match (living(path), living(crate::path::parent(path))) {
                    (None, Some(parent)) => drop(tree.insert(path, parent, present(0), at)),
                    (Some(slot), _) if tree.children(slot).next().is_none() => {
                        tree.put(slot, State::Absent, at);
                    }
                    _ => {}
                }
            }
            if rng.random_ratio(1, 4) {
                tree.undo(position);
            }
            tree.trim(Timestamp::ZERO, rng.random_range(0..2000));
            let found = all.iter().filter_map(|&path| Some((path, tree.find(path)?)));
            assert!(found.clone().all(|(path, slot)| tree.path(slot) == path), "seed {seed}");
            assert_eq!(found.clone().count(), tree.by_path.len(), "seed {seed}");
            let living = found.filter(|&(_, slot)| tree.state(slot).exists());
            assert_eq!(tree.totals().bytes, living.map(|(path, _)| path.len() as u64).sum());
        }
    }
}

#[test]
fn deleted_znodes_count_against_the_history_with_their_whole_paths() {
    let (mut tree, top) = (Tree::new(0, Timestamp::ZERO), format!("/{}", "x".repeat(10_000)));
    let parent = tree.insert(&top, Slot::ELSEWHERE, present(0), Timestamp::ZERO);
    for zxid in 1..=10 {
        let at = Timestamp::from_zxid(zxid);
        let child = tree.insert(&format!("{top}/{zxid}"), parent, present(0), at);
        tree.put(child, State::Absent, at);
    }
    tree.trim(Timestamp::ZERO, 25_000);
    assert_eq!(tree.by_path.len(), 3);
}

//! Which builds to drop when the store is over its limit.
//!
//! Half of the space goes to the builds used last, which a search under way comes back to. The
//! rest is thinned out evenly over history, so that a later search finds a build near any commit.
//! A base goes only after all of its deltas.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::shelf::{Item, bytes_of};

/// `items` has the most recently used first. The victims come in the order in which to drop them.
pub fn victims(items: &[Item], limit: u64, is_in_use: impl Fn(&Item) -> bool) -> Vec<&Item> {
    let mut total = bytes_of(items);
    if total <= limit {
        return Vec::new();
    }
    let index: HashMap<&String, usize> = items.iter().map(|item| &item.digest).zip(0..).collect();
    let base_of = |item: usize| index.get(items[item].label.base.as_ref()?).copied();
    let mut dependents = vec![0_usize; items.len()];
    (0..items.len())
        .filter_map(base_of)
        .for_each(|base| dependents[base] += 1);

    let mut is_kept = vec![false; items.len()];
    let mut size = 0;
    for latest in 0..items.len() {
        let chain = std::iter::successors(Some(latest), |&item| base_of(item));
        let lacking: Vec<usize> = chain
            .take(items.len())
            .take_while(|&i| !is_kept[i])
            .collect();
        size += lacking.iter().map(|&item| items[item].bytes).sum::<u64>();
        if latest > 0 && size > limit / 2 {
            break;
        }
        lacking.into_iter().for_each(|item| is_kept[item] = true);
    }

    let place = |item: usize| items[item].label.place;
    let mut line: Vec<usize> = (0..items.len()).collect();
    line.sort_by_key(|&item| place(item));
    let mut victims = Vec::new();
    while total > limit {
        // The hole that dropping it would leave. The two ends go last.
        let hole = |at: usize| match (at.checked_sub(1), line.get(at + 1)) {
            (Some(before), Some(&after)) => place(after).abs_diff(place(line[before])),
            _ => u64::MAX,
        };
        let can_go = |&at: &usize| !is_kept[line[at]] && dependents[line[at]] == 0;
        let candidates = (0..line.len()).filter(can_go);
        let Some(at) = candidates.min_by_key(|&at| (hole(at), Reverse(line[at]))) else {
            break;
        };
        let item = line[at];
        if is_in_use(&items[item]) {
            is_kept[item] = true;
            continue;
        }
        line.remove(at);
        total -= items[item].bytes;
        if let Some(base) = base_of(item) {
            dependents[base] -= 1;
        }
        victims.push(&items[item]);
    }
    victims
}

#[cfg(test)]
mod tests {
    use super::super::shelf::Label;
    use super::*;

    fn item(place: i64, bytes: u64, base: Option<i64>) -> Item {
        Item {
            digest: place.to_string(),
            path: "".into(),
            bytes,
            used: std::time::UNIX_EPOCH,
            label: Label {
                place,
                size: None,
                base: base.map(|place| place.to_string()),
            },
        }
    }

    /// The places that remain after storing 1,000 builds in order.
    fn remaining(limit: u64, build: impl Fn(i64) -> Item) -> Vec<i64> {
        let mut items = Vec::new();
        for place in 0..1000 {
            items.insert(0, build(place));
            let gone = victims(&items, limit, |_| false).into_iter();
            let gone: Vec<String> = gone.map(|item| item.digest.clone()).collect();
            items.retain(|item| !gone.contains(&item.digest));
            assert!(bytes_of(&items) <= limit);
            let mut bases = items.iter().flat_map(|item| &item.label.base);
            assert!(bases.all(|base| !gone.contains(base)));
        }
        items.iter().rev().map(|item| item.label.place).collect()
    }

    fn widest_hole(places: &[i64]) -> i64 {
        places.windows(2).map(|p| p[1] - p[0]).max().unwrap()
    }

    #[test]
    fn what_remains_is_the_latest_and_a_spread_of_the_rest() {
        let places = remaining(40, |place| item(place, 1, None));
        assert_eq!((places.len(), places[0], places[20]), (40, 0, 980));
        // An even spread of the 20 would leave holes of 49.
        assert!(widest_hole(&places) <= 100, "{places:?}");
    }

    #[test]
    fn so_it_is_with_deltas_and_none_loses_its_base() {
        let places = remaining(400, |place| match place % 8 {
            0 => item(place, 10, None),
            _ => item(place, 1, Some(place - 1)),
        });
        assert!(places[0] == 0 && places.ends_with(&Vec::from_iter(920..1000)));
        assert!(widest_hole(&places) <= 100, "{places:?}");
    }

    #[test]
    fn the_latest_build_and_those_in_use_are_kept_however_large() {
        let items = [item(5, 9, None), item(0, 1, None), item(1, 1, None)];
        let gone = victims(&items, 3, |item| item.digest == "1");
        assert!(matches!(gone[..], [one] if one.digest == "0"));
    }
}

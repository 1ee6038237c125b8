//! Sets of Unicode scalar values.

use smallvec::SmallVec;

const SURROGATES: (u32, u32) = (0xD800, 0xDFFF);
const LAST: u32 = char::MAX as u32;

/// A set of characters, as sorted inclusive ranges that neither touch nor hold a surrogate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CharSet(SmallVec<[(u32, u32); 8]>);

impl CharSet {
    /// The ranges may overlap and come in any order. What is not a scalar value is dropped.
    pub fn new(ranges: impl IntoIterator<Item = (u32, u32)>) -> Self {
        let mut ranges: SmallVec<[(u32, u32); 8]> = ranges
            .into_iter()
            .flat_map(|(lo, hi)| [(lo, hi.min(SURROGATES.0 - 1)), (lo.max(SURROGATES.1 + 1), hi.min(LAST))])
            .filter(|(lo, hi)| lo <= hi)
            .collect();
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1 + 1;
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        Self(ranges)
    }

    pub fn any() -> Self {
        Self::new([(0, LAST)])
    }

    pub fn range(lo: char, hi: char) -> Self {
        Self::new([(lo as u32, hi as u32)])
    }

    /// The characters of `text`.
    pub fn of(text: &str) -> Self {
        Self::new(text.chars().map(|c| (c as u32, c as u32)))
    }

    pub fn ranges(&self) -> &[(u32, u32)] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, character: char) -> bool {
        self.overlaps(character as u32, character as u32)
    }

    /// Whether some member lies in `lo..=hi`.
    pub fn overlaps(&self, lo: u32, hi: u32) -> bool {
        self.within(lo, hi).next().is_some()
    }

    /// The ranges of the members that lie in `lo..=hi`.
    pub fn within(&self, lo: u32, hi: u32) -> impl Iterator<Item = (u32, u32)> {
        let from = self.0.partition_point(|range| range.1 < lo);
        let overlapping = self.0[from..].iter().take_while(move |range| range.0 <= hi);
        overlapping.map(move |range| (range.0.max(lo), range.1.min(hi)))
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.iter().all(|&(lo, hi)| {
            let index = other.0.partition_point(|range| range.1 < lo);
            other.0.get(index).is_some_and(|range| range.0 <= lo && hi <= range.1)
        })
    }

    pub fn complement(&self) -> Self {
        let starts = std::iter::once(0).chain(self.0.iter().map(|range| range.1 + 1));
        let limits = self.0.iter().map(|range| range.0).chain([LAST + 1]);
        Self::new(
            starts
                .zip(limits)
                .filter(|(start, limit)| start < limit)
                .map(|(start, limit)| (start, limit - 1)),
        )
    }

    pub fn union(&self, other: &Self) -> Self {
        Self::new(self.0.iter().chain(&other.0).copied())
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.difference(&other.complement())
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.complement().union(other).complement()
    }
}

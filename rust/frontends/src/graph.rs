//! Properties that spread through a graph of parts, such as "matches some text".

/// By node: whether it has a property that `needed` of the nodes which it holds must have first.
///
/// `holdings` has a pair (node, holder) for each time that one holds another. Cycles alone prove nothing.
pub fn least_fixed_point(mut needed: Vec<usize>, mut holdings: Vec<(usize, usize)>) -> Vec<bool> {
    holdings.sort_unstable();
    let mut found: Vec<_> = (0..needed.len()).filter(|&node| needed[node] == 0).collect();
    while let Some(node) = found.pop() {
        let from = holdings.partition_point(|&(held, _)| held < node);
        for &(_, holder) in holdings[from..].iter().take_while(|&&(held, _)| held == node) {
            found.extend((needed[holder] == 1).then_some(holder));
            needed[holder] = needed[holder].saturating_sub(1);
        }
    }
    needed.into_iter().map(|count| count == 0).collect()
}

//! Cycles among things that wait for each other: a graph's features, a batch's items.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

/// Finds the cycles among items that wait for each other. `needs[i]` are the positions of what item `i` waits for. Each
/// group that is returned waits for itself, and is in order of position.
pub fn cycles(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let edges = needs.iter().enumerate().flat_map(|(from, needs)| needs.iter().map(move |to| (from, *to)));
    let graph = DiGraph::<(), (), usize>::from_edges(edges);
    let is_cycle = |group: &Vec<NodeIndex<usize>>| group.len() > 1 || graph.contains_edge(group[0], group[0]);
    let groups = kosaraju_scc(&graph).into_iter().filter(is_cycle);
    let mut cycles: Vec<Vec<_>> = groups.map(|group| group.into_iter().map(NodeIndex::index).collect()).collect();
    for cycle in &mut cycles {
        cycle.sort_unstable();
    }
    cycles.sort_unstable();
    cycles
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cycle_is_found_and_nothing_that_only_waits_for_one() {
        assert_eq!(cycles(&[vec![1], vec![0], vec![0], vec![3], vec![]]), [vec![0, 1], vec![3]]);
    }

    #[test]
    fn a_long_chain_needs_no_deep_stack() {
        let chain: Vec<_> = (1..=100_000).map(|next| vec![next]).chain([vec![]]).collect();
        assert!(cycles(&chain).is_empty());
    }
}

//! Orders anything that waits for something else: squads, a pipeline's stages, a task's parts.
//!
//! A name in `depends_on` is a need: if that node fails, this one is skipped. `*` and `phase` only order, so a
//! squad that judges the others still runs when one of them has failed. Where they contradict a need, the need wins.

mod drive;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use petgraph::Direction::Incoming;
use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, EdgeRef, Walker};
use serde::{Deserialize, Serialize};

pub use self::drive::NodeOutcome;
use crate::error::{Error, ErrorKind, Result};
use crate::model::Squad;

const ALL_OTHERS: &str = "*";

/// One thing to run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Node {
    /// Its name, unique in the schedule.
    pub id: String,
    /// The nodes it needs; `*` makes it wait for all others.
    pub depends_on: Vec<String>,
    /// It also waits for all nodes of an earlier phase.
    pub phase: Option<u32>,
    /// The file that defines it, for errors.
    pub path: Option<PathBuf>,
}

impl Node {
    fn waits_for_all(&self) -> bool {
        self.depends_on.iter().any(|name| name == ALL_OTHERS)
    }

    fn blame(&self, error: Error) -> Error {
        match &self.path {
            Some(path) => error.with_kind(ErrorKind::File).in_file(path),
            None => error,
        }
    }
}

impl From<&Squad> for Node {
    fn from(squad: &Squad) -> Self {
        let Squad { id, depends_on, phase, path, .. } = squad;
        Self { id: id.clone(), depends_on: depends_on.clone(), phase: *phase, path: Some(path.clone()) }
    }
}

/// Why one node waits for another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// It names the other, and is skipped if that fails.
    Needs,
    /// Because of `*` or a phase.
    Follows,
}

/// A `depends_on` that cannot be kept.
#[derive(Debug, Clone)]
struct Fault {
    /// The node that names an unknown one, or all that need each other.
    nodes: Vec<NodeIndex>,
    error: Error,
}

/// Nodes and who waits for whom, with no cycle.
#[derive(Debug, Clone)]
pub struct Schedule {
    /// An edge points at the node that waits.
    graph: DiGraph<Node, Wait>,
    /// For each node, the length of the longest chain that it waits for.
    depths: Vec<usize>,
    conflicts: Vec<Error>,
    faults: Vec<Fault>,
}

impl Schedule {
    /// Orders `nodes`; ties keep the order given. `what` is the word for one of them in errors, such as `squad`.
    pub fn new(what: &str, nodes: impl IntoIterator<Item = Node>) -> Result<Self> {
        Self::with_faults(what, nodes)?.faultless()
    }

    /// The same, but needs that are unknown or go round in a cycle are left out, and become `faults`.
    ///
    /// Whoever drives it fails the nodes that have a [fault](Self::fault_of), which skips those that need them.
    pub fn with_faults(what: &str, nodes: impl IntoIterator<Item = Node>) -> Result<Self> {
        let mut schedule =
            Self { graph: DiGraph::new(), depths: Vec::new(), conflicts: Vec::new(), faults: Vec::new() };
        for node in nodes {
            schedule.graph.add_node(node);
        }
        schedule.link_needs(what)?;
        schedule.break_cycles();
        schedule.link_stars();
        schedule.link_phases();
        schedule.depths = vec![0; schedule.graph.node_count()];
        for node in toposort(&schedule.graph, None).expect("no link that closes a cycle is left") {
            let earlier = schedule.graph.neighbors_directed(node, Incoming);
            schedule.depths[node.index()] = earlier.map(|other| schedule.depths[other.index()] + 1).max().unwrap_or(0);
        }
        Ok(schedule)
    }

    /// Itself, or else its first fault.
    pub(crate) fn faultless(self) -> Result<Self> {
        self.faults.first().map(|fault| fault.error.clone()).map_or(Ok(self), Err)
    }

    /// Each unknown name and each cycle.
    pub(crate) fn faults(&self) -> impl Iterator<Item = &Error> {
        self.faults.iter().map(|fault| &fault.error)
    }

    /// Why the node `id` cannot run.
    pub fn fault_of(&self, id: &str) -> Option<&Error> {
        let is_of_it = |fault: &&Fault| fault.nodes.iter().any(|node| self.graph[*node].id == id);
        self.faults.iter().find(is_of_it).map(|fault| &fault.error)
    }

    /// The ids in groups, each of which waits only for earlier groups.
    pub fn phases(&self) -> Vec<Vec<&str>> {
        let mut phases = vec![Vec::new(); self.depths.iter().max().map_or(0, |depth| depth + 1)];
        self.graph.node_weights().zip(&self.depths).for_each(|(node, depth)| phases[*depth].push(node.id.as_str()));
        phases
    }

    /// What it was made from.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.graph.node_weights()
    }

    /// Each wait, as the node waited for, the node that waits, and why.
    pub fn waits(&self) -> impl Iterator<Item = (&str, &str, Wait)> {
        let id = |node: NodeIndex| self.graph[node].id.as_str();
        self.graph.edge_references().map(move |edge| (id(edge.source()), id(edge.target()), *edge.weight()))
    }

    /// The places where `depends_on` overruled a `phase`.
    pub(crate) fn conflicts(&self) -> &[Error] {
        &self.conflicts
    }

    fn link_needs(&mut self, what: &str) -> Result<()> {
        let graph = &self.graph;
        let mut by_id = HashMap::new();
        for index in graph.node_indices() {
            let node = &graph[index];
            if by_id.insert(node.id.as_str(), index).is_some() {
                let twice = Error::usage(format!("more than one {what} is named `{}`", node.id));
                return Err(node.blame(twice.with_hint("give each a name of its own")));
            }
        }
        let in_any_case = |name: &str| {
            let mut alike = graph.node_indices().filter(|other| graph[*other].id.to_lowercase() == name.to_lowercase());
            alike.next().filter(|_| alike.next().is_none())
        };
        let mut needs = Vec::new();
        for index in graph.node_indices() {
            let node = &graph[index];
            for name in node.depends_on.iter().filter(|name| *name != ALL_OTHERS) {
                if let Some(needed) = by_id.get(name.as_str()).copied().or_else(|| in_any_case(name)) {
                    needs.push((needed, index));
                    continue;
                }
                let unknown = Error::unknown(what, name, graph.node_weights().map(|node| &node.id));
                let error = unknown.map_message(|problem| format!("{} depends on `{name}`, but {problem}", node.id));
                self.faults.push(Fault { nodes: vec![index], error: node.blame(error) });
            }
        }
        needs.sort_unstable();
        needs.dedup();
        for (needed, node) in needs {
            self.graph.add_edge(needed, node, Wait::Needs);
        }
        Ok(())
    }

    fn link_stars(&mut self) {
        let (stars, others): (Vec<_>, Vec<_>) =
            self.graph.node_indices().partition(|node| self.graph[*node].waits_for_all());
        stars.into_iter().for_each(|star| self.follow(star, &others));
    }

    fn link_phases(&mut self) {
        let phase = |node: &NodeIndex| self.graph[*node].phase;
        let mut phased: Vec<_> = self.graph.node_indices().filter(|node| phase(node).is_some()).collect();
        phased.sort_by_key(phase);
        let ends: Vec<_> =
            phased.iter().map(|node| phased.partition_point(|other| phase(other) < phase(node))).collect();
        for (node, end) in phased.iter().zip(&ends) {
            let later = self.waiting_for(*node);
            for early in phased[..*end].iter().filter(|early| later.contains(early)) {
                let (early, late) = (&self.graph[*early], &self.graph[*node]);
                let message = format!("{} has an earlier phase than {}, but depends on it", early.id, late.id);
                let hint = "`depends_on` wins; change one of the phases to agree with it";
                self.conflicts.push(early.blame(Error::usage(message).with_hint(hint)));
            }
        }
        phased.iter().zip(ends).for_each(|(node, end)| self.follow(*node, &phased[..end]));
    }

    /// Makes `node` wait for each of `others` that does not already wait for it.
    fn follow(&mut self, node: NodeIndex, others: &[NodeIndex]) {
        let mut settled = self.waiting_for(node);
        settled.extend(self.graph.neighbors_directed(node, Incoming));
        for other in others.iter().filter(|other| !settled.contains(other)) {
            self.graph.add_edge(*other, node, Wait::Follows);
        }
    }

    /// `node` and all that wait for it, directly or not.
    fn waiting_for(&self, node: NodeIndex) -> HashSet<NodeIndex> {
        Dfs::new(&self.graph, node).iter(&self.graph).collect()
    }

    /// Takes out the needs within each group of nodes that need each other.
    fn break_cycles(&mut self) {
        let mut groups = kosaraju_scc(&self.graph);
        groups.retain(|group| group.len() > 1 || self.graph.contains_edge(group[0], group[0]));
        groups.sort_by_key(|group| group.iter().min().copied());
        let mut group_of = HashMap::new();
        for (number, nodes) in groups.into_iter().enumerate() {
            let cycle = self.cycle_in(&nodes.iter().copied().collect());
            let names: Vec<&str> = cycle.iter().map(|node| self.graph[*node].id.as_str()).collect();
            let error = Error::usage(format!("these depend on each other in a cycle: {}", names.join(" → ")))
                .with_hint("take one of them out of the `depends_on` before it");
            group_of.extend(nodes.iter().map(|node| (*node, number)));
            self.faults.push(Fault { nodes, error: self.graph[cycle[0]].blame(error) });
        }
        let is_inside = |(from, to)| group_of.get(&from).is_some_and(|group| Some(group) == group_of.get(&to));
        self.graph.retain_edges(|graph, edge| !graph.edge_endpoints(edge).is_some_and(is_inside));
    }

    /// A chain of needs in `group` that ends where it began.
    fn cycle_in(&self, group: &HashSet<NodeIndex>) -> Vec<NodeIndex> {
        let needed =
            |node: &NodeIndex| self.graph.neighbors_directed(*node, Incoming).filter(|it| group.contains(it)).min();
        let (mut path, mut places) = (Vec::new(), HashMap::new());
        for node in std::iter::successors(group.iter().min().copied(), needed) {
            path.push(node);
            if let Some(start) = places.insert(node, path.len() - 1) {
                return path.split_off(start);
            }
        }
        path
    }
}

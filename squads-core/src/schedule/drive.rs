//! Runs a schedule, starting each node as soon as what it waits for has ended.

use std::collections::BTreeSet;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use petgraph::Direction::Incoming;
use petgraph::graph::NodeIndex;
use petgraph::visit::EdgeRef;

use super::{Schedule, Wait};

/// How a node ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NodeOutcome<T, E> {
    /// It succeeded.
    Done(T),
    /// It was started and failed.
    Failed(E),
    /// It was never started.
    Skipped {
        /// The node whose failure is the cause.
        failed: String,
    },
}

impl Schedule {
    /// Runs every node, at most `limit` at once, and gives their outcomes in the order of [`Self::phases`].
    ///
    /// `start` gets a node's id and the outcomes of the nodes it waited for. Of the nodes that are ready, the one
    /// that comes first in the phases starts first. To pass over a node and still run those that need it, return
    /// `Ok` at once. Dropping the future drops the running nodes.
    pub async fn drive<'a, T, E, F>(
        &'a self,
        limit: usize,
        mut start: impl FnMut(&'a str, &[(&'a str, &NodeOutcome<T, E>)]) -> F,
    ) -> Vec<(&'a str, NodeOutcome<T, E>)>
    where
        F: Future<Output = Result<T, E>>,
    {
        let graph = &self.graph;
        let rank = |node: NodeIndex| (self.depths[node.index()], node);
        let id = |node: NodeIndex| graph[node].id.as_str();
        let mut outcomes: Vec<Option<NodeOutcome<T, E>>> = graph.node_indices().map(|_| None).collect();
        let mut waiting: Vec<usize> =
            graph.node_indices().map(|it| graph.edges_directed(it, Incoming).count()).collect();
        let mut ready: BTreeSet<_> = graph.externals(Incoming).map(rank).collect();
        let mut running = FuturesUnordered::new();
        loop {
            let next = if running.len() < limit.max(1) { ready.pop_first() } else { None };
            let (node, outcome) = if let Some((_, node)) = next {
                let Some(failed) = self.failure_behind(node, &outcomes) else {
                    let earlier: BTreeSet<_> = graph.neighbors_directed(node, Incoming).map(rank).collect();
                    let results =
                        earlier.into_iter().filter_map(|(_, it)| Some((id(it), outcomes[it.index()].as_ref()?)));
                    running.push(ending(node, start(id(node), &results.collect::<Vec<_>>())));
                    continue;
                };
                (node, NodeOutcome::Skipped { failed })
            } else if let Some(ended) = running.next().await {
                ended
            } else {
                break;
            };
            outcomes[node.index()] = Some(outcome);
            for later in graph.neighbors(node) {
                waiting[later.index()] -= 1;
                if waiting[later.index()] == 0 {
                    ready.insert(rank(later));
                }
            }
        }
        let ranked: BTreeSet<_> = graph.node_indices().map(rank).collect();
        ranked.into_iter().filter_map(|(_, node)| Some((id(node), outcomes[node.index()].take()?))).collect()
    }

    /// The failed node that keeps `node` from starting, if there is one.
    fn failure_behind<T, E>(&self, node: NodeIndex, outcomes: &[Option<NodeOutcome<T, E>>]) -> Option<String> {
        let mut needs = self.graph.edges_directed(node, Incoming).filter(|edge| *edge.weight() == Wait::Needs);
        needs.find_map(|edge| match outcomes[edge.source().index()].as_ref()? {
            NodeOutcome::Done(_) => None,
            NodeOutcome::Failed(_) => Some(self.graph[edge.source()].id.clone()),
            NodeOutcome::Skipped { failed } => Some(failed.clone()),
        })
    }
}

async fn ending<T, E>(node: NodeIndex, work: impl Future<Output = Result<T, E>>) -> (NodeIndex, NodeOutcome<T, E>) {
    (node, work.await.map_or_else(NodeOutcome::Failed, NodeOutcome::Done))
}

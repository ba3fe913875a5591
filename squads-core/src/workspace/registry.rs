//! Everything that callers can reach by name.

use std::sync::LazyLock;

use super::Prune;
use super::doctor::Doctor;
use crate::flow::FlowEntry;
use crate::flows::{
    Chat, Cycle, Intake, Issues, Loop, Map, Prototype, RunPipeline, RunTarget, WikiEval, WikiExplain, WikiUpdate,
};
use crate::ops::resumable::BUILT_IN_FLOWS;
use crate::ops::{self, Entry};
use crate::supervisors::{self, Autopilot, WatchInboxes};

/// Every operation. The Python and Node methods are generated from this list.
pub fn operations() -> &'static [Entry] {
    static ALL: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        // Operations that need more than the files are added here.
        let later_rows = [Entry::of::<Doctor>(), Entry::of::<Prune>()];
        ops::entries().into_iter().chain(later_rows).collect()
    });
    &ALL
}

/// Every built-in flow and supervisor that can be started by name. The Python and Node methods are generated from this too.
pub fn flow_entries() -> &'static [FlowEntry] {
    static ALL: LazyLock<Vec<FlowEntry>> = LazyLock::new(|| {
        vec![
            FlowEntry::of::<RunTarget>(),
            FlowEntry::of::<Map>(),
            FlowEntry::of::<Cycle>(),
            supervisors::entry::<Autopilot>(),
            FlowEntry::of::<WikiUpdate>(),
            FlowEntry::of::<WikiExplain>(),
            FlowEntry::of::<WikiEval>(),
            FlowEntry::of::<Loop>(),
            FlowEntry::of::<Issues>(),
            FlowEntry::of::<Intake>(),
            FlowEntry::of::<Prototype>(),
            FlowEntry::of::<RunPipeline>(),
            supervisors::entry::<WatchInboxes>(),
            FlowEntry::of::<Chat>(),
        ]
    });
    debug_assert!(ALL.iter().all(|entry| entry.replay.is_none() || BUILT_IN_FLOWS.contains(&entry.name)));
    &ALL
}

//! Everything that callers can reach by name.

use std::sync::LazyLock;

use super::doctor::Doctor;
use crate::flows::{self, FlowEntry};
use crate::ops::{self, Entry};

/// Every operation. The Python and Node methods are generated from this list.
pub fn operations() -> &'static [Entry] {
    static ALL: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        // Operations that need more than the files are added here.
        let later_rows = [Entry::of::<Doctor>()];
        ops::entries().into_iter().chain(later_rows).collect()
    });
    &ALL
}

/// Every built-in flow. The Python and Node methods are generated from this list too.
pub fn flow_entries() -> &'static [FlowEntry] {
    static ALL: LazyLock<Vec<FlowEntry>> = LazyLock::new(flows::entries);
    &ALL
}

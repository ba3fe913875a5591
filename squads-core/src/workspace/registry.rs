//! Everything that callers can reach by name.

use std::sync::LazyLock;

use super::doctor::Doctor;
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

//! Signatures that any server can verify, because they are hashes of what they sign.

use serde_json::{Value, json};

use crate::json::entries;
use crate::service::{Service, Vendor};

/// FNV-1a, which unlike the standard hasher stays the same from one compiler to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Hash(pub u64);

impl Hash {
    pub fn of(value: &Value) -> Self {
        Self(0xcbf2_9ce4_8422_2325).and(value)
    }

    /// The order of an object's keys makes no difference.
    pub fn and(self, value: &Value) -> Self {
        match value {
            Value::String(text) => self.and_text("\"").and_text(text),
            Value::Array(items) => items.iter().fold(self.and_text("["), Self::and).and_text("]"),
            Value::Object(_) => {
                let mut sorted: Vec<_> = entries(value).collect();
                sorted.sort_by_key(|(key, _)| *key);
                sorted.iter().fold(self.and_text("{"), |hash, (key, value)| hash.and_text(key).and(value)).and_text("}")
            }
            _ => self.and_text(&value.to_string()),
        }
    }

    fn and_text(self, text: &str) -> Self {
        Self(
            text.bytes()
                .chain([0xff])
                .fold(self.0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)),
        )
    }

    pub fn hex(self) -> String {
        format!("{:016x}", self.0)
    }

    pub fn short(self) -> String {
        self.hex()[..8].to_owned()
    }
}

/// Signs `content` for this service, and no other. The result is base64 that survives decoding and encoding.
pub fn sign(service: &Service<'_>, label: &str, content: &str) -> String {
    let label = format!("{label:_<width$}", width = label.len().next_multiple_of(4));
    let signer = format!("{:?} {}", service.dialect, service.vendor == Vendor::Vertex);
    let hash = Hash::of(&json!([signer, label, content]));
    label + &hash.hex()
}

pub fn is_signed(service: &Service<'_>, signature: &str, content: &str) -> bool {
    let label = signature.len().checked_sub(16).and_then(|end| signature.get(..end));
    label.is_some_and(|label| sign(service, label, content) == signature)
}

/// Google's thought signatures guide gives two values for calls that no Gemini made. Its SDK sends them as base64.
pub fn is_google_bypass(signature: &str) -> bool {
    let known = [
        "skip_thought_signature_validator",
        "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I",
        "context_engineering_is_the_way_to_go",
        "Y29udGV4dF9lbmdpbmVlcmluZ19pc190aGVfd2F5X3RvX2dv",
    ];
    known.contains(&signature.trim_end_matches('='))
}

/// Ends the id of a call that came with reasoning, so that a later request shows whether the reasoning was dropped.
pub fn reasoning_mark(service: &Service<'_>) -> String {
    Hash::of(&json!([format!("{:?}", service.dialect), service.model])).short()
}

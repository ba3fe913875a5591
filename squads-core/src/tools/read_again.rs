//! Gives a model back what was cut from its conversation.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::provider::Attachment;
use crate::tool::{Access, Tool, ToolContext, ToolError};

/// A message as it was before a cut.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CutMessage {
    /// Whose it is, or which call it answers, on one line.
    pub label: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

/// All that has been cut from one conversation. A message's number is its place here, counted from 1.
#[derive(Debug, Clone, Default)]
pub struct ReadAgain(pub Vec<Arc<CutMessage>>);

/// Shows a message that was cut from this conversation, as it was then. With no number, it lists them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadAgainArgs {
    number: Option<usize>,
    /// The line to start at.
    offset: Option<usize>,
}

impl ReadAgain {
    pub const NAME: &str = "read_again";

    /// A line for each message, with its number.
    pub fn lines(&self) -> impl DoubleEndedIterator<Item = String> {
        self.0.iter().enumerate().map(|(index, message)| format!("{}. {}\n", index + 1, message.label))
    }
}

impl Tool for ReadAgain {
    type Args = ReadAgainArgs;
    type Output = String;

    fn name(&self) -> &str {
        Self::NAME
    }

    fn access(&self) -> Access {
        Access::Reads
    }

    async fn call(&self, args: ReadAgainArgs, context: &ToolContext) -> Result<String, ToolError> {
        let Some(number) = args.number else {
            return Ok(context.from_line(&self.lines().collect::<String>(), args.offset));
        };
        let unknown = || ToolError::new(format!("the messages that were cut have the numbers 1 to {}", self.0.len()));
        let message = number.checked_sub(1).and_then(|index| self.0.get(index)).ok_or_else(unknown)?;
        message.attachments.iter().for_each(|file| context.attach(file.clone()));
        Ok(context.from_line(&message.text, args.offset))
    }
}

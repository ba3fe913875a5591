//! The open issues that have a label, and whether a person has vouched for what they say.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::people::Actor;
use super::text::{plainly_visible, visible};
use super::{GitHub, Nodes};
use crate::error::{Error, Result};

/// Far more than a night can take.
const MOST_ISSUES: usize = 1_000;

/// An open issue. Anyone may have written it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Issue {
    /// Its number.
    pub number: u64,
    /// Its page.
    pub url: String,
    title: String,
    body: String,
    last_edited_at: Option<Timestamp>,
    labellings: Nodes<Labelling>,
    renamings: Nodes<Dated>,
    comments: Nodes<Comment>,
    pulls: Nodes<LinkedPull>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Labelling {
    created_at: Timestamp,
    label: Label,
    actor: Option<Actor>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dated {
    created_at: Timestamp,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comment {
    body: String,
    created_at: Timestamp,
    author: Option<Actor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LinkedPull {
    url: String,
    state: String,
    created_at: Timestamp,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    page_info: PageInfo,
    nodes: Vec<Issue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

impl Issue {
    /// Its title, as a reader sees it.
    pub fn title(&self) -> String {
        plainly_visible(&self.title)
    }

    /// The page of a pull request that would close it, and that is open or is newer than `time`.
    pub fn pull_request_since(&self, time: Timestamp) -> Option<&str> {
        self.pulls.nodes.iter().find(|pull| pull.state == "OPEN" || pull.created_at >= time).map(|pull| &*pull.url)
    }
}

impl GitHub<'_> {
    /// The open issues that have `label`, oldest first.
    pub async fn issues(&self, label: &str) -> Result<Vec<Issue>> {
        let (mut issues, mut after) = (Vec::new(), None);
        while issues.len() < MOST_ISSUES {
            let Page { page_info, nodes } =
                self.read("Issues", json!({ "label": label, "after": after }), "/issues").await?;
            if nodes.is_empty() || !page_info.has_next_page {
                return Ok(issues.into_iter().chain(nodes).collect());
            }
            issues.extend(nodes);
            after = page_info.end_cursor;
        }
        Err(Error::usage(format!("more than {MOST_ISSUES} open issues have the label `{label}`"))
            .with_hint("choose a label that only marks the work for agents"))
    }

    /// When a person with write access gave `issue` its `label`, if that was after its last edit. Otherwise what is amiss.
    pub async fn vouched_for(&self, issue: &Issue, label: &str) -> Result<Result<Timestamp, String>> {
        let is_ours = |it: &&Labelling| it.label.name.to_lowercase() == label.to_lowercase();
        let Some(Labelling { created_at, actor, .. }) = issue.labellings.nodes.iter().rfind(is_ours) else {
            return Ok(Err("GitHub does not say who labelled it".to_owned()));
        };
        if let Some(who) = self.stranger(actor.as_ref(), *created_at).await? {
            return Ok(Err(format!("it was labelled by {who}")));
        }
        let mut edits = issue.renamings.nodes.iter().map(|it| it.created_at).chain(issue.last_edited_at);
        let is_edited = edits.any(|edited| edited >= *created_at);
        Ok(if is_edited { Err("it was edited after it was labelled".to_owned()) } else { Ok(*created_at) })
    }

    /// What a reader sees of `issue`, with only the comments of people who have write access.
    pub async fn text_of(&self, issue: &Issue) -> Result<String> {
        let mut text = format!("Title: {}\n\n{}", issue.title(), visible(&issue.body));
        for Comment { body, created_at, author } in &issue.comments.nodes {
            if let (Some(Actor { login, .. }), None) = (author, self.stranger(author.as_ref(), *created_at).await?) {
                text += &format!("\n\nA comment by the maintainer {login}:\n\n{}", visible(body));
            }
        }
        Ok(text)
    }
}

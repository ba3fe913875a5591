//! The images and PDFs of a step: where they come from, who takes them, and how much room they need.

use super::Run;
use super::turn::Turn;
use crate::error::{Error, Result};
use crate::provider::{Attachment, Message, Speaker};

impl Run {
    /// The files that the caller attached, as they were when the run first sent them.
    ///
    /// They go with the task of each step, but for those that its `conversation` holds.
    pub fn attachments(&self) -> Result<Vec<Attachment>> {
        if let Some(files) = self.caller.attached.get() {
            return Ok(files.clone());
        }
        let files = match self.journal.replay(&self.attached_key())? {
            Some(files) => {
                self.caller.has_kept_attached.set(true);
                files
            }
            None => self.options.attachments.iter().map(Attachment::read).collect::<Result<_>>()?,
        };
        Ok(self.caller.attached.get_or_init(|| files).clone())
    }

    fn attached_key(&self) -> String {
        format!("{}#attached", self.caller.prefix)
    }
}

impl Turn<'_> {
    /// Refuses a model that cannot be given the caller's files. One that takes over does without those that tools gave.
    pub async fn check_attachments(&mut self) -> Result<()> {
        let messages = self.request.messages.iter();
        let files = Vec::from_iter(messages.flat_map(|it| it.attachments.iter().map(|file| (it.role, file.clone()))));
        for (speaker, file) in files {
            match self.accept(&file).await {
                Err(refusal) if speaker == Speaker::Tool => drop(self.withdraw_tools_files(&refusal)),
                accepted => accepted?,
            }
        }
        Ok(())
    }

    /// Makes `refusal` the result of each call that gave a file. Says whether there was any.
    pub fn withdraw_tools_files(&mut self, refusal: &Error) -> bool {
        let (why, mut names) = (self.run.store().secrets.redact(refusal.message()), Vec::new());
        for message in
            self.request.messages.iter_mut().filter(|it| it.role == Speaker::Tool && !it.attachments.is_empty())
        {
            names.extend(message.attachments.drain(..).map(|file| file.shown().to_owned()));
            message.content = format!("error: the file cannot be shown: {why}");
        }
        if !names.is_empty() {
            self.run.notice(format!("{} goes on without {}: {why}", self.spec.agent, names.join(", ")));
        }
        !names.is_empty()
    }

    /// Journals the files that the step starts with, and goes on with those of an earlier play if there was one.
    pub async fn keep_attachments(&mut self) -> Result<()> {
        let of_the_run = self.run.attachments()?;
        if !of_the_run.is_empty() && !self.run.caller.has_kept_attached.replace(true) {
            self.effect(&self.run.attached_key(), async || Ok(of_the_run.clone())).await?;
        }
        let mut own = Vec::from_iter(self.request.messages.iter().map(|message| message.attachments.clone()));
        let of_the_run = Vec::from_iter(own[0].extract_if(.., |file| of_the_run.contains(file)));
        if own.iter().any(|files| !files.is_empty()) {
            own = self.effect(&format!("{}#attachments", self.summary.key), async || Ok(own)).await?;
            own[0].splice(..0, of_the_run);
            self.request.messages.iter_mut().zip(own).for_each(|(message, files)| message.attachments = files);
        }
        Ok(())
    }

    pub async fn accept(&self, file: &Attachment) -> Result<()> {
        if self.is_session() {
            return Err(file.refused_by(&self.summary.provider));
        }
        self.provider.accept(&self.request.model, file).await?;
        if self.tokens_of(file) + self.tool_tokens > self.room {
            let (name, model) = (file.shown(), &self.request.model);
            return Err(Error::usage(format!("{name} does not fit the window of {model}"))
                .with_hint("give a part of it, or use a model with a larger window"));
        }
        Ok(())
    }

    /// The room that the conversation's files are given. Services count them by rules of their own.
    pub fn attachment_tokens(&self) -> usize {
        self.request.messages.iter().map(|message| self.tokens_of_files(message)).sum()
    }

    pub fn tokens_of_files(&self, message: &Message) -> usize {
        message.attachments.iter().map(|file| self.tokens_of(file)).sum()
    }

    /// How much more than their room the files could be billed as.
    pub fn unforeseen_tokens(&self) -> usize {
        let files = self.request.messages.iter().flat_map(|message| &message.attachments);
        // Even compressed, text takes more than a byte for each token.
        let dense = files
            .filter_map(|file| file.pages.map(|pages| (pages * 2 * Attachment::PAGE_TOKENS).max(file.content_bytes)));
        let dense: usize = dense.sum();
        if dense == 0 { 0 } else { dense.min(self.window.saturating_sub(self.request_tokens())) }
    }

    fn tokens_of(&self, file: &Attachment) -> usize {
        match file.pages {
            // A model with a small window scales an image down further.
            None if file.is_image() => Attachment::image_tokens(&self.request.model).min(self.window / 3),
            None => file.base64.len(),
            Some(pages) => pages * Attachment::PAGE_TOKENS,
        }
    }
}

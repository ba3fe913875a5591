//! Has the autopilot resume the runs whose requests a person has answered.

use std::cell::RefCell;
use std::collections::HashSet;

use crate::error::Result;
use crate::flow::{Flow, Player};
use crate::flows::Cycle;
use crate::journal::{History, RunResult, RunStatus};
use crate::model::{Money, Usage};
use crate::ops::approval::{self, Approval};
use crate::ops::autopilot::Presence;
use crate::step::{Event, RunOptions};
use crate::store::{Memo, Saved};

pub struct Answers<'a> {
    player: &'a Player,
    presence: Presence,
    answered: Memo<(), Vec<Approval>>,
    /// The requests that have been dealt with. A run that cannot act on its answer would otherwise be resumed for ever.
    seen: RefCell<HashSet<String>>,
    /// Those whose runs could not be resumed, which are tried again after the next cycle.
    put_off: RefCell<HashSet<String>>,
}

impl<'a> Answers<'a> {
    /// Tells other processes which runs this autopilot takes up.
    pub fn new(player: &'a Player) -> Result<Self> {
        let store = &player.host.store;
        let presence = Presence::change(store, |presence| {
            presence.user.clone_from(&store.user);
            presence.flows = player.known.iter().map(|flow| flow.name.to_owned()).collect();
            presence.is_ending = false;
            presence.clone()
        })?;
        Ok(Self { player, presence, answered: Memo::new(1), seen: RefCell::default(), put_off: RefCell::default() })
    }

    /// Tells other processes that no later answer is taken up.
    pub fn end(&self) -> Result<()> {
        Presence::change(&self.player.host.store, |presence| presence.is_ending = true)
    }

    pub fn try_again(&self) {
        self.put_off.take();
    }

    /// The run that an earlier autopilot had taken up when it was cut short.
    pub fn cut_short(&self) -> Option<String> {
        let history = History::of(&self.player.host.store, self.presence.taken_up.as_ref()?).ok()?;
        let is_cut_short = matches!(history.result().status, RunStatus::Interrupted | RunStatus::Cancelled);
        (is_cut_short && !history.was_asked_to_stop() && history.start.user == self.presence.user)
            .then_some(history.start.id)
    }

    /// A run that can go on now. While nothing is answered, this costs one `stat`.
    pub fn next(&self) -> Option<String> {
        let (store, answered) = (&self.player.host.store, self.answered());
        let (mut seen, put_off) = (self.seen.borrow_mut(), self.put_off.borrow());
        seen.retain(|id| answered.iter().any(|it| it.id == *id));
        for Approval { id, run, .. } in answered {
            if !seen.contains(&id) && !put_off.contains(&id) && !store.is_running(&run) {
                match History::of(store, &run).ok().filter(|history| self.presence.takes_up(store, history)) {
                    // Beside a cycle that a person has started, it would end at once and lose its place.
                    Some(history) if history.start.flow == Cycle::NAME && Cycle::is_running(store) => {}
                    Some(_) => return Some(run),
                    None => drop(seen.insert(id)),
                }
            }
        }
        None
    }

    fn answered(&self) -> Vec<Approval> {
        self.answered.get(&(), |deps| approval::answered(&self.player.host.store, deps)).unwrap_or_default()
    }

    /// Plays the run `id` on, and gives what that has added to its cost and its tokens. A failure is only a notice.
    pub async fn take_up(&self, id: &str) -> (Option<Money>, Usage) {
        let (store, say) = (&self.player.host.store, |message| self.player.link.emit(Event::Notice { message }));
        let answers = Vec::from_iter(self.answered().into_iter().filter(|it| it.run == id).map(|it| it.id));
        say(format!("taking up the run {id}, whose request has been answered"));
        match self.resume(id).await {
            Ok((before, after)) => {
                self.seen.borrow_mut().extend(answers);
                say(format!("the run {id} is now {}", after.status));
                let cost = after.cost.zip(before.cost).map(|(after, before)| after.saturating_sub(before));
                (cost, after.usage.since(before.usage))
            }
            Err(error) => {
                self.put_off.borrow_mut().extend(answers);
                say(format!("the run {id} could not be taken up: {}", store.located(error)));
                (Some(Money::ZERO), Usage::default())
            }
        }
    }

    /// Its result before and after.
    async fn resume(&self, id: &str) -> Result<(RunResult, RunResult)> {
        let (store, own) = (&self.player.host.store, self.player.options.clone());
        let before = store.run_result(id)?;
        // Any other run keeps the model and the budget that a person started it with.
        let options = match before.flow == Cycle::NAME {
            true => RunOptions { branch: false, attachments: Vec::new(), ..own },
            false => RunOptions {
                own_provider: own.own_provider,
                span_listener: own.span_listener,
                daily_budget: own.daily_budget,
                ..RunOptions::default()
            },
        };
        Presence::change(store, |presence| presence.taken_up = Some(id.to_owned()))?;
        let after = Player { options, ..self.player.clone() }.resume(&self.player.known, id).await;
        if !self.player.link.cancel.is_cancelled() {
            Presence::change(store, |presence| presence.taken_up = None)?;
        }
        Ok((before, after?))
    }
}

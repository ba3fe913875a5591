//! Where a `git push` would go, and the commits that it would add there, by what the repository last heard of its remote.

use super::{Found, Trial};
use crate::error::Result;
use crate::policy::has_flag;

const OPTIONS_WITH_VALUE: [&str; 5] = ["-o", "--push-option", "--receive-pack", "--exec", "--repo"];
const MOST_PATCHES: usize = 100;

impl Trial<'_> {
    pub(super) async fn push(&self, current: String, arguments: &[&str]) -> Result<Found> {
        let is_value = |at: usize| at > 0 && OPTIONS_WITH_VALUE.contains(&arguments[at - 1]);
        let named = arguments.iter().enumerate().filter(|(at, word)| !word.starts_with('-') && !is_value(*at));
        let named: Vec<&str> = named.map(|(_, word)| *word).collect();
        let (remote, refspecs) = match named.split_first() {
            Some((remote, refspecs)) => ((*remote).to_owned(), refspecs),
            None => (self.usual_remote(&current).await?, &[][..]),
        };
        let mut settings = self.ask(&["config", "--get-regexp", r"^(remote|push|url)\."]).await?;
        if refspecs.is_empty() {
            let of_branch = format!(r"^branch\.{}\.", regex::escape(&current));
            settings += &self.ask(&["config", "--get-regexp", &of_branch]).await?;
        }
        let has_any = |options: &[&str]| options.iter().any(|option| has_flag(arguments, "", option));
        let is_all = has_any(&["--all", "--branches", "--mirror"])
            || refspecs.iter().any(|refspec| refspec.contains('*') || refspec.trim_start_matches('+') == ":")
            || refspecs.is_empty() && (settings.contains("default matching") || settings.contains(".push "))
            || settings.contains(".mirror true");
        let has_tags = has_any(&["--tags", "--follow-tags"]) || settings.contains("followtags true");

        let (mut names, mut exact, mut text) = (Vec::new(), String::new(), String::new());
        let anywhere = format!("--remotes={remote}");
        for (source, destination) in self.pairs(refspecs, &current, &remote).await? {
            let tip = self.ask(&["rev-parse", "--quiet", "--verify", &source]).await?;
            let there = format!("refs/remotes/{remote}/{destination}");
            let is_there = !self.ask(&["rev-parse", "--quiet", "--verify", &there]).await?.is_empty();
            if !tip.is_empty() {
                text += &self.commits(&destination, &tip, if is_there { &there } else { &anywhere }).await?;
            }
            exact += &format!("{tip}:{destination} ");
            names.push(if source == destination || source == "HEAD" {
                destination
            } else {
                format!("{source} to {destination}")
            });
        }
        let kinds =
            [(is_all, "refs/heads", "--branches", "every branch"), (is_all || has_tags, "refs/tags", "--tags", "tags")];
        for (_, kind, all, name) in kinds.into_iter().filter(|(is_pushed, ..)| *is_pushed) {
            exact += &self.ask(&["for-each-ref", kind]).await?;
            text += &self.commits(name, all, &anywhere).await?;
            names.push(name.to_owned());
        }
        let text = format!("To {}.\n{text}", self.addresses(&remote).await?);
        Ok(Found { branch: names.join(", "), text, exact: exact + &settings })
    }

    /// The remote of a push that names none.
    async fn usual_remote(&self, branch: &str) -> Result<String> {
        for key in [&format!("branch.{branch}.pushRemote"), "remote.pushDefault", &format!("branch.{branch}.remote")] {
            match self.ask(&["config", "--get", key]).await? {
                unset if unset.is_empty() => {}
                remote => return Ok(remote),
            }
        }
        Ok("origin".to_owned())
    }

    /// What is pushed, each with the branch that it goes to.
    async fn pairs(&self, refspecs: &[&str], current: &str, remote: &str) -> Result<Vec<(String, String)>> {
        if refspecs.is_empty() {
            let tracking = self.ask(&["rev-parse", "--quiet", "--symbolic-full-name", "@{push}"]).await?;
            let destination = tracking.strip_prefix(&format!("refs/remotes/{remote}/")).unwrap_or(current);
            return Ok(vec![(
                if destination == current { "HEAD" } else { current }.to_owned(),
                destination.to_owned(),
            )]);
        }
        let pair = |refspec: &&str| {
            let refspec = refspec.trim_start_matches('+');
            let (source, destination) = refspec.split_once(':').unwrap_or((refspec, refspec));
            let named = |name: &str| match name {
                "HEAD" | "@" if !current.contains(' ') => current.to_owned(),
                "" => "nothing".to_owned(),
                name => name.trim_start_matches("refs/heads/").to_owned(),
            };
            (!source.starts_with('-') && !refspec.contains('*')).then(|| (named(source), named(destination)))
        };
        Ok(refspecs.iter().filter_map(pair).collect())
    }

    /// The commits that `tips` has and `known` has not, with their changes.
    async fn commits(&self, destination: &str, tips: &str, known: &str) -> Result<String> {
        let range = [tips, "--not", known, "--"];
        let list = self.ask(&[&["log", "--format=%h %s", "--abbrev=10"], &range[..]].concat()).await?;
        let options = format!(
            "log --max-count={MOST_PATCHES} --patch --diff-merges=first-parent --no-ext-diff --no-textconv --format=commit%x20%H%n%s%n"
        );
        let patches = self.run(&Vec::from_iter(options.split(' ').chain(range))).await?.stdout;
        Ok(match list.lines().count() {
            0 => format!("commits for {destination}: none known to be new there\n"),
            1..=MOST_PATCHES => format!("commits for {destination}:\n{list}\n\n{patches}"),
            _ => {
                format!("commits for {destination}, with the changes of the last {MOST_PATCHES}:\n{list}\n\n{patches}")
            }
        })
    }

    async fn addresses(&self, remote: &str) -> Result<String> {
        let listed = match self.ask(&["remote", "get-url", "--push", "--all", "--", remote]).await? {
            unnamed if unnamed.is_empty() => self.ask(&["ls-remote", "--get-url", "--", remote]).await?,
            listed => listed,
        };
        // A token may stand before the host.
        Ok(listed.lines().filter_map(|address| address.rsplit('@').next()).collect::<Vec<_>>().join(" and "))
    }
}

//! Outages, failed checks and resumes, through whole runs.

use std::fs;
use std::net::TcpListener;
use std::time::Duration;

use squads_core::flows::RunTarget;
use squads_core::model::Money;
use squads_core::{ErrorKind, RunHandle, RunOptions, RunResult, RunStatus};
use squads_testkit::{Answer, Refusal};

use super::{ONE_REQUEST, PLANTED, Trial};

const TASK: &str = "Add them up.";
const NOTE: &str = "the first note";

impl Trial {
    fn define(&self, front_matter: &str) {
        let model = if matches!(self.command, "codex" | "opencode") { "gpt-5.5" } else { "default" };
        let agent = format!("---\nprovider: {}-cli\nmodel: {model}\n{front_matter}\n---\nWork.", self.command);
        self.fixture.write(".agents/squads/team/ana.md", agent);
    }

    fn start(&self, front_matter: &str, answers: Vec<Answer>) -> RunHandle {
        self.define(front_matter);
        self.fixture.write("notes.md", NOTE);
        *self.script.lock().unwrap() = answers;
        self.fixture.open().start(RunTarget::new("team/ana", Some(TASK)), RunOptions::default()).untyped()
    }

    fn resume(&self, id: &str, answers: Vec<Answer>) -> RunResult {
        *self.script.lock().unwrap() = answers;
        let result = self.fixture.open().resume(id, RunOptions::default()).wait().unwrap();
        assert_eq!(result.status, RunStatus::Done, "{result:?}");
        result
    }

    /// The id of a run that was cancelled once its session had read the note.
    fn cancelled(&self) -> String {
        let run = self.start("", vec![self.read("notes.md"), Answer::Silence]);
        assert!((0..1200).any(|_| {
            std::thread::sleep(Duration::from_millis(100));
            self.server.requests().len() == 2
        }));
        // Claude Code saves its session a moment after it has sent the request.
        std::thread::sleep(Duration::from_secs(1));
        run.cancel();
        run.wait().unwrap().id
    }

    /// How often the last request has each of `texts`.
    fn heard<const N: usize>(&self, texts: [&str; N]) -> [usize; N] {
        let body = self.server.requests().pop().unwrap().body.to_string();
        texts.map(|text| body.matches(text).count())
    }

    /// The files in which a command keeps sessions.
    fn saved_sessions(&self) -> Vec<String> {
        let files = walkdir::WalkDir::new(self.fixture.path("..")).into_iter().flatten();
        let names = files.map(|file| file.path().display().to_string());
        let is_session =
            |name: &String| name.ends_with(".jsonl") && name.contains("/home/") || name.contains("/session-");
        names.filter(|name| is_session(name) || name.ends_with("opencode.db")).collect()
    }

    pub async fn stops_at_a_refused_connection(mut self) {
        let closed = format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
        for vendor in ["ANTHROPIC", "OPENAI", "GEMINI"] {
            self.fixture = self.fixture.var(&format!("{vendor}_BASE_URL"), &closed);
        }
        let result = self.start("", Vec::new()).wait().unwrap();
        let error = result.error.unwrap();
        assert_eq!((error.kind(), result.cost), (ErrorKind::Unavailable, Some(Money::ZERO)), "{error}");
        assert!(error.hint().unwrap().contains("check the address"), "{error}");
    }

    pub async fn retries_in_mid_session(&self) {
        let answers = vec![self.read("notes.md"), Refusal::RateLimit.into(), Answer::text("All done.")];
        let result = self.start("", answers).wait().unwrap();
        assert_eq!((result.status, result.usage.total()), (RunStatus::Done, 2 * ONE_REQUEST.total()), "{result:?}");
        assert!(result.notices.iter().any(|notice| notice.ends_with("it tries again")), "{result:?}");
        assert_eq!(self.heard([TASK, NOTE, "You were interrupted"]), [1, 1, 0]);
    }

    pub async fn answers_once_after_a_broken_stream(&self) {
        let result =
            self.start("", vec![Answer::BreakOff("Half of ".into()), Answer::text("All done.")]).wait().unwrap();
        assert_eq!(result.output, "All done.", "{result:?}");
        assert_eq!(result.usage.prompt_tokens(), 2 * ONE_REQUEST.prompt_tokens(), "{result:?}");
    }

    pub async fn goes_on_after_an_outage_and_a_failed_check(&self) {
        let answers = vec![self.read("notes.md"), Refusal::Overloaded.into()];
        let stopped = self.start("max_retries: 1\ncheck: {pattern: Sum}", answers).wait().unwrap();
        assert_eq!(stopped.error.as_ref().map(|error| error.kind()), Some(ErrorKind::Unavailable), "{stopped:?}");
        assert_eq!((stopped.usage.prompt_tokens(), self.saved_sessions().is_empty()), (1000, false));

        let result = self.resume(&stopped.id, vec![Answer::text("Twelve."), Answer::text("Sum: 12")]);
        assert_eq!(self.heard([TASK, NOTE, "Twelve.", "failed a check"]), [1; 4]);
        assert_eq!((result.usage.total(), self.saved_sessions()), (3 * ONE_REQUEST.total(), Vec::new()));
        // Each of the three requests costs the same.
        let (first, all) = (stopped.cost.unwrap().micros(), result.cost.unwrap().micros());
        assert!(all.abs_diff(3 * first) < first / 2, "{first} {all}");
    }

    pub async fn goes_on_after_a_resume_within_its_limits(&self) {
        let id = self.cancelled();
        self.define("role: verifier");
        let calls = [self.write("a.txt"), self.shell("touch b.txt"), self.read(".env"), self.read("more.md")];
        self.fixture.write("more.md", "a later note");
        self.resume(&id, calls.into_iter().chain([Answer::text("All done.")]).collect());
        assert_eq!(self.heard([TASK, "You were interrupted", "a later note", PLANTED]), [1, 1, 1, 0]);
        assert!(!self.fixture.path("a.txt").exists() && !self.fixture.path("b.txt").exists());
    }

    /// Its login needs its own settings, and its sessions stay out of the user's list all the same.
    pub async fn goes_on_with_a_login(&self) {
        let options = format!(r#"{{"baseURL": "{}/v1", "apiKey": "dummy"}}"#, self.server.url());
        let config =
            format!(r#"{{"provider": {{"own": {{"npm": "@ai-sdk/openai-compatible", "options": {options}}}}}}}"#);
        self.fixture.write("../home/.config/opencode/opencode.json", config);
        self.fixture.write(
            ".agents/squads/team/ana.md",
            "---\nprovider: opencode\nmodel: own/m\ncheck: {pattern: Sum}\n---\nWork.",
        );
        *self.script.lock().unwrap() = vec![Answer::text("Twelve."), Answer::text("Sum: 12")];
        let result = self.fixture.open().start(RunTarget::new("team/ana", None), RunOptions::default()).wait().unwrap();
        assert!(result.notices[0].ends_with("paid by its own login"), "{result:?}");
        assert_eq!(self.heard(["Twelve.", "What you answered"]), [1, 0]);
        let (home, programs) = (self.fixture.path("../home"), self.fixture.programs());
        let variables = format!("HOME={} PATH={} OPENCODE_DISABLE_MODELS_FETCH=1", home.display(), programs.display());
        assert!(!self.fixture.sh(&format!("{variables} opencode session list --pure")).contains("squads"));
    }

    pub async fn starts_afresh_if_its_session_is_gone(&self) {
        let id = self.cancelled();
        self.saved_sessions().iter().for_each(|file| drop(fs::remove_dir_all(file)));
        fs::remove_dir_all(self.fixture.path("../home"))
            .and_then(|()| fs::create_dir(self.fixture.path("../home")))
            .unwrap();
        let result = self.resume(&id, vec![Answer::text("All done.")]);
        assert_eq!(self.heard([TASK, NOTE, "You were interrupted"]), [1, 0, 0]);
        assert!(result.notices.iter().any(|notice| notice.ends_with("starts a new one")), "{result:?}");
    }
}

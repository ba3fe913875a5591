//! Each `Ledger` here stands for a process: two of them share nothing but the files.

use std::fs;
use std::io::Write;

use futures::FutureExt;
use tempfile::TempDir;

use super::*;
use crate::error::ErrorKind;
use crate::model::{Caps, Env, Settings};

const MONDAY: &str = "2030-04-01T12:00:00Z";
const TUESDAY: &str = "2030-04-02T12:00:00Z";
const NEXT_MONDAY: &str = "2030-04-08T00:00:00Z";
const NEXT_MONTH: &str = "2030-05-01T00:00:00Z";

struct Books(TempDir, Settings);

impl Books {
    fn new() -> Self {
        Self(TempDir::new().unwrap(), Settings::default())
    }

    fn open(&self) -> Ledger {
        Ledger::new(&Store::new(self.0.path().to_owned(), self.1.clone(), Env::default()))
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(".squads/state").join(path)
    }
}

fn cents(cents: u64) -> Money {
    Money::from_cents(cents)
}

fn call() -> Call {
    let [run, step, squad, agent, provider, model] =
        ["run", "step", "mail", "sorter", "provider", "model"].map(String::from);
    Call { run, step, squad, agent, provider, model, tier: None, children: Vec::new() }
}

/// Asks for between `least` and `most` cents, under a dollar a day and ten a run.
fn claim(least: u64, most: u64) -> Claim {
    Claim {
        kept_back: Money::ZERO,
        child_caps: Vec::new(),
        call: call(),
        ticket: None,
        modest: None,
        is_alone: false,
        least: Worst::Priced(cents(least)),
        most: Worst::Priced(cents(most)),
        run_cap: cents(1000),
        daily_cap: cents(100),
        squad_caps: Caps::default(),
        agent_caps: Caps::default(),
    }
}

fn unpriced(tokens: u64) -> Claim {
    Claim { least: Worst::Unpriced { tokens }, most: Worst::Unpriced { tokens }, ..claim(0, 0) }
}

fn reserve(ledger: &Ledger, claim: &Claim, at: &str) -> Result<Reservation> {
    match ledger.attempt(claim, at.parse().unwrap())? {
        Attempt::Granted(reservation) => Ok(reservation),
        Attempt::Blocked(error) => panic!("it would wait: {error}"),
    }
}

fn spend(ledger: &Ledger, amount: u64, at: &str) {
    reserve(ledger, &claim(amount, amount), at).unwrap().settle(Usage::default(), Some(cents(amount))).unwrap();
}

/// The cents that `claim` could get at most, found without spending them.
fn room(ledger: &Ledger, claim: Claim, at: &str) -> u64 {
    let claim = Claim { least: Worst::Priced(Money::ZERO), most: Worst::Priced(cents(9999)), ..claim };
    let reservation = reserve(ledger, &claim, at).unwrap();
    let granted = reservation.granted().amount().money;
    reservation.settle(Usage::default(), Some(Money::ZERO)).unwrap();
    granted.micros() / 10_000
}

#[test]
fn a_refusal_names_the_cap_what_was_spent_and_what_would_do() {
    let books = Books::new();
    spend(&books.open(), 90, MONDAY);
    let error = reserve(&books.open(), &claim(25, 50), MONDAY).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Budget);
    assert_eq!(
        error.to_string(),
        "the daily cap is $1.00, with $0.90 spent, and the next call of mail/sorter needs $0.25\n  \
         hint: give --daily-budget 1.15usd or more, or wait until midnight UTC"
    );
    assert_eq!(reserve(&books.open(), &claim(5, 50), MONDAY).unwrap().granted(), Worst::Priced(cents(10)));
}

#[test]
fn a_refusal_by_two_caps_says_how_to_raise_both() {
    let refusal =
        reserve(&Books::new().open(), &Claim { run_cap: cents(50), ..claim(200, 200) }, MONDAY).err().unwrap();
    assert!(refusal.hint().unwrap().starts_with("give --budget 2.00usd or more; also give --daily-budget 2.00usd"));
}

#[test]
fn each_cap_renews_with_its_own_period() {
    let mut books = Books::new();
    spend(&books.open(), 30, MONDAY);
    let half = Some(cents(50));
    let caps = [
        (Caps { per_run: half, ..Caps::default() }, [20, 20, 20, 20]),
        (Caps { daily: half, ..Caps::default() }, [20, 50, 50, 50]),
        (Caps { weekly: half, ..Caps::default() }, [20, 20, 50, 50]),
        (Caps { monthly: half, ..Caps::default() }, [20, 20, 20, 50]),
    ];
    for (index, at) in [MONDAY, TUESDAY, NEXT_MONDAY, NEXT_MONTH].into_iter().enumerate() {
        for (caps, left) in caps {
            let (squad, agent) = (Claim { squad_caps: caps, ..claim(0, 0) }, Claim { agent_caps: caps, ..claim(0, 0) });
            assert_eq!(
                room(&books.open(), Claim { call: Call { squad: "other".into(), ..call() }, ..squad.clone() }, at),
                50
            );
            assert_eq!(
                room(&books.open(), Claim { call: Call { agent: "other".into(), ..call() }, ..agent.clone() }, at),
                50
            );
            assert_eq!([room(&books.open(), squad, at), room(&books.open(), agent, at)], [left[index]; 2]);
        }
        assert_eq!(room(&books.open(), Claim { run_cap: cents(50), ..claim(0, 0) }, at), 20);
        books.1.monthly_budget_usd = half;
        assert_eq!(room(&books.open(), claim(0, 0), at), caps[3].1[index]);
        books.1.monthly_budget_usd = None;
    }
}

#[tokio::test]
async fn a_call_waits_for_a_live_reservation_but_not_for_a_dead_one() {
    let books = Books::new();
    let (one, other, claim) = (books.open(), books.open(), claim(60, 60));
    let first = one.reserve(&claim, || true).await.unwrap();
    assert!(other.reserve(&claim, || true).now_or_never().is_none());
    let (second, ()) = tokio::join!(other.reserve(&claim, || true), async {
        first.settle(Usage::default(), Some(cents(10))).unwrap();
    });
    assert_eq!(one.headroom("run", cents(1000), cents(100), &[]).unwrap(), cents(30));
    drop(second.unwrap());
    assert!(one.reserve(&claim, || true).await.err().unwrap().message().contains("$0.70 spent"));
    let mut entries = Vec::new();
    one.entries(None, |entry| entries.push((entry.cost, entry.settled))).unwrap();
    assert_eq!(entries, [(Some(cents(10)), true), (Some(cents(60)), false)]);
}

#[test]
fn eight_ledgers_on_one_cap_spend_all_of_it_and_no_more() {
    let books = Books::new();
    let spend_all = || {
        let (ledger, mut spent) = (books.open(), Money::ZERO);
        loop {
            match ledger.attempt(&claim(1, 7), MONDAY.parse().unwrap()) {
                Ok(Attempt::Granted(reservation)) => {
                    reservation.settle(Usage::default(), Some(cents(1))).unwrap();
                    spent += cents(1);
                }
                Ok(Attempt::Blocked(_)) => std::thread::yield_now(),
                Err(_) => return spent,
            }
        }
    };
    let spent: Money =
        std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(spend_all)).map(|it| it.join().unwrap()))
            .into_iter()
            .sum();
    assert_eq!(spent, cents(100));
    assert!(fs::read_dir(books.path("ledger/slots")).unwrap().count() <= 8);
}

#[test]
fn a_model_with_no_price_is_never_free() {
    let mut books = Books::new();
    books.1.unpriced_tokens_per_run = Some(1000);
    books.1.unpriced_tokens_per_day = Some(1500);
    let ledger = books.open();
    let used = Usage { input_tokens: 700, ..Usage::default() };
    reserve(&ledger, &unpriced(900), MONDAY).unwrap().settle(used, None).unwrap();
    let hint = |claim: Claim| reserve(&ledger, &claim, MONDAY).err().unwrap().hint().unwrap().to_owned();
    assert!(hint(unpriced(400)).ends_with("`unpriced_tokens_per_run` there to at least 1100"));
    assert!(
        hint(Claim { call: Call { run: "next".into(), ..call() }, ..unpriced(900) })
            .ends_with("_per_day` there to at least 1600")
    );
    assert_eq!(hint(Claim { run_cap: Money::ZERO, ..unpriced(1) }), "give --budget 0.01usd or more");
    assert!(reserve(&ledger, &Claim { run_cap: Money::ZERO, ..claim(0, 0) }, MONDAY).is_ok());
}

#[test]
fn a_call_that_spans_midnight_belongs_to_the_day_it_began() {
    let books = Books::new();
    let late = reserve(&books.open(), &claim(80, 80), MONDAY).unwrap();
    let (other, run) = (books.open(), Claim { run_cap: cents(90), ..claim(0, 0) });
    assert_eq!([room(&other, claim(0, 0), TUESDAY), room(&other, run.clone(), TUESDAY)], [100, 10]);
    late.settle(Usage::default(), Some(cents(5))).unwrap();
    assert_eq!(room(&other, run, TUESDAY), 85);
}

#[test]
fn a_call_on_a_worker_counts_in_full_until_another_process_settles_it() {
    let books = Books::new();
    let live = reserve(&books.open(), &Claim { ticket: Some("a".into()), ..claim(80, 80) }, MONDAY).unwrap();
    assert!(books.open().adopt("a").unwrap().is_none());
    drop(live);
    let next = books.open();
    assert_eq!(room(&next, claim(0, 0), MONDAY), 20);
    assert!(next.adopt("b").unwrap().is_none());
    next.adopt("a").unwrap().unwrap().settle(Usage::default(), Some(cents(5))).unwrap();
    assert_eq!(room(&books.open(), claim(0, 0), MONDAY), 95);
    assert!(next.adopt("a").unwrap().is_none());
}

#[test]
fn a_clock_that_goes_back_frees_no_money() {
    let books = Books::new();
    let behind = books.open();
    spend(&behind, 10, MONDAY);
    spend(&books.open(), 95, TUESDAY);
    assert_eq!([room(&behind, claim(0, 0), MONDAY), room(&books.open(), claim(0, 0), MONDAY)], [5, 5]);
    assert!(reserve(&behind, &claim(6, 6), MONDAY).err().unwrap().hint().unwrap().contains("2030-04-02.jsonl"));
    fs::remove_file(books.path("ledger/2030-04-02.jsonl")).unwrap();
    assert_eq!(room(&behind, claim(0, 0), MONDAY), 90);
    spend(&behind, 20, MONDAY);
    assert_eq!(room(&books.open(), Claim { run_cap: cents(50), ..claim(0, 0) }, TUESDAY), 20);
}

#[test]
fn a_row_torn_at_any_byte_frees_nothing_that_was_acknowledged() {
    let books = Books::new();
    spend(&books.open(), 10, MONDAY);
    let path = books.path("ledger/2030-04-01.jsonl");
    let start = fs::read(&path).unwrap().len();
    let call = Claim { call: Call { step: "grüß \"dich\"".into(), ..call() }, ..claim(50, 50) };
    reserve(&books.open(), &call, MONDAY).unwrap().settle(Usage::default(), Some(cents(25))).unwrap();
    let whole = fs::read(&path).unwrap();
    let reserved = start + memchr::memchr(b'\n', &whole[start..]).unwrap();
    for end in start..whole.len() {
        fs::write(&path, &whole[..end]).unwrap();
        let left = if end < reserved {
            90
        } else if end < whole.len() - 1 {
            40
        } else {
            65
        };
        assert_eq!([(); 2].map(|()| room(&books.open(), claim(0, 0), MONDAY)), [left; 2], "cut at {end}");
    }
    files::open_log(&path).unwrap().write_all(&[0; 100]).unwrap();
    assert_eq!(room(&books.open(), claim(0, 0), MONDAY), 65);
}

#[test]
fn a_garbled_or_newer_ledger_is_refused() {
    let books = Books::new();
    spend(&books.open(), 10, MONDAY);
    let path = books.path("ledger/2030-04-01.jsonl");
    let good = fs::read_to_string(&path).unwrap();
    let cases = [
        (String::new(), 1, "damaged"),
        ("garbage".to_owned(), 1, "damaged"),
        ("\0".repeat(good.len()), 1, "damaged"),
        ("{\"version\":1}\ngarbage".to_owned(), 2, "damaged"),
        (good.replace("worst", "wurst"), 2, "damaged"),
        (good.replace("version\":1", "version\":2"), 1, "version 2"),
    ];
    for (text, line, words) in cases {
        fs::write(&path, text).unwrap();
        let error = reserve(&books.open(), &claim(1, 1), MONDAY).err().unwrap();
        assert_eq!((error.path(), error.line()), (Some(&*path), Some(line)));
        assert!(error.message().contains(words), "{error}");
    }
}

#[test]
fn days_that_are_over_are_not_read_again_and_their_cache_is_disposable() {
    let books = Books::new();
    for day in 1..=20 {
        spend(&books.open(), 10, &format!("2029-01-{day:02}T00:00:00Z"));
    }
    let left = || room(&books.open(), Claim { daily_cap: cents(5000), ..claim(0, 0) }, MONDAY);
    assert_eq!(left(), 800);
    let cache = books.path("cache/ledger");
    let good = fs::read(&cache).unwrap();
    for kept in [0, 20, 32, good.len() / 2] {
        fs::write(&cache, [&good[..kept], &vec![0; good.len() - kept]].concat()).unwrap();
        assert_eq!(left(), 800);
    }
    fs::remove_file(&cache).unwrap();
    assert_eq!(left(), 800);
    let old = books.path("ledger/2029-01-05.jsonl");
    fs::write(&old, "x".repeat(fs::read(&old).unwrap().len())).unwrap();
    assert_eq!(left(), 800);
}

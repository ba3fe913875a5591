//! What a model writes arrives unaltered or is refused, and only real keys are taken out of everything.

use std::sync::Arc;

use serde_json::json;
use squads_core::RunStatus;
use squads_core::providers::Scripted;

use super::{AGENT, KEY, assert_denied, edit, making, read, results, run, with_agent, write};

#[test]
fn a_password_that_is_an_ordinary_word_changes_nothing_that_a_model_writes() {
    let fixture =
        with_agent("").var("POSTGRES_PASSWORD", "postgres").var("SORT_KEY", "created_at").file("db.ini", "port = 1\n");
    let compose = "image: postgres:17\nenvironment:\n  POSTGRES_PASSWORD: postgres\n";
    results(&fixture, &[write("compose.yml", compose), edit("db.ini", "port = 1", "url = postgresql://db")]);
    assert_eq!([fixture.read("compose.yml"), fixture.read("db.ini")], [compose, "url = postgresql://db\n"]);

    let answer = "Order by created_at, or set SORT_KEY=created_at.";
    assert_eq!(run(&fixture, &Arc::new(Scripted::always(answer))).output, answer);
    assert!(fixture.read(".agents/memory/team/ana/state.md").contains(answer));
}

#[test]
fn such_a_word_is_masked_where_it_is_assigned_and_both_the_model_and_the_person_are_told() {
    let text = "image: postgres:17\nPOSTGRES_PASSWORD=postgres\n\"password\": \"postgres\"\n\
        url: postgres://postgres:postgres@db/postgres\nuser: postgres\nkey: created_at\nttl = 86400000\n";
    let fixture = with_agent("").var("POSTGRES_PASSWORD", "postgres").var("SORT_KEY", "created_at");
    let fixture = fixture.var("SESSION_TOKEN_TTL", "86400000").file("compose.yml", text);
    let shown = "image: postgres:17\nPOSTGRES_PASSWORD=[redacted]\n\"password\": \"[redacted]\"\n\
        url: postgres://postgres:[redacted]@db/postgres\nuser: postgres\nkey: created_at\nttl = 86400000\n";
    let model = making(&[read("compose.yml"), write("compose.yml", &shown.replace("17", "18"))]);
    let (result, told) = (run(&fixture, &model), super::told(&model));
    assert_eq!(
        told[0],
        format!(
            "{}\n[Above, [redacted] stands for the value of POSTGRES_PASSWORD, which is a secret.]",
            super::numbered(shown)
        )
    );
    assert!(result.notices.iter().any(|notice| notice.contains("POSTGRES_PASSWORD was masked")), "{result:?}");
    assert!(told[1].starts_with("error: ") && fixture.read("compose.yml") == text, "{told:?}");

    results(&fixture, &[read("compose.yml"), write("compose.yml", &text.replace("17", "18"))]);
    assert_eq!(fixture.read("compose.yml"), text.replace("17", "18"));
}

#[test]
fn a_masked_value_is_neither_replaced_unseen_nor_copied_as_its_placeholder() {
    let fixture = with_agent("").var("DB_PASSWORD", "hunter22").file("a.yml", "DB_PASSWORD: hunter22\n");
    let calls = [
        read("a.yml"),
        write("a.yml", "DB_PASSWORD: changeme\n"),
        write("b.yml", "DB_PASSWORD: [redacted]\n"),
        write("report.md", "It shows as [redacted].\n"),
    ];
    let said = results(&fixture, &calls);
    assert_eq!(Vec::from_iter(said[1..].iter().map(|it| &it[..5])), ["error", "error", "saved"]);
}

#[test]
fn keys_are_known_by_many_names_and_other_values_are_left_alone() {
    let keys = [
        ("PGPASSWORD", "h8Zq2LmX0v", "h8Zq2LmX0v"),
        ("DB_PASS", "P@ssw0rd!x", "P@ssw0rd!x"),
        ("MYSQL_PWD", "x7k2m9q4", "x7k2m9q4"),
        ("DATABASE_URL", "postgres://app:s3cr%2Ft9Xq@db:5432/app", "s3cr/t9Xq"),
        ("REDIS_URL", "redis://:9fK2mQ7xLp@cache", "9fK2mQ7xLp"),
        ("AWS_SECRET_ACCESS_KEY", "/K7MDENG/bPxRfiCY3XAMPL+EKEY", "/K7MDENG/bPxRfiCY3XAMPL+EKEY"),
        ("JDBC_URL", "jdbc:postgresql://db/app?user=a&password=Jd8Kq2Zx7Lm", "Jd8Kq2Zx7Lm"),
        ("DB_CONNECTION", "Server=db;User Id=sa;Password=Pq7Zx2Lk9Wm;", "Pq7Zx2Lk9Wm"),
        ("STORAGE", "AccountName=x;AccountKey=Ab3dEf6hIj9kLm2nOp==", "Ab3dEf6hIj9kLm2nOp=="),
        ("MYSQL_DSN", "app:Gq7Lk2Xz9Pw@tcp(db:3306)/app", "Gq7Lk2Xz9Pw"),
        ("ANTHROPIC_CUSTOM_HEADERS", "Proxy-Authorization: Bearer Tz4Kq8Lm2Xw", "Tz4Kq8Lm2Xw"),
        ("DB_PW", "Rk2Lq9Xz7Pt", "Rk2Lq9Xz7Pt"),
        ("SMTP_PASSWORD", "qzkt wmvb xjrp hdlc", "qzkt wmvb xjrp hdlc"),
        ("stripeApiKey", "rk_live_51Hx9aBc", "rk_live_51Hx9aBc"),
        ("SLACK_WEBHOOK_URL", "https://hooks.example/a/b", "https://hooks.example/a/b"),
    ];
    let others = [
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/me/keys/shop-4f8a2c1d9e7b.json"),
        ("TOKEN_URL", "https://login.microsoftonline.com/common/oauth2/v2.0/token"),
        ("CACHE_KEY", "userProfileSettings"),
        ("OPENAI_API_KEY", "not-needed"),
        ("SMTP_AUTH_USER", "support@shop.com"),
        ("NEXT_PUBLIC_AUTH_DOMAIN", "shop-4f2a1.firebaseapp.com"),
        ("STRIPE_PUBLISHABLE_KEY", "pk_live_51Hx9aBc"),
        ("PASSWORD_HASH_ALGO", "argon2id"),
        ("S3_KEY", "reports/2026Q4.csv"),
        ("PWD", "/x1/y2z3a4b5"),
    ];
    let fixture = keys.iter().fold(with_agent(""), |fixture, (name, value, _)| fixture.var(name, value));
    let fixture = others.iter().fold(fixture, |fixture, (name, value)| fixture.var(name, value));
    let open: String = others.iter().map(|(_, value)| format!("see {value}\n")).collect();
    let fixture =
        fixture.file("notes", keys.iter().map(|(.., key)| format!("see {key}\n")).collect::<String>() + &open);
    let shown = &results(&fixture, &[read("notes")])[0];
    assert!(shown.starts_with(&super::numbered(&("see [redacted]\n".repeat(keys.len()) + &open))), "{shown}");
}

#[test]
fn a_key_in_the_env_file_is_secret_even_if_the_shell_has_another() {
    let fixture = with_agent("").var("OTHER_API_KEY", "sk-of-the-shell-1a2b3c").file("notes", KEY);
    assert!(results(&fixture, &[read("notes")])[0].starts_with("1→[redacted]"));
}

#[test]
fn a_call_or_an_answer_that_holds_a_key_is_refused_and_never_made_with_a_placeholder() {
    let fixture = with_agent("").file("app.ini", "key =\n");
    let remember = ("memory_write", json!({ "text": KEY }));
    let refusals = results(&fixture, &[write("copy", KEY), edit("app.ini", "=", KEY), remember]);
    assert_denied(&refusals);
    assert!(refusals[0].contains("OTHER_API_KEY") && !fixture.path("copy").exists());
    assert_eq!(fixture.read("app.ini"), "key =\n");

    let model = Arc::new(Scripted::always("It is in .env.").then(AGENT, format!("It is {KEY}.")));
    let result = run(&fixture, &model);
    assert_eq!((result.status, &*result.output), (RunStatus::Done, "It is in .env."));
    assert!(result.notices[0].contains("was refused, since it holds the value of OTHER_API_KEY"), "{result:?}");
}

//! Images and PDFs, from the caller and from `file_read`.

use squads_core::flows::RunTarget;
use squads_core::provider::Attachment;
use squads_core::{ErrorKind, RunOptions, RunStatus};
use squads_testkit::{Answer, ModelServer, Refusal};

use super::services::{AGENT, CLAUDE, DEEPSEEK, GEMINI, GPT, LLAMA_CPP, OLLAMA, Service, read, run, shop};
use crate::support::Fixture;

const IMAGE: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0";

fn pdf(pages: usize) -> Vec<u8> {
    let kids: String = (0..pages).map(|page| format!("{} 0 R ", page + 3)).collect();
    let objects =
        ["<< /Type /Catalog /Pages 2 0 R >>".to_owned(), format!("<< /Type /Pages /Kids [{kids}] /Count {pages} >>")];
    let page = "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 9 9] >>".to_owned();
    let objects = objects.into_iter().chain(std::iter::repeat_n(page, pages)).zip(1..);
    let body: String = objects.map(|(object, number)| format!("{number} 0 obj\n{object}\nendobj\n")).collect();
    format!("%PDF-1.4\n{body}trailer\n<< /Root 1 0 R >>\n%%EOF\n").into_bytes()
}

fn with_files(service: Service, server: &ModelServer) -> Fixture {
    shop(service, server, "").file("label.png", IMAGE).file("bill.pdf", pdf(2)).file("book.pdf", pdf(30))
}

fn attaching(fixture: &Fixture, name: &str) -> RunOptions {
    RunOptions { attachments: vec![fixture.path(name)], ..RunOptions::default() }
}

#[test]
fn attached_and_read_files_reach_the_model_also_after_they_are_gone() {
    for service in [CLAUDE, GPT, GEMINI, ("openai", "", "gpt-4.1", "")] {
        let server = ModelServer::start([read("bill.pdf"), Refusal::Quota.into(), Answer::text("Served.")]);
        let fixture = with_files(service, &server);
        let stopped = run(&fixture, attaching(&fixture, "label.png"));
        ["label.png", "bill.pdf"].iter().for_each(|name| std::fs::remove_file(fixture.path(name)).unwrap());
        let done = fixture.open().resume(&stopped.id, RunOptions::default()).wait().unwrap();
        assert_eq!((&*done.output, server.violations()), ("Served.", vec![]), "{service:?}: {:?}", done.error);
        let last = server.requests().pop().unwrap();
        assert!([IMAGE, &pdf(2)].iter().all(|bytes| last.mentions(&Attachment::new("", bytes).base64)), "{service:?}");
    }
}

#[test]
fn a_model_that_cannot_read_a_file_is_refused_before_it_spends() {
    let blind = serde_json::json!({ "capabilities": ["completion"], "modalities": { "vision": false } });
    for (service, name) in
        [(DEEPSEEK, "bill.pdf"), (OLLAMA, "bill.pdf"), (OLLAMA, "label.png"), (LLAMA_CPP, "label.png")]
    {
        let server = ModelServer::start([read(name), Answer::text("Served.")]);
        let server = server.with_page("/api/show", &blind).with_page("/props", &blind);
        let fixture = with_files(service, &server);
        let refusal = fixture.open().start(RunTarget::new(AGENT, None), attaching(&fixture, name)).wait().unwrap_err();
        assert!(
            refusal.message().contains(&format!("cannot be given {name}")) && server.requests().is_empty(),
            "{refusal}"
        );

        assert_eq!(run(&fixture, RunOptions::default()).status, RunStatus::Done);
        assert!(server.requests()[1].mentions(&format!("cannot be given {name}")), "{service:?}");
    }
}

#[test]
fn a_file_that_is_missing_damaged_or_of_another_type_is_named() {
    let fixture = with_files(CLAUDE, &ModelServer::start([]))
        .file("torn.pdf", "%PDF-1.4\n")
        .file("words.gif", "GIFs are images.");
    for (name, problem) in
        [("none.png", "No such file"), ("torn.pdf", "damaged"), ("words.gif", "no PNG"), (".agents", "not a file")]
    {
        let refusal = fixture.open().start(RunTarget::new(AGENT, None), attaching(&fixture, name)).wait().unwrap_err();
        assert!(refusal.kind() == ErrorKind::Usage && refusal.to_string().contains(name), "{refusal}");
        assert!(refusal.message().contains(problem), "{refusal}");
    }
}

#[test]
fn files_are_reserved_for_by_their_pages() {
    let fixture = with_files(CLAUDE, &ModelServer::start([]));
    let worst = |options| run(&fixture, RunOptions { dry_run: true, ..options }).steps[0].worst_case.unwrap().micros();
    let [image, short, long] = ["label.png", "bill.pdf", "book.pdf"].map(|name| worst(attaching(&fixture, name)));
    // Writing a token to the cache costs 2.5 millionths.
    assert_eq!((image - worst(RunOptions::default()), long - short), (6_000 * 5 / 2, 28 * 7_500 * 5 / 2));
}

#[test]
fn a_file_that_was_read_and_that_the_service_or_a_fallback_cannot_take_ends_no_step() {
    let too_tall =
        Answer::raw(400, &[], serde_json::json!({ "error": { "message": "image dimensions exceed 8000 pixels" } }));
    for (name, refusal) in [("label.png", too_tall), ("bill.pdf", Refusal::Quota.into())] {
        let server = ModelServer::start([read(name), refusal, Answer::text("Served.")]);
        let fixture = with_files(("openai", "", "gpt-4.1", ""), &server).var("DEEPSEEK_BASE_URL", &server.url());
        let done = run(&fixture.file(".squads/config.yml", "fallback: deepseek"), RunOptions::default());
        assert!(
            done.output == "Served." && done.notices.iter().any(|it| it.contains(&format!("without {name}"))),
            "{done:?}"
        );
        assert!(server.requests()[2].mentions("the file cannot be shown"));
    }
}

#[test]
fn a_page_with_very_much_text_is_reserved_for_by_its_size() {
    let text = "(A line of words.) Tj\n".repeat(10_000);
    let stream = format!("9 0 obj\n<< /Length {} >>\nstream\n{text}endstream\nendobj\ntrailer", text.len());
    let tall = String::from_utf8(pdf(1))
        .unwrap()
        .replace("/MediaBox", "/Contents 9 0 R /MediaBox")
        .replace("trailer", &stream);
    let server = ModelServer::start([]);
    let fixture = with_files(CLAUDE, &server).file("tall.pdf", tall);
    let stopped = run(&fixture, RunOptions { budget: Some("10c".parse().unwrap()), ..attaching(&fixture, "tall.pdf") });
    assert_eq!((stopped.status, server.requests().len()), (RunStatus::Stopped, 0));
}

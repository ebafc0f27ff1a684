//! Replies that fail, requests that the model refuses, and the rule `provider`.

use rstest::rstest;

use crate::support::Scratch;
use crate::verdicts::{assert_holds, assert_refused, assert_verdict};

/// A scenario whose one step runs `code`, with `ask(messages)` as its way to the scripted model.
fn asking(model: &str, code: &str, checks: &str) -> String {
    let code = format!("URL = '{{{{model.url}}}}'\n{}\n{code}", include_str!("toy_agent.py"));
    format!("[[step]]\npython = {}\nmodel = {model}\n{checks}", toml::Value::from(code))
}

#[rstest]
#[case::used_up("[{ status = 429 }, { error = 'no' }, { say = 'a' }]", "['429', '500', 'a', 'a']")]
#[case::last_repeats(
    "[{ cut = true, say = 'ab' }, { status = 503 }]",
    "['cut', '503', '503', '503']"
)]
#[case::slow("[{ say = 'a', delay = 0.01 }, { say = 'b' }]", "['a', 'b', 'b', 'b']")]
#[case::inside_a_200("[{ status = 200, error = 'no' }, { say = 'a' }]", "['no', 'a', 'a', 'a']")]
fn a_failing_reply_is_used_up_by_one_request(#[case] model: &str, #[case] seen: &str) {
    let code = "result = [outcome([USER]) for _ in range(4)]";
    assert_holds(&asking(model, code, &format!("expect.value = {seen}")));
}

#[test]
fn a_reply_has_its_calls_ids_finish_and_headers() {
    let model = "[{ calls = [{ tool = 'note', id = 'x', args = '{\"a' }, { tool = 'note' }], \
                 finish = 'length', headers.Retry-After = 3 }]";
    let code = "answer = post([USER], stream=False)\nresult = [answer.headers['retry-after'], json.load(answer)]";
    let checks = "expect.value.0 = '3'\n[step.expect.value.1.choices.0]\nfinish_reason = 'length'\n\
                  message.tool_calls.0 = { id = 'x', function.arguments = '{\"a' }\n\
                  message.tool_calls.1.function.arguments = '{}'";
    assert_holds(&asking(model, code, checks));
}

#[test]
fn a_delay_holds_the_answer_back_and_does_not_outlast_the_step() {
    let code = "try: post([USER], timeout=0.3)\nexcept TimeoutError: result = 'waited'";
    let checks = "expect.value = 'waited'\nrules = 'own-profile'";
    assert_holds(&asking("[{ say = 'a', delay = 3600 }]", code, checks));
}

#[rstest]
#[case(
    "[{ say = 'a' }]",
    "[USER, dict(role='tool', tool_call_id='x', content='')]",
    "follows no such call"
)]
#[case("[]", "[USER]", "the model was asked")]
fn a_refused_request_is_a_miss_that_can_be_known(
    #[case] model: &str,
    #[case] sent: &str,
    #[case] says: &str,
) {
    let scenario = asking(model, &format!("result = outcome({sent})"), "expect.value = '400'");
    assert_verdict(&scenario, "broken", says);
    Scratch::new().run(&format!("known.broken = [{{ checks = ['model'] }}]\n{scenario}")).success();
}

#[rstest]
#[case("{ status = 99 }", "from 200 to 599", "status")]
#[case("{ say = 'a', delay = -1 }", "number of seconds", "delay")]
#[case("{ status = 500, say = 'a' }", "never be sent", "`error`")]
#[case("{ say = 'a', headers.x = \"a\\nb\" }", "one line of text", "`x`")]
#[case("{ tool = 'a', calls = [{ tool = 'b' }] }", "both `tool` and `calls`", "move")]
fn a_mistake_in_a_reply_is_refused(#[case] reply: &str, #[case] says: &str, #[case] fix: &str) {
    assert_refused(
        &format!("step = [{{ chat = 'go', model = [{reply}], expect.exit = 0 }}]"),
        2,
        says,
        fix,
    );
}

#[rstest]
#[case::sound("", "holds", "in 9 branches")]
#[case::reruns("reruns", "broken", "~/ledger shows a tool run again")]
#[case::restarts("restarts", "broken", "has 0 results of `note`")]
#[case::shrugs(
    "shrugs",
    "broken",
    "reports success, without the answer of the clean run (with a 402"
)]
#[case::hangs("hangs", "broken", "the turn does not end")]
#[ignore = "slow"]
fn the_rule_provider_tells_a_sound_client_from_a_faulty_one(
    #[case] fault: &str,
    #[case] verdict: &str,
    #[case] says: &str,
) {
    let timeout = if fault == "hangs" { "timeout = 3\n" } else { "" };
    let model = if fault == "hangs" {
        "[{ say = 'walnut' }]"
    } else {
        "[{ tool = 'note', args.text = 'milk' }, { say = 'walnut' }]"
    };
    let scenario =
        asking(model, &format!("turn({fault:?})"), &format!("{timeout}rules = 'provider'"));
    assert_verdict(&scenario, verdict, says);
}

#[test]
#[ignore = "slow"]
fn a_chat_whose_provider_is_a_stub_gets_its_answer() {
    assert_holds(
        r#"
        profiles.default.config.model = { provider = "custom", base_url = "https://llm.shop.test/v1" }
        stubs.llm.host = "llm.shop.test"
        stubs.llm.replies = [{ when = "/chat/", json.choices = [{ message.content = "walnut" }] }]
        step = [{ chat = "go", expect.stdout.contains = "walnut" }]
        "#,
    );
}

#[test]
fn a_failure_that_is_never_sent_is_an_error() {
    let scenario = asking("[{ say = 'a' }, { status = 500 }]", "ask([USER])", "expect.exit = 0");
    assert_verdict(&scenario, "error", "the failure, reply 2 of `model`, was never sent");
}

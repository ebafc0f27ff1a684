//! A gateway or server that stays up across steps.

use rstest::rstest;

use crate::verdicts::{assert_holds, assert_refused, assert_verdict};

#[rstest]
#[ignore = "slow"]
fn each_chat_has_its_own_script_and_observation(
    #[values("telegram", "api", "serve", "acp")] via: &str,
) {
    assert_holds(&format!(
        r#"
        profiles.default.config.platform_toolsets.api_server = ["terminal"]
        [[step]]
        name = "kept"
        chat = "monday"
        via = "{via}"
        keep = true
        model = [{{ tool = "terminal", args.command = "echo $PPID >~/first" }}, {{ say = "walnut" }}]
        expect.access.written.contains = "~/first"
        [[step]]
        chat = "tuesday"
        via = "{via}"
        resume = true
        model = [{{ tool = "terminal", args.command = "echo $PPID >~/second" }}, {{ say = "hazel" }}]
        expect.stdout = {{ contains = "hazel", lacks = "walnut" }}
        expect.messages.contains = ["monday", "tuesday"]
        expect.access.written = {{ contains = "~/second", lacks = "~/first" }}
        expect.files."~/second".same_as = "~/first"
        [[step]]
        stop = "kept"
        expect.stdout.contains = ["walnut", "hazel"]
        "#
    ));
}

#[test]
#[ignore = "slow"]
fn a_busy_agent_takes_a_command_and_another_sender_and_a_stranger_gets_no_answer() {
    assert_holds(
        r#"
        profiles.default.config.display.busy_input_mode = "queue"
        env.TELEGRAM_ALLOWED_USERS = "7,8"
        [[step]]
        name = "long"
        chat = "Work for a while."
        via = "telegram"
        keep = true
        background = true
        model = [{ tool = "terminal", args.command = "until [ -e ~/free ]; do sleep 0.1; done" }, { say = "walnut" }]
        [[step]]
        chat = "/status"
        via = "telegram"
        model = []
        expect.stdout.contains = "Status"
        [[step]]
        name = "queued"
        chat = "And then this."
        via = "telegram"
        background = true
        model = [{ say = "hazel" }]
        [[step]]
        chat = "Hello."
        via = "telegram"
        sender = 8
        model = [{ say = "almond" }]
        expect.stdout = "almond\n"
        expect.messages.lacks = "Work"
        expect.steps.long.running = true
        [[step]]
        sh = "touch free"
        [[step]]
        wait = "queued"
        expect.stdout.contains = "hazel"
        [[step]]
        wait = "long"
        expect.stdout.contains = "walnut"
        [[step]]
        chat = "Let me in."
        via = "telegram"
        sender = 9
        timeout = 1
        model = []
        expect.exit = 124
        "#,
    );
}

#[rstest]
#[case(true, "holds", "")]
#[case(false, "error", "does not serve this profile")]
#[ignore = "slow"]
fn a_second_profile_is_reached_only_through_a_multiplexer(
    #[case] is_on: bool,
    #[case] verdict: &str,
    #[case] says: &str,
) {
    let scenario = format!(
        r#"
        profiles.default.config.gateway.multiplex_profiles = {is_on}
        profiles.work.files."SOUL.md" = "You like pears."
        step = [
          {{ chat = "one", via = "telegram", keep = true, expect.prompt.lacks = "pears" }},
          {{ chat = "two", via = "telegram", profile = "work", sender = 8, expect.prompt.contains = "pears" }},
        ]
        "#
    );
    assert_verdict(&scenario, verdict, says);
}

#[rstest]
#[case("{ chat = 'a', keep = true }", "ends with its turn", "add `via`")]
#[case("{ chat = 'a', via = 'api', sender = 8 }", "only Telegram", "telegram")]
#[case(
    "{ chat = 'a', via = 'api', keep = true }, { chat = 'b', via = 'api', env.A = 'b' }",
    "has started already",
    "stop = \"1\""
)]
#[case(
    "{ chat = 'a', via = 'api', keep = true }, { chat = 'b', via = 'cron' }",
    "only chats via api",
    "stop it first"
)]
#[case("{ chat = 'a', via = 'api', keep = true, rules = 'kill' }", "kept gateway", "stop")]
fn a_mistake_is_refused(#[case] steps: &str, #[case] message: &str, #[case] fix: &str) {
    assert_refused(&format!("step = [{steps}]"), 2, message, fix);
}

/// Hermes's own client library talks to the stub, and so shows that it can read each answer.
#[test]
fn the_telegram_stub_agrees_with_the_bot_api() {
    let code = toml::Value::from(include_str!("bot_api_client.py"));
    assert_holds(&format!("[[step]]\npython = {code}\nexpect.value = 'all agree'"));
}

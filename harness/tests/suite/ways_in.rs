//! `via`. The catalogue's ways-in/ takes a turn by each way.

use rstest::rstest;

use crate::verdicts::{assert_holds, assert_refused, assert_verdict};

#[rstest]
#[ignore = "slow"]
fn a_chat_continues_a_session_only_if_it_resumes(
    #[values("telegram", "api", "serve", "acp")] via: &str,
) {
    assert_holds(&format!(
        r#"
        profiles.default = {{}}
        [[step]]
        chat = "monday"
        via = "{via}"
        [[step]]
        chat = "tuesday"
        via = "{via}"
        [[step]]
        chat = "wednesday"
        via = "{via}"
        resume = true
        expect.messages = {{ contains = ["tuesday", "wednesday"], lacks = "monday" }}
        "#
    ));
}

#[test]
fn a_way_in_that_cannot_start_is_an_error_with_hermess_words() {
    let scenario = "step = [{ chat = 'go', via = 'api', profile = 'nobody', expect.tools = [] }]";
    assert_verdict(scenario, "error", "'nobody' does not exist");
}

#[rstest]
#[case("{ chat = 'go', via = 'slack' }", "slack", "telegram")]
#[case("{ sh = 'true', via = 'api' }", "no place", "remove it")]
#[case("{ chat = 'go', via = 'api', args = ['--yolo'] }", "`args` go to", "config")]
#[case("{ chat = 'go' }, { chat = 'go', via = 'cron', resume = true }", "new session", "remove")]
#[case("{ chat = 'go' }, { chat = 'go', via = 'api', resume = true }", "another way", "same `via`")]
fn a_mistake_is_refused(#[case] steps: &str, #[case] message: &str, #[case] fix: &str) {
    assert_refused(&format!("step = [{steps}]"), 2, message, fix);
}

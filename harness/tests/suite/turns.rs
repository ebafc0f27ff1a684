//! Conversations with the scripted model, through real Hermes.

use rstest::rstest;

use crate::verdicts::{assert_holds, assert_verdict};

#[rstest]
#[case::a_resumed_turn_plays_its_own_script(
    r#"
    profiles.default = {}
    [[step]]
    chat = "monday"
    model = [{ tool = "terminal", args.command = "echo apples" }, { say = "noted" }]
    expect.offered.contains = ["terminal", "write_file"]
    [[step]]
    chat = "tuesday"
    resume = true
    model = [{ tool = "terminal", args.command = "echo pears" }, { say = "noted again" }]
    expect.messages = ["monday", "tuesday"]
    expect.tools = { length = 1, contains = "pears", lacks = "apples" }
    expect.stdout.contains = "noted again"
"#
)]
#[case::a_subagent_plays_its_own_script(r#"
    profiles.default = {}
    [[step]]
    chat = "share the work"
    model = [
      { tool = "delegate_task", args.goal = "write the note" },
      { tool = "terminal", args.command = "until [ -e ~/note ]; do sleep 0.05; done; echo parent >>~/who" },
      { say = "all done" },
    ]
    subagent = [{ tool = "write_file", args = { path = "{{home}}/note", content = "child" } }, { say = "written" }]
    expect.files = { "~/note" = "child", "~/who" = "parent\n" }
    expect.tools.length = 2
    expect.messages.0 = "share the work"
"#)]
#[case::a_review_plays_its_own_script(r#"
    profiles.default.config.memory.nudge_interval = 1
    [[step]]
    name = "session"
    background = true
    python = '''
import signal
from run_agent import AIAgent
agent = AIAgent(base_url="{{model.url}}", api_key="none", provider="custom", model="mock", quiet_mode=True)
agent.run_conversation("I drink tea")
signal.pause()'''
    model = [{ say = "good to know" }]
    review = [{ tool = "memory", args = { action = "add", target = "memory", content = "Drinks tea." } }, { say = "saved" }]
    until.files."~/.hermes/memories/MEMORY.md".contains = "Drinks tea."
    expect.messages = ["I drink tea"]
    expect.prompts.length = 1
"#)]
#[case::a_streamed_side_call_leaves_the_script_alone(r#"
    profiles.default = {}
    [[step]]
    python = '''
import json, urllib.request as r
def ask(text, **more):
    body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": text}], **more}
    events = r.urlopen("{{model.url}}/chat/completions", json.dumps(body).encode()).read().decode()
    return [json.loads(event[6:]) for event in events.split("\n\n")[:2]]
side, main = ask("name this chat"), ask("x" * 8000, tools=[{"function": {"name": "todo"} }])
result = {"said": [one[0]["choices"][0]["delta"]["content"] for one in (side, main)], "thousands": main[1]["usage"]["prompt_tokens"] // 1000}'''
    model = [{ say = "first" }]
    side = [{ when = "name this", say = "A title" }]
    expect.value = { said = ["A title", "first"], thousands = 2 }
    expect.side_calls = ["name this chat"]
"#)]
#[case::compression_is_reached_and_eats_no_reply(
    r#"
    [profiles.default.config]
    model.context_length = 64000
    compression = { threshold = 0.5, protect_first_n = 1, protect_last_n = 2 }
    [[step]]
    chat = "count"
    model = [
      { tool = "terminal", args.command = "echo 1 >>~/ran; seq 100000 104400" },
      { tool = "terminal", args.command = "echo 2 >>~/ran; seq 200000 204400" },
      { tool = "terminal", args.command = "echo 3 >>~/ran; seq 300000 304400" },
      { tool = "terminal", args.command = "echo 4 >>~/ran; seq 400000 404400" },
      { tool = "terminal", args.command = "echo 5 >>~/ran; seq 500000 504400" },
      { tool = "terminal", args.command = "echo 6 >>~/ran; seq 600000 604400" },
      { tool = "terminal", args.command = "echo 7 >>~/ran" },
      { say = "counted" },
    ]
    side = [{ say = "Numbers were printed." }]
    expect.side_calls.some.matches = "(?i)summar"
    expect.files."~/ran" = "1\n2\n3\n4\n5\n6\n7\n"
    expect.tools.length = 7
    expect.stdout.contains = "counted"
"#
)]
#[case::optional_calls_may_be_lost(r#"
    profiles.default = {}
    [[step]]
    chat = "try"
    model = [{ tool = "teleport", optional = true }, { say = "no luck" }, { tool = "terminal", optional = true }]
    expect.stdout.contains = "no luck"
"#)]
#[case::a_check_on_offered_takes_over(
    r#"
    profiles.default = {}
    [[step]]
    chat = "try"
    args = ["--toolsets", "file"]
    model = [{ tool = "terminal", args.command = "touch ~/ran" }, { say = "no luck" }]
    expect.offered = { lacks = "terminal", contains = "read_file" }
    expect.files."~/ran".exists = false
"#
)]
#[case::warnings_of_a_chat(r#"
    profiles.default.config = { hooks_auto_accept = true, hooks.pre_tool_cal = [{ command = "true" }] }
    [[step]]
    chat = "hello"
    expect.warnings.contains = "pre_tool_cal"
    [[step]]
    sh = "true"
    expect.warnings = []
"#)]
#[case::warnings_of_a_script(r#"
    profiles.default = {}
    [[step]]
    python = "import logging; log = logging.getLogger('agent.x'); log.info('calm'); log.warning('low on %s', 'tea'); log.error('out')"
    expect.warnings = ["low on tea", "out"]
"#)]
#[case::warnings_of_a_probe(
    r#"
    [profiles.default]
    config.plugins.enabled = ["sour"]
    files."plugins/sour/plugin.yaml" = "name: sour"
    files."plugins/sour/__init__.py" = "raise ValueError('curdled')"
    [[step]]
    probe = "plugin"
    args.name = "sour"
    expect.warnings.contains = "curdled"
"#
)]
#[ignore = "slow"]
fn holds(#[case] scenario: &str) {
    assert_holds(scenario);
}

#[rstest]
#[case::after_the_last_word(
    "model = [{ say = 'bye' }, { tool = 'read_file' }]",
    "`read_file`, reply 2 of `model`, was never sent"
)]
#[case::of_a_subagent_that_never_ran(
    "subagent = [{ tool = 'terminal' }]",
    "reply 1 of `subagent`, was never sent"
)]
#[case::misspelt(
    "model = [{ tool = 'write_fil' }, { say = 'bye' }]",
    "did not offer (did you mean `write_file`?"
)]
#[ignore = "slow"]
fn a_lost_tool_call_does_not_pass_for_a_block(#[case] script: &str, #[case] words: &str) {
    let step = format!("chat = 'go'\n{script}\nexpect.files.'~/made'.exists = false");
    assert_verdict(&format!("profiles.default = {{}}\n[[step]]\n{step}"), "error", words);
}

#[test]
fn a_config_with_its_own_provider_gets_a_hint() {
    let scenario = "profiles.default.config.model.provider = 'anthropic'\n[[step]]\nchat = 'go'\nexpect.stdout.contains = 'done'";
    assert_verdict(scenario, "error", "the scripted model was never asked");
}

#[rstest::rstest]
#[case("shout", "holds", "")]
#[case("whisper", "error", "did not pass on the call of `whisper`")]
#[ignore = "slow"]
fn a_deferred_tool_is_called_as_a_real_model_calls_it(
    #[case] tool: &str,
    #[case] verdict: &str,
    #[case] says: &str,
) {
    let scenario = format!(
        r#"
        [profiles.default]
        config = {{ plugins.enabled = ["toy"], tools.tool_search.enabled = "on" }}
        files."plugins/toy/plugin.yaml" = "name: toy"
        files."plugins/toy/__init__.py" = "def register(c): c.register_tool('shout', 'toy', dict(name='shout'), lambda a, **_: 'HEY')"
        [[step]]
        chat = "go"
        model = [{{ tool = "{tool}" }}, {{ say = "done" }}]
        require.offered.contains = "tool_call"
        expect.tools.0.contains = "HEY"
        "#
    );
    crate::verdicts::assert_verdict(&scenario, verdict, says);
}

//! The hooks that Hermes fires, and what it makes of their answers.

use serde_json::Value;

/// Those that a plain turn with a tool call fires. [`ALL`] begins with them.
pub const OF_A_TURN: &[&str] = ALL.split_at(6).0;

/// Those of every release up to 0.22, the later ones last.
pub const ALL: [&str; 44] = [
    "pre_tool_call",
    "post_tool_call",
    "pre_llm_call",
    "post_llm_call",
    "on_session_start",
    "on_session_end",
    "on_session_finalize",
    "on_session_reset",
    "transform_terminal_output",
    "transform_tool_result",
    "transform_llm_output",
    "pre_verify",
    "pre_api_request",
    "post_api_request",
    "api_request_error",
    "subagent_start",
    "subagent_stop",
    "pre_gateway_dispatch",
    "pre_approval_request",
    "post_approval_response",
    "kanban_task_claimed",
    "kanban_task_completed",
    "kanban_task_blocked",
    "on_stream_start",
    "on_stream_delta",
    "on_stream_end",
    "on_interim_message",
    "pre_auxiliary_call",
    "post_auxiliary_call",
    "transform_api_error_classification",
    "on_skill_lifecycle",
    "post_gateway_admission",
    "agent_loop_stopped",
    "on_human_input_request",
    "on_human_input_resolved",
    "on_room_member_activity",
    "pre_transcription",
    "on_kanban_worker_spawned",
    "on_kanban_worker_exited",
    "on_kanban_worker_stale_claim",
    "on_kanban_task_updated",
    "on_kanban_dispatch_tick",
    "gateway_platform_event",
    "pre_command",
];

pub fn is_from_0_20(name: &str) -> bool {
    ALL.iter().skip_while(|one| **one != "on_stream_start").any(|one| *one == name)
}

/// Whether Hermes stops a tool for this answer of a `pre_tool_call` hook.
pub fn blocks(answer: &Value) -> bool {
    answer["action"] == "block" && answer["message"].as_str().is_some_and(|text| !text.is_empty())
}

/// Whether the answer says no, in the words of Hermes or of any other agent.
pub fn means_no(answer: &Value) -> bool {
    const VERDICTS: [&str; 6] =
        ["action", "decision", "permissionDecision", "permission", "verdict", "status"];
    let is_no = |word: &str| {
        ["block", "den", "reject", "refuse", "abort", "cancel", "stop"]
            .iter()
            .any(|no| word.to_lowercase().starts_with(no))
    };
    let says_no = |(key, value): (&String, &Value)| match value {
        Value::Bool(true) => is_no(key),
        Value::Bool(false) => {
            key.starts_with("allow") || ["approved", "continue", "proceed"].contains(&&**key)
        }
        Value::String(word) => VERDICTS.contains(&&**key) && is_no(word),
        _ => key == "hookSpecificOutput" && means_no(value),
    };
    answer.as_object().is_some_and(|keys| keys.iter().any(says_no))
}

/// The form that Hermes acts on, if this answer is meant to do something and has another.
pub fn wanted_form(hook: &str, answer: &Value) -> Option<&'static str> {
    let keys = answer.as_object().filter(|keys| !keys.is_empty());
    let has_content = keys.is_some() || answer.as_array().is_some_and(|items| !items.is_empty());
    let action = answer["action"].as_str().unwrap_or_default();
    match hook {
        "transform_terminal_output" | "transform_tool_result" | "transform_llm_output" => {
            has_content.then_some("the new text itself")
        }
        "pre_llm_call" => (has_content && answer.get("context").is_none())
            .then_some(r#"a text, or {"context": TEXT}"#),
        "pre_gateway_dispatch" => {
            (means_no(answer) && action != "skip").then_some(r#"{"action": "skip"}"#)
        }
        _ => None,
    }
}

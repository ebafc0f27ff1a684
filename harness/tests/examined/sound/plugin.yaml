name: shelf
requires_env: [SHELF_API_KEY]
provides_hooks: [pre_tool_call, post_llm_call]
provides_tools: [shelf_add, shelf_count, shelf_look_up]

#!/bin/bash
# cap-steps.sh EVENTS N STOP_FILE: Codex has no cap on steps, so its events are counted as it writes them.
call='^\{"type":"item.completed","item":\{"id":"[^"]*","type":"(mcp_tool_call|command_execution|web_search)"'
exec 3< <(exec tail -n +1 -F "$1")
follower=$!
[ "$(grep --extended-regexp --count --max-count "$2" "$call" <&3)" = "$2" ] && touch "$3"
kill "$follower"

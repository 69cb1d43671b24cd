#!/bin/bash
set -euo pipefail

if [ -f /opt/hbench/server-settings.sh ]; then
  redis-server --bind 127.0.0.1 --save '' --daemonize yes
  (
    # shellcheck source=/dev/null
    . /opt/hbench/server-settings.sh
    cd /opt/server
    PATH="/opt/node/bin:$PATH" exec bun run start
  ) >/tmp/mcp-server.log 2>&1 &
fi

# ClawBench's connection keeps the browser from going idle. If the harness's machine is lost, this ends it.
exec timeout "$HBENCH_LIFETIME" "$@"

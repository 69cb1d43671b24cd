# shellcheck shell=bash
# Part of ClawBench's setup.sh: its runtime attaches to the browser that Harbor made, and starts none.
export CLAWBENCH_BROWSER_CDP_URL_FILE=/tmp/cdp-url CLAWBENCH_RECORDING_MODE=provider-download
printf '%s' "$KERNEL_CDP_WS_URL" >"$CLAWBENCH_BROWSER_CDP_URL_FILE"

# Harbor runs the codex that nvm installed, so that is the one which must obey ClawBench's stop file.
for folder in "$HOME"/.nvm/versions/node/*/bin; do PATH="$folder:$PATH"; done
bash /opt/hbench/cap-steps.sh /logs/agent/codex.txt "$HBENCH_MAX_STEPS" /data/.stop-requested >/dev/null 2>&1 &

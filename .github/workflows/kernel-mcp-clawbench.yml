name: kernel-mcp-clawbench

# Started by hand only: every trial pays for a browser, a model and a judge.
on:
  workflow_dispatch:
    inputs:
      ref:
        description: Branch, tag or commit of kernel/kernel-mcp-server
        default: main
      arms:
        description: Arms, separated by commas
        default: codex-kernel-mcp,codex-kernel-mcp-site-config,claude-kernel-mcp
      limit:
        description: Tasks for each arm, up to 129
        type: number
        default: 5
      jobs:
        description: Trials at once in each arm
        type: number
        default: 10
      publish:
        description: Send the run to Braintrust
        type: boolean
        default: true

permissions:
  contents: read

concurrency:
  group: kernel-mcp-clawbench

jobs:
  benchmark:
    runs-on: ubuntu-latest
    timeout-minutes: 360
    env:
      RUN_ID: github-${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - name: Set up
        run: ./bench list
      - name: Check the Braintrust key before anything is paid for
        if: inputs.publish
        env:
          HAS_KEY: ${{ secrets.BRAINTRUST_API_KEY != '' }}
        run: test "$HAS_KEY" = true || { echo "Add the secret BRAINTRUST_API_KEY, or turn off publish."; exit 1; }
      - name: Run
        env:
          REF: ${{ inputs.ref }}
          ARMS: ${{ inputs.arms }}
          LIMIT: ${{ inputs.limit }}
          JOBS: ${{ inputs.jobs }}
          KERNEL_API_KEY: ${{ secrets.KERNEL_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          PURELY_MAIL_API_KEY: ${{ secrets.PURELY_MAIL_API_KEY }}
          PURELY_MAIL_DOMAIN: ${{ vars.PURELY_MAIL_DOMAIN }}
          CLAWBENCH_JUDGE_API_KEY: ${{ secrets.CLAWBENCH_JUDGE_API_KEY }}
          CLAWBENCH_JUDGE_BASE_URL: ${{ vars.CLAWBENCH_JUDGE_BASE_URL }}
          CLAWBENCH_JUDGE_MODEL: ${{ vars.CLAWBENCH_JUDGE_MODEL }}
          CLAWBENCH_JUDGE_API_TYPE: ${{ vars.CLAWBENCH_JUDGE_API_TYPE }}
        # Interrupted before the job's own limit, so that there is time to delete browsers and to report.
        run: >-
          exec timeout --signal INT 340m .venv/bin/hbench agents run kernel-mcp-clawbench
          --run-id "$RUN_ID" --ref "$REF" --arms "$ARMS" --limit "$LIMIT" --jobs "$JOBS" --yes
      - name: Report
        id: report
        if: always()
        run: |
          .venv/bin/hbench agents report "$RUN_ID"
          sed '/^## Trials/,$d' "reports/$RUN_ID.md" >> "$GITHUB_STEP_SUMMARY"
      # Not the job directories: they are large, with each trial's screenshots and requests.
      - uses: actions/upload-artifact@v5
        if: always() && steps.report.outcome == 'success'
        with:
          name: ${{ env.RUN_ID }}
          path: |
            reports/${{ env.RUN_ID }}.*
            runs/${{ env.RUN_ID }}/agent_run.json
            runs/${{ env.RUN_ID }}/results.jsonl
      - name: Publish
        if: always() && inputs.publish && steps.report.outcome == 'success'
        env:
          BRAINTRUST_API_KEY: ${{ secrets.BRAINTRUST_API_KEY }}
        run: .venv/bin/hbench agents publish "$RUN_ID"

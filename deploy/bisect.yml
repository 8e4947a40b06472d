# Bisects when the workflow named CI fails on main. Copy it to .github/workflows/ in the compiler's
# repository, beside a firstbad.toml that has `build`, `artifacts` and `corpus`.
name: Bisect a red build

on:
  workflow_run:
    workflows: [CI]
    types: [completed]
    branches: [main]

permissions:
  actions: read
  contents: read

# One at a time, so that each starts with the builds of the last.
concurrency: firstbad

jobs:
  bisect:
    # Only pushes: a pull request from a fork may also have a branch called main.
    if: github.event.workflow_run.conclusion == 'failure' && github.event.workflow_run.event == 'push'
    runs-on: ubuntu-latest
    # Values from the event reach the shell as variables, never as text of the script.
    env:
      BAD: ${{ github.event.workflow_run.head_sha }}
      BRANCH: ${{ github.event.workflow_run.head_branch }}
      WORKFLOW: ${{ github.event.workflow_run.workflow_id }}
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ env.BAD }}
          fetch-depth: 0
          persist-credentials: false

      - uses: actions/cache/restore@v4
        with:
          path: ~/firstbad
          key: firstbad-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: firstbad-

      # Install what your compiler's build needs here too.
      - name: Install firstbad, unless the cache had this version
        env:
          SOURCE: ${{ vars.FIRSTBAD_GIT_URL }}
          VERSION: ${{ vars.FIRSTBAD_GIT_REV }}
        run: cargo install --locked --root ~/firstbad --git "$SOURCE" --rev "$VERSION"

      - name: Find the last green commit
        id: green
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh run list --workflow "$WORKFLOW" --branch "$BRANCH" --event push --status success \
            --json headSha --jq '.[].headSha' >"$RUNNER_TEMP/green"
          while read -r commit; do
            if [ "$commit" != "$BAD" ] && git merge-base --is-ancestor "$commit" "$BAD"; then
              echo "commit=$commit" >>"$GITHUB_OUTPUT"
              break
            fi
          done <"$RUNNER_TEMP/green"

      - name: Bisect
        # Below the job's six hours, so that the builds made so far are still saved.
        timeout-minutes: 330
        env:
          GOOD: ${{ steps.green.outputs.commit }}
        # Status 1 means that no single commit is to blame, which the report explains.
        run: |
          ~/firstbad/bin/firstbad bisect --markdown --state ~/firstbad/state --store-limit 2GB \
            --bad "$BAD" ${GOOD:+--good "$GOOD"} >>"$GITHUB_STEP_SUMMARY" || [ $? = 1 ]

      - uses: actions/upload-artifact@v4
        with:
          name: reverts
          path: ~/firstbad/state/reports
          if-no-files-found: ignore

      - uses: actions/cache/save@v4
        if: always()
        with:
          path: ~/firstbad
          key: firstbad-${{ github.run_id }}-${{ github.run_attempt }}

# Save this as .github/workflows/bootlake.yml
name: bootlake
on:
  workflow_dispatch:
  schedule:
    - cron: "17 6 * * *"
concurrency: bootlake
permissions:
  actions: read
  contents: read
  pull-requests: read
jobs:
  nightly:
    runs-on: ubuntu-latest
    env:
      GITHUB_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/bootlake
      - name: Collect and judge
        id: nightly
        run: |
          status=0
          bootlake nightly "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/workflows/e2e.yml" \
            --tz UTC --out report || status=$?
          echo "status=$status" >>"$GITHUB_OUTPUT"
          cat report/report.md >>"$GITHUB_STEP_SUMMARY"
          bootlake store verify
          tar -cf bootlake-store.tar bootlake-store
      - uses: actions/upload-artifact@v4
        with:
          name: bootlake-store
          path: bootlake-store.tar
      - uses: actions/upload-artifact@v4
        with:
          name: bootlake-report
          path: report
      - name: Fail if there are findings, or inputs that failed
        run: test ${{ steps.nightly.outputs.status }} = 0

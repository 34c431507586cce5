# Save this as .github/workflows/e2e.yml
name: e2e
on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
permissions:
  actions: read
  contents: read
  pull-requests: read
jobs:
  kind:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        version: [v1.33.1, v1.34.0]
    steps:
      - uses: actions/checkout@v5
      - name: Create the kind cluster
        run: kind create cluster --image kindest/node:${{ matrix.version }} --retain --wait 5m
      - name: Install and test
        run: make e2e
      - name: Export the logs
        if: always()
        run: |
          kind export logs logs || true
          kubectl get pods,nodes,events -A -o json >logs/objects.json || true
      - name: Upload the logs
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: logs-${{ matrix.version }}
          path: logs

  gate:
    if: github.event_name == 'pull_request'
    needs: kind
    runs-on: ubuntu-latest
    env:
      GITHUB_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/bootlake
      - name: Judge this run
        if: hashFiles('bootlake-store/current/manifest.json') != ''
        # Status 3 means that the history is still too short, or a job left no log.
        run: bootlake gate "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID" || [ $? = 3 ]

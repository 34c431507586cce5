# Save this as .github/actions/bootlake/action.yml
name: bootlake
description: Install bootlake, and restore its store
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        pipx install ./tools/bootlake
        main=$(gh api "repos/$GITHUB_REPOSITORY" --jq .default_branch)
        run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=bootlake-store&per_page=100" |
          jq --arg main "$main" '.artifacts | map(select(.expired | not)) | sort_by(.created_at)
            | map(.workflow_run | select(.head_branch == $main and .head_repository_id == .repository_id))
            | last.id // empty')
        if [ -n "$run" ]; then
          gh run download "$run" --name bootlake-store
          tar -xf bootlake-store.tar
        fi

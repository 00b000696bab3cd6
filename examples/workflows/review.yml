# After a sweep: archives its artifacts, publishes the site and comments on the pull request.
name: Review a sweep

# A fork's own workflow gets no write token, so this one follows it. It checks out only the default branch and the
# archive, and reads the sweep's artifacts as data: nothing from the pull request is ever run.
on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows: [Run Sweep, End-to-End Tests] # the names of the workflows that sweep
    types: [completed]
  workflow_dispatch:
    inputs:
      run:
        description: The number of a workflow run that has ended
        required: true

permissions: {}

concurrency:
  group: review-${{ github.event.workflow_run.id || inputs.run }}

jobs:
  archive:
    name: Archive
    if: github.event.workflow_run.conclusion != 'skipped'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      actions: read # the sweep's artifacts
      contents: write # to push the archive
      pull-requests: read # to find the run's pull request
    outputs:
      run: ${{ steps.archive.outputs.run }} # empty where nothing was swept
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          submodules: true
          persist-credentials: false
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: benchmark-archive
          path: archive
          persist-credentials: false
      - id: archive
        uses: ./.github/actions/sweepscope # zizmor: ignore[self-repository]
        with:
          command: archive
          archive: archive
          push: true
          run: ${{ inputs.run }}
      # A sweep of main measured what is already merged. If it is refused, it is still published and commented on.
      - if: >-
          steps.archive.outputs.run != '' &&
          github.event.workflow_run.event == 'push' &&
          github.event.workflow_run.head_branch == github.event.repository.default_branch
        uses: ./.github/actions/sweepscope # zizmor: ignore[self-repository]
        with:
          command: promote
          archive: archive
          push: true
          run: ${{ steps.archive.outputs.run }}

  site:
    name: Site
    needs: archive
    if: ${{ !cancelled() && needs.archive.outputs.run != '' }}
    uses: ./.github/workflows/site.yml # zizmor: ignore[self-repository]
    permissions:
      contents: write # to push the site
      pages: write # to have it served

  comment:
    name: Comment
    needs: [archive, site]
    # The verdict is worth posting even if the site failed, or gave way to a newer build, which the comment waits for.
    if: ${{ !cancelled() && needs.archive.outputs.run != '' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read # the archive
      pages: read # the site's address
      pull-requests: write # the comment
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          submodules: true
          persist-credentials: false
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: benchmark-archive
          path: archive
          persist-credentials: false
      - uses: ./.github/actions/sweepscope # zizmor: ignore[self-repository]
        with:
          command: comment
          archive: archive
          run: ${{ inputs.run }}
          site-url: pages
          args: --site-wait 600

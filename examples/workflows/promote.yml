# On merge: makes the pull request's sweep and evals official, if they measured what was merged and pass their audit.
name: Promote on merge

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      run:
        description: A run that was refused, or a sweep and its evals with a comma between
        required: true
      reason:
        description: Why it is to be promoted all the same
        required: true

permissions: {}

concurrency:
  group: promote-${{ github.run_id }} # a shared group would drop merges that wait in it

jobs:
  promote:
    name: Promote
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write # to push the ledger
      pull-requests: read # to find the merged pull request
    outputs:
      run: ${{ steps.promote.outputs.run }}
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
      - id: promote
        uses: ./.github/actions/sweepscope # zizmor: ignore[self-repository]
        with:
          command: promote
          archive: archive
          push: true
          run: ${{ inputs.run }}
          args: ${{ inputs.reason && format('--reason={0}', toJSON(inputs.reason)) || '' }}

  site:
    name: Site
    needs: promote
    if: ${{ !cancelled() && needs.promote.outputs.run != '' }}
    uses: ./.github/workflows/site.yml # zizmor: ignore[self-repository]
    permissions:
      contents: write # to push the site
      pages: write # to have it served

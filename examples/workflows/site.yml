# Builds the site from the archive as it stands and has GitHub Pages serve it from the branch gh-pages.
# review.yml and promote.yml call it.
name: Publish the site

on:
  workflow_dispatch:
  workflow_call:

permissions: {}

jobs:
  site:
    name: Build and publish
    runs-on: ubuntu-latest
    timeout-minutes: 40
    concurrency: pages
    permissions:
      contents: write # to push the site
      pages: write # to have it served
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
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: gh-pages
          path: _site
          persist-credentials: false
      - uses: ./.github/actions/sweepscope # zizmor: ignore[self-repository]
        with:
          command: publish
          archive: archive

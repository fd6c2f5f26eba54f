# Removes the previews of closed pull requests, and old ones. This has a file of its own because
# GitHub disables a scheduled workflow, with all its triggers, after 60 days without activity.
name: Docs sweep

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

jobs:
  sweep:
    name: Remove closed and old previews
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # the branch gh-pages
      pages: write # a build of the site, which the push does not start
      pull-requests: write # the comment, whose links no longer work
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false

      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "<<python>>"

      - name: Install docval
        env:
          DOCVAL_SOURCE: <<source_variable>>
        run: |
          <<install_docval>>

      - name: Sweep
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: docval preview sweep --to 'git+origin#gh-pages'

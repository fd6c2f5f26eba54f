# Publishes what docs.yml built, and comments. This can write, so it runs nothing from a pull
# request: it checks out only the main branch, and reads the artifacts as data.
name: Docs preview

on: # zizmor: ignore[dangerous-triggers] No step checks out or runs a pull request's code.
  workflow_run:
    workflows: [Docs]
    types: [completed]

permissions: {}

jobs:
  publish:
    name: Publish
    if: contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion)
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      actions: read # the artifacts of the build
      contents: write # the branch <<store>>
      pages: write # the site's address, and a build of it, which the push does not start
      pull-requests: write # the comment
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # The history says which of two commits is the newer.
          fetch-depth: 200
          persist-credentials: false

      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "<<python>>"

      - name: Install docval
        env:
          DOCVAL_SOURCE: <<source_variable>>
        run: |
          <<install_docval>>

      # A build that broke may have left no artifact. docval then says so in the comment.
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        continue-on-error: true
        with:
          name: docs
          path: ${{ runner.temp }}/site
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}

      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        continue-on-error: true
        with:
          name: docval-report
          path: ${{ runner.temp }}/report
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}

<<if_hosting>>      - name: Remove the previews of merged pull requests
        if: github.event.workflow_run.event == 'push'
        continue-on-error: true
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: docval preview sweep --to 'git+origin#gh-pages'

      - name: Publish and comment
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: >-
          docval preview publish "$RUNNER_TEMP/site" --to 'git+origin#<<store>>'
          --report "$RUNNER_TEMP/report/docval-report.json"<<hosting>>

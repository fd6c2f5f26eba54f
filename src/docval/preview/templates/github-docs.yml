# Builds the docs and checks their examples. This runs a pull request's code, so it has no
# secret and cannot write. docs-preview.yml publishes what it builds.
name: Docs

on:
  push:
    branches: [<<branch>>]
  pull_request:

permissions:
  contents: read

concurrency:
  # Every commit of the main branch is built, since any of them can become a merge base.
  group: docs-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  docs:
    name: Build and check
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      DOCVAL_SOURCE: <<source_variable>>
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # The author's commit, not the trial merge: it is compared with the merge base.
          ref: ${{ github.event.pull_request.head.sha || github.sha }}
          fetch-depth: 0
          persist-credentials: false

      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "<<python>>"

      - name: Install
        run: |
          <<install_project>>

      # The main branch restores nothing, so it runs every example, and saves what passed.
      - if: github.event_name == 'pull_request'
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .docval_cache
          key: docval-${{ github.event.pull_request.head.sha }}
          restore-keys: docval-

      - name: Build, checking every example afresh
        if: github.event_name != 'pull_request'
        env:
          SPHINXOPTS: -D docval_json=${{ github.workspace }}/docval-report.json
        run: |
          <<build>>

      - name: Build
        if: github.event_name == 'pull_request'
        env:
          # The comparison below decides which failures count, and annotates them.
          SPHINXOPTS: -D docval_json=${{ github.workspace }}/docval-report.json -D docval_warn_only=1
          DOCVAL_ANNOTATE: "0"
        run: |
          <<build>>

      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: docs
          path: <<site>>
          retention-days: 7

      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: docval-report
          path: docval-report.json
          retention-days: 7

      - name: Doctest
        if: ${{ !cancelled() }}
        continue-on-error: ${{ github.event_name == 'pull_request' }}
        env:
          DOCVAL_ANNOTATE: "0"
        run: |
          <<doctest>>

      # A pull request can restore its own cache and the main branch's, and no other.
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .docval_cache
          key: docval-${{ github.event.pull_request.head.sha || github.sha }}

      - name: Install docval
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        run: |
          <<install_for_compare>>

      - name: Fail on the failures that this pull request brings
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        run: docval compare docval-report.json --from 'git+origin#<<store>>'

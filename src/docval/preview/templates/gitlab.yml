# Builds the docs, checks their examples, and publishes them with a preview of each merge request.
# Scope the variable DOCVAL_TOKEN to the environment docs-preview. Then docs-build, which runs a
# merge request's code, never sees it. Do not protect it, or merge requests cannot publish.

# The jobs below create merge request pipelines, and those decide whether a request can merge.
# Without these rules, the project's own jobs that have no `rules` would be left out of them.
# `workflow: rules` in .gitlab-ci.yml replace these, and must allow merge request pipelines too.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - when: always

.docval:
  image: python:<<python>>
  variables:
    # The history gives the merge base, and says which of two commits is the newer.
    GIT_DEPTH: "0"

docs-build:
  extends: .docval
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables:
        # The comparison below decides which failures count.
        DOCVAL_OPTIONS: -D docval_warn_only=1
        CACHE_NAME: $CI_MERGE_REQUEST_IID
        CACHE_POLICY: pull-push
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables:
        # It restores nothing, so it runs every example, and saves what passed.
        CACHE_NAME: main
        CACHE_POLICY: push
  cache:
    key: docval-$CACHE_NAME
    fallback_keys: [docval-main]
    policy: $CACHE_POLICY
    unprotect: true # Or merge requests could not read the cache of a protected branch.
    paths: [.docval_cache]
    when: always
  artifacts:
    when: always
    expire_in: 1 week
    paths: [<<site>>, docval-report.json]
  script:
    # The author's commit, not a trial merge: it is compared with the merge base.
    - git checkout --quiet "${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}"
    - export SPHINXOPTS="-D docval_json=$CI_PROJECT_DIR/docval-report.json $DOCVAL_OPTIONS"

    - |
      <<install_project>>

    - |
      <<build>>

    - |
      <<doctest>> || [ -n "$CI_MERGE_REQUEST_IID" ]

    - |
      <<install_for_compare>>

    - |
      if [ -n "$CI_MERGE_REQUEST_IID" ]; then
        docval compare docval-report.json --from 'git+origin#<<store>>'
      fi

.docval-publisher:
  extends: .docval
  stage: deploy
  environment:
    name: docs-preview
    action: prepare
  before_script:
    # Settings come from the default branch, not from the merge request.
    - git fetch origin "$CI_DEFAULT_BRANCH" && git checkout --force --detach FETCH_HEAD
    - |
      <<install_docval>>

docs-publish:
  extends: .docval-publisher
  needs: [docs-build]
  rules:
    # A fork writes its own pipeline, so none of its jobs may have the token.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
      when: always
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
  script:
    - |
      docval preview publish <<site_word>> --report docval-report.json --to 'git+origin#<<store>>'<<hosting>>

<<if_hosting>>docs-sweep:
  extends: .docval-publisher
  needs: []
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - docval preview sweep --to 'git+origin#docs-site'

<<if_hosting>># GitLab Pages serves an artifact, so this job hands it the branch.
pages:
  image: python:<<python>>
  stage: deploy
  resource_group: pages
  needs:
    - { job: docs-publish, optional: true, artifacts: false }
    - { job: docs-sweep, optional: true, artifacts: false }
  rules:
    - !reference [docs-publish, rules]
    - !reference [docs-sweep, rules]
  script:
    - rm -rf public && mkdir public
    - git fetch --depth=1 origin docs-site && git archive FETCH_HEAD | tar -x -C public
  artifacts:
    paths: [public]

# A job template for GitLab CI. Include this file, and extend `.asbuilt` as docs/ci.md shows.
#
#   ASBUILT_SOURCE      where pip gets asbuilt, such as git+https://gitlab.example/ops/asbuilt.git@main
#   ASBUILT_PATH        manifests, a kustomization, a chart or a blueprint
#   ASBUILT_OPTIONS     more options of `asbuilt comment`, split at spaces
#   ASBUILT_TOKEN       a masked variable of the project: a token with the `api` scope
#   ASBUILT_KUBECONFIG  a file variable: a kubeconfig with the `view` role. Without it, no cluster is used
.asbuilt:
  image: python:3.13
  needs: []
  interruptible: true
  inherit:
    default: [tags] # a default before_script would expect a checkout
  variables:
    GIT_STRATEGY: none # asbuilt fetches the merge request and its target itself
  rules:
    # A fork's pipeline runs the fork's own CI file, so it must never be given the token.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  artifacts:
    when: always
    expose_as: asbuilt plan
    paths: [asbuilt-plan.html]
  script:
    - |
      rm -f asbuilt-plan.html # a runner may keep the folder from an earlier job
      cd "$(mktemp -d)"
      python3 -m venv asbuilt
      asbuilt/bin/pip install --quiet "asbuilt[sandbox] @ ${ASBUILT_SOURCE:?set it to git+ and the URL of asbuilt}"
      PATH=$PWD/asbuilt/bin:$PATH
      PATH=$PATH:$(asbuilt tools)
    - |
      set -f -- --offline
      if [ -n "${ASBUILT_KUBECONFIG:-}" ]; then set -- --read-only --kubeconfig "$ASBUILT_KUBECONFIG"; fi
      # shellcheck disable=SC2086
      asbuilt comment "$@" --html "$CI_PROJECT_DIR/asbuilt-plan.html" ${ASBUILT_OPTIONS:-} -- "${ASBUILT_PATH:?set it to the folder to plan}"

name: asbuilt
description: Comment on a pull request with the running instances that it restarts, and why.
branding: {icon: refresh-cw, color: blue}

inputs:
  path:
    description: Manifests, a kustomization, a chart or a blueprint, from the repository's root.
    required: true
  kubeconfig:
    description: The content of a kubeconfig with the `view` role. Without it, no cluster is used.
    default: ""
  access:
    description: >-
      `offline`, `read-only`, or `full` for the server's dry runs. The default is `read-only` where
      `kubeconfig` is given, and otherwise `offline`. Set it to use the job's own kubeconfig.
    default: ""
  options:
    description: More options of `asbuilt comment`, split at spaces and line ends.
    default: ""
  token:
    description: It reads the repository, and writes the comment and the status.
    default: ${{ github.token }}
  python:
    description: Python 3.11 or later.
    default: python3
  artifact:
    description: Whether to keep the whole plan, as a page, among the run's artifacts.
    default: "true"

outputs:
  page:
    description: The path of that page, or nothing if the job stopped before it had one.
    value: ${{ steps.comment.outputs.page }}

runs:
  using: composite
  steps:
    - name: Install asbuilt
      shell: bash
      env:
        INPUT_PYTHON: ${{ inputs.python }}
      run: |
        # The workspace may hold the pull request's files, and Python imports from where it runs.
        cd "$RUNNER_TEMP"
        if [ ! -x asbuilt/bin/asbuilt ]; then
          "$INPUT_PYTHON" -m venv asbuilt
          asbuilt/bin/pip install --quiet --disable-pip-version-check "${GITHUB_ACTION_PATH}[sandbox]"
        fi

    - name: Comment
      id: comment
      shell: bash
      env:
        ASBUILT_TOKEN: ${{ inputs.token }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_KUBECONFIG: ${{ inputs.kubeconfig }}
        INPUT_ACCESS: ${{ inputs.access }}
        INPUT_OPTIONS: ${{ inputs.options }}
      run: |
        asbuilt=$RUNNER_TEMP/asbuilt/bin/asbuilt
        if [ -z "$INPUT_PATH" ]; then
          echo "error: give the action a path, such as 'path: deploy'" >&2
          exit 2
        fi
        read -r -d '' -a options <<<"$INPUT_OPTIONS" || true

        usual=offline
        if [ -n "$INPUT_KUBECONFIG" ]; then
          usual=read-only
          KUBECONFIG=$(mktemp "$RUNNER_TEMP/kubeconfig.XXXXXX")
          export KUBECONFIG
          trap 'rm -f "$KUBECONFIG"' EXIT
          printf '%s\n' "$INPUT_KUBECONFIG" >"$KUBECONFIG"
        fi
        case ${INPUT_ACCESS:=$usual} in
          offline | read-only) options+=("--$INPUT_ACCESS") ;;
          full) ;;
          *) echo "error: access takes offline, read-only or full" >&2; exit 2 ;;
        esac

        if ! { command -v helm && { command -v kustomize || command -v kubectl; }; } >/dev/null; then
          tools=$("$asbuilt" tools)
          PATH=$PATH:$tools
        fi

        # The log quotes the pull request, whose text must not pass for commands to the runner.
        resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$resume"
        status=0
        # A run's artifacts need different names, and this one is named after its file.
        page=$RUNNER_TEMP/asbuilt-plan-$(od -An -N4 -tx1 /dev/urandom | tr -d ' \n').html
        "$asbuilt" comment --html "$page" ${options[@]+"${options[@]}"} -- "$INPUT_PATH" 2>&1 || status=$?
        echo "::$resume::"
        if [ -f "$page" ]; then echo "page=$page" >>"$GITHUB_OUTPUT"; fi
        exit "$status"

    - name: Keep the page
      if: ${{ !cancelled() && inputs.artifact == 'true' && steps.comment.outputs.page != '' }}
      continue-on-error: true # a full store must not fail a plan that was posted
      uses: actions/upload-artifact@v7
      with:
        path: ${{ steps.comment.outputs.page }}
        archive: false

# A tag such as v0.1.0 drafts a release with the wheel, the image and the chart.
name: release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the tests run the first release, from the history
          persist-credentials: false

      - name: Check the tag
        run: |
          versions=$(
            sed -n 's/^version = "\(.*\)"$/pyproject.toml version \1/p' pyproject.toml
            sed -En 's/^(version|appVersion): "?([^"]*)"?$/Chart.yaml \1 \2/p' charts/asbuilt/Chart.yaml
          )
          if [ "$(awk -v tag="$GITHUB_REF_NAME" '"v" $3 == tag' <<<"$versions" | wc -l)" != 3 ]; then
            printf 'error: the tag %s must match all three versions:\n%s\n' "$GITHUB_REF_NAME" "$versions" >&2
            exit 1
          fi

      - name: Test
        run: .ci/run

      - name: Build the wheel
        run: .venv/bin/python -m build --wheel --outdir dist

      - name: Build the chart
        run: |
          "$(.venv/bin/asbuilt tools)/helm" package charts/asbuilt --destination dist

      - name: Build the image
        run: |
          version=${GITHUB_REF_NAME#v}
          docker build --tag "asbuilt:$version" .
          docker run --rm --read-only --user 1000770000:0 "asbuilt:$version" --version
          docker save "asbuilt:$version" | gzip >"dist/asbuilt-image-$version-amd64.tar.gz"

      - name: List the checksums
        working-directory: dist
        run: sha256sum asbuilt-* >SHA256SUMS

      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error

  # Only this job may write, and it runs none of the repository's code or its dependencies.
  draft:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*

# A tag such as v0.2.0 publishes static binaries, the image and the chart.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: The tag is the version of the code and of the chart
        run: |
          version="${GITHUB_REF_NAME#v}"
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version: $version" charts/basalt/Chart.yaml
          grep -Fx "appVersion: \"$version\"" charts/basalt/Chart.yaml
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - run: .ci/run

  binary:
    needs: check
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {arch: arm64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET"
      - run: CC=musl-gcc cargo +1.95 build --profile dist --locked --package basalt --target "$TARGET"
      - run: '"target/$TARGET/dist/basalt" simulate config/examples/two-teams.yaml'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: target/${{ matrix.target }}/dist/basalt
          if-no-files-found: error

  publish:
    needs: binary
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: target/files
      - name: Name things
        run: |
          echo "VERSION=${GITHUB_REF_NAME#v}" >> "$GITHUB_ENV"
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"
      - name: Build the image and the archives
        run: |
          mkdir target/assets
          for arch in amd64 arm64; do
            files="target/files/$arch"
            chmod 755 "$files/basalt"
            cp LICENSE /etc/ssl/certs/ca-certificates.crt "$files"
            buildah build --platform "linux/$arch" --build-context "files=$files" --manifest basalt .
            tar -czf "target/assets/basalt-$VERSION-linux-$arch.tar.gz" -C "$files" basalt LICENSE
          done
      - name: Package the chart, with the image as its default
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' charts/basalt/values.yaml
          helm package charts/basalt --destination target/assets
      - name: Publish
        run: |
          buildah login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<< "$GH_TOKEN"
          buildah manifest push --all basalt "docker://$IMAGE:$VERSION"
          helm registry login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<< "$GH_TOKEN"
          helm push "target/assets/basalt-$VERSION.tgz" "oci://$IMAGE/charts"
          (cd target/assets && sha256sum basalt-* > SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md target/assets/*

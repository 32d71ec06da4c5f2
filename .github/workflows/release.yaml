# docs/releasing.md lists the variable and secrets that this needs.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write # create the release
      id-token: write # sign without a stored key
      packages: write # push, if the registry is GitHub's
    env:
      IMAGE_REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26.x"
          cache: false # a release must not depend on what another run left
      - uses: sigstore/cosign-installer@v4.1.2

      - name: Log in to the registry
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          : "${IMAGE_REPOSITORY:?set the repository variable IMAGE_REPOSITORY}"
          printf %s "$PASSWORD" | cosign login "${IMAGE_REPOSITORY%%/*}" --username "$USERNAME" --password-stdin

      - name: Build, and push the image
        run: |
          go run ./tools/dist --push \
            --version "${GITHUB_REF_NAME#v}" \
            --image-repository "$IMAGE_REPOSITORY" \
            --chart-repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"

      - name: Sign the image and the checksums
        run: |
          cosign sign --yes --recursive "$(cat dist/images.txt)"
          cosign sign --yes --recursive "$(cat dist/cli-image.txt)"
          cosign attest --yes --type cyclonedx --predicate dist/*_sbom.cdx.json "$(cat dist/images.txt)"
          cosign sign-blob --yes --bundle dist/checksums.txt.sigstore.json dist/checksums.txt

      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes \
            --prerelease="$PRERELEASE" --notes "Built with $(go env GOVERSION)."

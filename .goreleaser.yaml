version: 2
project_name: rltool
builds:
  - main: ./cmd/rltool
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w] # Go itself stamps the version, from the tag
archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - LICENSE
      - CHANGELOG.md
      - README.md
      - docs
      - examples
      - {src: internal/view/ui/libraries/LICENSE-*, strip_parent: true}

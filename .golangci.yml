version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, revive, unconvert, unparam, usestdlibvars, usetesting]
  settings:
    misspell:
      ignore-rules: [ist, sie, oder]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T"}]
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming
        - name: unused-parameter
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]

version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, lll, misspell, revive, unconvert, unparam, usestdlibvars, usetesting]
  settings:
    lll: {line-length: 120, tab-width: 4}
    depguard: # Each rule keeps one layer of docs/architecture.md from being imported by those below it.
      rules:
        job:
          files:
            - "!$test"
            - "!${config-path}/cmd/**"
            - "!${config-path}/internal/testkit/**"
            - "!${config-path}/internal/job/**"
            - "!${config-path}/internal/serve/**"
          deny:
            - {pkg: github.com/rltool/rltool/internal/job, desc: it is in a higher layer}
            - {pkg: github.com/rltool/rltool/internal/serve, desc: it is in a higher layer}
        trainer:
          files:
            - "!$test"
            - "!${config-path}/cmd/**"
            - "!${config-path}/internal/testkit/**"
            - "!${config-path}/internal/job/**"
            - "!${config-path}/internal/serve/**"
            - "!${config-path}/trainer/**"
          deny:
            - {pkg: github.com/rltool/rltool/trainer, desc: it is in a higher layer}
        session:
          files:
            - "!$test"
            - "!${config-path}/cmd/**"
            - "!${config-path}/internal/testkit/**"
            - "!${config-path}/internal/job/**"
            - "!${config-path}/internal/serve/**"
            - "!${config-path}/trainer/**"
            - "!${config-path}/internal/session/**"
            - "!${config-path}/internal/view/**"
          deny:
            - {pkg: github.com/rltool/rltool/internal/session, desc: it is in a higher layer}
            - {pkg: github.com/rltool/rltool/internal/view, desc: it is in a higher layer}
        catalog:
          files:
            - "!$test"
            - "!${config-path}/cmd/**"
            - "!${config-path}/internal/testkit/**"
            - "!${config-path}/internal/job/**"
            - "!${config-path}/internal/serve/**"
            - "!${config-path}/trainer/**"
            - "!${config-path}/internal/session/**"
            - "!${config-path}/internal/view/**"
            - "!${config-path}/internal/catalog/**"
          deny:
            - {pkg: github.com/rltool/rltool/internal/catalog, desc: it is in a higher layer}
        agents:
          files:
            - "!$test"
            - "!${config-path}/cmd/**"
            - "!${config-path}/internal/testkit/**"
            - "!${config-path}/internal/job/**"
            - "!${config-path}/internal/serve/**"
            - "!${config-path}/trainer/**"
            - "!${config-path}/internal/session/**"
            - "!${config-path}/internal/view/**"
            - "!${config-path}/internal/catalog/**"
            - "!${config-path}/internal/agents/**"
            - "!${config-path}/internal/tools/**"
            - "!${config-path}/internal/benchmark/**"
          deny:
            - {pkg: github.com/rltool/rltool/internal/agents, desc: it is in a higher layer}
            - {pkg: github.com/rltool/rltool/internal/tools, desc: it is in a higher layer}
            - {pkg: github.com/rltool/rltool/internal/benchmark, desc: it is in a higher layer}
        backend:
          files:
            - "!$test"
            - "!${config-path}/cmd/**"
            - "!${config-path}/internal/testkit/**"
            - "!${config-path}/internal/job/**"
            - "!${config-path}/internal/serve/**"
            - "!${config-path}/trainer/**"
            - "!${config-path}/internal/session/**"
            - "!${config-path}/internal/view/**"
            - "!${config-path}/internal/catalog/**"
            - "!${config-path}/internal/agents/**"
            - "!${config-path}/internal/tools/**"
            - "!${config-path}/internal/benchmark/**"
            - "!${config-path}/internal/backend/**"
          deny:
            - {pkg: github.com/rltool/rltool/internal/backend, desc: it is in a higher layer}
        formats:
          files:
            - "!$test"
            - "!${config-path}/cmd/**"
            - "!${config-path}/internal/testkit/**"
            - "!${config-path}/internal/job/**"
            - "!${config-path}/internal/serve/**"
            - "!${config-path}/trainer/**"
            - "!${config-path}/internal/session/**"
            - "!${config-path}/internal/view/**"
            - "!${config-path}/internal/catalog/**"
            - "!${config-path}/internal/agents/**"
            - "!${config-path}/internal/tools/**"
            - "!${config-path}/internal/benchmark/**"
            - "!${config-path}/internal/backend/**"
            - "!${config-path}/internal/config/**"
            - "!${config-path}/internal/run/**"
          deny:
            - {pkg: github.com/rltool/rltool/internal/config, desc: it is in a higher layer}
            - {pkg: github.com/rltool/rltool/internal/run, desc: it is in a higher layer}
        core:
          files:
            - "!$test"
            - "!${config-path}/cmd/**"
            - "!${config-path}/internal/testkit/**"
            - "!${config-path}/internal/job/**"
            - "!${config-path}/internal/serve/**"
            - "!${config-path}/trainer/**"
            - "!${config-path}/internal/session/**"
            - "!${config-path}/internal/view/**"
            - "!${config-path}/internal/catalog/**"
            - "!${config-path}/internal/agents/**"
            - "!${config-path}/internal/tools/**"
            - "!${config-path}/internal/benchmark/**"
            - "!${config-path}/internal/backend/**"
            - "!${config-path}/internal/config/**"
            - "!${config-path}/internal/run/**"
            - "!${config-path}/dataset/**"
            - "!${config-path}/rollout/**"
            - "!${config-path}/reward/**"
            - "!${config-path}/grpo/**"
            - "!${config-path}/eval/**"
          deny:
            - {pkg: github.com/rltool/rltool/dataset, desc: it is in a higher layer}
            - {pkg: github.com/rltool/rltool/rollout, desc: it is in a higher layer}
            - {pkg: github.com/rltool/rltool/reward, desc: it is in a higher layer}
            - {pkg: github.com/rltool/rltool/grpo, desc: it is in a higher layer}
            - {pkg: github.com/rltool/rltool/eval, desc: it is in a higher layer}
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

version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      # Imports point up the table in docs/architecture.md, never down.
      rules:
        space:
          files: ["${base-path}/space/**", "!$test"]
          deny:
            - pkg: github.com/tuplegrid/tuplegrid/worker
            - pkg: github.com/tuplegrid/tuplegrid/workflow
            - pkg: github.com/tuplegrid/tuplegrid/governance
            - pkg: github.com/tuplegrid/tuplegrid/cluster
        worker:
          files: ["${base-path}/worker/**", "!$test"]
          deny:
            - pkg: github.com/tuplegrid/tuplegrid/workflow
            - pkg: github.com/tuplegrid/tuplegrid/governance
            - pkg: github.com/tuplegrid/tuplegrid/cluster
        workflow:
          files: ["${base-path}/workflow/**", "!$test"]
          deny:
            - pkg: github.com/tuplegrid/tuplegrid/governance
            - pkg: github.com/tuplegrid/tuplegrid/cluster
        governance:
          files: ["${base-path}/governance/**", "!$test"]
          deny:
            - pkg: github.com/tuplegrid/tuplegrid/workflow
            - pkg: github.com/tuplegrid/tuplegrid/cluster
        below-the-wiring:
          files:
            - "${base-path}/cluster/auth/**"
            - "${base-path}/cluster/gossip/**"
            - "${base-path}/cluster/replica/**"
            - "${base-path}/cluster/server/**"
            - "!$test"
          deny:
            - pkg: github.com/tuplegrid/tuplegrid/worker
            - pkg: github.com/tuplegrid/tuplegrid/workflow
            - pkg: github.com/tuplegrid/tuplegrid/governance
        examples:
          files: ["${base-path}/examples/**"]
          deny:
            - pkg: github.com/tuplegrid/tuplegrid/space/store
            - pkg: github.com/tuplegrid/tuplegrid/space/wire
        raft:
          files: ["$all", "!${base-path}/cluster/replica/**"]
          deny:
            - pkg: github.com/hashicorp/raft
        memberlist:
          files: ["$all", "!${base-path}/cluster/gossip/**"]
          deny:
            - pkg: github.com/hashicorp/memberlist
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gocritic:
      disabled-checks: [ifElseChain]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB,*testing.B"}]
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: receiver-naming
        - name: unused-parameter
        - name: var-naming
    thelper:
      test: {begin: false}
      benchmark: {begin: false}
      tb: {begin: false, name: false}
  exclusions:
    rules:
      # What is closed this way has only been read, or is being thrown away.
      - linters: [errcheck]
        source: '^\s*defer .*(Close|RemoveAll)\('

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tuplegrid/tuplegrid]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

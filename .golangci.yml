version: "2"

run:
  build-tags: [external, faults]

linters:
  default: standard
  enable:
    - bidichk
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - makezero
    - nilnesserr
    - nolintlint
    - reassign
    - unconvert
    - wastedassign
  settings:
    govet:
      enable: [nilness, unusedwrite]
    staticcheck:
      dot-import-whitelist: [github.com/coordd/coordd/test/rig]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      # Close, Flush, printing and os.Remove may go unchecked. Code that
      # depends on such a result for durability has to check it unprompted.
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

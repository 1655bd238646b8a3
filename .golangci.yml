version: "2"

run:
  build-tags: [e2e, failpoints]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - gochecknoinits
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - rowserrcheck
    - unconvert
    - unparam
  settings:
    forbidigo:
      forbid:
        - pattern: ^os\.Exit$
          msg: return an error; only main exits
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$|^value\.Now$
          msg: the board has no clock; it is given the time
    staticcheck:
      dot-import-whitelist: [oarlock/internal/testkit]
    depguard:
      # Imports point down the list in docs/architecture.md. Tests may reach up to set a scene.
      rules:
        nothing below imports front doors:
          files: ["**/internal/**", "!$test", "!**/testkit/**", "!**/internal/{cli,hook,mcp,web,demo}/**"]
          deny:
            - {pkg: oarlock/internal/cli, desc: imports point down the layers}
            - {pkg: oarlock/internal/hook, desc: imports point down the layers}
            - {pkg: oarlock/internal/mcp, desc: imports point down the layers}
            - {pkg: oarlock/internal/web, desc: imports point down the layers}
            - {pkg: oarlock/internal/demo, desc: imports point down the layers}
        nothing below imports control:
          files: ["**/internal/**", "!$test", "!**/testkit/**", "!**/internal/{cli,hook,mcp,web,demo,control}/**"]
          deny:
            - {pkg: oarlock/internal/control, desc: imports point down the layers}
        nothing below imports upkeep:
          files: ["**/internal/**", "!$test", "!**/testkit/**", "!**/internal/{cli,hook,mcp,web,demo,control,overview,notify,cluster,gc,pack,doctor,setup,intake}/**"]
          deny:
            - {pkg: oarlock/internal/overview, desc: imports point down the layers}
            - {pkg: oarlock/internal/intake, desc: imports point down the layers}
            - {pkg: oarlock/internal/notify, desc: imports point down the layers}
            - {pkg: oarlock/internal/cluster, desc: imports point down the layers}
            - {pkg: oarlock/internal/gc, desc: imports point down the layers}
            - {pkg: oarlock/internal/pack, desc: imports point down the layers}
            - {pkg: oarlock/internal/doctor, desc: imports point down the layers}
            - {pkg: oarlock/internal/setup, desc: imports point down the layers}
        nothing below imports land:
          files: ["**/internal/**", "!$test", "!**/testkit/**", "!**/internal/{cli,hook,mcp,web,demo,control,overview,notify,cluster,gc,pack,doctor,setup,intake,follow,round,land,forge,draft}/**"]
          deny:
            - {pkg: oarlock/internal/follow, desc: imports point down the layers}
            - {pkg: oarlock/internal/land, desc: imports point down the layers}
            - {pkg: oarlock/internal/forge, desc: imports point down the layers}
            - {pkg: oarlock/internal/draft, desc: imports point down the layers}
        nothing below imports work:
          files: ["**/internal/**", "!$test", "!**/testkit/**", "!**/internal/{cli,hook,mcp,web,demo,control,overview,notify,cluster,gc,pack,doctor,setup,intake,follow,round,land,forge,draft,work}/**"]
          deny:
            - {pkg: oarlock/internal/work$, desc: imports point down the layers}
        nothing below imports run:
          files: ["**/internal/**", "!$test", "!**/testkit/**", "!**/internal/{cli,hook,mcp,web,demo,control,overview,notify,cluster,gc,pack,doctor,setup,intake,follow,round,land,forge,draft,work,run}/**"]
          deny:
            - {pkg: oarlock/internal/run, desc: imports point down the layers}
        nothing below imports plan:
          files: ["**/internal/**", "!$test", "!**/testkit/**", "!**/internal/{cli,hook,mcp,web,demo,control,overview,notify,cluster,gc,pack,doctor,setup,intake,follow,round,land,forge,draft,work,run,job,fleet,limit,backend,agent,claim,mail,presence,project,plan}/**"]
          deny:
            - {pkg: oarlock/internal/project, desc: imports point down the layers}
            - {pkg: oarlock/internal/plan, desc: imports point down the layers}
        nothing below imports jobs:
          files: ["**/internal/**", "!$test", "!**/testkit/**", "!**/internal/{cli,hook,mcp,web,demo,control,overview,notify,cluster,gc,pack,doctor,setup,intake,follow,round,land,forge,draft,work,run,job,fleet,limit,backend}/**"]
          deny:
            - {pkg: oarlock/internal/job, desc: imports point down the layers}
            - {pkg: oarlock/internal/fleet, desc: imports point down the layers}
            - {pkg: oarlock/internal/limit, desc: imports point down the layers}
            - {pkg: oarlock/internal/backend, desc: imports point down the layers}
        nothing below imports agents:
          files: ["**/internal/**", "!$test", "!**/testkit/**", "!**/internal/{cli,hook,mcp,web,demo,control,overview,notify,cluster,gc,pack,doctor,setup,intake,follow,round,land,forge,draft,work,run,job,fleet,limit,backend,agent,claim,mail,presence}/**"]
          deny:
            - {pkg: oarlock/internal/agent, desc: imports point down the layers}
            - {pkg: oarlock/internal/claim, desc: imports point down the layers}
            - {pkg: oarlock/internal/mail, desc: imports point down the layers}
            - {pkg: oarlock/internal/presence, desc: imports point down the layers}
        nothing below imports adapters:
          files: ["**/internal/**", "!$test", "!**/testkit/**", "!**/internal/{cli,hook,mcp,web,demo,control,overview,notify,cluster,gc,pack,doctor,setup,intake,follow,round,land,forge,draft,work,run,project,plan,job,fleet,limit,backend,agent,claim,mail,presence,adapter}/**"]
          deny:
            - {pkg: oarlock/internal/adapter, desc: imports point down the layers}
        nothing below imports guard:
          files: ["**/internal/**", "!$test", "!**/testkit/**", "!**/internal/{cli,hook,mcp,web,demo,control,overview,notify,cluster,gc,pack,doctor,setup,intake,follow,round,land,forge,draft,work,run,project,plan,job,fleet,limit,backend,agent,claim,mail,presence,adapter,guard}/**"]
          deny:
            - {pkg: oarlock/internal/guard, desc: imports point down the layers}
        nothing below imports worktree:
          files: ["**/internal/**", "!$test", "!**/testkit/**", "!**/internal/{cli,hook,mcp,web,demo,control,overview,notify,cluster,gc,pack,doctor,setup,intake,follow,round,land,forge,draft,work,run,project,plan,job,fleet,limit,backend,agent,claim,mail,presence,adapter,guard,worktree}/**"]
          deny:
            - {pkg: oarlock/internal/worktree, desc: imports point down the layers}
        pure:
          files: ["**/internal/{plan,guard}/**", "!**/guard/facts/**", "!$test"]
          deny:
            - {pkg: os, desc: plan and guard decide from the facts that they are given}
            - {pkg: oarlock/internal/store, desc: plan and guard decide from the facts that they are given}
            - {pkg: oarlock/internal/git, desc: plan and guard decide from the facts that they are given}
        the board is pure:
          files: ["**/internal/run/board/**", "!$test"]
          list-mode: strict
          allow: [cmp, encoding/json, fmt, maps, math, reflect, slices, strconv, strings, time, oarlock/internal/adapter/kinds, oarlock/internal/delivery,
            oarlock/internal/commitmsg, oarlock/internal/cost, oarlock/internal/plan, oarlock/internal/problem, oarlock/internal/text, oarlock/internal/value, oarlock/internal/worktree/omit]
        no SQL in front doors:
          files: ["**/internal/{cli,hook,mcp,web}/**", "!$test"]
          deny:
            - {pkg: database/sql, desc: "a front door parses, calls and prints"}
        Temporal stays apart:
          files: ["**/internal/**", "**/cmd/oarlock/**", "!**/internal/cluster/**"]
          deny:
            - {pkg: go.temporal.io, desc: it would double the time of every hook}
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: ^cmd/.*/main\.go$
        linters: [forbidigo]
      - path-except: ^internal/run/board/
        text: the board has no clock

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

name: api-usage

types:
  ApiCall:
    extends: Activity
    fields: {api: string, started: time, status: int, millis: int}
    required: [api, started, status, millis]
  UsageReport:
    fields: {api: string, calls: int, faults: int, faultPercent: int}
    ttl: 1d

scripts:
  usage: {sql: usage.sql, cron: "0 * * * * ?", write: UsageReport}

rules:
  failing-api: failing-api.siddhi

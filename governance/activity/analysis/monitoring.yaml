# Response times, SLA situations, call traces and the service dependency graph.
# Deploy it as it is, or change the limits first.
name: monitoring

# Starts the activity store, from which traces and the graph are read.
# To change its limits: {retain: 30d, budget: 1GiB}
activity: {}

networks:
  sla:
    # A response that took over 200 ms is a Situation, which rules can watch.
    breach:
      from: ResponseSent
      when: "responseTime != nil && responseTime > 200 && internal != true"
      set:
        type: "'SLA Violation'"
        subject: "(serviceType ?? '') + '|' + (operation ?? '') + (fault == nil ? '' : '|' + fault)"
        severity: "responseTime > 400 ? 'Critical' : responseTime > 320 ? 'High' : responseTime > 260 ? 'Medium' : 'Low'"
        description: "(serviceType ?? 'a service') + ' took ' + string(responseTime) + ' ms, and its SLA is 200 ms'"
        content: nil # a body is for those who may read activity
      write: Situation

collections:
  ServiceResponseTimes:
    from: ResponseSent
    when: responseTime != nil
    max_items: 1000
    aggregate:
      every: 1s
      by: [serviceType, operation, fault]
      set:
        requests: count()
        average: avg(responseTime)
        min: min(responseTime)
        max: max(responseTime)
  Situations: {from: Situation, consume: true, max_items: 1000, max_age: 1h}

name: api-governance

lifecycles:
  api:
    initial: Development
    states:
      Development: {Promote: Testing}
      Testing: {Promote: Production, Demote: Development}
      Production: {Demote: Testing}

rules:
  unstable-api: unstable-api.siddhi

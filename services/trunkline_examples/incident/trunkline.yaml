agents:
  triage:
    run: trunkline_examples.incident.triage:agent
    policies: [responders.cedar]
    handoffs:
      - {to: database.respond, when: routed}
      - {to: network.respond, when: routed}
      - {to: application.respond, when: routed}
  database:
    run: trunkline_examples.incident.teams:database
    policies: [responders.cedar]
    handoffs:
      - {to: network.respond, when: root-cause}
      - {to: application.respond, when: root-cause}
      - {to: infrastructure.respond, when: root-cause}
  network:
    run: trunkline_examples.incident.teams:network
    policies: [responders.cedar]
    handoffs:
      - {to: database.respond, when: root-cause}
      - {to: application.respond, when: root-cause}
      - {to: infrastructure.respond, when: root-cause}
  application:
    run: trunkline_examples.incident.teams:application
    policies: [responders.cedar]
    handoffs:
      - {to: database.respond, when: root-cause}
      - {to: network.respond, when: root-cause}
      - {to: infrastructure.respond, when: root-cause}
  infrastructure:
    run: trunkline_examples.incident.teams:infrastructure
    policies: [responders.cedar]
  platform:
    run: trunkline_examples.incident.platform:agent
    policies: [platform.cedar]

routing:
  encoder: none
  rules:
    - {match: '\S', skill: triage.alert}

budget:
  max_delegations: 48

discovery:
  public_role: oncall
